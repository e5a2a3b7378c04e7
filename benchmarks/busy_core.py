"""Run lessons alone, then beside a program that fills a core: python -m benchmarks.busy_core

Run it on two cores (`taskset -c 0,1`), on a quiet machine, with OMP_NUM_THREADS unset.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from rl_lessons.launch.copies import shipped_lessons


def run_all(path: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        NotebookClient(nbformat.read(path, as_version=4)).execute(cwd=folder)
        return time.perf_counter() - start


def main() -> None:
    print("| lesson | alone | one core busy | ratio |\n|:--|--:|--:|--:|")
    for path in shipped_lessons():
        if path.name.partition("_")[0] not in (sys.argv[1:] or ["06", "13", "15"]):
            continue
        alone = run_all(path)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
            try:
                busy = run_all(path)
            finally:
                spinner.kill()
        print(f"| {path.stem} | {alone:.0f} s | {busy:.0f} s | {busy / alone:.2f} |", flush=True)


if __name__ == "__main__":
    main()
