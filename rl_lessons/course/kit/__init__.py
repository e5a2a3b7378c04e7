"""The one kit under every lesson: figure style, widgets, quiz, source view and timing."""
