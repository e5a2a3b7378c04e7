"""Getting the course onto a screen. Nothing here imports torch."""
