"""The library's two exceptions."""

__all__ = ["NotEnoughData", "ShapeError"]


class ShapeError(ValueError):
    """Two shapes that must agree do not. The message names both."""


class NotEnoughData(ValueError):
    """A buffer does not yet hold what was asked of it."""
