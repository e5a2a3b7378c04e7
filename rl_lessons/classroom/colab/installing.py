"""Reading `--source`, and writing the cell that installs from it."""

import importlib.metadata
import re
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import nbformat
from nbformat import NotebookNode
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

NAME = "rl-lessons"
_LONGEST = 2000
_BRING_JUPYTERLAB = {"class", "test"}
_ADDRESS = re.compile(r"(?P<name>[\w\s,.\[\]-]+@)?\s*(?P<address>[\w+]+://.*|/.*)")
_HOSTED = r"(https://git(?:hub|lab)\.com/[^/]+/[^/]+?)"
# What a browser or `git clone` shows would fetch a web page. Each comes with what pip needs.
_MEANT = {
    r"(https?://.*\.git(@.*)?)": r"git+\1",
    rf"{_HOSTED}/?": r"git+\1",
    rf"{_HOSTED}(?:/-)?/(?:tree|commit|releases/tag)/([^/?#]+)/?": r"git+\1@\2",
    rf"{_HOSTED}(/-)?/blob/(.+)": r"\1\2/raw/\3",
}
_FORMS = (
    f"Give a release, as {NAME}==VERSION; a wheel, as https://HOST/FILE.whl or as its full path "
    "on Colab's machine; or a public repository, as git+https://HOST/YOU/REPO@TAG"
)


def read_source(text: str) -> Requirement:
    """What pip would take for this package, as a requirement that has its name."""
    text = re.sub(r"""^(["'])(.*)\1$""", r"\2", text.strip())  # Windows' shell keeps ' quotes
    if len(text) > _LONGEST or not text.isprintable():
        raise ValueError(f"--source must be one line of at most {_LONGEST} characters. {_FORMS}")
    if re.search(r"(?i)https?://[^/]*@", text):
        raise ValueError(
            "--source holds a login, which everyone who opens an edition could read. "
            "Put the wheel at an address that needs none."
        )
    try:
        source = _requirement(text)
    except ValueError:
        raise ValueError(f"Colab cannot install the course from {text!r:.100}. {_FORMS}") from None
    offered = set(importlib.metadata.metadata(NAME).get_all("Provides-Extra", []))
    if refused := source.extras - (usable := offered - _BRING_JUPYTERLAB):
        raise ValueError(
            f"An edition cannot have the extra {min(refused)!r}. "
            f"Those that it can have are {', '.join(sorted(usable))}."
        )
    return source


def _requirement(text: str) -> Requirement:
    """Raises ValueError if it is not one for this package."""
    extras = ""
    if ending := re.fullmatch(r"(.*?)\s*\[([\w\s,.-]*)\]", text):
        text, extras = ending.groups()
    if found := _ADDRESS.fullmatch(text):
        text = f"{found['name'] or NAME + ' @'} {_url(found['address'])}"
    source = Requirement(text)
    if canonicalize_name(source.name) != NAME or source.marker or (source.url and not found):
        raise ValueError(text)
    source.name = NAME
    source.extras = set(map(canonicalize_name, [*source.extras, *re.findall(r"[\w.-]+", extras)]))
    return source


def _url(address: str) -> str:
    """Raises ValueError unless it is of a repository, an archive or this package's wheel."""
    if address.startswith("/"):
        url = f"file://{quote(address)}"
    else:  # to pip, a space would end it, and a semicolon would start a marker
        url = address.replace(" ", "%20").replace(";", "%3B")
    for shown, meant in _MEANT.items():
        if found := re.fullmatch(shown, url):
            url = found.expand(meant)
    parts = urlsplit(url)
    file = unquote(parts.path.rpartition("/")[2])
    if file.endswith(".whl"):
        is_usable = parse_wheel_filename(file)[0] == NAME and " " not in file
    else:
        is_usable = parts.scheme.startswith(("git+", "file")) or file.endswith((".zip", ".tar.gz"))
    if not is_usable or parts.scheme.removeprefix("git+") not in ("https", "http", "file"):
        raise ValueError(url)
    return url


def first_cell(source: Requirement, extra: str | None, lessons_at: str) -> NotebookNode:
    """It holds all its own code, so that it goes on working with later releases."""
    alone = f"{NAME} @ {source.url}" if source.url else f"{NAME}{source.specifier}"
    extras = sorted(source.extras | ({extra} if extra else set()))
    code = Path(__file__).with_name("first_cell.py").read_text("utf-8")
    call = f"_set_up({alone!r}, extras={extras!r}, lessons_at={lessons_at!r})"
    return nbformat.v4.new_code_cell(f"{code}\n\n{call}", metadata={"cellView": "form"})
