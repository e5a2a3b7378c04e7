"""Running an edition in a kernel, and moving its widgets as a browser would."""

import re
import tempfile
import time
from pathlib import Path
from typing import Any

from jupyter_client import KernelManager
from nbformat import NotebookNode

from rl_lessons.launch.server import WIDGET_VIEW

from .environment import VARIABLES

PATIENCE = 3600  # seconds: a limit on hanging


def run_edition(python: Path, notebook: NotebookNode) -> str:
    """In an empty folder, as on Colab. Raises RuntimeError at the first thing that goes wrong."""
    manager = KernelManager()
    manager.kernel_spec.argv = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    with tempfile.TemporaryDirectory() as folder:
        manager.start_kernel(cwd=folder, env=VARIABLES)
        client = manager.client()
        try:
            client.start_channels()
            client.wait_for_ready(PATIENCE)
            return _run(client, [x.source for x in notebook.cells if x.cell_type == "code"])
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)


def _run(client: Any, cells: list[str]) -> str:
    installed = _printed(_replies(client, client.execute(cells[0])))
    start = time.monotonic()
    if "Installing" in _printed(_replies(client, client.execute(cells[0]))):
        raise RuntimeError("Run again, the first cell installed something.")
    again = time.monotonic() - start

    replies = [reply for cell in cells[1:] for reply in _replies(client, client.execute(cell))]
    states = {x["comm_id"]: x["data"]["state"] for kind, x, _ in replies if kind == "comm_open"}
    shown = [x["data"] for kind, x, _ in replies if kind in ("execute_result", "display_data")]
    if any(re.search(r"\]\(\w+\.ipynb", data.get("text/markdown", "")) for data in shown):
        raise RuntimeError("An output has a relative link, which is dead on Colab.")
    views = [data[WIDGET_VIEW]["model_id"] for data in shown if WIDGET_VIEW in data]
    moves = sum(_move(client, view, states[view]) for view in views)
    warned = "".join(x["text"] for _, x, _ in replies if x.get("name") == "stderr")
    return (
        f"{len(cells)} cells ran, and {len(views)} widgets answered {moves} moves. "
        f"The first cell took {again:.2f} s the second time.\n{installed}{warned[-1000:]}"
    ).strip()


def _move(client: Any, view: str, state: dict[str, Any]) -> int:
    """Each control goes to its far end. Returns how many there are."""
    positions, pictures = list(state["positions"]), []
    for i, control in enumerate(state["controls"]):
        last = len(control["texts"]) - 1
        positions[i] = 0 if positions[i] > last / 2 else last
        update = {"method": "update", "state": {"positions": positions}, "buffer_paths": []}
        message = client.session.msg("comm_msg", {"comm_id": view, "data": update})
        client.shell_channel.send(message)
        replies = _replies(client, message["header"]["msg_id"])
        if {"drawn": positions} not in [x.get("data", {}).get("content") for _, x, _ in replies]:
            raise RuntimeError(f"No answer to {control['label']!r}, in: {state['alt']}")
        pictures += [bytes(buffer[:4]) for _, _, buffers in replies for buffer in buffers]
    if b"\x89PNG" not in pictures:
        raise RuntimeError(f"No control changed the picture of: {state['alt']}")
    return len(positions)


def _replies(client: Any, request: str) -> list[tuple[str, dict[str, Any], list[memoryview]]]:
    """The kind, content and buffers of each message that the kernel sends until it is idle."""
    replies = []
    while True:
        message = client.get_iopub_msg(timeout=PATIENCE)
        kind, content = message["msg_type"], message["content"]
        if message["parent_header"].get("msg_id") != request:
            continue
        if kind == "error":
            raise RuntimeError("\n".join(content["traceback"]))
        if content.get("execution_state") == "idle":
            return replies
        replies.append((kind, content, message["buffers"]))


def _printed(replies: list[tuple[str, dict[str, Any], list[memoryview]]]) -> str:
    return "".join(content["text"] for kind, content, _ in replies if kind == "stream")
