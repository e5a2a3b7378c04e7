"""Recorded episodes, to learn from without an environment."""
