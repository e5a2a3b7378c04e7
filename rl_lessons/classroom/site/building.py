"""`rl-lessons class site`: gather the sources, run Sphinx on them, and put the result in place."""

import functools
import io
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sphinx.application import Sphinx
from sphinx.util.console import strip_escape_sequences
from sphinx.util.docutils import docutils_namespace, patch_docutils

from ... import __version__
from .. import katex
from ..addresses import escaped, is_web_folder
from ..live import player
from ..live.recording import Recording, record_all
from ..sources import Source, read_course, read_pages, which_copy
from .adapting import DOWNLOADS
from .contents import gather, page_names
from .lectures import FRAMES, write_lectures
from .notebooks import for_download, for_page
from .publishing import check_folder, publish

# A bad formula is marked in red. As in JupyterLab, a macro lasts for the rest of the page, and may
# have a name that KaTeX has taken, such as \R.
_KATEX_OPTIONS = r"""throwOnError: false, globalGroup: true,
macros: {"\\newcommand": "\\def#1{}\\renewcommand#1", "\\label": "\\@firstoftwo{}"}"""
_SETTINGS: dict[str, Any] = {
    "project": "rl_lessons",
    "release": __version__,
    "extensions": [
        "myst_nb",
        "sphinxcontrib.katex",
        "sphinx.ext.githubpages",
        f"{__package__}.adapting",
        f"{__package__}.pictures",
    ],
    "exclude_patterns": [DOWNLOADS],
    # Of what JupyterLab allows.
    "suppress_warnings": ["myst.header", "myst.strikethrough", "misc.highlighting_failure"],
    "nb_execution_mode": "off",
    "nb_merge_streams": True,
    "nb_render_markdown_format": "myst",  # the default knows neither tables nor maths
    "myst_enable_extensions": ["amsmath", "dollarmath", "html_image", "strikethrough"],
    # To JupyterLab these are text. MyST would drop a line that begins with a percent sign.
    "myst_disable_syntax": ["myst_line_comment", "myst_block_break", "myst_target", "myst_role"],
    "myst_dmath_double_inline": True,
    "myst_heading_anchors": 6,
    "smartquotes": False,  # it would turn the two hyphens of an option into a dash
    "highlight_language": "none",
    "add_module_names": False,
    "toc_object_entries_show_parents": "hide",
    "maximum_signature_line_length": 88,
    "katex_css_path": "katex/katex.min.css",
    "katex_options": _KATEX_OPTIONS,
    "html_theme": "furo",
    "html_title": "rl_lessons",
    "html_css_files": ["course.css"],
    "html_js_files": ["course.js"],
    "html_copy_source": False,
    "html_show_copyright": False,
    "html_domain_indices": False,
    "html_use_index": False,
}


def build_site(
    out: Path,
    log: Callable[[str], None],
    folder: Path | None = None,
    *,
    live: bool = False,
    colab: str | None = None,
) -> None:
    """`folder` holds a lecturer's notebooks, and `colab` is the address of their editions.

    Only `live` runs any lesson. `out` is not touched until the whole site has been built elsewhere.
    """
    check_folder(out)
    colab = None if colab is None else _checked_address(colab)
    course, pages = read_course(folder), read_pages(folder)
    for line in which_copy(folder):
        log(line)
    recordings = record_all(course, log) if live else {}
    course = [recordings[x.name].with_stills(x) if x.name in recordings else x for x in course]
    notebooks = [*course, *pages]
    log("Building the site from the saved lessons.")
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch).resolve()
        settings: dict[str, Any] = {
            "own_folder": str((folder or work).resolve()),
            "page_names": page_names(notebooks),
            "page_links": {},
        }
        for notebook in notebooks:
            name = settings["page_names"][notebook.path.name]
            edition = colab and f"{colab}/{quote(notebook.path.name)}"
            _write_notebook(notebook, name, work, recordings.get(notebook.name), edition)
            if notebook.lesson or not notebook.original:
                slides = f"../slides/{quote(notebook.name)}.html" if live else None
                links = {"Slides": slides, "Open in Colab": edition}
                settings["page_links"][name] = {k: x for k, x in links.items() if x}
        gather(work / "source", notebooks, live=live)
        warnings = write_lectures(work / "html", course, pages, recordings) if live else []
        for warning in warnings + render(work, settings | (_write_player(work) if live else {})):
            log(warning)
        publish(work / "html", out)
    if still := [source.name for source in course if live and source.name not in recordings]:
        log(f"These could not be run, and so their sliders do not move: {', '.join(still)}.")
    log(f"Open {out / 'index.html'}, or copy the folder to any web server.")


def _checked_address(address: str) -> str:
    if not is_web_folder(address.strip()):
        raise ValueError(
            f"--colab takes the web address of the editions' folder, with no ? or #, and not "
            f"{address!r:.100}. One is https://colab.research.google.com/github/YOU/REPO/blob/main"
        )
    return escaped(address.strip().rstrip("/"))


def _write_notebook(
    notebook: Source, name: str, work: Path, recording: Recording | None, edition: str | None
) -> None:
    pages, downloads = work / "source/notebooks", work / "source" / DOWNLOADS
    for folder in (pages, downloads):
        folder.mkdir(parents=True, exist_ok=True)
    players = functools.partial(
        (recording or Recording(None, {})).player,
        folder=work / "html" / FRAMES,
        page=work / f"html/notebooks/{name}.html",
    )
    (pages / f"{name}.ipynb").write_bytes(for_page(notebook, pages, players, edition).encode())
    (downloads / f"{name}.ipynb").write_bytes(for_download(notebook).encode())


def _write_player(work: Path) -> dict[str, Any]:
    """Returns the settings that load it."""
    (static := work / "html/_static").mkdir(parents=True, exist_ok=True)
    (static / "player.js").write_bytes(player.SCRIPT.encode())
    (static / "player.css").write_bytes(player.STYLE.encode())
    return {
        "html_css_files": ["player.css", *_SETTINGS["html_css_files"]],
        "html_js_files": ["player.js", *_SETTINGS["html_js_files"]],
    }


def render(work: Path, more_settings: dict[str, Any] | None = None) -> list[str]:
    """Turn `work/source` into `work/html`, and return Sphinx's warnings."""
    source, html, warnings = work / "source", work / "html", io.StringIO()
    static = {"html_static_path": [str(Path(__file__).with_name("static"))]}
    settings = _SETTINGS | static | (more_settings or {})
    with patch_docutils(), docutils_namespace():
        sphinx = Sphinx(
            source, None, html, work / "doctrees", "html", settings, status=None, warning=warnings
        )
        sphinx.build()
    unwanted = shutil.ignore_patterns("*.py", "__pycache__")
    shutil.copytree(
        katex.FOLDER, html / "_static/katex", ignore=unwanted, copy_function=shutil.copyfile
    )
    (html / ".buildinfo").unlink()  # it hashes temporary paths, so it would differ in every build
    output = strip_escape_sequences(warnings.getvalue())
    output = re.sub(r"(?<=\.ipynb):\d+", "", output)  # myst-nb's own way to number cells
    return output.replace(f"{source}{os.sep}", "").splitlines()
