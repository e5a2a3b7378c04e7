"""Reading `--source`, and writing the cell that installs from it."""

import importlib.metadata
import re
from pathlib import Path
from urllib.parse import urlsplit

import nbformat
from nbformat import NotebookNode
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

NAME = "rl-lessons"
_LONGEST = 2000
_BRING_JUPYTERLAB = {"class", "test"}
_BARE_ADDRESS = re.compile(r"(?P<url>[\w+]+://\S*?|/.*?)(?P<extras>\[[\w\s,.-]*\])?")
_SCHEMES = ("https", "http", "file", "git+https", "git+http", "git+file")
_FORMS = (
    f"Give a release, as {NAME}==VERSION; a wheel, as https://HOST/FILE.whl; "
    "or a public repository, as git+https://HOST/YOU/REPO@TAG"
)


def read_source(text: str) -> Requirement:
    """What pip would take for this package, as a requirement that has its name."""
    text = text.strip()
    if len(text) > _LONGEST or not text.isprintable():
        raise ValueError(f"--source must be one line of at most {_LONGEST} characters. {_FORMS}")
    if re.search(r"https?://[^/]*@", text):
        raise ValueError(
            "--source holds a login, which everyone who opens an edition could read. "
            "Put the wheel at an address that needs none."
        )
    try:
        source = Requirement(_named(text))
        scheme = urlsplit(source.url or "https:").scheme
    except (InvalidRequirement, ValueError):
        source, scheme = None, ""
    is_ours = source is not None and canonicalize_name(source.name) == NAME
    if source is None or not is_ours or source.marker or scheme not in _SCHEMES:
        raise ValueError(f"Colab cannot install the course from {text!r:.100}. {_FORMS}")
    source.name, source.extras = NAME, set(map(canonicalize_name, source.extras))
    source.url = source.url and source.url.replace(";", "%3B")  # to pip, it would start a marker
    offered = set(importlib.metadata.metadata(NAME).get_all("Provides-Extra", []))
    if refused := source.extras - (usable := offered - _BRING_JUPYTERLAB):
        raise ValueError(
            f"An edition cannot have the extra {min(refused)!r}. "
            f"Those that it can have are {', '.join(sorted(usable))}."
        )
    return source


def _named(text: str) -> str:
    if not (bare := _BARE_ADDRESS.fullmatch(text)):
        return text
    url = f"file://{bare['url']}".replace(" ", "%20") if text[0] == "/" else bare["url"]
    # A repository's address, as a browser or `git clone` has it, would fetch a web page.
    if re.fullmatch(r"https?://.*\.git(@.*)?|https://git(hub|lab)\.com/[^/]+/[^/]+/?", url):
        url = f"git+{url}"
    return f"{NAME}{bare['extras'] or ''} @ {url}"


def first_cell(source: Requirement, extra: str | None, lessons_at: str) -> NotebookNode:
    """It holds all its own code, so that it goes on working with later releases."""
    alone = f"{NAME} @ {source.url}" if source.url else f"{NAME}{source.specifier}"
    extras = sorted(source.extras | ({extra} if extra else set()))
    code = Path(__file__).with_name("first_cell.py").read_text("utf-8")
    call = f"_set_up({alone!r}, extras={extras!r}, lessons_at={lessons_at!r})"
    return nbformat.v4.new_code_cell(f"{code}\n\n{call}", metadata={"cellView": "form"})
