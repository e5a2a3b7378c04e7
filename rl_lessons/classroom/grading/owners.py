"""Matching a file to a student: by a learning platform's naming, its path, or the ticket in it."""

import re
import unicodedata
from collections.abc import Container
from typing import NamedTuple

from ...course.table import LESSONS
from ..assignment import Student

# name[_LATE]_user_attachment_file, and name_participant_assignsubmission_file
_CANVAS = re.compile(r"(.*?)_(late_)?(\d+)_(?:\d+_.|text\.html$|link\.html$)", re.I)
_MOODLE = re.compile(r"(.*?)_(\d+)_assignsubmission_")


class Claim(NamedTuple):
    """Several `students` are a doubt, and so is none. `late` is None where no path says."""

    students: list[Student]
    late: bool | None = None


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def _intersection_or_union(*groups: list[Student]) -> list[Student]:
    """Those in every group that has anyone, or failing that, in any."""
    everyone = list({student.id: student for group in groups for student in group}.values())
    return [s for s in everyone if all(s in group for group in groups if group)] or everyone


class Owners:
    """Where a file lies counts before what it says, since a student may hand in another's sheet."""

    def __init__(self, students: list[Student]) -> None:
        self._ids = {key.casefold(): [s] for s in students for key in (s.folder, s.id)}
        self._canvas = {s.cell("id"): [s] for s in students if s.platform == "canvas"}
        self._moodle = {s.cell("identifier") or s.id: [s] for s in students}
        self._names: dict[str, list[Student]] = {}
        for student in students:
            words = student.name.split()
            for key in {_letters("".join(words[i:] + words[:i])) for i in range(len(words))} - {""}:
                self._names.setdefault(key, []).append(student)

    def of(self, path: str, made_for: Student | None, shared: Container[str]) -> Claim:
        """`shared` are the folders that hold the work of many, whatever they are called."""
        parts, ticket = path.split("/"), [made_for] if made_for else []
        folders = [p for i, p in enumerate(parts[:-1], 1) if "/".join(parts[:i]) not in shared]
        for part in [*folders, parts[-1]]:
            if claim := self._by_platform(part, ticket):
                # A folder named by an id is how the lecturer settles a doubt.
                settled = [s for folder in folders for s in self._ids.get(folder.casefold(), [])]
                doubt = len(claim.students) != 1
                return Claim(settled[-1:], claim.late) if doubt and settled else claim
        stems = [re.sub(r"\.(ipynb|zip|json|txt|pdf|html|py)$", "", p, flags=re.I) for p in parts]
        # With a ticket to go by, 2.ipynb is as likely to be a second draft, and F1.ipynb a lesson.
        is_no_id = ticket and (re.fullmatch(r"\d\d?", stems[-1]) or stems[-1].upper() in LESSONS)
        last = "" if is_no_id else stems[-1]
        stems = [stem for stem, part in zip(stems[:-1], parts, strict=False) if part in folders]
        stems.append(last)
        for stem in stems:
            if named := self._by_start(stem):
                return Claim(ticket if made_for in named else named)
        # A short number is as likely to count drafts, weeks or years as to be an id.
        words = re.findall(r"(?<![^/])\d{3,4}(?![^_ -])", "/".join(stems))
        words += [w for stem in stems for w in re.split(r"[_ -]", stem) if _is_distinct(w)]
        hinted = [s for word in words for s in self._ids.get(word.casefold(), [])]
        return Claim(_intersection_or_union(hinted, ticket))

    def within(self, source: str, claim: Claim) -> Claim:
        """For a file in a folder or a zip called `source`, which may itself be one student's."""
        if (outer := self._by_platform(source, [])) and len(outer.students) == 1:
            return outer
        settled = self._ids.get(source.casefold()) if len(claim.students) != 1 else None
        return Claim(settled, claim.late) if settled else claim

    def _by_platform(self, part: str, ticket: list[Student]) -> Claim | None:
        if found := _MOODLE.match(part):  # its number is no student's id, but a worksheet has it
            by_number = self._moodle.get(f"Participant {found[2]}", [])
            named = _intersection_or_union(self._names.get(_letters(found[1]), []), by_number)
            late = None
        elif found := _CANVAS.match(part):
            by_name, late = self._names.get(_letters(found[1]), []), bool(found[2])
            if self._canvas:
                return Claim(self._canvas.get(found[3], by_name), late)
            # This roster's ids may not be Canvas's, so a name or a ticket must agree.
            by_id = self._ids.get(found[3], [])
            named = _intersection_or_union(by_id, by_name or ticket)
            if not by_name and (by_start := self._by_start(part)):
                named = by_start
        else:
            return None
        return Claim([s for s in named if s in ticket] or named or ticket, late)

    def _by_start(self, stem: str) -> list[Student]:
        first = stem.split("_")[0]
        return (
            self._ids.get(stem.casefold())
            or (self._ids.get(first.casefold()) if _is_distinct(first) else None)
            or self._names.get(_letters(first), [])
        )


def _is_distinct(word: str) -> bool:
    return len(word) > (4 if word.isdigit() else 3)
