"""Write the stored results of `rl-lessons benchmark` into docs/benchmarks.md."""

import re
from pathlib import Path

from rl_lessons.bench.task_files import find_task, shipped_names
from rl_lessons.bench.task_results import stored, table
from rl_lessons.experiments.tables import markdown_table

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"
_BETWEEN = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- /results -->)", re.DOTALL)


def page() -> str:
    results = [(find_task(name), result) for name in shipped_names() if (result := stored(name))]
    whole = table(results)
    rows = [[f"`{name}`", *rest] for name, *rest in whole.rows]
    notes = ["- `{}`: {}\n".format(*note.split(": ", 1)) for note in whole.notes]
    text = f"{markdown_table(whole.header, rows).rstrip()}\n\n{''.join(notes)}"
    return _BETWEEN.sub(lambda _: text, PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
