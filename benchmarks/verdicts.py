"""Do intervals and verdicts keep their promises? python -m benchmarks.verdicts intervals

Scores are drawn from distributions whose truth is known, and go through the public calls.
"""

import argparse
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np

import rl_lessons as rl
from rl_lessons import course
from rl_lessons.experiments import statistics

RNG = np.random.default_rng(0)
Draw = Callable[[int | tuple[int, ...]], np.ndarray]
SHAPES: dict[str, Draw] = {
    "normal": lambda size: RNG.normal(size=size),
    "exponential": lambda size: RNG.exponential(size=size),
    "lognormal": lambda size: RNG.lognormal(size=size),
    "two humps, half fail": lambda size: RNG.normal(RNG.random(size) > 0.5, 0.1),
    "two humps, 20% fail": lambda size: RNG.normal(RNG.random(size) > 0.2, 0.1),
    "0 or 1, 30% fail": lambda size: (RNG.random(size) > 0.3).astype(float),
}
_POPULATION = 4_000_000


def held(found: Any, truth: float) -> float:
    return float(np.mean((found[1] <= truth) & (truth <= found[2])))


def mean_coverage(draw: Draw, n: int, trials: int) -> float:
    return held(course.interval(draw((n, trials))), draw(_POPULATION).mean())


def iqm_coverage(draw: Draw, n: int, trials: int) -> float:
    middle = np.sort(draw(_POPULATION))[_POPULATION // 4 : -_POPULATION // 4]
    return held(rl.iqm(draw((n, trials))), middle.mean())


def chance_coverage(draw: Draw, n: int, trials: int) -> float:
    """Of the best of 1, 2 and 9 draws against one, which wins 50%, 67% and 90% if none tie."""
    shares = []
    for k in (1, 2, 9):
        many = _POPULATION // 4
        truth = (np.sign(draw((k, many)).max(0) - draw(many)).mean() + 1) / 2
        pairs = [(draw((k, n)).max(0), draw(n)) for _ in range(trials // 24)]
        found = [rl.probability_of_improvement(a, b) for a, b in pairs]
        shares.append(held(np.transpose(found), truth))
    return float(np.mean(shares))


def library_verdict(scores: np.ndarray) -> bool:
    runs: Any = {
        str(i): SimpleNamespace(seeds=range(len(own)), diverged={}, interrupted=False, own=own)
        for i, own in enumerate(scores)
    }
    findings = rl.Comparison(runs).findings(lambda run: vars(run)["own"])
    return any(found.verdict in ("better", "worse") for found in findings.values())


def course_verdict(scores: np.ndarray) -> bool:
    table = str(course.compare({str(i): own for i, own in enumerate(scores)}, "score"))
    return "| higher |" in table or "| lower |" in table


def show(title: str, rows: dict[str, list[float]]) -> None:
    print(f"\n| {title} | {' | '.join(SHAPES)} |\n|:--|{'--:|' * len(SHAPES)}")
    for name, shares in rows.items():
        print(f"| {name} | {' | '.join(f'{100 * share:.1f}' for share in shares)} |", flush=True)


def intervals(trials: int) -> None:
    figures = {
        "mean": (mean_coverage, statistics.FEWEST_FOR_MEAN),
        "IQM": (iqm_coverage, statistics.FEWEST_SEEDS),
        "chance": (chance_coverage, statistics.FEWEST_SEEDS),
    }
    for name, (coverage, fewest) in figures.items():
        rows = {
            f"{n} seeds": [coverage(draw, n, trials) for draw in SHAPES.values()]
            for n in (10, 11, 16, 32, 64)
            if n >= fewest
        }
        show(f"{name}: % of intervals that hold the truth", rows)


def tables(name: str, trials: int) -> None:
    verdict = library_verdict if name == "rl.compare" else course_verdict
    # No verdict depends on the resamples, which would take most of the time.
    with mock.patch.object(statistics, "_RESAMPLES", 20):
        rows = {
            f"{k} variants, {n} seeds": [
                float(np.mean([verdict(own) for own in draw((trials // 8, k, n))]))
                for draw in SHAPES.values()
            ]
            for k, n in ((2, 5), (2, 16), (2, 100), (6, 5), (6, 16), (20, 16))
        }
    show(f"{name}: % of tables with a false verdict", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["intervals", "rl.compare", "course.compare"])
    parser.add_argument(
        "--trials", type=int, default=4000, help="an eighth as many for the chance, and for tables"
    )
    arguments = parser.parse_args()
    if arguments.what == "intervals":
        intervals(arguments.trials)
    else:
        tables(arguments.what, arguments.trials)


if __name__ == "__main__":
    main()
