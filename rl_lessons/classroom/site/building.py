"""`rl-lessons class site`: gather the sources, run Sphinx on them, and put the result in place."""

import io
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.util.console import strip_escape_sequences
from sphinx.util.docutils import docutils_namespace, patch_docutils

from ... import __version__
from .. import katex
from .contents import gather
from .publishing import check_folder, publish

_SETTINGS: dict[str, Any] = {
    "project": "rl_lessons",
    "release": __version__,
    "extensions": [
        "myst_nb",
        "sphinxcontrib.katex",
        "sphinx.ext.githubpages",
        f"{__package__}.adapting",
    ],
    "nb_execution_mode": "off",
    "nb_merge_streams": True,
    "nb_render_markdown_format": "myst",  # the default knows neither tables nor maths
    "nb_render_text_lexer": "none",
    "myst_enable_extensions": ["dollarmath", "html_image"],
    "myst_dmath_double_inline": True,
    "myst_heading_anchors": 6,
    "smartquotes": False,  # it would turn the two hyphens of an option into a dash
    "highlight_language": "none",
    "add_module_names": False,
    "toc_object_entries_show_parents": "hide",
    "maximum_signature_line_length": 88,
    "katex_css_path": "katex/katex.min.css",
    "katex_options": "throwOnError: false",  # or one bad formula would be left with no mark on it
    "html_theme": "furo",
    "html_title": "rl_lessons",
    "html_css_files": ["course.css"],
    "html_js_files": ["course.js"],
    "html_copy_source": False,
    "html_show_copyright": False,
    "html_domain_indices": False,
    "html_use_index": False,
}


def build_site(out: Path, log: Callable[[str], None]) -> None:
    """No lesson is run. `out` is not touched until the whole site has been built elsewhere."""
    check_folder(out)
    log("Building the site from the saved lessons.")
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch).resolve()
        gather(work / "source")
        for warning in render(work):
            log(warning)
        publish(work / "html", out)
    log(f"Open {out / 'index.html'}, or copy the folder to any web server.")


def render(work: Path) -> list[str]:
    """Turn `work/source` into `work/html`, and return Sphinx's warnings."""
    source, html, warnings = work / "source", work / "html", io.StringIO()
    settings = _SETTINGS | {"html_static_path": [str(Path(__file__).with_name("static"))]}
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
    return output.replace(f"{source}{os.sep}", "").splitlines()
