"""A student's feedback and the lecturer's report, as pages that need no other file."""

import base64
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple
from urllib.parse import quote

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ...checking.report import Report
from ...course.table import LESSONS
from ...drawing.outputs import png
from ...drawing.style import WRONG, picture
from ..assignment import Assignment
from .grades import Grade
from .submissions import Submission

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>body { font: 16px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto;
padding: 0 1em; overflow-wrap: break-word } img { max-width: 100% } div.table { overflow-x: auto }
table { border-collapse: collapse } td, th { padding: .3em .7em; border-bottom: 1px solid #ddd;
text-align: left; vertical-align: top }</style>"""
_SHOWN = 12


class MistakeCount(NamedTuple):
    mistake: str
    problem: str
    lesson: str
    names: list[str]

    @property
    def students(self) -> int:
        return len(self.names)


def count_mistakes(assignment: Assignment, grades: list[Grade]) -> list[MistakeCount]:
    names = defaultdict(list)
    for own in grades:
        for task in assignment.tasks:
            mark = own.marks[task.name]
            for mistake in mark.mistakes or ["no known mistake"] * (mark.verdict == "wrong"):
                names[mistake, task.name, task.lesson].append(own.student.name)
    return sorted(
        (MistakeCount(*key, who) for key, who in names.items()), key=lambda c: -c.students
    )


def mistakes_picture(common: list[MistakeCount], students: int) -> bytes:
    top = common[:_SHOWN]

    def draw(ax: Axes) -> None:
        bars = ax.barh(range(len(top)), [row.students for row in top], color=WRONG, height=0.6)
        ax.bar_label(bars, [f"{r.students}   revisit lesson {r.lesson}" for r in top], padding=5)
        ax.set_yticks(range(len(top)), [f"{row.problem[:30]}: {row.mistake[:40]}" for row in top])
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))

    most = max((row.students for row in top), default=1)
    title = "The commonest mistakes" if top else "No answer made a mistake that can be named"
    panel = {"title": title, "xlabel": f"students, of {students}", "xlim": (0, 1.7 * most)}
    panel |= {"ylim": (max(len(top), 1) - 0.4, -0.6)}
    image = picture(draw, panel, alt=title, height=1.5 + 0.38 * len(top)).image
    return png(image, compress_level=6)


def _page(title: str, parts: Iterable[str]) -> str:
    return "\n".join([_HEAD, f"<title>{escape(title)}</title><h1>{escape(title)}</h1>", *parts])


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are HTML."""
    lines = ["".join(f"<th>{cell}</th>" for cell in header)]
    lines += ["".join(f"<td>{cell}</td>" for cell in row) for row in rows]
    return f'<div class="table"><table>{"".join(f"<tr>{x}</tr>" for x in lines)}</table></div>'


def _items(lines: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>"


def feedback_page(assignment: Assignment, own: Grade) -> str:
    score = f"Score: {own.score:g} of {assignment.points:g}."
    parts = [f"<p>Id {escape(own.student.id)}. <b>{score}</b></p>"]
    parts += [_items(own.notes)] * bool(own.notes)
    for task in assignment.tasks:
        found = own.marks[task.name]
        parts.append(f"<h2>{escape(task.name)}: {own.points[task.name]:g} of {task.points:g}</h2>")
        report = found.html or Report(**found.report)._repr_html_()
        parts.append(report.replace("<details>", "<details open>"))
    if (comment := own.edits.get("comment", "")) or own.remarks:
        parts.append(f"<h2>From your lecturer</h2>\n<p>{escape(comment, quote=False)}</p>")
    return _page(f"Feedback for {own.student.name}", parts)


def with_remarks(page: str, remarks: list[str]) -> bytes:
    return "\n".join([page, *(f"<p>{escape(x, quote=False)}</p>" for x in remarks), ""]).encode()


def report_page(
    assignment: Assignment, grades: list[Grade], unmatched_files: list[Submission], chart: bytes
) -> bytes:
    def named(own: Grade) -> list[str]:
        link = f'<a href="feedback/{quote(own.student.folder)}.html">{escape(own.student.name)}</a>'
        return [escape(own.student.id), link, f"{own.score:g} of {assignment.points:g}"]

    def tally(name: str) -> str:
        verdicts = Counter(own.marks[name].verdict for own in grades)
        return ", ".join(f"{n} {escape(verdict)}" for verdict, n in verdicts.most_common())

    common = count_mistakes(assignment, grades)
    alt = escape("; ".join(f"{r.mistake} in {r.problem}: {r.students}" for r in common[:_SHOWN]))
    encoded = base64.b64encode(chart).decode()
    mean = sum(own.score for own in grades) / len(grades)
    parts = [
        f"<p>{len(grades)} students. The maximum is {assignment.points:g}, the mean "
        f"{mean:.2f}, and the highest score {max(own.score for own in grades):g}.</p>",
        f'<img src="data:image/png;base64,{encoded}" alt="Mistakes. {alt}">',
        "<h2>Mistakes</h2>",
        _table(
            ["problem", "mistake", "students"],
            ([escape(r.problem), escape(r.mistake), escape("; ".join(r.names))] for r in common),
        ),
        "<h2>Problems</h2>",
        _table(
            ["problem", "lesson", "answers"],
            ([escape(t.name), str(LESSONS[t.lesson]), tally(t.name)] for t in assignment.tasks),
        ),
    ]
    if flagged := [own for own in grades if own.flags]:
        rows = ([*named(own), escape(own.status), _items(own.notes)] for own in flagged)
        parts += ["<h2>To look at</h2>", _table(["id", "name", "score", "status", "notes"], rows)]
    if unmatched_files:
        parts += [
            "<h2>Files that match no student</h2><p>To have one marked, put it in a folder that is "
            "named by its student's id, and grade again.</p>",
            _items(file.description for file in unmatched_files),
        ]
    rows = ([*named(own), escape(own.status), own.received] for own in grades)
    parts += ["<h2>Everyone</h2>", _table(["id", "name", "score", "status", "first graded"], rows)]
    return _page("How the class did", parts).encode()
