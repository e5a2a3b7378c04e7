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
from ...exercises.records import Exercise
from ...experiments.progress import progress_bar
from ..assignment import Assignment
from .judging import Mark, mark
from .kernels import Limits
from .records import Marked, standings
from .reports import write_reports
from .running import Sitting, question, sit
from .submissions import Submission, find_submissions

_VERSION, _MOST_EACH = 1, 5


def grade(
    folder: Path, assignment: Assignment, source: Path, limits: Limits, workers: int,
    say: Callable[[str], None],
) -> None:  # fmt: skip
    submissions = find_submissions(source, assignment)
    if not any(submission.student for submission in submissions):
        raise ValueError(
            f"None of the {len(submissions):,} files in {source} is from a student of {folder}. "
            "Are they another assignment's? No grade was changed."
        )
    marker = _Marker(folder, assignment, limits)
    runnable = _runnable(submissions)
    files = {id(submission): marker.file_for(submission) for submission in runnable}
    waiting = {files[id(s)]: s for s in runnable if _kept(files[id(s)]) is None}
    say(f"Found {len(runnable)} notebooks to mark, of which {len(waiting)} are new or changed.")
    marker.mark_all(waiting, workers)

    results = {key: _kept(path) for key, path in files.items()}
    marked = [Marked(s, *results.get(id(s)) or ({}, [])) for s in submissions]
    strays = [found.submission for found in marked if not found.submission.student]
    for line in write_reports(folder, assignment, standings(assignment, marked), strays):
        say(line)


def _runnable(submissions: list[Submission]) -> list[Submission]:
    counts: dict[tuple[str, str], int] = {}
    for s in submissions:
        if s.student and not s.trouble:
            key = s.student.id, s.lesson or ""
            counts[key] = counts.get(key, 0) + 1
            if not s.lesson:
                s.trouble = "it answers none of the problems"
            elif counts[key] > _MOST_EACH:
                s.trouble = f"only {_MOST_EACH} notebooks a lesson are marked"
    return [s for s in submissions if s.student and not s.trouble]


def _kept(path: Path) -> tuple[dict[str, Mark], list[str]] | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (kept := json.loads(path.read_bytes()))["version"] == _VERSION:
            return {name: Mark(**own) for name, own in kept["marks"].items()}, kept["notes"]
    return None


class _Marker:
    """Kernels are run from threads. Judging stays in this one, since the checker seeds torch."""

    def __init__(self, folder: Path, assignment: Assignment, limits: Limits) -> None:
        self.folder, self.assignment, self.limits = folder, assignment, limits

    def file_for(self, submission: Submission) -> Path:
        """Named by all that decides the result, so that only what has changed is marked again."""
        student, tasks = submission.student, self.assignment.tasks_of(submission.lesson or "")
        assert student is not None
        problems = [[vars(task), vars(student.variants[task.name])] for task in tasks]
        given = json.dumps([student.tickets, problems, self.limits, submission.cells])
        return self.folder / "results" / f"{hashlib.sha256(given.encode()).hexdigest()[:32]}.json"

    def mark_all(self, waiting: dict[Path, Submission], workers: int) -> None:
        stop, pool, questions = threading.Event(), ThreadPoolExecutor(workers), {}
        try:
            futures = {}
            for path, submission in waiting.items():
                if submission.lesson not in questions:  # the same for every student
                    questions[submission.lesson] = {
                        e.name: question(e) for e in self._exercises(submission)
                    }
                asked = questions[submission.lesson]
                futures[pool.submit(sit, submission.cells, asked, self.limits, stop)] = path
            with progress_bar(
                len(futures), "Marking", shown=bool(futures), unit="notebook"
            ) as show:
                for done, future in enumerate(as_completed(futures), 1):
                    self._keep(path := futures.pop(future), waiting[path], future.result())
                    show(done)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

    def _exercises(self, submission: Submission) -> list[Exercise]:
        assert submission.student is not None
        variants, cases = submission.student.variants, self.assignment.cases
        tasks = self.assignment.tasks_of(submission.lesson or "")
        return [task.exercise(variants[task.name], cases[task.name]) for task in tasks]

    def _keep(self, path: Path, submission: Submission, sitting: Sitting) -> None:
        assert submission.student is not None
        variants, marks = submission.student.variants, {}
        for exercise in self._exercises(submission):
            found = mark(exercise, variants[exercise.name], sitting.answers.get(exercise.name))
            marks[exercise.name] = dataclasses.asdict(found)
        record = {"version": _VERSION, "marks": marks, "notes": sitting.notes}
        write_whole(path, json.dumps(record, indent=1).encode())
