"""Check lessons' decks in Chromium, and draw contact sheets: python -m tools.slides LABEL ...

It prints each deck's faults, and writes its page and its sheets into a folder that it names.
"""

import argparse
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat

from rl_lessons.classroom.slides import quizzes
from rl_lessons.classroom.slides.composing import compose
from rl_lessons.classroom.slides.markup import heading
from rl_lessons.classroom.slides.pages import slides_page
from rl_lessons.classroom.slides.passages import Passage, passages
from rl_lessons.classroom.slides.script import FILE, read_script
from rl_lessons.classroom.slides.showing import Showing, markdown_of, pictures
from rl_lessons.classroom.sources import Source
from rl_lessons.course.table import Lesson, find_lesson
from rl_lessons.launch.copies import shipped_folder

SCREEN = {"width": 1280, "height": 720}
FEWEST, MOST = 15, 25
_LOOK = Path(__file__).with_suffix(".js").read_text("utf-8")


def source_of(lesson: Lesson) -> Source:
    path = shipped_folder("notebooks") / lesson.file
    notebook = nbformat.read(path, 4)
    return Source(path.stem, str(lesson), path, notebook, lesson, notebook)


def write_page(lesson: Lesson, folder: Path) -> Path:
    source, path = source_of(lesson), folder / f"{lesson.label}.html"
    slides = compose(source, Showing(source.path.parent))
    path.write_text(slides_page(source.title, slides), "utf-8")
    return path


def script_faults(lesson: Lesson) -> Iterator[str]:
    """What is wrong with a deck that needs no browser to see."""
    if not (lesson.folder / FILE).is_file():
        yield f"There is no {lesson.folder / FILE}."
        return
    cells = passages(source_of(lesson).notebook)
    script = read_script(lesson.folder / FILE, cells)
    if not FEWEST <= len(script) + 1 <= MOST:
        yield f"{len(script) + 1} slides with the cover, and a deck has {FEWEST} to {MOST}"
    if not script or not script[-1].title.startswith("Take away"):
        yield "the last slide's title must begin 'Take away'"
    items = [item for slide in script for item in slide.items]
    for i, cell in enumerate(cells):
        kinds = [item.kind.replace("choices", "predict") for item in items if item.passage == i]
        if quizzes.choices(markdown_of(cell.cell)) and kinds != ["predict", "answer"]:
            yield f"{_name(cell)} needs one @predict or @choices, and then one @answer"


def page_faults(page: Any, path: Path) -> list[str]:
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-ready]", state="attached")
    return list(page.evaluate(_LOOK))


def contact_sheets(page: Any, path: Path) -> Iterator[Path]:
    """Twelve slides to a sheet, with all their steps, at about the size that the back row sees."""
    page.add_style_tag(
        content="body { display: grid; grid-template-columns: repeat(3, 1280px); gap: 20px; "
        "background: #777; transform: scale(0.5); transform-origin: 0 0 }"
    )
    page.emulate_media(media="print")
    height = 370 * math.ceil(page.locator("section").count() / 3)
    for n, top in enumerate(range(0, height, 4 * 370), 1):
        clip = {"x": 0, "y": top, "width": 1940, "height": min(4 * 370, height - top)}
        sheet = path.with_name(f"{path.stem}-{n}.png")
        page.screenshot(path=sheet, clip=clip, full_page=True)
        yield sheet
    page.emulate_media(media="null")


def outline(lesson: Lesson) -> Iterator[str]:
    """The lesson as text, with what each cell shows."""
    for passage in passages(source_of(lesson).notebook):
        if not passage.is_code:
            yield passage.text + "\n" * (not heading(passage.text))
            continue
        yield f"```python\n{passage.text}\n```"
        for output in passage.cell.outputs:
            data = output.get("data", {})
            text = output.get("text") or data.get("text/markdown") or data.get("text/plain", "")
            if output in pictures(passage.cell):
                settings = output.metadata.get("explorer", {}).get("settings")
                text = f"[widget at {settings}] {text}" if settings else f"[figure] {text}"
            yield f"SHOWS: {text.strip()}\n"


def _name(passage: Passage) -> str:
    return passage.text.splitlines()[-1]


def main() -> int:
    from playwright.sync_api import sync_playwright

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lessons", nargs="+", type=find_lesson, metavar="LABEL")
    parser.add_argument("--out", type=Path, default=Path(tempfile.gettempdir(), "rl-slides"))
    parser.add_argument("--lesson", action="store_true", help="only print the lesson as text")
    parser.add_argument(
        "--slide", nargs="+", type=int, default=[], metavar="N", help="at full size"
    )
    arguments, failed = parser.parse_args(), False
    if arguments.lesson:
        print(*(line for lesson in arguments.lessons for line in outline(lesson)), sep="\n")
        return 0
    arguments.out.mkdir(parents=True, exist_ok=True)
    chromium = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport=SCREEN)
        for lesson in arguments.lessons:
            try:
                faults, path = list(script_faults(lesson)), write_page(lesson, arguments.out)
            except ValueError as error:
                print(f"{lesson.label}: {error}")
                failed = True
                continue
            faults += page_faults(page, path)
            failed |= bool(faults)
            print(*(f"{lesson.label}: {fault}" for fault in faults or ["no faults"]), sep="\n")
            for number in arguments.slide:
                page.evaluate("n => talk.show(n - 1, Infinity)", number)
                page.screenshot(path=(shot := path.with_name(f"{path.stem}-slide-{number}.png")))
                print(shot)
            print(path, *contact_sheets(page, path))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
