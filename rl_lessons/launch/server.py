"""A Jupyter server extension: lessons are saved so that they read without a kernel."""

from pathlib import Path
from typing import Any

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


def keep_pictures_only(notebook: dict[str, Any]) -> None:
    """Take the live view from each widget that has a still picture.

    JupyterLab prefers the view, and shows an error in its place once the kernel has gone.
    """
    for cell in notebook.get("cells", []):
        for output in cell.get("outputs", []):
            if "alt" in output.get("metadata", {}).get("image/png", {}):
                output["data"].pop(WIDGET_VIEW, None)


def _before_save(model: dict[str, Any], **_: Any) -> None:
    if model["type"] == "notebook":
        keep_pictures_only(model["content"])


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    server.contents_manager.register_pre_save_hook(_before_save)
    # Last, so that a custom.css of the user's own comes before our style for dark themes.
    styles = Path(__file__).with_name("jupyter") / "custom"
    server.web_app.settings["static_custom_path"].append(str(styles))
