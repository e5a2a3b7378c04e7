"""The lesson's exercises: solutions, cases and known mistakes."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, floats, script
from rl_lessons.course.kit.rollouts import ROLLOUT, boundary_mistakes, rollout_cases


def discounted_returns(
    rewards: Tensor,
    next_values: Tensor | None = None,
    *,
    terminated: Tensor,
    truncated: Tensor,
    gamma: float,
) -> Tensor:
    if next_values is None:
        next_values = torch.zeros_like(rewards)
    returns, later = [], next_values[-1]
    for t in reversed(range(len(rewards))):
        later = torch.where(truncated[t], next_values[t], later)
        later = rewards[t] + gamma * torch.where(terminated[t], 0.0, later)
        returns.append(later)
    return torch.stack(returns[::-1])


def _discounted_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from rollout_cases(rng, "values", "lam")
    yield from itertools.islice(rollout_cases(rng, "values", "lam", "next_values"), 0, 40, 3)


_LARGEST_EPSILON = 0.01


def standardize(x: Tensor, dim: int | None = None) -> Tensor:
    dims = tuple(range(x.ndim)) if dim is None else dim
    centred = x - x.mean(dims, keepdim=True)
    std = centred.square().mean(dims, keepdim=True).sqrt()
    constant = x.amax(dims, keepdim=True) == x.amin(dims, keepdim=True)
    return torch.where(constant, 0.0, centred / std)


def center_rewards(batch: dict[str, Tensor]) -> dict[str, Tensor]:
    reward = batch["reward"]
    real = batch.get("mask", torch.ones_like(reward, dtype=torch.bool))
    return {**batch, "reward": torch.where(real, reward - reward[real].mean(), 0.0)}


def _standardize_cases(rng: np.random.Generator) -> Iterator[Case]:
    for x in ([1, 5], [0, 0, 6], [-3, -1, -2, -10], rng.normal(3, 4, (3, 4)).round(1)):
        yield Case({"x": floats(x)})
    for dim, shape in itertools.product((0, 1, -1), ((2, 3), (4, 2, 3))):
        yield Case({"x": floats(rng.normal(3, 4, shape).round(1)), "dim": dim})
    for x in ([4], [4, 4], [0, 0]):
        yield Case({"x": floats(x)}, edge="constant input")
    yield Case({"x": floats([[4, 4], [1, 5]]), "dim": 1}, edge="constant input")
    yield Case({"x": floats([1e-9, 3e-9, 8e-9])}, edge="tiny input")
    yield Case({"x": floats([1e9, 3e9, 8e9])}, edge="huge input")
    advice = "a constant such as 0.1 does not come out as 0: its mean is off by a rounding error."
    yield Case({"x": floats([0.1] * 3)}, advice=advice)


def _dividing_by(spread: Callable[[Tensor, int], Tensor], *, guard: bool = True) -> Answer:
    """By spread(population variance, count)."""

    def wrong(x: Tensor, dim: int | None = None) -> Tensor:
        var, mean = torch.var_mean(x, dim, correction=0, keepdim=True)
        result = (x - mean) / spread(var, x.numel() // var.numel())
        return torch.where((var == 0) & guard, 0, result)

    return wrong


def _sample_std(var: Tensor, n: int) -> Tensor:
    return (var * n / (n - 1)).sqrt()


def _spread(
    var: Tensor, n: int, *, sample: bool, power: float, place: str, epsilon: float
) -> Tensor:
    """`power` is 0.5 for the standard deviation, and 1 for the variance."""
    var = var * n / (n - 1) if sample else var
    if place == "inside":
        return (var + epsilon) ** power
    return var**power + epsilon if place == "outside" else (var**power).clamp(min=epsilon)


def _fit_divisor(case: Case, result: np.ndarray) -> Iterator[tuple[Answer, list[str]]]:
    """Every usual divisor. An epsilon swamps the tiny input, so its size can be read off there."""
    x = case.inputs["x"]
    if case.edge != "tiny input" or result.shape != x.shape:
        return
    divisor = (x - x.mean())[-1] / result[-1]
    for power, sample in itertools.product((0.5, 1), (False, True)):
        var = x.var(correction=int(sample))
        sizes = {"outside": divisor - var**power, "inside": divisor ** (1 / power) - var}
        # A test such as `if std < 1e-6: return zeros` looks like a floor, and a high one.
        sizes["floor"] = divisor.clamp(max=_LARGEST_EPSILON)
        places = [(k, float(size)) for k, size in sizes.items() if 0 < size < 2 * _LARGEST_EPSILON]
        for (place, epsilon), guard in itertools.product([("outside", 0), *places], (True, False)):
            made = {
                "divided_by_variance": power == 1,
                "sample_std": sample,
                "epsilon_in_the_std": epsilon > 0,
                "constant_gives_nan": not guard and not epsilon,
            }
            spread = partial(_spread, sample=sample, power=power, place=place, epsilon=epsilon)
            if names := [name for name in made if made[name]]:
                yield _dividing_by(spread, guard=guard), names


def _center_cases(rng: np.random.Generator) -> Iterator[Case]:
    shown = ('? center_rewards(batch)["reward"]', '? batch["reward"]')
    yield script('batch = {"reward": tensor([1, 5])}', *shown)
    yield script(
        'batch = {"reward": tensor([[1, 2], [3, 10]]), "obs": tensor([7])}',
        *shown,
        '? center_rewards(batch)["obs"]',
    )
    for padding in (0, 50):
        mask = "tensor([[1, 1], [1, 0]], torch.bool)"
        yield script(
            f'batch = {{"reward": tensor([[1, 2], [9, {padding}]]), "mask": {mask}}}', *shown
        )


def _centring(change: Callable[[Tensor, Tensor], Tensor]) -> Answer:
    return lambda b: {**b, "reward": change(b["reward"], b.get("mask", b["reward"] == b["reward"]))}


EXERCISES = (
    Exercise(
        name="discounted_returns",
        prompt=f"Return the discounted return of every step, shaped like `rewards`. {ROLLOUT} "
        "After a truncated step, and after the last row, that value stands in for the rest of the "
        "sum. Nothing follows a terminated step, even if it is also truncated. If `next_values` "
        "is None, use zeros.",
        solution=discounted_returns,
        cases=_discounted_cases,
        differentiable=("rewards", "next_values"),
        hints=(
            "Loop from the last row to the first, carrying the return of the row after.",
            "There are three kinds of row: one that goes on, one that terminates, and one after "
            "which the data stops. The last row is never of the first kind.",
        ),
        mistakes=(
            *boundary_mistakes(discounted_returns),
            Mistake(
                "never_bootstraps",
                "`next_values` is not used, so a cut-off episode is scored as if it had ended.",
                "steps near a cut-off look worse than they are.",
                (lambda rewards, next_values=None, **rest: discounted_returns(rewards, **rest),),
                hint="One of the arguments has no effect on your result.",
            ),
        ),
    ),
    Exercise(
        name="standardize",
        prompt="Shift and scale `x` to mean 0 and population standard deviation 1: over `dim`, or "
        "over everything if that is None. That must hold even for numbers as small as 1e-9, so do "
        "not add a small constant to the divisor. Where the numbers are all equal, return zeros.",
        solution=standardize,
        cases=_standardize_cases,
        fit=_fit_divisor,
        hints=(
            "`keepdim=True` keeps a mean in a shape that can be subtracted.",
            "Choose the constant case with `torch.where`.",
        ),
        mistakes=(
            Mistake(
                "sample_std",
                "It divides by n - 1, as torch's `std` does by default.",
                "nothing much in a large batch, and NaN in a last minibatch of one.",
                (
                    _dividing_by(_sample_std),
                    _dividing_by(lambda *a: _sample_std(*a) + 1e-8, guard=False),
                ),
                hint="Work out the result for two numbers by hand.",
                kind="convention",
            ),
            Mistake(
                "epsilon_in_the_std",
                "An epsilon guards the division, and also swamps any spread that is smaller.",
                "tiny advantages stay tiny, so learning slows as the rewards shrink.",
                (_dividing_by(lambda var, n: var.sqrt() + 1e-8),),
                hint="Should the result depend on the units of x?",
                kind="convention",
            ),
            Mistake(
                "constant_gives_nan",
                "A constant has no spread, and 0 / 0 is NaN.",
                "the first batch in which every reward is the same turns all the weights to NaN.",
                (_dividing_by(lambda var, n: var.sqrt(), guard=False),),
                hint="With a sparse reward, what does an early batch look like?",
            ),
            Mistake(
                "divided_by_variance",
                "It divides by the variance, and not by its square root.",
                "the step size in effect depends on the scale of the rewards.",
                (_dividing_by(lambda var, n: var),),
                hint="Double x. Should the result change?",
            ),
            Mistake(
                "dim_ignored",
                "All of x is pooled, whatever `dim` says.",
                "one seed's or one group's rewards set the baseline for all the others.",
                (lambda x, dim=None: standardize(x),),
                hint="Should one row's numbers affect another row's result?",
            ),
        ),
    ),
    Exercise(
        name="center_rewards",
        prompt='Return a new batch whose "reward" has mean 0, with the other fields passed '
        'through. If it has a boolean "mask", the steps where that is False are padding, and must '
        "come out as 0.",
        solution=center_rewards,
        cases=_center_cases,
        hints=(
            "`reward[mask]` selects the real steps.",
            "`{**batch, key: value}` makes a new dict.",
        ),
        mistakes=(
            Mistake(
                "padding_in_the_mean",
                "The mean is taken over the padding too.",
                "the shift depends on how long the longest episode in the batch was.",
                (
                    _centring(lambda r, real: (r - r.mean()) * real),
                    _centring(lambda r, real: r - r.mean()),
                ),
                hint="Would more padding change your result for the real steps?",
            ),
            Mistake(
                "padding_gets_a_reward",
                "The mean is subtracted from the padding as well.",
                "short episodes seem to go on earning, or losing, after their end.",
                (_centring(lambda r, real: r - r[real].mean()),),
                hint="Look at a step whose mask is False.",
            ),
            Mistake(
                "batch_changed",
                "The caller's own rewards are overwritten.",
                "logged returns hover round 0, whatever the agent does.",
                (lambda batch: (batch.update(center_rewards(batch)), batch)[1],),
                hint="Look at the batch that you were given, after the call.",
            ),
        ),
    ),
)
