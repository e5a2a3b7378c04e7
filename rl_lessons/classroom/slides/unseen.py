"""An IPython extension for live decks. A cell under `%%unseen` runs, and shows nothing.

Folding its outputs would not do, since JupyterLab unfolds them when it runs the cell.
"""

from typing import Any

from IPython.utils.capture import capture_output


def load_ipython_extension(shell: Any) -> None:
    def unseen(_line: str, cell: str) -> None:
        usual = shell.custom_exceptions, shell.CustomTB
        shell.set_custom_exc((Exception,), lambda *_, **__: None)  # a traceback quotes the code
        try:
            with capture_output():
                shell.run_cell(cell)
        finally:
            shell.custom_exceptions, shell.CustomTB = usual

    shell.register_magic_function(unseen, "cell")
