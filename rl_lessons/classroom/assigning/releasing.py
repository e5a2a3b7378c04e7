"""`rl-lessons class assign`."""

import secrets
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import nbformat

from ..._files import write_whole
from ...checking.records import Case
from ...course.table import LESSONS
from ...experiments.progress import progress_bar
from ..assignment import Assignment, Student
from ..tasks import Task
from .custom import read_custom_exercise
from .sheets import sheet
from .variants import VariantSampler, derived_rng

_STUDENTS_PER_LINE = 100


def assign(
    folder: Path,
    lessons: Sequence[str],
    roster: list[Student],
    own: Sequence[Path],
    log: Callable[[str], None],
) -> None:
    """Run again, it adds the students who are new, and leaves the others' problems as they are."""
    earlier, secret_file = Assignment.read(folder), folder / "secret"
    secret = (
        secret_file.read_bytes().strip() if secret_file.exists() else secrets.token_hex().encode()
    )
    if len(secret) < 16:
        raise ValueError(f"{secret_file} is too short to be secret. Delete it to get a random one.")
    assignment = Assignment(*_tasks(lessons, own, secret), earlier.students if earlier else [])
    if earlier:
        _keep_released(folder, earlier, assignment)
    new = _enrol(assignment, roster, secret)

    # Those who have their variants come first, so that no new student is given one of them.
    order = sorted(assignment.students, key=lambda student: (not student.variants, student.id))
    for task in assignment.tasks:
        sampler = VariantSampler(task, assignment.cases[task.name])
        for student in _with_progress(order, f"Drawing versions of {task.name}", log):
            if task.name in student.variants:
                sampler.keep(student.variants[task.name])
            else:
                rng = derived_rng(secret, "variant", task.name, student.id)
                student.variants[task.name] = sampler.sample(rng)
        if not task.twists[0]["numbers"]:
            log(f"{task.name} has no NUMBERS, so it is the same for every student.")
    sheets = {
        folder / "release" / student.folder / f"assignment_{lesson}.ipynb": nbformat.writes(
            sheet(assignment, student, lesson)
        )
        for student in _with_progress(assignment.students, "Making sheets", log)
        for lesson in assignment.lessons
    }

    if not secret_file.exists():
        secret_file.touch(0o600)
        secret_file.write_bytes(secret + b"\n")
    assignment.write(folder)
    kept = 0
    for path, text in sheets.items():
        content = text.encode() + b"\n"
        if path.exists() and path.read_bytes() != content:  # it may have been worked in
            kept += 1
            path.replace(_unused(folder / "replaced" / path.parent.name / path.name))
        if not path.exists():
            write_whole(path, content)
    names = ", ".join(task.name for task in assignment.tasks)
    log(f"Wrote sheets for {len(assignment.students)} students ({len(new)} new): {names}.")
    if kept:
        log(f"{kept} were there already and differed. They are now in {folder / 'replaced'}.")
    if gone := sorted({s.id for s in assignment.students} - {s.id for s in roster}):
        log(f"Not in this roster, but kept: {', '.join(gone)}.")
    log(f"Give each student their own folder in {folder / 'release'}. Keep the rest private.")


def _with_progress(
    students: Sequence[Student], label: str, log: Callable[[str], None]
) -> Iterator[Student]:
    """A bar in a terminal. A pipe or a log gets a line for every hundred students."""
    with progress_bar(len(students), label, shown=True, unit="student") as show:
        for done, student in enumerate(students, 1):
            yield student
            show(done)
            if done % _STUDENTS_PER_LINE == 0 and not sys.stderr.isatty():
                log(f"{label}: {done} of {len(students)} students.")


def _unused(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    names = (path.with_stem(f"{path.stem}.{n}") for n in range(1, 10**6))
    return next(name for name in names if not name.exists())


def _tasks(
    lessons: Sequence[str], own: Sequence[Path], secret: bytes
) -> tuple[list[Task], dict[str, list[Case]]]:
    found = []
    for problem in (x for label in lessons for x in LESSONS[label].module("problems").PROBLEMS):
        cases = problem.exercise.cases(derived_rng(secret, "cases", problem.exercise.name))
        found.append((Task.of(problem), [case for case in cases if not case.advice]))
    found += [read_custom_exercise(path, derived_rng(secret, "own cases")) for path in own]
    names = [task.name for task, _ in found]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"Two problems are called {twice[0]}. Set another NAME in your file.")
    found.sort(key=lambda pair: list(LESSONS).index(pair[0].lesson))
    return [task for task, _ in found], {task.name: cases for task, cases in found}


def _keep_released(folder: Path, earlier: Assignment, assignment: Assignment) -> None:
    """Our problems stay as they were released. A lecturer may correct their own."""

    def outline(tasks: list[Task]) -> dict[str, object]:
        return {
            t.name: (t.lesson, sorted(t.twists[0]["numbers"]) if t.kind == "own" else None)
            for t in tasks
        }

    ours = [task for task in earlier.tasks if task.kind != "own"]
    own = [task for task in assignment.tasks if task.kind == "own"]
    asked = {task.lesson for task in assignment.tasks if task.kind != "own"}
    if asked != {task.lesson for task in ours} or outline(ours + own) != outline(earlier.tasks):
        raise ValueError(
            f"{folder} holds an assignment with other problems or other NUMBERS "
            f"({', '.join(task.name for task in earlier.tasks)}). Use a new folder for this one."
        )
    assignment.tasks = sorted(ours + own, key=lambda task: list(LESSONS).index(task.lesson))
    assignment.cases = earlier.cases | {task.name: assignment.cases[task.name] for task in own}


def _enrol(assignment: Assignment, roster: list[Student], secret: bytes) -> list[Student]:
    known, new = {student.id.casefold(): student for student in assignment.students}, []
    unpadded = {key.lstrip("0"): student for key, student in known.items()}
    listed = {student.id for student in roster}
    # Moodle's list of participants and its worksheet have different ids, but the same addresses.
    by_email = {s.cell("email address"): s for s in assignment.students if s.id not in listed}
    by_email.pop("", None)
    for student in roster:
        old = known.get(student.id.casefold())
        if not old and student.platform == "moodle":
            old = by_email.get(student.cell("email address"))
        if old:
            student.id, old.name = old.id, student.name
            if student.platform or not old.platform:
                old.platform, old.columns = student.platform, student.columns
            continue
        old = unpadded.get(student.id.casefold().lstrip("0"))
        if old and old.id not in listed:
            raise ValueError(
                f"{student.name} has the id {student.id}, but had {old.id}. A spreadsheet drops "
                "leading zeros: export the roster again, with that column formatted as text."
            )
        for lesson in assignment.lessons:
            student.tickets[lesson] = (
                "rl-" + derived_rng(secret, "ticket", student.id, lesson).bytes(6).hex()
            )
        new.append(student)
    assignment.students += new
    return new
