"""Measuring: intervals over seeds, and time."""
