import pytest

import rl_lessons as rl
from rl_lessons.course.catalogue import exercises
from tests.checking.tables import RIGHT, lesson_of
from tests.sweeps import of_lesson

each_exercise = pytest.mark.parametrize("name", [of_lesson(lesson_of(x), x) for x in exercises()])

VERSIONS = [
    of_lesson(lesson_of(name), name, mistake, version, id=f"{name}-{mistake.name}-{i}")
    for name, exercise in exercises().items()
    for mistake in exercise.mistakes
    for i, version in enumerate(mistake.versions)
]


@each_exercise
def test_the_solution_passes(name):
    report = rl.check(name, exercises()[name].solution)
    assert (report.passed, report.mistake) == (True, None), report


@pytest.mark.parametrize(("name", "mistake", "version"), VERSIONS)
def test_each_known_mistake_fails_under_its_own_name(name, mistake, version):
    report = rl.check(name, version)
    assert (report.passed, report.mistake) == (False, mistake.name), report
    assert (report.why, mistake.hint in report.message) == (mistake.why, True)
    assert 0 < len(report.smallest.splitlines()) <= 24
    assert max(map(len, str(report).splitlines())) <= 100


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        of_lesson(lesson_of(name), name, x, id=f"{name}-{i}")
        for name in RIGHT
        for i, x in enumerate(RIGHT[name])
    ],
)
def test_right_answers_written_another_way_pass(name, answer):
    report = rl.check(name, answer)
    assert report.passed, report


@each_exercise
def test_every_exercise_has_three_of_those(name):
    assert len(RIGHT[name]) >= 3
