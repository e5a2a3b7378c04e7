"""The numbers behind lesson 21's pictures."""

import functools

import numpy as np

LR = 0.1
ACTIONS = np.linspace(-1, 1, 101)
TRUE_VALUES = -(ACTIONS**2)


@functools.cache
def _wiggles() -> np.ndarray:
    """`[2 critics, 500 pairs, actions]` smooth random errors, of mean 0 and variance 1."""
    frequencies = np.linspace(4, 24, 12)[:, None]
    waves = np.concatenate([f(frequencies * ACTIONS) for f in (np.sin, np.cos)])
    return np.random.default_rng(0).normal(size=(2, 500, len(waves))) @ waves / 12**0.5


def critics(error: float) -> np.ndarray:
    return TRUE_VALUES + error * _wiggles()


def target_errors(error: float, noise: float) -> dict[str, float]:
    """By how much each target exceeds the true value of the action at the first critic's peak.

    It is a mean over pairs of critics, and over the target's noise, which is clipped at 0.5.
    """
    first, second = critics(error)
    chosen = first.argmax(1)
    draws = np.random.default_rng(1).normal(size=(len(first), 16))
    offsets = np.rint((noise * draws).clip(-0.5, 0.5) / (ACTIONS[1] - ACTIONS[0])).astype(int)
    nearby = (chosen[:, None] + offsets).clip(0, len(ACTIONS) - 1)
    targets = {"one critic": first, "the lower of two": np.minimum(first, second)}
    return {
        name: float(np.take_along_axis(values, nearby, 1).mean() - TRUE_VALUES[chosen].mean())
        for name, values in targets.items()
    }


def loss(theta: np.ndarray, peak: float = 1) -> np.ndarray:
    return (theta - peak) ** 2 / 2


def trial(
    theta: float, push: np.ndarray, peak: float = 1
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The old and the new weight, the meta-loss, and its slope in the push, for A = -push * θ."""
    old = np.asarray(theta - LR * (theta - peak))
    new = old + LR * push
    meta = np.tanh(loss(new, peak) - loss(old, peak))
    return old, new, meta, (1 - meta**2) * LR * (new - peak)


def chase(peaks: np.ndarray, meta_lr: float) -> tuple[np.ndarray, np.ndarray]:
    """The weight and the push after each update, from 0, while the critic's peak is at `peaks`."""
    theta, push, rows = 0.0, 0.0, []
    for peak in peaks.tolist():
        _, new, _, slope = trial(theta, np.asarray(push), peak)
        theta, push = float(new), push - meta_lr * float(slope)
        rows.append((theta, push))
    thetas, pushes = np.array(rows).T
    return thetas, pushes


def resting_push(speed: float) -> float:
    """The push that lands every step on a peak which moves at this speed."""
    return speed * (1 - LR) / LR
