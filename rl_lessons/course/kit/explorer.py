"""Controls, and a picture that follows them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import anywidget
import traitlets
from matplotlib.artist import Artist
from PIL import Image

from ...drawing.outputs import Picture, png
from ...drawing.style import MARGIN, Panel, add_legends, new_axes, pixels, styled, with_footer


class Control(NamedTuple):
    """A choice among `options`. `kind` is how it looks: "slider", "choice" or "switch"."""

    kind: str
    label: str
    options: Sequence[Any]
    start: Any
    names: Mapping[Any, str] = {}

    def text(self, value: object) -> str:
        if value in self.names:
            return self.names[value]
        if isinstance(value, bool):
            return "on" if value else "off"
        if isinstance(value, int):
            return f"{value:,}"
        return f"{value:g}" if isinstance(value, float) else str(value)


def slider(label: str, low: float, high: float, step: float, value: float) -> Control:
    """Whole numbers if `step` is an int."""
    count = int((high - low) / step + 1e-9) + 1
    options = {round(low + i * step, 10) for i in range(count)} | {value}
    return notches(label, sorted(map(type(step), options)), value)


def notches(
    label: str, values: Sequence[Any], value: Any, names: Mapping[Any, str] | None = None
) -> Control:
    """A slider over chosen values. Those in `names` are shown as words."""
    return Control("slider", label, list(values), value, names or {})


def choice(label: str, options: Sequence[str], value: str | None = None) -> Control:
    return Control("choice", label, list(options), value or options[0])


def switch(label: str, value: bool = False) -> Control:
    return Control("switch", label, [False, True], value)


class _View(anywidget.AnyWidget):
    """What the browser and the kernel share. `positions` index each control's options."""

    _esm = Path(__file__).with_suffix(".js")
    _css = Path(__file__).with_suffix(".css")
    controls: Any = traitlets.List().tag(sync=True)
    positions: Any = traitlets.List().tag(sync=True)
    picture = traitlets.Bytes().tag(sync=True)
    alt = traitlets.Unicode().tag(sync=True)


class Explorer:
    """`draw(*axes, **values)` plots one setting, and returns a line of text to go above it.

    Axes, labels and legends are rendered once. A move renders only what `draw` adds, over a copy
    of them, which is what keeps sliders quick and axes still. So `draw` must give the same labels
    at every setting. The front end sends no new value while one is being drawn, only the latest
    afterwards, so a drag never builds a queue. `play` names a slider to get a play button.
    """

    def __init__(
        self,
        draw: Callable[..., str],
        *panels: Panel,
        controls: Mapping[str, Control],
        alt: str,
        height: float = 4.3,
        play: str | None = None,
    ) -> None:
        self.controls, self.alt, self._draw = dict(controls), alt, draw
        self.view = _View(
            alt=alt,
            positions=[c.options.index(c.start) for c in controls.values()],
            controls=[
                {
                    "kind": c.kind,
                    "label": c.label,
                    "texts": [c.text(option) for option in c.options],
                    "play": name == play,
                }
                for name, c in controls.items()
            ],
        )
        with styled():
            self._axes = new_axes(panels, height=height, margins=True)
            self._figure = cast(Any, self._axes[0].figure)
            for ax in self._axes:
                ax.set_autoscale_on(False)
            self._fixed = {artist for ax in self._axes for artist in ax.get_children()}
            draw(*self._axes, **self.values)
            sketch = self._moving()
            add_legends(self._axes)
            self._clear(sketch)
            self._figure.canvas.draw()
            self._fixed = {artist for ax in self._axes for artist in ax.get_children()}
            self._background = self._figure.canvas.copy_from_bbox(self._figure.bbox)
            self._headline = self._figure.text(0.005, 0.985, "", va="top", weight="bold")

        self._redraw()
        self.view.observe(self._redraw, names="positions")

    @property
    def values(self) -> dict[str, Any]:
        pairs = zip(self.controls.items(), self.view.positions, strict=True)
        return {name: control.options[position] for (name, control), position in pairs}

    def move(self, **values: Any) -> None:
        """Set controls by name, as a reader would."""
        values = self.values | values
        self.view.positions = [self.controls[k].options.index(x) for k, x in values.items()]

    def _redraw(self, _change: object = None) -> None:
        try:
            self.view.picture = png(self.render(), compress_level=1)
        finally:  # the browser waits for this, even if the picture came out the same, or failed
            self.view.send({"drawn": self.view.positions})

    def render(self) -> Image.Image:
        with styled():
            self._figure.canvas.restore_region(self._background)
            try:
                self._headline.set_text(self._draw(*self._axes, **self.values))
                for artist in (*self._moving(), self._headline):
                    self._figure.draw_artist(artist)
            finally:
                self._clear(self._moving())
            return pixels(self._figure.canvas)

    def _moving(self) -> list[Artist]:
        added = [a for ax in self._axes for a in ax.get_children() if a not in self._fixed]
        return sorted(added, key=Artist.get_zorder)

    def _clear(self, artists: Sequence[Artist]) -> None:
        for artist in artists:
            artist.remove()
        for ax in self._axes:
            ax.containers.clear()

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """The live widget, and a still of it for wherever there is no kernel."""
        settings = [f"{c.label}: {c.text(self.values[k])}" for k, c in self.controls.items()]
        image = self.render()
        still = Picture(with_footer(image, "Run the cell to change:", settings), self.alt)
        data, metadata = still._repr_mimebundle_()
        # A slide crops the footer, and gives the settings as text.
        metadata["explorer"] = {"settings": settings, "height": image.height - MARGIN}
        # On Colab, the view's metadata names the script that can show it.
        live, live_metadata = cast(Any, self.view._repr_mimebundle_())
        return live | data, live_metadata | metadata
