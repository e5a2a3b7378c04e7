"""Where a link or a picture goes on Colab, which opens a notebook without its folder."""

import base64
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from docutils.nodes import make_id  # type: ignore[import-untyped]

from ...course.table import PAGES
from ...launch.copies import shipped_folder
from ..addresses import embedded_picture
from ..sources import Source

GLOSSARY = "glossary.ipynb"
TERMS_CELL = "terms"
MAX_MB = 10


def anchor(heading: str) -> str:
    """The same for a heading, and for a link to it as JupyterLab or GitHub would have it."""
    return re.sub(r"[\W_]", "", unquote(heading)).casefold()


@dataclass(frozen=True)
class Course:
    """`url` is the address of the editions' folder, and `site` that of the site, if known."""

    url: str | None
    site: str | None
    pages: Mapping[str, str]  # the site's name for each notebook's file
    cells: Mapping[str, Mapping[str, str]]  # by a file and an anchor, the id of that heading's cell
    terms: Mapping[str, str]  # the glossary's entries, by their names in lower case

    def address(self, file: str, heading: str = "") -> str | None:
        """A lesson is to be run, and the notation and glossary are quicker to read on the site."""
        if self.site and (file in PAGES or not self.url):
            return f"{self.site}/notebooks/{quote(self.pages[file])}.html{_on_site(heading)}"
        return self.url and f"{self.url}/{quote(file)}{self.scroll(file, heading)}"

    def scroll(self, file: str, heading: str) -> str:
        """Colab has no anchors at headings, only at cells."""
        cell = self.cells[file].get(anchor(heading))
        return f"#scrollTo={cell}" if cell else ""

    @property
    def lessons_at(self) -> str:
        """A lesson's address, with {} for the stem of its file."""
        if self.url:
            return f"{self.url}/{{}}.ipynb"
        return f"{self.site}/notebooks/{{}}.html" if self.site else ""


@dataclass(frozen=True)
class Links:
    """Those of one edition. `terms` gathers the entries that it must carry, with no glossary."""

    course: Course
    source: Source
    warn: Callable[[str], None]
    terms: set[str] = field(default_factory=set)

    def move(
        self, attachments: Mapping[str, Mapping[str, str]], address: str, words: str, picture: bool
    ) -> str | None:
        if address.startswith("//"):
            return f"https:{address}"
        if re.match(r"(?i)(?!attachment:|file:)[a-z][a-z\d+.-]+:", address):
            return address
        if not picture:
            return self._link(address, words)
        folder = self.source.path.parent
        data = self._attached(address, attachments) or embedded_picture(folder, address, MAX_MB)
        if data is None:
            self.warn(f"Left out {address}: it is missing, not a picture, or over {MAX_MB} MB.")
        elif data.startswith("data:image/svg"):
            self.warn(f"Colab will not show {address}, which is an SVG. Save it as a PNG.")
        return data

    def _link(self, address: str, words: str) -> str | None:
        course, here = self.course, self.source.path.name
        path, _, heading = address.partition("#")
        target = posixpath.normpath(posixpath.join("notebooks", unquote(path) or here))
        file = target.removeprefix("notebooks/")
        if file == here:
            if not (scroll := course.scroll(file, heading)) and heading:
                self.warn(f"Only the words of the link to {address} stay: it has no such heading.")
            return scroll or None
        if file in course.pages:
            return course.address(file, heading) or (
                self._term(words) if file == GLOSSARY else None
            )
        if target == "README.md":
            return course.site and f"{course.site}/index.html"
        if _is_in_manual(target):
            page = quote(target.removesuffix(".md"))
            return course.site and f"{course.site}/{page}.html{_on_site(heading)}"
        self.warn(f"Only the words of the link to {address} stay: an edition has no such file.")
        return None

    def _term(self, words: str) -> str | None:
        name = words.strip("*_").casefold()
        for form in (name, name.removesuffix("s"), name.removesuffix("es")):
            if entry := self.course.terms.get(form):
                self.terms.add(entry)
                return f"#scrollTo={TERMS_CELL}"
        return None

    @staticmethod
    def _attached(address: str, attachments: Mapping[str, Mapping[str, str]]) -> str | None:
        """Colab shows no attachments, and keeps its own pasted pictures as data in the text."""
        name = address.removeprefix("attachment:")
        for kind, data in (attachments.get(name) or attachments.get(unquote(name), {})).items():
            if data.lstrip().startswith("<"):  # an SVG may be kept as it is
                data = base64.b64encode(data.encode()).decode()
            return f"data:{kind};base64,{''.join(data.split())}"
        return None


def _is_in_manual(target: str) -> bool:
    is_page = re.fullmatch(r"(docs|notebooks/teaching)/[\w-]{1,100}\.md", target)
    return bool(is_page) and (shipped_folder("docs").parent / target).is_file()


def _on_site(heading: str) -> str:
    return f"#{make_id(unquote(heading))}" if heading else ""
