"""`rl-lessons class grade`: every submission once, in parallel, with each result kept at once."""

import dataclasses
import hashlib
import json
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path

from ..._files import write_whole
from ...checking.records import Exercise
from ...experiments.progress import progress_bar
from ..assignment import Assignment
from .grades import GradedFile, Result, compute_grades
from .inherited import inherit
from .ledger import Ledger
from .marks import Mark, mark
from .processes import Limits
from .reports import unmatched_lines, write_reports
from .running import Execution, execute, problem_spec
from .sandbox import Sandbox
from .submissions import OTHER_ASSIGNMENT, Submission, find_submissions

_VERSION, _MOST_EACH = 1, 5
_OWN_FOLDERS = ("release", "key", "results", "feedback", "replaced", "exercises")


def grade(
    folder: Path, assignment: Assignment, source: Path, limits: Limits, workers: int,
    log: Callable[[str], None], *, trust: bool = False,
) -> None:  # fmt: skip
    found = find_submissions(source, assignment, {folder.resolve() / x for x in _OWN_FOLDERS})
    if not any(s.student and s.error != OTHER_ASSIGNMENT for s in found):
        unmatched = unmatched_lines([s for s in found if s.notes and not s.student])
        raise ValueError(
            f"None of the {len(found):,} files in {source} is known to be from a student of "
            f"{folder}. No grade was changed.\n"
            + ("\n".join(unmatched) or "They may belong to another assignment.")
        )
    sandbox = Sandbox([folder, source], trust=trust)
    sandbox.verify(folder / "key" / "assignment.json")
    grader = _Grader(folder, assignment, sandbox, limits)
    _limit_each(found)
    ledger = Ledger.read(folder, assignment) or inherit(folder, assignment)
    ledger.add(found)
    ledger.write(folder)

    given = {grader.file_for(submission) for submission in found}
    files = [(submission, grader.file_for(submission)) for submission in ledger.submissions]
    waiting, again = {}, 0
    for submission, path in files:
        if path and (not (kept := _stored_result(path)) or (path in given and not kept.is_final)):
            waiting[path] = submission
            again += bool(kept)
    log(
        f"Found {len(given - {None})} notebooks to mark, of which {len(waiting) - again} are new "
        "or changed." + f" {again} that met a limit or crashed are tried again." * bool(again)
    )
    grader.mark_all(waiting, workers)

    marked = [
        GradedFile(submission, _stored_result(path) if path else None) for submission, path in files
    ]
    grades = compute_grades(assignment, marked, ledger.inherited)
    for line in write_reports(folder, assignment, grades, ledger):
        log(line)


def _limit_each(submissions: list[Submission]) -> None:
    versions: dict[tuple[str, str | None], set[str]] = {}
    for s in submissions:
        if s.student and not s.error:
            own = versions.setdefault((s.student.id, s.lesson), set())
            if len(own) < _MOST_EACH:
                own.add(repr(s.cells))
            if repr(s.cells) not in own:
                s.cells, s.error = [], f"only {_MOST_EACH} notebooks a lesson are marked at once"


def _stored_result(path: Path) -> Result | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (kept := json.loads(path.read_bytes()))["version"] == _VERSION:
            return Result({name: Mark(**own) for name, own in kept["marks"].items()}, kept["notes"])
    return None


class _Grader:
    """Processes are run from threads. Checking stays in this one, since the checker seeds torch."""

    def __init__(
        self, folder: Path, assignment: Assignment, sandbox: Sandbox, limits: Limits
    ) -> None:
        self.folder, self.assignment = folder, assignment
        self.sandbox, self.limits = sandbox, limits

    def file_for(self, submission: Submission) -> Path | None:
        """Named by all that decides the result, so that only what has changed is marked again."""
        student, tasks = submission.student, self.assignment.tasks_of(submission.lesson or "")
        if not student or submission.error:
            return None
        problems = [[vars(task), vars(student.variants[task.name])] for task in tasks]
        # No final result depends on the limits. These numbers are in the names of stored ones.
        given = json.dumps([student.tickets, problems, [10, 2000], submission.cells])
        return self.folder / "results" / f"{hashlib.sha256(given.encode()).hexdigest()[:32]}.json"

    def mark_all(self, waiting: dict[Path, Submission], workers: int) -> None:
        stop, pool, specs = threading.Event(), ThreadPoolExecutor(workers), {}
        try:
            futures = {}
            for path, submission in waiting.items():
                if (lesson := submission.lesson) not in specs:  # the same for every student
                    specs[lesson] = {e.name: problem_spec(e) for e in self._exercises(submission)}
                job = submission.cells, specs[lesson], self.sandbox, self.limits, stop
                futures[pool.submit(execute, *job)] = path
            with progress_bar(
                len(futures), "Marking", shown=bool(futures), unit="notebook"
            ) as show:
                for done, future in enumerate(as_completed(futures), 1):
                    self._store(path := futures.pop(future), waiting[path], future.result())
                    show(done)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

    def _exercises(self, submission: Submission) -> list[Exercise]:
        assert submission.student is not None
        variants, cases = submission.student.variants, self.assignment.cases
        tasks = self.assignment.tasks_of(submission.lesson or "")
        return [task.exercise(variants[task.name], cases[task.name]) for task in tasks]

    def _store(self, path: Path, submission: Submission, execution: Execution) -> None:
        assert submission.student is not None
        variants, result = submission.student.variants, Result({}, execution.notes)
        for exercise in self._exercises(submission):
            name = exercise.name
            result.marks[name] = mark(exercise, variants[name], execution.answers.get(name))
        if (
            earlier := _stored_result(path)
        ) and earlier.passed > result.passed:  # under wider limits
            return
        marks = {name: dataclasses.asdict(own) for name, own in result.marks.items()}
        record = {"version": _VERSION, "marks": marks, "notes": result.notes}
        write_whole(path, json.dumps(record, indent=1).encode())
