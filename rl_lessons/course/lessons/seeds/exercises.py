"""Exercises on summing up the scores of many seeds."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, floats


def bootstrap_interval(scores: Tensor, picks: Tensor) -> tuple[Tensor, Tensor]:
    means = scores[picks].mean(1)
    return means.quantile(0.025), means.quantile(0.975)


def iqm(scores: Tensor) -> Tensor:
    quarter = len(scores) // 4
    ordered = scores.sort(0).values
    return ordered[quarter : len(scores) - quarter].mean(0)


def _interval_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield Case({"scores": floats([0, 40]), "picks": torch.tensor([[0, 0], [0, 1], [1, 1]])})
    picks = torch.tensor([[0, 0, 1], [2, 1, 2], [0, 1, 2], [1, 1, 0]])
    yield Case({"scores": floats([30, 0, 120]), "picks": picks})
    for seeds, resamples in ((4, 9), (5, 41), (16, 200)):
        picks = torch.from_numpy(rng.integers(seeds, size=(resamples, seeds)))
        yield Case({"scores": floats(rng.normal(10, 50, seeds).round(1)), "picks": picks})


def _ends_of(drawn: Callable[[Tensor, Tensor], Tensor], tail: float = 0.025) -> Answer:
    def wrong(scores: Tensor, picks: Tensor) -> tuple[Tensor, Tensor]:
        values = drawn(scores, picks)
        return values.quantile(tail), values.quantile(1 - tail)

    return wrong


def _means_without_repeats(scores: Tensor, picks: Tensor) -> Tensor:
    drawn = scores.new_zeros(len(picks), len(scores)).scatter(1, picks, 1.0)
    return drawn @ scores / drawn.sum(1)


def _iqm_cases(rng: np.random.Generator) -> Iterator[Case]:
    lists = ([8, 100, 0, 2], [9, 1, 200, 2, 4], [7], [1, 5], [0, 9, 3], [5, 5, 0, 5, 9, 5, 6, 40])
    for scores in lists:
        yield Case({"scores": floats(scores)})
    for shape in ((6,), (7,), (16,), (19,), (4, 2), (9, 3)):
        yield Case({"scores": floats(rng.normal(10, 50, shape).round(1))})


def _middle(ordered: Tensor, cut: int) -> Tensor:
    return ordered[cut : len(ordered) - cut].mean(0)


def _between_quartiles(scores: Tensor) -> Tensor:
    inside = (scores >= scores.quantile(0.25, 0)) & (scores <= scores.quantile(0.75, 0))
    return (scores * inside).sum(0) / inside.sum(0)


EXERCISES = (
    Exercise(
        name="bootstrap_interval",
        prompt="`scores` is `[n]`, one for each seed. Each row of `picks`, `[resamples, n]`, holds "
        "the indices of one resample. Return `(low, high)`, the 95% interval for the mean, with "
        "quantiles as `torch.quantile` gives them.",
        solution=bootstrap_interval,
        cases=_interval_cases,
        outputs=("low", "high"),
        hints=(
            "`scores[picks]` has the shape of `picks`. You want one number for each resample.",
            "The 5% that the interval leaves out is shared between its two ends.",
        ),
        mistakes=(
            Mistake(
                "spread_of_the_scores",
                "The quantiles are those of single scores, and not of the resamples' means.",
                "the interval does not narrow with more seeds, so no difference is ever clear.",
                (_ends_of(lambda scores, picks: scores), _ends_of(lambda s, picks: s[picks])),
                hint="Is this an interval for the next seed's score, or for the mean?",
            ),
            Mistake(
                "mean_across_resamples",
                "The mean runs down the resamples, so each of its results is nearly the same.",
                "intervals are so narrow that every change seems to matter.",
                (_ends_of(lambda scores, picks: scores[picks].mean(0)),),
                hint="How many means do you take the quantiles of?",
            ),
            Mistake(
                "five_percent_at_each_end",
                "It leaves out 5% at each end, which makes a 90% interval.",
                "a change that does nothing looks real about twice as often as it should.",
                (_ends_of(lambda scores, picks: scores[picks].mean(1), tail=0.05),),
                hint="What share of the means lies between your two ends?",
            ),
            Mistake(
                "repeats_dropped",
                "A seed that is picked twice counts once, as it does in a mask or a set.",
                "intervals are about a quarter too narrow, however many seeds there are.",
                (_ends_of(_means_without_repeats),),
                hint="What is the mean of the resample 0, 0, 1?",
            ),
        ),
    ),
    Exercise(
        name="iqm",
        prompt="Return the mean over seeds without the lowest and the highest quarter of the "
        "scores, where a quarter is rounded down. `scores` is `[seeds]`, or `[seeds, points]` for "
        "curves, in which each point is treated on its own.",
        solution=iqm,
        cases=_iqm_cases,
        hints=(
            "`scores.sort(0).values` sorts each column.",
            "With three seeds nothing is dropped. Does your slice still work?",
        ),
        mistakes=(
            Mistake(
                "not_sorted",
                "It drops the first and the last seeds, whatever they scored.",
                "half of the seeds are wasted, and one wild seed still moves the result.",
                (lambda scores: _middle(scores, len(scores) // 4),),
                hint="Should the order of the seeds matter?",
            ),
            Mistake(
                "sorted_along_the_curve",
                "`sort()` orders the last axis, which for curves is the points and not the seeds.",
                "final scores are right, and every learning curve rises smoothly.",
                (lambda scores: _middle(scores.sort().values, len(scores) // 4),),
                hint="With `[seeds, points]`, which axis do you sort?",
            ),
            Mistake(
                "only_the_worst_dropped",
                "The lowest quarter goes, and the highest stays.",
                "every method looks better than it is, and an erratic one most of all.",
                (lambda scores: scores.sort(0).values[len(scores) // 4 :].mean(0),),
                hint="Make the best score ten times larger. Should the result move?",
            ),
            Mistake(
                "empty_slice",
                "With fewer than four seeds the slice is `[0:-0]`, which is empty.",
                "a quick trial on three seeds reports NaN.",
                (lambda x: x.sort(0).values[len(x) // 4 : -(len(x) // 4)].mean(0),),
                hint="Try three seeds. Where does your slice end?",
            ),
            Mistake(
                "more_dropped_from_the_top",
                "The slice ends at `3 * n // 4`, which rounds the top quarter up and not down.",
                "the result is a little low unless the number of seeds is a multiple of four.",
                (lambda x: x.sort(0).values[len(x) // 4 : 3 * len(x) // 4].mean(0),),
                hint="With five seeds, how many do you drop at each end?",
            ),
            Mistake(
                "cut_by_value",
                "It keeps the scores between two quartiles, so ties change how many are kept.",
                "where many seeds reach the top score, none of them is dropped.",
                (_between_quartiles,),
                hint="Count the scores that you keep when several are equal.",
                kind="convention",
            ),
            Mistake(
                "median",
                "The median keeps only the middle one or two, and not the middle half.",
                "if seeds either succeed or fail, the result jumps from one to the other.",
                (lambda scores: scores.quantile(0.5, 0), lambda scores: scores.median(0).values),
                hint="Of sixteen seeds, how many should go into the result?",
            ),
        ),
    ),
)
