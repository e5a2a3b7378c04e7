"""The lesson's exercises: solutions, cases and known mistakes."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, floats, script


def merge_moments(
    mean_a: Tensor, var_a: Tensor, count_a: int, mean_b: Tensor, var_b: Tensor, count_b: int
) -> tuple[Tensor, Tensor, int]:
    count = count_a + count_b
    share_a, share_b = count_a / count, count_b / count
    gap = mean_b - mean_a
    mean = mean_a + share_b * gap
    var = share_a * var_a + share_b * var_b + share_a * share_b * gap**2
    return mean, var, count


def forward_filter(rewards: Tensor, done: Tensor, gamma: float) -> Tensor:
    sums, running = [], torch.zeros_like(rewards[0])
    for reward, ended in zip(rewards, done, strict=True):
        running = gamma * running + reward
        sums.append(running)
        running = torch.where(ended, 0.0, running)
    return torch.stack(sums)


def _merge_cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(*values: Any, edge: str = "") -> Case:
        names = ("mean_a", "var_a", "count_a", "mean_b", "var_b", "count_b")
        pairs = zip(names, values, strict=True)
        return Case(
            {k: int(x) if k.startswith("count") else floats(x) for k, x in pairs},
            edge=edge,
            strains=bool(edge),
        )

    yield case([0], [0], 1, [2], [0], 1)
    yield case([0], [1], 2, [10], [1], 2)
    yield case([1], [4], 3, [5], [0], 1)
    yield case([3], [1], 2, [3], [9], 6)
    yield case([0], [1], 0, [5], [4], 2)
    yield case([0], [1], 0, [1000], [1], 2)
    tiny = case([0], [1e-12], 2, [3e-6], [4e-12], 1)
    yield dataclasses.replace(tiny, edge="a tiny spread", scale=1e-12)
    # Means that float32 holds exactly, and whose squares even float64 does not.
    for mean in (2.0**30, -(2.0**30) - 384):
        yield case([mean], [1], 3, [mean], [4], 5, edge="huge means")
        yield case([mean], [1], 5, [mean + 128], [4], 2, edge="huge means")
    for count_a, count_b, shape in ((1, 7, [3]), (40, 2, [3]), (1000, 64, [4]), (5, 5, [2, 3])):
        mean_a, mean_b = rng.normal(0, 3, size=(2, *shape)).round(1)
        var_a, var_b = rng.uniform(0.5, 5, size=(2, *shape)).round(1)
        yield case(mean_a, var_a, count_a, mean_b, var_b, count_b)


def _with_variance(variance: Callable[..., Tensor]) -> Answer:
    """The right mean and count, with variance(var_a, var_b, share_a, share_b, gap)."""

    def wrong(
        mean_a: Tensor, var_a: Tensor, n_a: int, mean_b: Tensor, var_b: Tensor, n_b: int
    ) -> tuple[Tensor, Tensor, int]:
        mean, _, n = merge_moments(mean_a, var_a, n_a, mean_b, var_b, n_b)
        return mean, variance(var_a, var_b, n_a / n, n_b / n, mean_b - mean_a), n

    return wrong


def _raw_squares(
    mean_a: Tensor, var_a: Tensor, n_a: int, mean_b: Tensor, var_b: Tensor, n_b: int
) -> tuple[Tensor, Tensor, int]:
    mean, _, n = merge_moments(mean_a, var_a, n_a, mean_b, var_b, n_b)
    return mean, (n_a * (var_a + mean_a**2) + n_b * (var_b + mean_b**2)) / n - mean**2, n


def _equal_shares(
    mean_a: Tensor, var_a: Tensor, n_a: int, mean_b: Tensor, var_b: Tensor, n_b: int
) -> tuple[Tensor, Tensor, int]:
    return *merge_moments(mean_a, var_a, 1, mean_b, var_b, 1)[:2], n_a + n_b


def _made_up_sample(mean_a: Tensor, var_a: Tensor, n_a: Any, *b: Any) -> Any:
    return merge_moments(mean_a, var_a, n_a + 1e-4, *b)


def _rescaled(factor: Callable[[int], float]) -> Answer:
    def wrong(*moments: Any) -> tuple[Tensor, Tensor, int]:
        mean, var, n = merge_moments(*moments)
        return mean, var * factor(n), n

    return wrong


def _filter_cases(rng: np.random.Generator) -> Iterator[Case]:
    for length in (1, 2, 3):
        for done in itertools.product((False, True), repeat=length):
            rewards = floats([4, 8, 32][:length])
            yield Case({"rewards": rewards, "done": torch.tensor(done), "gamma": 0.5})
    for shape, gamma in itertools.product(((2, 3), (9, 4)), (0.9, 1.0, 0.0)):
        ends = torch.tensor(rng.random(shape) < 0.3)
        yield Case(
            {"rewards": floats(rng.normal(size=shape).round(1)), "done": ends, "gamma": gamma}
        )


def _reset_early(rewards: Tensor, done: Tensor, gamma: float) -> Tensor:
    return forward_filter(rewards, done.roll(-1, 0), gamma)


class RunningMeanStd:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.mean = torch.zeros(shape, dtype=torch.float64)
        self.var, self.count = self.mean + 1, 0

    def update(self, batch: Tensor) -> None:
        if not batch.isfinite().all():
            raise ValueError("NaN or inf would spoil the statistics for good")
        if len(batch) > 0:
            rows = batch.double()
            own, new = (
                (self.mean, self.var, self.count),
                (rows.mean(0), rows.var(0, correction=0), len(rows)),
            )
            self.mean, self.var, self.count = merge_moments(*own, *new)


class Normalizer(nn.Module):
    mean: Tensor
    var: Tensor
    count: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("var", torch.ones(size, dtype=torch.float64))
        self.register_buffer("count", torch.tensor(0))

    def observe(self, obs: Tensor) -> None:
        new = obs.mean(0), obs.var(0, correction=0), len(obs)
        self.mean, self.var, _ = merge_moments(self.mean, self.var, int(self.count), *new)
        self.count += len(obs)

    def forward(self, obs: Tensor) -> Tensor:
        return (obs - self.mean) / (self.var + 1e-8).sqrt()


def _running_cases(rng: np.random.Generator) -> Iterator[Case]:
    look, start = ("? stats.mean", "? stats.var"), "stats = RunningMeanStd(())"

    def feeding(*batches: Any) -> list[str]:
        return [line for rows in batches for line in (f"stats.update(tensor({rows}))", *look)]

    yield script(start, *look)
    yield script(start, *feeding([-1, 1], [9, 11]))
    yield script(start, *feeding([3], [5], [1, 2, 9]))
    yield script("stats = RunningMeanStd((2,))", *feeding([[1, 10], [3, 20], [8, 0]], [[0, 4]]))
    yield script("stats = RunningMeanStd((2, 1))", *look, *feeding([[[1], [2]], [[5], [3]]]))
    yield script(start, *feeding([999, 1001]))
    yield script(start, *feeding([999999, 1000001]), edge="a huge mean", strains=True)
    single = "stats.update(tensor([9999, 10001], torch.float32))"
    yield script(start, single, *look, edge="a large mean in float32", strains=True)
    half = "stats.update(tensor([-300, 300], torch.float16))"
    yield script(start, half, *look, edge="float16 input", strains=True)
    yield script(start, *feeding([2, 4], [], [6]), edge="an empty batch")
    for non_finite in ("nan", "inf"):
        refused = f"? fails(lambda: stats.update(tensor([1, {non_finite}])))"
        yield script(
            start, *feeding([2, 4]), refused, *look, *feeding([9]), edge="a batch with NaN or inf"
        )
    yield script(
        start,
        "batch = tensor([2, 4])",
        "stats.update(batch)",
        "? batch",
        edge="a batch that the caller still needs",
    )
    near = feeding([10**9 - 1, 10**9 + 1])
    yield script(
        start,
        *near,
        advice="at a mean of 1e9 it loses a variance of 1. Merge in float64, and square only "
        "differences.",
    )


def _running(
    moments: Callable[[Tensor], tuple[Tensor, Tensor]] = lambda x: (
        x.double().mean(0),
        x.double().var(0, correction=0),
    ),
    *,
    count: float = 0,
    refuses: bool = True,
    skips: bool = True,
    forgets: bool = False,
) -> Answer:
    class Wrong(RunningMeanStd):
        def __init__(self, shape: tuple[int, ...]) -> None:
            super().__init__(shape)
            self.count = count  # type: ignore[assignment]

        def update(self, batch: Tensor) -> None:
            if refuses and not batch.isfinite().all():
                raise ValueError("NaN or inf")
            if len(batch) or not skips:
                own = self.mean, self.var, 0 if forgets else self.count
                self.mean, self.var, self.count = merge_moments(*own, *moments(batch), len(batch))

    return Wrong


def _normalizer_cases(rng: np.random.Generator) -> Iterator[Case]:
    start, first = "norm = Normalizer(3)", "norm.observe(tensor([[1, 10, 5], [5, 30, 5]]))"
    ask, second = "? norm(tensor([[7, 0, 5]]))", "observe(tensor([[12, 20, 5]]))"
    yield script(start, ask, first, ask, ask, f"norm.{second}", ask)
    yield script(
        start, first, "? norm(tensor([[7, 0, 5 + 2**-13]]))", edge="a feature that has never varied"
    )
    loading = "loaded = Normalizer(3)", "loaded.load_state_dict(norm.state_dict())"
    again = ask.replace("norm", "loaded")
    yield script(
        start, first, *loading, again, f"loaded.{second}", again, edge="saving and loading"
    )
    yield script(start, first, "? sum(p.requires_grad for p in norm.parameters())")


def _unsaved(*names: str) -> Answer:
    class Wrong(Normalizer):
        def __init__(self, size: int) -> None:
            super().__init__(size)
            self._non_persistent_buffers_set.update(names)

    return Wrong


class _LearnsAsItIsUsed(Normalizer):
    def forward(self, obs: Tensor) -> Tensor:
        result = super().forward(obs)
        self.observe(obs)
        return result


EXERCISES = (
    Exercise(
        name="merge_moments",
        prompt="Return `(mean, var, count)` of two groups put together. Means and population "
        "variances are tensors, all of one shape, which may be any; counts are integers, "
        "and `count_a` may "
        "be 0. It must stay accurate when the means are huge.",
        solution=merge_moments,
        cases=_merge_cases,
        outputs=("mean", "var", "count"),
        hints=(
            "Work with each group's share of the rows, and with the gap between the two means.",
            "The variance has a part from within the groups and a part from between them.",
        ),
        mistakes=(
            Mistake(
                "gap_term_missing",
                "The variances are averaged, and the spread between the two means is left out.",
                "the variance is too small with small batches, and 0 with batches of one.",
                (_with_variance(lambda va, vb, a, b, gap: a * va + b * vb),),
                hint="Merge the single row 0 with the single row 2. Each has variance 0.",
            ),
            Mistake(
                "gap_term_misweighted",
                "The squared gap needs both shares as its weight: it vanishes if either is empty.",
                "the variance is too large, so normalized inputs are too small.",
                (
                    _with_variance(lambda va, vb, a, b, gap: a * va + b * vb + gap**2),
                    _with_variance(lambda va, vb, a, b, gap: a * va + b * vb + b * gap**2),
                    _with_variance(lambda va, vb, a, b, gap: a * va + b * vb + a * gap**2),
                ),
                hint="Let either group be empty. What should be left of the gap?",
            ),
            Mistake(
                "gap_not_squared",
                "The gap between the means enters the variance without being squared.",
                "the variance can turn negative, and its square root NaN.",
                (_with_variance(lambda va, vb, a, b, gap: a * va + b * vb + a * b * gap),),
                hint="Swap the two groups. Should the variance change?",
            ),
            Mistake(
                "counts_ignored",
                "Both groups count equally, however many rows each has.",
                "the statistics jump with every batch and never settle.",
                (_equal_shares,),
                hint="Merge a thousand rows with one.",
            ),
            Mistake(
                "sum_of_squares_returned",
                "This is the sum of squared deviations. It has not been divided by the count.",
                "normalized inputs shrink toward 0 as training goes on.",
                (_rescaled(lambda n: n),),
                hint="Merge a group with a copy of itself. Should the variance change?",
            ),
            Mistake(
                "sample_variance",
                "The sum is divided by count - 1, but the inputs are population variances.",
                "the correction compounds with each merge, and inflates the variance.",
                (_rescaled(lambda n: n / (n - 1)),),
                hint="Merge a group into an empty one. Should its variance change?",
            ),
            Mistake(
                "made_up_sample",
                "A small count has been added, which acts as a sample that nobody saw. With "
                "`count_a` at 0 the merge is still well defined, so there is no need for it.",
                "a feature whose mean is far from 0 is scaled down to almost nothing.",
                (_made_up_sample,),
                hint="Merge a group with a large mean into an empty one. How many rows "
                "have there been?",
                kind="convention",
            ),
            Mistake(
                "cancellation",
                "Right in exact arithmetic, but it fails when the means are huge, as mean of "
                "squares minus square of mean does: their shared digits cancel.",
                "a feature with a large offset gets a variance of noise, 0, or less than 0.",
                (_raw_squares,),
                hint="Which two large numbers does your formula subtract?",
                kind="precision",
                erratic=True,
            ),
        ),
    ),
    Exercise(
        name="forward_filter",
        prompt=r"Return $R_t = \gamma R_{t-1} + r_t$ for every step, starting from 0. `rewards` "
        "and the boolean `done` are `[T]` or `[T, B]`. `done[t]` means that step `t` was its "
        "episode's last.",
        solution=forward_filter,
        cases=_filter_cases,
        hints=(
            "This loop runs forward, unlike the one for returns.",
            "A step that ends an episode still belongs to it. Record first, then reset.",
        ),
        mistakes=(
            Mistake(
                "carried_across_episodes",
                "The sum is never reset.",
                "with short episodes it grows far past any real return, and rewards shrink.",
                (lambda rewards, done, gamma: forward_filter(rewards, done & False, gamma),),
                hint="What should the first step of the second episode give?",
            ),
            Mistake(
                "reset_a_step_early",
                "The sum is reset before an episode's last step, when it should be reset after.",
                "a large final reward leaks into the next episode's sums.",
                (_reset_early,),
                hint="Which episode does a step with `done` belong to?",
            ),
            Mistake(
                "reset_before_recording",
                "An episode's last step is recorded as 0.",
                "if the only reward comes at the end, the scale is 0 and scaled rewards explode.",
                (lambda rewards, done, gamma: forward_filter(rewards, done, gamma) * ~done,),
                hint="Look at the result on a row with `done`.",
            ),
            Mistake(
                "filter_runs_backward",
                "This is the return, which looks ahead. The filter uses only what has happened.",
                "it cannot be computed until the episode is over.",
                (lambda r, done, gamma: _reset_early(r.flip(0), done.flip(0), gamma).flip(0),),
                hint="Could you give the first row's result before the second reward arrives?",
            ),
        ),
    ),
    Exercise(
        name="RunningMeanStd",
        prompt="Write a class `RunningMeanStd(shape)` whose `mean` and `var` start at 0 "
        "and 1. After "
        "each `update(batch)`, with `[N, *shape]` rows of any float type, they are the "
        "mean and the "
        "population variance of all rows so far. An empty batch changes nothing. One with NaN or "
        "inf raises an error, and changes nothing either.",
        solution=RunningMeanStd,
        cases=_running_cases,
        hints=(
            "Check the batch, widen it, and hand its moments to your `merge_moments`.",
            "torch's `var` divides by n - 1 unless it is told `correction=0`.",
        ),
        mistakes=(
            Mistake(
                "made_up_sample",
                "The count starts just above 0, so the starting mean and variance act as a sample "
                "that nobody saw.",
                "a feature whose mean is far from 0 is scaled down to almost nothing.",
                tuple(_running(count=count) for count in (1e-4, 1e-8, 1e-6, 1e-5, 1e-2, 1)),
                hint="Before the first update, how many rows have there been?",
                kind="convention",
            ),
            Mistake(
                "batch_variance_unbiased",
                "Each batch's variance is divided by n - 1, as torch's is by default.",
                "the variance is too large with small batches, and NaN after a batch of one.",
                (_running(lambda x: (x.double().mean(0), x.double().var(0))),),
                hint="Work out the variance of -1 and 1 by hand.",
            ),
            Mistake(
                "latest_batch_only",
                "Each batch replaces the statistics, as it does if the count is never raised.",
                "the same observation looks different to the network at every update.",
                (_running(forgets=True),),
                hint="Does your result after two batches depend on the first?",
            ),
            Mistake(
                "poisoned_by_nan",
                "A batch with NaN or inf is taken in, and nothing that follows can wash it out.",
                "one bad reading makes every later action NaN, far from where it happened.",
                (_running(refuses=False), _running(refuses=False, skips=False)),
                hint="What is NaN plus any number of good rows?",
            ),
            Mistake(
                "poisoned_by_an_empty_batch",
                "The mean of no rows is NaN, and a weight of 0 does not remove it.",
                "the first step on which no environment qualifies spoils the statistics for good.",
                (_running(skips=False),),
                hint="What is 0 times NaN?",
            ),
            Mistake(
                "moments_in_the_inputs_type",
                "The batch's moments are computed in its own type, and float16 stops at 65,504.",
                "a feature with a std above 256 gets an infinite variance, and is scaled to 0.",
                (_running(lambda x: (x.mean(0), x.var(0, correction=0))),),
                hint="What is 300 squared, and what type is it held in?",
                kind="precision",
            ),
        ),
    ),
    Exercise(
        name="Normalizer",
        prompt="Write a module `Normalizer(size)`. `observe(obs)` takes `[N, size]` rows "
        "into a running "
        "mean and population variance, which start at 0 and 1. Calling it gives "
        "`(obs - mean) / sqrt(var + 1e-8)`. A copy that loads its `state_dict()` must go on just "
        "as it would.",
        solution=Normalizer,
        cases=_normalizer_cases,
        hints=(
            "`register_buffer` makes a tensor part of a module's state.",
            "How many things does a merge need to know about the past?",
        ),
        mistakes=(
            Mistake(
                "statistics_not_saved",
                "A module saves its parameters and its buffers, and a plain tensor "
                "attribute is neither.",
                "the agent trains well, and once loaded it sees raw inputs and acts at random.",
                (_unsaved("mean", "var", "count"),),
                hint="Print the `state_dict()`. What is in it?",
            ),
            Mistake(
                "count_not_saved",
                "The mean and variance are saved without their count, so the next "
                "batch replaces them.",
                "performance drops at the moment that a run is resumed.",
                (_unsaved("count"),),
                hint="The loaded copy is right until it sees more data. What does it not know?",
            ),
            Mistake(
                "learns_as_it_is_used",
                "Every call updates the statistics, and not only `observe`.",
                "evaluating the agent changes it, and replayed rows are counted again and again.",
                (_LearnsAsItIsUsed,),
                hint="Call it twice on the same input.",
            ),
        ),
    ),
)
