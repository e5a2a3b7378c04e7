"""The teaching notes and the syllabus name only what the lessons really hold."""

import argparse
import functools
import re
import shlex
from pathlib import Path

import nbformat
import pytest

from rl_lessons.commands.class_options import add_class
from rl_lessons.course.catalogue import exercises
from rl_lessons.course.kit.explorer import Explorer
from rl_lessons.course.table import CORE, LESSONS
from tests.course.widgets import build, widgets_of
from tests.sweeps import EACH_LESSON

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
TEACHING = NOTEBOOKS / "teaching"
every_lesson = pytest.mark.parametrize("number", EACH_LESSON)


def page(name):
    return (TEACHING / f"{name}.md").read_text("utf-8")


def sections(markdown, mark="##"):
    _, *parts = re.split(rf"^{mark} (.+)\n", markdown, flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def items(markdown):
    """The items of a list, each on one line."""
    return [" ".join(item.split()) for item in re.split(r"^(?:-|\d\.) ", markdown, flags=re.M)[1:]]


def linked(markdown):
    return re.findall(r"\]\((?:\.\./)?([^\W_]+)_\w+\.ipynb\)", markdown)


@functools.cache
def text(number, kind):
    cells = nbformat.read(NOTEBOOKS / LESSONS[number].file, 4).cells
    return "\n".join(cell.source for cell in cells if cell.cell_type == kind)


@pytest.fixture
def labels(monkeypatch):
    """The labels of a widget's real controls, without the wait for its picture."""

    def undrawn(self, *_, controls, **__):
        self.controls = controls

    monkeypatch.setattr(Explorer, "__init__", undrawn)
    return lambda name: {c.label for c in build(name).controls.values()}


def assigned(markdown):
    """The lessons of the one command in the text, as the real parser reads it."""
    (command,) = re.findall(r"`rl-lessons (class assign [^`]+)`", markdown)
    parser = argparse.ArgumentParser()
    add_class(parser.add_subparsers())
    return parser.parse_args(shlex.split(command)).lessons


def weeks():
    return list(sections(sections(page("syllabus"))["Week by week"], "###").values())


def test_there_is_a_page_for_each_lesson_and_no_other():
    assert {path.stem for path in TEACHING.glob("*.md")} == {*LESSONS, "syllabus"}


@every_lesson
def test_it_names_its_lesson_and_has_the_four_sections(number):
    assert page(number).startswith(f"# Teaching {LESSONS[number]}\n")
    assert linked(page(number))[0] == number
    wanted = ["Timing", "Ask the room", "On the widgets", "Usual wrong answers"]
    assert list(sections(page(number))) == wanted


@every_lesson
def test_the_timing_fills_a_lecture_with_the_lessons_sections_in_order(number):
    _header, _rule, *rows = re.findall(r"^\|(.+?)\|(.+?)\|", page(number), re.M)
    assert sum(int(minutes) for minutes, _ in rows) == 50
    planned = [heading.strip() for _, heading in rows]
    headings = ["The opening", *sections(text(number, "markdown"))]
    assert planned == [heading for heading in headings if heading in planned]


@every_lesson
def test_the_questions_have_answers_and_include_each_prediction_and_a_new_one(number):
    questions = items(sections(page(number))["Ask the room"])
    assert 2 <= len(questions) <= 4
    assert all("? *Answer:* " in question for question in questions)
    predictions = [q for q in questions if re.match(r"The (second )?prediction:", q)]
    assert len(predictions) == text(number, "code").count("lesson.predict")
    assert any(question.startswith("Not in the notebook:") for question in questions)


@every_lesson
def test_every_widget_is_covered_by_the_labels_of_its_own_controls(number, labels):
    notes = items(sections(page(number))["On the widgets"])
    names = [f"{number}-" + re.match(r"`lesson\.(\w+)\(", note)[1] for note in notes]
    assert sorted(names) == sorted(widgets_of(number))
    for name, note in zip(names, notes, strict=True):
        bold = set(re.findall(r"\*\*(.+?)\*\*", note))
        assert bold, name
        assert bold <= labels(name), name


@every_lesson
def test_the_mistakes_are_ones_that_the_checker_knows(number):
    answers = " ".join(items(sections(page(number))["Usual wrong answers"]))
    pairs = re.findall(r"`(\w+)` in `(\w+)`:", answers)
    assert len(pairs) >= 2
    for mistake, name in pairs:
        assert exercises()[name].lesson == number
        assert mistake in {known.name for known in exercises()[name].mistakes}

    # Any other name with an underscore is a mistake too, or else is in the lesson's code.
    known = {mistake.name for exercise in exercises().values() for mistake in exercise.mistakes}
    known |= {"grad_fn", *re.findall(r"\w+", text(number, "code"))}
    assert set(re.findall(r"`(\w+_\w+)`", answers)) <= known
    assert "bug hunt" in answers


@pytest.mark.parametrize("name", [*LESSONS, "syllabus"])
def test_its_links_lead_somewhere(name):
    links = re.findall(r"\]\(([^)#]+)", page(name))
    assert links
    assert [link for link in links if not (TEACHING / link).is_file()] == []


def test_each_weeks_command_assigns_its_lessons():
    for week in weeks():
        assert assigned(week) == linked(items(week)[0])


def test_the_syllabus_has_each_lesson_once_after_those_that_it_needs():
    # The start page is the first week's reading, and has no lecture.
    order = linked(items(weeks()[0])[1]) + [n for week in weeks() for n in linked(items(week)[0])]
    assert len(set(order)) == len(order)
    for place, number in enumerate(order):
        assert {need.label for need in LESSONS[number].prerequisites} <= set(order[:place])


def test_the_readings_are_sections_of_earlier_lessons():
    earlier = set(sections(text("00", "markdown")))
    for week in weeks():
        taught, reading, _ = items(week)
        assert set(re.findall(r'"(.+?)"', reading)) <= earlier
        earlier |= {name for n in linked(taught) for name in sections(text(n, "markdown"))}


def test_the_short_route_is_the_core_five():
    route = sections(page("syllabus"))["Five lectures"]
    assert linked(route) == assigned(route) == [lesson.label for lesson in CORE]
