"""Widgets that move with no kernel: frames drawn by the lessons' own code, and their player."""
