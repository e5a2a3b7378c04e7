"""Faster ways to what the blocks compute. The same tests hold both ways to `reference/`."""
