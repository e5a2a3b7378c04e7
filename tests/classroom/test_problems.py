"""Every graded problem: that it can be dealt, solved, and told from every other answer."""

import ast
import inspect
import re

import pytest

from rl_lessons.checking.checker import Checker
from rl_lessons.classroom.assigning.sheets import IMPORTS, problem_cells
from rl_lessons.classroom.assigning.variants import VariantSampler, derived_rng
from rl_lessons.classroom.tasks import NO_TWIST, UNTOUCHED, Task, Variant, edited, executed
from rl_lessons.course.catalogue import exercises
from rl_lessons.course.table import LESSONS
from tests.sweeps import EACH_LESSON, sweep_lessons

SECRET = b"the tests' own secret"
WATCHES = [f"rl_lessons/{x}" for x in ("checking/", "classroom/assigning/", "classroom/tasks.py")]
each_lesson = pytest.mark.parametrize("label", EACH_LESSON)
swept = pytest.mark.parametrize("label", sweep_lessons(sample=["03", "11"], watches=WATCHES))


def set_up(problem):
    cases = [c for c in problem.exercise.cases(derived_rng(SECRET, "cases")) if not c.advice]
    return Task.of(problem), cases


def at(task, twist, end):
    return Variant(twist, {k: ends[end] for k, ends in task.twists[twist]["numbers"].items()})


def passes(code, example):
    exec(f"{IMPORTS}\n{code}", names := {})
    try:
        exec(example, names)
    except Exception:
        return False
    return True


def of_lesson(label):
    return LESSONS[label].module("problems").PROBLEMS


@pytest.fixture
def problems(label):
    found = of_lesson(label)
    assert found
    assert {problem.exercise.lesson for problem in found} == {label}
    return found


def test_no_two_problems_share_a_name():
    names = [problem.exercise.name for lesson in LESSONS for problem in of_lesson(lesson)]
    assert len(set(names)) == len(names)


@each_lesson
def test_each_twist_states_its_numbers_and_has_many_of_them(problems):
    for problem in problems:
        assert len(problem.twists) >= 3
        assert not problem.exercise.call
        for twist in problem.twists:
            versions = 1
            for name, (low, high) in twist.numbers.items():
                assert re.search(rf"\${name}\b", twist.says)
                assert f"${name}" in "".join(twist.edits.values())
                versions *= (high - low) * (1 if isinstance(low, int) else 1000)
            assert versions >= 500


@swept
def test_the_textbook_answer_and_each_mistake_are_named_in_every_twist(problems):
    for task, cases in map(set_up, problems):
        for twist in range(len(task.twists)):
            exercise = task.exercise(variant := at(task, twist, twist % 2), cases)
            assert Checker(exercise, task.answer(variant)).verdict().passed
            assert len(exercise.mistakes) >= 4  # with the twist left out
            assert exercise.mistakes[0].name == NO_TWIST
            for mistake in exercise.mistakes:
                named = Checker(exercise, mistake.versions[0]).verdict().mistake
                assert named is mistake, (task.name, twist, mistake.name, named and named.name)


@swept
def test_an_edit_makes_the_mistake_that_the_lessons_checker_knows_by_that_name(problems):
    for problem in problems:
        task, record = Task.of(problem), problem.exercise
        known = exercises().get(record.name)
        for name, edits in problem.mistakes.items():
            code = edited(task.code, edits)
            if code and known and known.solution is record.solution:
                named = Checker(known, executed(code)[task.name]).verdict().mistake
                assert named and named.name == name, (task.name, name, named and named.name)  # noqa: PT018


@swept
def test_a_class_is_dealt_sheets_that_give_nothing_away_and_no_neighbour_can_answer(problems):
    for task, cases in map(set_up, problems):
        sampler = VariantSampler(task, cases)
        variants = [sampler.sample(derived_rng(SECRET, str(student))) for student in range(6)]
        for variant, neighbour in zip(variants, variants[1:] + variants[:1], strict=True):
            exercise = task.exercise(variant, cases)
            assert not Checker(exercise, task.answer(neighbour)).verdict().passed
            text, start, example = (c.source for c in problem_cells(1, task, variant, cases))
            assert not any(f"${name}" in text + start for name in variant.numbers)
            assert "assert_allclose" in example
            ast.parse(start)
            exec(f"{IMPORTS}\n{task.source(variant)}\n{example}", {})
            half_mended = [task.source(variant, name) for name in variant.planted]
            for wrong in (start, task.code, *half_mended):
                assert not passes(wrong, example), (task.name, variant, wrong)
            exec(f"{IMPORTS}\n{start}", names := {})
            assert inspect.signature(names[task.name]).parameters.keys() == (
                inspect.signature(exercise.solution).parameters.keys()
            )
            verdict = Checker(exercise, names[task.name]).verdict()
            if task.kind == "repair":
                # A wrong value is reported before a wrong gradient is looked for.
                one_of_them = variant.planted if task.differentiable else []
                assert verdict.mistake.name in (UNTOUCHED, *one_of_them)
            else:
                assert not verdict.attempted


def test_the_untouched_draft_fails_its_example_for_a_whole_class():
    (task, cases), *_ = (set_up(problem) for problem in of_lesson("05") if problem.repair)
    sampler = VariantSampler(task, cases)
    for student in range(40):
        variant = sampler.sample(derived_rng(SECRET, str(student)))
        _, draft, example = (cell.source for cell in problem_cells(1, task, variant, cases))
        assert (passes(task.source(variant), example), passes(draft, example)) == (True, False)
