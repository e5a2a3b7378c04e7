"""A written slide as HTML, with what it quotes from the lesson's cells."""

import html
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path

from . import quizzes
from .markup import inline, paragraphs, safe, to_html
from .passages import Passage
from .script import Item, Written, is_library_file, tables
from .showing import Showing, listing, markdown_of, pictures, printed
from .slide import CODE_LINES, Slide, block

_ROOT = Path(__file__).parents[3]
_COLUMNS = {
    "left": '<div class="columns"><div class="column">',
    "right": '</div><div class="column">',
    "full": "</div></div>",
}


def rendered(written: Written, lesson: Mapping[int, Passage], showing: Showing) -> Slide:
    """A ValueError says which line asks for what its cell does not have."""
    layout = [item for item in written.items if item.kind in _COLUMNS]
    if (kinds := [item.kind for item in layout]) not in ([], [*_COLUMNS][:2], [*_COLUMNS]):
        raise ValueError(f"{layout[0].where}: Columns are @left, @right and then perhaps @full.")
    slide, steps = Slide(inline(written.title), kind="written"), _steps(written.items)
    for item, step in zip(written.items, steps, strict=True):
        passage = None if item.passage is None else lesson[item.passage]
        try:
            if item.kind in _COLUMNS:
                slide.body += _COLUMNS[item.kind]
            elif item.kind == "text":
                slide.body += _text(item.text, step, showing)
            elif item.kind == "code":
                lines = _code(item, passage)
                marks = _marks(lines, item, written.items, steps)
                slide.body += block(listing(lines, "python", marks), step)
            elif item.kind == "mark" and "<mark" not in slide.body:
                raise ValueError("Put @mark after the @code whose line it marks.")
            elif passage and item.kind in ("predict", "choices", "answer", "hint"):
                slide.body += _asked(item, step, passage, written.items, steps)
                options = quizzes.choices(markdown_of(passage.cell))
                slide.notes += [quizzes.explanations(options)] if options else []
            elif passage and item.kind != "prose":
                slide.body += block(_result(item, passage, showing), step)
        except ValueError as error:
            raise ValueError(f"{item.where}: {error}") from None
    slide.body += _COLUMNS["full"] * (kinds[-1:] == ["right"])
    slide.notes = [
        *([showing.prose(written.notes)] if written.notes else []),
        *dict.fromkeys(slide.notes),
    ]
    return slide


def _steps(items: list[Item]) -> list[int]:
    """The step at which each item first shows."""
    steps, step = [], 0
    for n, item in enumerate(items):
        answers = item.kind == "answer" and any(x.passage == item.passage for x in items[:n])
        waits = answers or item.kind == "mark"
        step += item.kind == "step" or (waits and items[n - 1].kind != "step")
        steps.append(step)
        step += sum(len(rows) - 1 for rows in map(_rows, paragraphs(item.text))) * (
            item.kind == "text"
        )
    return steps


def _rows(paragraph: str) -> list[str]:
    """The parts that come one at a time: a derivation's lines, or the items of a list with `+`."""
    if paragraph.startswith("```derive"):
        return list(filter(str.strip, paragraph.splitlines()[1:-1]))
    return paragraphs(paragraph, level=1) if paragraph.startswith("+ ") else [paragraph]


def _text(markdown: str, step: int, showing: Showing) -> str:
    blocks = []
    for paragraph in paragraphs(markdown):
        rows = list(enumerate(_rows(paragraph), step))
        if paragraph.startswith("```derive"):
            lines = "".join(_derived(row, at) for at, row in rows)
            blocks.append(block(f'<div class="derivation">{lines}</div>', step))
        elif paragraph.startswith("```python"):
            blocks.append(block(listing(paragraph.splitlines()[1:-1], "python"), step))
        else:
            blocks += [block(showing.prose(row), at) for at, row in rows]
        step += len(rows) - 1
    return "".join(blocks)


def _derived(row: str, step: int) -> str:
    """`left & right :: why`"""
    maths, _, why = row.partition(" :: ")
    left, _, right = maths.partition("&") if "&" in maths else ("", "", maths)
    sides = (inline(rf"$\displaystyle {{}}{side.strip()}{{}}$") for side in (left, right))
    cells = "".join(f"<span>{cell}</span>" for cell in (*sides, inline(why)))
    return f'<div data-step="{step}">{cells}</div>'


def _code(item: Item, passage: Passage | None) -> list[str]:
    """A cell that shows code, as `course.source` and `course.exercise` do, stands for that code."""
    if passage is None:
        if not (is_library_file(item) and (_ROOT / item.text).is_file()):
            raise ValueError(f"There is no file {item.text}.")
        text = re.sub(r"  # type: ignore\S*", "", (_ROOT / item.text).read_text("utf-8"))
    else:
        shown = re.findall(r"(?s)```python\n(.*?)```", markdown_of(passage.cell))
        text = "\n\n".join(code.strip("\n") for code in shown) or passage.text
    lines = _chosen(text.splitlines(), item.options)
    if len(lines) > CODE_LINES:
        raise ValueError(
            f"That is {len(lines)} lines, and {CODE_LINES} fit. Choose some, with :: FIRST .. LAST"
        )
    return lines


