"""The GPU tests, and then `rl-lessons bench`: python -m benchmarks.gpu [--store]

It needs only torch, numpy, numba and pytest. With --store, the figures are kept in the package,
and the lessons show them, labelled as stored, to readers who have no GPU.
"""

import argparse
import subprocess
import sys

from rl_lessons.bench.suite import STORED
from rl_lessons.experiments.timing import gpu


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", action="store_true")
    store = parser.parse_args().store
    if store and gpu() is None:
        parser.error("this machine has no GPU, so there is nothing to store")
    failed = subprocess.call([sys.executable, "-m", "pytest", "-q", "tests/gpu"])
    bench = [sys.executable, "-m", "rl_lessons", "bench"]
    if failed or not store:
        return subprocess.call(bench) or failed
    STORED.write_bytes(subprocess.check_output([*bench, "--json"]))
    print("Wrote", STORED)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
