"""An assignment's private record: its problems, its cases, and every student's variants."""

import dataclasses
import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from .._files import write_whole
from ..checking.records import Case
from ..course.table import in_order
from ..experiments.checkpoints import load, save
from ..experiments.spreadsheets import column_name
from .tasks import Task, Variant

_VERSION = 2
TICKET = re.compile(rb"rl-[0-9a-f]{12}")
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.I)


def file_name(text: str) -> str:
    """The text itself if any system can use it as a name, and otherwise with %XX escapes."""
    name = re.sub(
        r"[^A-Za-z0-9_.@-]|^[.-]|\.$|(?<=\.)\.",
        lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()),
        text,
    )
    name = f"%{ord(name[0]):02X}{name[1:]}" if _DEVICES.match(name) else name
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    return name if len(name) <= 120 else f"{name[:100]}~{digest}"


@dataclass
class Student:
    """A ticket is printed in each sheet, and says whose it is however the file is renamed.

    `columns` are the roster's cells that an upload needs. `platform` is "canvas" for its gradebook,
    "moodle" for its grading worksheet, and otherwise empty.
    """

    id: str
    name: str
    tickets: dict[str, str] = field(default_factory=dict)
    variants: dict[str, Variant] = field(default_factory=dict)
    platform: str = ""
    columns: dict[str, str] = field(default_factory=dict)

    @property
    def folder(self) -> str:
        return file_name(self.id)

    def cell(self, column: str) -> str:
        return next((x for title, x in self.columns.items() if column_name(title) == column), "")


@dataclass
class Assignment:
    tasks: list[Task]
    cases: dict[str, list[Case]]
    students: list[Student]

    @property
    def lessons(self) -> list[str]:
        return in_order(task.lesson for task in self.tasks)

    @property
    def points(self) -> float:
        return sum(task.points for task in self.tasks)

    def tasks_of(self, lesson: str) -> list[Task]:
        return [task for task in self.tasks if task.lesson == lesson]

    def write(self, folder: Path) -> None:
        """The cases go first, under a name of their own, so an interruption leaves a whole key."""
        key = folder / "key"
        key.mkdir(mode=0o700, parents=True, exist_ok=True)
        save({k: list(map(vars, own)) for k, own in self.cases.items()}, draft := key / "draft.pt")
        name = f"cases-{hashlib.sha256(draft.read_bytes()).hexdigest()[:12]}.pt"
        draft.replace(key / name)
        record = {"version": _VERSION, "cases": name}
        record |= {k: list(map(dataclasses.asdict, vars(self)[k])) for k in ("tasks", "students")}
        write_whole(key / "assignment.json", json.dumps(record, indent=1).encode())
        for old in set(key.glob("cases-*.pt")) - {key / name}:
            old.unlink()

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        path = folder / "key" / "assignment.json"
        if not path.exists():
            return None
        try:
            record = json.loads(path.read_bytes())
            if record["version"] > _VERSION:
                raise OSError(f"{path} was written by a later release. Upgrade rl_lessons.")
            cases = load(path.with_name(record["cases"]))
            students = [Student(**student) for student in record["students"]]
            for student, saved in zip(students, record["students"], strict=True):
                student.variants = {k: Variant(**own) for k, own in saved["variants"].items()}
            tasks = [Task(**task) for task in record["tasks"]]
            return cls(tasks, {t.name: [Case(**c) for c in cases[t.name]] for t in tasks}, students)
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(
                f"{path.parent} is damaged ({error}). Restore it from a backup, or delete it and "
                "repeat each `assign`: the same secret, rosters and release give the same sheets."
            ) from error
