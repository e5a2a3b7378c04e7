"""A Gymnasium environment's picture of itself, also where MuJoCo has no display to draw on."""

import os
import sys
from typing import Any

import numpy as np


def render(env: Any) -> np.ndarray:
    if not hasattr(env.unwrapped, "mujoco_renderer"):
        return env.render()
    # Gymnasium tries GLFW first, and does not notice when that fails for want of a display.
    chosen = {"MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"} & {k for k, x in os.environ.items() if x}
    if sys.platform == "linux" and not chosen:
        os.environ["MUJOCO_GL"] = "egl"
    try:
        return env.render()
    except Exception as error:
        raise ValueError(
            f"MuJoCo could not draw ({type(error).__name__}: {error}). It needs OpenGL. On Debian "
            "or Ubuntu with no display, run `sudo apt install libosmesa6`, and start Python or "
            "JupyterLab with MUJOCO_GL=osmesa in its environment. evaluate() needs no picture."
        ) from error
    finally:
        if sys.platform == "linux" and not chosen:
            del os.environ["MUJOCO_GL"]
