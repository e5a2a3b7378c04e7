"""python -m tools.colab DIR [LABEL ...] [--browser LABEL]

Makes an environment with Colab's versions in DIR, and runs editions in it, by default all. The
first installs the course, from a wheel of this checkout. It needs uv.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import nbformat

from rl_lessons.classroom.colab.writing import write_editions
from rl_lessons.course.table import LESSONS, find_lesson

from .environment import ROOT, packages, reset
from .running import run_edition


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("lessons", nargs="*", type=find_lesson, metavar="LABEL")
    parser.add_argument(
        "--browser", type=find_lesson, metavar="LABEL", help="also in classic Notebook, in Chromium"
    )
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    python = reset(folder / "env")
    before = packages(python)
    subprocess.run(
        ["uv", "build", "-q", "--wheel", "--clear", "-o", folder / "wheel", ROOT], check=True
    )
    write_editions(folder / "editions", str(next(folder.glob("wheel/*.whl"))), print)

    failed = []
    for lesson in arguments.lessons or LESSONS.values():
        try:
            notebook = nbformat.read(folder / "editions" / lesson.file, 4)
            print(f"{lesson}: {run_edition(python, notebook)}", flush=True)
        except RuntimeError as error:
            failed.append(lesson.label)
            print(f"{lesson}: FAILED\n{error}", flush=True)
    if arguments.browser:
        from .browser import move_sliders

        print(move_sliders(python, folder / "editions" / arguments.browser.file))

    after = packages(python)
    added = sorted(after.keys() - before.keys())
    wrong = [name for name in before if after.get(name) != before[name]]
    wrong += [name for name in added if name == "jupyterlab"]
    print(f"Added: {', '.join(added)}. Of {len(before)} packages, changed: {wrong or 'none'}.")
    print(f"Failed: {', '.join(failed) or 'none'}.")
    return int(bool(failed or wrong))


if __name__ == "__main__":
    sys.exit(main())