def _chosen(lines: list[str], ranges: list[str]) -> list[str]:
    """Each range is looked for after the one before. A gap between them is shown as `...`.

    `after TEXT` shows nothing, and only moves the search on.
    """

    def find(piece: str, start: int) -> int:
        if (at := next((i for i in range(start, len(lines)) if piece in lines[i]), None)) is None:
            raise ValueError(f"No line{' further on' * bool(start)} holds {piece!r}.")
        return at

    chosen: list[str] = [] if ranges else lines
    end = 0
    for first, _, last in (each.partition(" .. ") for each in ranges):
        if first.startswith("after "):
            end = find(first.removeprefix("after "), end) + 1
            continue
        start = find(first, end)
        if chosen and start > end:
            indent = lines[start].removesuffix(lines[start].lstrip())
            chosen.append(f"{indent}..." if "".join(lines[end:start]).strip() else "")
        end = (find(last, start) if last else start) + 1
        chosen += lines[start:end]
    text = textwrap.dedent("\n".join(chosen)).strip("\n")
    return re.sub(r"\n{3,}", "\n\n", text).splitlines()


def _marks(lines: list[str], code: Item, items: list[Item], steps: list[int]) -> dict[int, int]:
    marks: dict[int, int] = {}
    for item, step in list(zip(items, steps, strict=True))[items.index(code) + 1 :]:
        if item.kind == "code":
            break
        if item.kind == "mark":
            if not (rows := [n for n, line in enumerate(lines) if item.text in line]):
                raise ValueError(f"No line of this code holds the @mark {item.text!r}.")
            marks |= dict.fromkeys(rows, step)
    return marks


def _asked(item: Item, step: int, passage: Passage, items: list[Item], steps: list[int]) -> str:
    markdown = markdown_of(passage.cell)
    if not (options := quizzes.choices(markdown)) or item.kind == "hint":
        title = {"hint": "A hint", "answer": "The answer"}.get(item.kind, "")
        if not (text := quizzes.folds(markdown).get(title)):
            raise ValueError(f"That cell has nothing for @{item.kind} to show.")
        return block(to_html(f"> {paragraphs(text)[0]}"), step)
    same = [(x.kind, at) for x, at in zip(items, steps, strict=True) if x.passage == item.passage]
    if item.kind != "answer":
        asked = block(quizzes.question(markdown), step) * (item.kind == "predict")
        return asked + block(quizzes.ballot(options, dict(same).get("answer")), step)
    right = next(choice for choice in options if choice.is_right)
    named = f"**{right.letter}. {right.text.rstrip('.')}.** " * (len(same) == 1)
    return block(f'<div class="answer">{inline(named + right.why)}</div>', step)


def _result(item: Item, passage: Passage, showing: Showing) -> str:
    cell = passage.cell
    if item.kind == "figure":
        number = int(item.options[0]) if item.options else 1
        if not 0 < number <= len(pictures(cell)):
            raise ValueError(f"That cell has {len(pictures(cell))} pictures.")
        return showing.figure(passage, pictures(cell)[number - 1])
    if item.kind == "table":
        if not (found := tables(markdown_of(cell) if passage.is_code else passage.text)):
            raise ValueError("That cell shows no table.")
        return showing.prose(_part_of(found[0], item.options))
    if lines := [line for output in cell.outputs for line in printed(output)]:
        return listing(_chosen(lines, item.options), "text")
    report = "".join(output.get("data", {}).get("text/html", "") for output in cell.outputs)
    text = safe(report) or showing.prose(markdown_of(cell))
    if not (text := re.sub(r"(?s)<details>.*?</details>", "", text).strip()):
        raise ValueError("That cell prints nothing.")
    return listing(_chosen(_plain_lines(text), item.options), "text") if item.options else text


def _plain_lines(markup: str) -> list[str]:
    """A report's own text/plain will not do, since it spells out what the folds hide."""
    markup = re.sub(r"</t[dh]>\s*(?=<t[dh])", "  ", markup)
    markup = re.sub(r"(<br ?/?>|<pre[^>]*>|</(pre|div|p|li|tr)>)\n?", "\n", markup)
    lines = html.unescape(re.sub(r"<[^>]*>", "", markup)).splitlines()
    return "\n".join(textwrap.fill(x, 90, subsequent_indent="  ") for x in lines).splitlines()


def _part_of(table: str, options: list[str]) -> str:
    """`rows 1 3` and `columns 1 2`, counted from 1."""
    rows = [re.split(r"(?<!\\)\|", line.strip())[1:-1] for line in table.splitlines()]
    for kind, *words in map(str.split, options):
        numbers = [int(word) - 1 for word in words]
        count = len(rows) - 2 if kind == "rows" else len(rows[0])
        if kind not in ("rows", "columns") or not all(0 <= n < count for n in numbers):
            raise ValueError("Choose among those that it has, as in :: rows 1 3 :: columns 1 2")
        if kind == "rows":
            rows = [*rows[:2], *(rows[2 + n] for n in numbers)]
        else:
            rows = [[row[n] for n in numbers] for row in rows]
    return "\n".join(f"|{'|'.join(row)}|" for row in rows)
