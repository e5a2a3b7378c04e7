"""How a slide and a kernel agree on which widget goes where."""

import hashlib


def slot_of(code: str) -> str:
    """A name for the cell that holds this code."""
    return hashlib.sha256(code.strip().encode()).hexdigest()[:12]
