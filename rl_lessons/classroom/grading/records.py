"""Where each student stands, from all the files that came in under their name."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..assignment import Assignment, Student
from ..tasks import Task
from .judging import Mark
from .submissions import Submission


class Marked(NamedTuple):
    submission: Submission
    marks: dict[str, Mark]
    notes: list[str]


@dataclass
class Standing:
    """`troubles` are a word or two each, and `notes` say what happened, in which file."""

    student: Student
    marks: dict[str, Mark] = field(default_factory=dict)
    points: dict[str, float] = field(default_factory=dict)
    troubles: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def score(self) -> float:
        return sum(self.points.values())

    @property
    def status(self) -> str:
        return "; ".join(dict.fromkeys(self.troubles)) or "ok"


_TROUBLES = ("endless loop", "out of memory", "calls the library")
_SIGNS = {
    "ran for over": "too slow",
    "was still running": "too slow",
    "MB of memory": "out of memory",
    "crashed the kernel": "crash",
    "another student's sheet": "another student's sheet",
}


def standings(assignment: Assignment, marked: list[Marked]) -> list[Standing]:
    files: dict[str, list[Marked]] = {student.id: [] for student in assignment.students}
    for found in marked:
        if found.submission.student:
            files[found.submission.student.id].append(found)
    everyone = [Standing(student) for student in assignment.students]
    for standing in everyone:
        for lesson in assignment.lessons:
            own = [f for f in files[standing.student.id] if f.submission.lesson in (lesson, None)]
            _add_lesson(standing, lesson, assignment.tasks_of(lesson), own)
    return everyone


def _add_lesson(standing: Standing, lesson: str, tasks: list[Task], files: list[Marked]) -> None:
    def points(marks: dict[str, Mark]) -> dict[str, float]:
        return {task.name: task.points * marks[task.name].passed for task in tasks}

    if usable := [found for found in files if found.marks]:
        # The best, so that a file put in under this name by someone else can do no harm.
        best = max(usable, key=lambda found: sum(points(found.marks).values()))
        marks, notes = best.marks, [*best.submission.notes, *best.notes]
        standing.troubles += [word for sign, word in _SIGNS.items() if sign in " ".join(notes)]
        standing.troubles += [m.verdict for m in marks.values() if m.verdict in _TROUBLES]
        standing.notes += [f"{best.submission.path}: {note}" for note in notes[:8]]
        if len(usable) > 1:
            others = ", ".join(found.submission.path for found in usable if found is not best)
            standing.troubles.append("double submission")
            standing.notes.append(f"The best counts, {best.submission.path}, and not {others}.")
    else:
        word, said = ("broken file", "could be read") if files else ("missing", "came in")
        message = f"No notebook for lesson {lesson} {said}."
        marks = {task.name: Mark.without_an_answer(task.name, word, message) for task in tasks}
        standing.troubles.append(word)
        standing.notes.append(message)
    for unread in [found.submission for found in files if not found.marks][:8]:
        if (note := f"{unread.path} was not marked: {unread.trouble}.") not in standing.notes:
            standing.notes.append(note)
    standing.marks |= marks
    standing.points |= points(marks)
