"""Slides over the whole window of JupyterLab, with the notebook's live widgets in them."""

import os
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from IPython.core.getipython import get_ipython

from .explorer import Explorer
from .slots import slot_of


class Presenter(anywidget.AnyWidget):
    """A button. `views` are the ids of the widgets that have been shown, by their cells' slots."""

    _esm = Path(__file__).with_suffix(".js")
    page = traitlets.Unicode().tag(sync=True)
    views: Any = traitlets.Dict().tag(sync=True)

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        view = {"version_major": 2, "version_minor": 1, "model_id": self.model_id}
        text = "Run this cell to get the Present button."
        return {"text/plain": text, "application/vnd.jupyter.widget-view+json": view}, {}


def present(slides: str, *, folder: str | None = None) -> Presenter:
    """The Present button of a live deck, which `rl-lessons class slides` writes.

    `slides` is the HTML file beside the notebook. The cells that follow run in `folder`, if given.
    """
    if (shell := get_ipython()) is None:
        raise ValueError("A live deck runs in JupyterLab. Open it with: rl-lessons lab DIR")
    if not (path := Path(shell.starting_dir, slides)).is_file():
        raise ValueError(f"{path} is missing. Run `rl-lessons class slides` again to write it.")
    if folder is not None and Path(folder).is_dir():
        os.chdir(folder)
    elif folder is not None:
        print(f"{folder} is missing, so cells that read your files there will fail.")
    presenter = Presenter(page=path.read_text("utf-8"))
    history: Any = shell.history_manager

    def gather(_result: object = None) -> None:
        presenter.views = {
            slot_of(history.input_hist_raw[count]): shown.view.model_id
            for count, shown in history.output_hist.items()
            if isinstance(shown, Explorer)
        }

    gather()
    shell.events.register("post_run_cell", gather)
    return presenter
