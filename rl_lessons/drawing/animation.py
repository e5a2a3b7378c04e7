"""Pictures that move, and a frame of each built-in world."""

import base64
import io
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

from .._files import write_whole
from ..envs._rendering import render
from ..envs.control import CartPole, Pendulum
from ..envs.maze import Maze
from ..envs.world import Rescaled, World, discrete_size
from . import style

_WIDTH, _HEIGHT, _FINE = 360, 220, 2  # drawn twice as fine, and shrunk, for smooth edges


@dataclass(frozen=True, repr=False)
class Animation:
    """It plays wherever a notebook's pictures show, since an animated PNG needs no script."""

    frames: Sequence[Image.Image]
    milliseconds: int
    alt: str

    def __repr__(self) -> str:
        return self.alt

    def save(self, path: str | os.PathLike[str]) -> None:
        """As .gif or .png."""
        if (kind := Path(path).suffix.lower()[1:]) not in ("gif", "png"):
            raise ValueError(f"The name must end in .gif or .png, got {Path(path).name!r}.")
        write_whole(Path(path).expanduser(), self._encoded(kind))

    def _encoded(self, kind: str) -> bytes:
        # One palette for all frames, from a sample of them.
        sample = self.frames[:: len(self.frames) // 8 + 1]
        strip = Image.new("RGB", (sample[0].width, sample[0].height * len(sample)))
        for i, frame in enumerate(sample):
            strip.paste(frame, (0, i * frame.height))
        palette = strip.quantize(32, Image.Quantize.MAXCOVERAGE)
        first, *rest = (f.quantize(palette=palette, dither=Image.Dither.NONE) for f in self.frames)
        times = [self.milliseconds] * len(rest) + [1000]  # a pause before it starts again
        first.save(
            file := io.BytesIO(),
            kind,
            save_all=True,
            append_images=rest,
            duration=times if rest else 1000,
            loop=0,
        )
        return file.getvalue()

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data = base64.b64encode(self._encoded("png")).decode()
        return {"image/png": data, "text/plain": self.alt}, {"image/png": {"alt": self.alt}}


def camera(env: Any) -> tuple[Callable[[Sequence[float], str], Image.Image], float]:
    """A function from a state and a caption to a frame, and how many seconds a step lasts."""
    if isinstance(env, Rescaled):
        return camera(env.world)
    if isinstance(env, World):
        seconds = 0.02 if isinstance(env, CartPole) else 0.05 if isinstance(env, Pendulum) else 0.15
        return lambda state, caption: _captioned(_drawn(env, state), caption), seconds
    seconds = 1 / (env.metadata.get("render_fps") or 30)
    return lambda state, caption: _captioned(_rendered(env), caption), seconds


def _captioned(image: Image.Image, caption: str) -> Image.Image:
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 0, image.width, 23), "white")
    pen.text((8, 3), caption, style.EXACT, font_size=16)
    return image


def _rendered(env: Any) -> Image.Image:
    image = Image.fromarray(render(env)).convert("RGB")
    image.thumbnail((_WIDTH, _WIDTH))
    return image


def _drawn(world: World, state: Sequence[float]) -> Image.Image:
    image = Image.new("RGB", (_FINE * _WIDTH, _FINE * _HEIGHT), "white")
    pen, (width, height) = ImageDraw.Draw(image), image.size
    if isinstance(world, CartPole):
        x, y = width * (0.5 + state[0] / 5.6), 0.8 * height
        pen.line([(width * (0.5 + end / 5.6), y) for end in (-2.4, 2.4)], style.FAINT, 4)
        pen.rounded_rectangle((x - 45, y - 22, x + 45, y + 22), 8, style.EXACT)
        _rod(pen, x, y - 10, state[2], 0.5 * height)
    elif isinstance(world, Pendulum):
        _rod(pen, width / 2, 0.56 * height, -state[0], 0.38 * height)
    elif isinstance(world, Maze):
        _grid(pen, image.size, world.layout.split(), world.cells[int(state[0])])
    elif n := discrete_size(world.observation_space):
        _grid(pen, image.size, ["." * n], (0, int(state[0])))
    else:
        raise ValueError(f"There is no picture of {type(world).__name__}. Use evaluate() instead.")
    return image.reduce(_FINE)


def _rod(pen: ImageDraw.ImageDraw, x: float, y: float, angle: float, length: float) -> None:
    tip = x + length * math.sin(angle), y - length * math.cos(angle)
    pen.line([(x, y), tip], style.RIGHT, 16)
    pen.circle(tip, 8, style.RIGHT)
    pen.circle((x, y), 10, style.FAINT)


def _grid(
    pen: ImageDraw.ImageDraw, size: tuple[int, int], rows: list[str], agent: tuple[int, int]
) -> None:
    side = min((size[0] - 20) / len(rows[0]), (size[1] - 70) / len(rows), 80)
    left, top = (size[0] - side * len(rows[0])) / 2, (size[1] + 50 - side * len(rows)) / 2
    for r, row in enumerate(rows):
        for c, mark in enumerate(row):
            x, y = left + c * side, top + r * side
            fill = {"#": style.EXACT, "G": style.OTHER}.get(mark, "white")
            pen.rectangle((x, y, x + side, y + side), fill, style.FAINT, 2)
    centre = left + (agent[1] + 0.5) * side, top + (agent[0] + 0.5) * side
    pen.circle(centre, side / 3, style.RIGHT)
