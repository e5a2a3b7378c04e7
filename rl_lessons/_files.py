"""Writing a file whole or not at all. Standard library only, since the launcher uses it too."""

import os
import secrets
import shutil
from pathlib import Path


def write_whole(target: Path, content: bytes) -> None:
    """If this fails or is interrupted, `target` is as it was."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with open(partial, "xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        if target.is_file():
            shutil.copymode(target, partial)
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)
