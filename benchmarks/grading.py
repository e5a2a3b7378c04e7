"""How long a class of 100 takes to set and to mark: python -m benchmarks.grading [NN]

A third hand in right answers, a third a known mistake, and a third the sheet as it came. One in ten
also has an endless loop, a crash or a memory hog in a cell of its own.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat

from rl_lessons.classroom.assignment import Assignment

STUDENTS = 100
ACCIDENTS = [
    "while True: pass",
    "import os; os.abort()",
    "x = [bytearray(10**8) for _ in range(99)]",
]


def timed(*words: object) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "rl_lessons", "class", *map(str, words)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def answer_all(folder: Path) -> None:
    assignment = Assignment.read(folder)
    for number, student in enumerate(assignment.students):
        (path,) = (folder / "release" / student.folder).iterdir()
        notebook = nbformat.read(path, 4)
        cells = {cell.metadata.get("nbgrader", {}).get("grade_id"): cell for cell in notebook.cells}
        for task in assignment.tasks:
            variant, cell = student.variants[task.name], cells[task.name]
            wrong = list(filter(None, (task.source(variant, name) for name in task.mistakes)))
            cell.source = [task.source(variant), wrong[number % len(wrong)], cell.source][
                number % 3
            ]
        if number % 10 == 0:
            notebook.cells.append(nbformat.v4.new_code_cell(ACCIDENTS[number // 10 % 3]))
        nbformat.write(notebook, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lesson", nargs="?", default="05")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the assignment here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, roster = arguments.keep or Path(scratch, "week"), Path(scratch, "roster.csv")
        roster.write_text("id,name\n" + "".join(f"{n:04},Student {n}\n" for n in range(STUDENTS)))
        setting = timed("assign", folder, "--lessons", arguments.lesson, "--roster", roster)
        answer_all(folder)
        marking, again = (timed("grade", folder, folder / "release") for _ in "12")
        with open(folder / "grades.csv", encoding="utf-8") as file:
            full = [row["score"] == row["out_of"] for row in csv.DictReader(file)]
    assert full == [number % 3 == 0 for number in range(STUDENTS)]
    print(f"assign: {setting:.0f} s, grade: {marking:.0f} s, grade again: {again:.0f} s")


if __name__ == "__main__":
    main()
