"""Each student's grade, from all the files that ever came in under their name."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..assignment import Assignment, Student
from ..tasks import Task
from .marks import Mark
from .submissions import Submission

_VERDICTS = ("endless loop", "out of memory", "calls the library")
_FLAG_FOR_NOTE = {
    "ran for over": "too slow",
    "was still running": "too slow",
    "MB of memory": "out of memory",
    "crashed the kernel": "crash",
    "another student's sheet": "another student's sheet",
    "is not a code cell": "not a code cell",
}
_LIMITS = {"too slow", "endless loop", "out of memory", "crash"}


class Result(NamedTuple):
    marks: dict[str, Mark]
    notes: list[str]

    @property
    def flags(self) -> list[str]:
        found = [word for sign, word in _FLAG_FOR_NOTE.items() if sign in " ".join(self.notes)]
        return found + [m.verdict for m in self.marks.values() if m.verdict in _VERDICTS]

    @property
    def passed(self) -> int:
        return sum(mark.passed for mark in self.marks.values())

    @property
    def is_final(self) -> bool:
        """Not if a limit may have cost a mark, since another try could go better."""
        return self.passed == len(self.marks) or _LIMITS.isdisjoint(self.flags)


class GradedFile(NamedTuple):
    submission: Submission
    result: Result | None


@dataclass
class Grade:
    """`flags` are a word or two each, and `notes` say what happened, in which file.

    `automatic` are the grader's points, and `points` are those with the lecturer's changes. `edits`
    are the lecturer's cells of grades.csv, and `remarks` what they wrote into the feedback.
    """

    student: Student
    inherited: dict[str, Any]
    marks: dict[str, Mark] = field(default_factory=dict)
    automatic: dict[str, float] = field(default_factory=dict)
    points: dict[str, float] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    received: str = ""
    edits: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    @property
    def score(self) -> float:
        return float(self.edits.get("score", sum(self.points.values())))

    @property
    def status(self) -> str:
        return "; ".join(dict.fromkeys(self.flags)) or "ok"

    def apply(self, edits: dict[str, str], columns: dict[str, str]) -> dict[str, str]:
        """Returns the edits that stand. A mark that is back at the grader's is none."""
        self.edits = dict(edits)
        for name, column in columns.items():
            self.points[name] = self._changed(column, f"the mark for {name}", self.automatic[name])
        self._changed("score", "the score", sum(self.points.values()))
        if self.remarks or self.edits.keys() - {"score", *columns.values()}:
            self.flags.append("comment changed")
        return self.edits

    def _changed(self, column: str, what: str, automatic: float) -> float:
        if (cell := self.edits.get(column, f"{automatic:g}")) == f"{automatic:g}":
            self.edits.pop(column, None)
            return automatic
        self.flags.append("mark changed")
        self.notes.append(f"The lecturer changed {what} from {automatic:g} to {cell}.")
        return float(cell)


def compute_grades(
    assignment: Assignment, marked: list[GradedFile], inherited: dict[str, dict[str, Any]]
) -> list[Grade]:
    files: dict[str, list[GradedFile]] = {student.id: [] for student in assignment.students}
    for found in marked:
        if found.submission.student:
            files[found.submission.student.id].append(found)
    everyone = [Grade(student, inherited.get(student.id, {})) for student in assignment.students]
    for grade in everyone:
        for lesson in assignment.lessons:
            own = [f for f in files[grade.student.id] if f.submission.lesson in (lesson, None)]
            _add_lesson(grade, lesson, assignment.tasks_of(lesson), own)
        # Moodle says so in its worksheet, and not in a file's name.
        if re.search(r"\blate\b", status := grade.student.cell("status")):
            grade.flags.append("late")
            grade.notes.append(f"Moodle says: {status}.")
    return everyone


def _add_lesson(grade: Grade, lesson: str, tasks: list[Task], files: list[GradedFile]) -> None:
    def score(marks: dict[str, Mark]) -> float:
        return sum(task.points * marks[task.name].passed for task in tasks)

    usable = [(submission, result) for submission, result in files if result]
    # The best counts, so that a file put in under this name by someone else can do no harm.
    usable.sort(key=lambda pair: (-score(pair[1].marks), bool(pair[0].late)))
    marks = _inherited_marks(grade.inherited, lesson, tasks)
    if marks and (not usable or score(marks) > score(usable[0][1].marks)):
        status = grade.inherited["status"].split("; ")
        grade.flags += [word for word in status if word not in ("ok", "missing", "")]
        if usable:
            grade.notes.append(f"The earlier, better marks count, and not {usable[0][0].path}.")
    elif usable:
        (best, result), *others = usable
        marks, notes = result.marks, [*best.notes, *result.notes]
        grade.received = max(grade.received, best.received)
        if best.late:
            on_time = [score(own.marks) for submission, own in others if not submission.late]
            grade.flags.append("late")
            grade.notes.append(f"{best.path} was late.")
            grade.notes += [f"What was on time earned {x:g}." for x in on_time[:1]]
        grade.flags += Result(marks, notes).flags
        grade.notes += [f"{best.path}: {note}" for note in notes[:8]]
        if others:
            paths = ", ".join(s.path + " (late)" * bool(s.late) for s, _ in others)
            grade.flags.append("double submission")
            grade.notes.append(f"The best counts, {best.path}, and not {paths}.")
    else:
        word, verb = ("broken file", "could be read") if files else ("missing", "came in")
        message = f"No notebook for lesson {lesson} {verb}."
        marks = {task.name: Mark.without_an_answer(task.name, word, message) for task in tasks}
        grade.flags += [word, *["late"] * any(found.submission.late for found in files)]
        grade.notes.append(message)
    for unread in [found.submission for found in files if not found.result][:8]:
        if (note := f"{unread.path} was not marked: {unread.error}.") not in grade.notes:
            grade.notes.append(note)
    grade.marks |= marks
    grade.automatic |= {task.name: task.points * marks[task.name].passed for task in tasks}


def _inherited_marks(record: dict[str, Any], lesson: str, tasks: list[Task]) -> dict[str, Mark]:
    if not record or f"No notebook for lesson {lesson} came in" in record["notes"]:
        return {}
    marks = {}
    for name in (task.name for task in tasks):
        passed = record["points"][name] > 0
        report = {"exercise": name, "passed": passed, "message": "This was marked earlier."}
        mistakes = re.findall(rf"\b{name}:(\S+)", record["mistakes"])
        verdict = "passed" if passed else "wrong" if mistakes else "not passed"
        marks[name] = Mark(verdict, report, mistakes, record["feedback"].get(name, ""))
    return marks
