"""The lessons as one course: their parts, their order, and what they cover between them."""

import re
from pathlib import Path

import nbformat
import pytest

import rl_lessons as rl
from rl_lessons.course.lesson00 import _map
from rl_lessons.exercises.catalogue import CORE, LESSONS

ROOT = Path(__file__).parents[2]
AFTER_THE_START = list(LESSONS)[1:]
# Calls return these, so a lesson's prose names them, and its code has no need to.
RESULTS = {"AuditReport", "Comparison", "HydraRun", "Policy", "ProbeReport", "Report", "Run"}


def text(number, kind):
    cells = nbformat.read(ROOT / "notebooks" / LESSONS[number][1], 4).cells
    return "\n".join(cell.source for cell in cells if cell.cell_type == kind)


def linked(markdown):
    return re.findall(r"\]\((?:\.\./notebooks/)?(\d\d)_\w+\.ipynb\)", markdown)


def needs(number):
    """The links in the sentence that begins with "You need"."""
    sentence = re.search(r"\*\*You need\*\*.*?(\.\s|$)", text(number, "markdown"), re.M)[0]
    return sorted(set(linked(sentence)) - {"00"})


def test_the_catalogue_lists_exactly_the_lessons_that_exist():
    found = sorted(path.name for path in (ROOT / "notebooks").glob("[0-9]*.ipynb"))
    assert found == [name for _, name in LESSONS.values()]


@pytest.mark.parametrize("number", AFTER_THE_START)
def test_it_has_a_prediction_an_exercise_and_a_bug_to_find(number):
    code = text(number, "code")
    assert re.search(r"lesson\.predict\w*\(", code)
    assert "course.exercise(" in code
    assert "rl.check(" in code
    assert re.search(r"^(def suspect|class Suspect)", code, re.M)


@pytest.mark.parametrize("number", ["05", "06", "08", "09", "18", "23"])
def test_it_measures_throughput(number):
    assert "course.bench(" in text(number, "code")


@pytest.mark.parametrize("number", AFTER_THE_START)
def test_it_needs_only_earlier_lessons_and_the_map_agrees(number):
    assert all(need < number for need in needs(number))
    assert needs(number) == [f"{need:02}" for need in _map.NEEDS.get(int(number), ())]
    assert number not in CORE or not needs(number)


def test_the_map_has_a_box_for_each_lesson_and_follows_needs_all_the_way_back():
    assert sum(map(len, _map.PARTS.values())) == len(LESSONS)
    assert _map.leading_to(0) == []
    for goal, direct in _map.NEEDS.items():
        for need in direct:
            assert {0, need, *_map.leading_to(need)} <= set(_map.leading_to(goal))


@pytest.mark.parametrize("number", list(LESSONS)[:-1])
def test_it_ends_with_a_link_to_the_next(number):
    assert linked(text(number, "markdown").rsplit("Next", 1)[1])[0] == f"{int(number) + 1:02}"


def test_the_term_and_the_symptoms_on_the_start_page_leave_no_lesson_out():
    routes = text("00", "markdown").split("### ")
    (term,) = (route for route in routes if route.startswith("A twelve-week term"))
    (symptoms,) = (route for route in routes if route.startswith("My agent doesn't learn"))
    assert linked(term) == AFTER_THE_START
    assert set(linked(symptoms)) == set(AFTER_THE_START)


def test_the_notation_page_links_to_lessons_that_exist():
    page = nbformat.read(ROOT / "notebooks" / "notation.ipynb", 4)
    nbformat.validate(page)
    links = re.findall(r"\]\((\w+\.ipynb)\)", "\n".join(cell.source for cell in page.cells))
    assert links
    assert all((ROOT / "notebooks" / link).exists() for link in links)


def lessons_beside(name):
    """The lessons linked in a line of the manual that names it, or in that line's heading."""
    found = []
    for page in ("library", "agents", "experiments", "checker"):
        heading = ""
        for line in (ROOT / "docs" / f"{page}.md").read_text("utf-8").splitlines():
            heading = line if line.startswith("## ") else heading
            if re.search(rf"`(with |rl\.)?{name}\b", line):
                found += linked(line) or linked(heading)
    return found


@pytest.mark.parametrize("name", sorted({*rl.__all__, *rl.agents.__all__} - {"agents"}))
def test_the_manual_links_each_public_name_to_a_lesson_that_uses_it(name):
    use, kind = rf"\brl\.{name}\b", "code"
    if name in rl.agents.__all__:
        use = f'"{name}"'
    elif name in RESULTS:
        use, kind = rf"`(rl\.)?{name}`", "markdown"
    assert any(re.search(use, text(number, kind)) for number in lessons_beside(name))
