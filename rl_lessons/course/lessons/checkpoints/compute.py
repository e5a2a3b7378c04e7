"""The numbers behind lesson 22's pictures."""

import copy
import functools
import math

import numpy as np
import torch
from torch import Tensor

from .walker import Learner

STOP, AFTER, RUNS = 400, 200, 32
EXACT_VALUES = torch.arange(1, 6) / 3 - 1
PIECES = ("values", "target", "adam", "rng", "position", "replay", "step")
OMISSIONS = {
    "nothing": (),
    **{piece: (piece,) for piece in PIECES},
    "all but values": PIECES[1:],
}
JOB, SAVE = 24 * 60, 2  # minutes


def forget(learner: Learner, *pieces: str) -> None:
    """Put these attributes back to what a new learner has, as if a checkpoint had left them out."""
    if unknown := [piece for piece in pieces if piece not in PIECES]:
        raise ValueError(f"A learner has no {unknown[0]!r}. Choose from: {', '.join(PIECES)}.")
    new = Learner(len(learner.position), learner.rng.initial_seed())
    for piece in pieces:
        if hasattr(blank := getattr(new, piece), "state_dict"):
            getattr(learner, piece).load_state_dict(blank.state_dict())
        else:
            setattr(learner, piece, blank)


def errors(learner: Learner, steps: int) -> Tensor:
    """Train on. Gives each run's RMS error now and after every step, `[runs, steps + 1]`."""
    return rms_error(_tables(learner, steps)).T


def rms_error(tables: Tensor) -> Tensor:
    """From `[..., 5, runs]` values of the inner cells to `[..., runs]`."""
    return (tables - EXACT_VALUES[:, None]).square().mean(-2).sqrt()


def _tables(learner: Learner, steps: int) -> Tensor:
    rows = [learner.values["table"].detach()[1:6].clone()]
    for _ in range(steps):
        learner.train(1)
        rows.append(learner.values["table"].detach()[1:6].clone())
    return torch.stack(rows)


@functools.cache
def before() -> tuple[Learner, Tensor]:
    """The learner at the stop, and its tables up to there."""
    learner = Learner(RUNS)
    return learner, _tables(learner, STOP)


@functools.cache
def after(omitted: str) -> Tensor:
    """The tables from the stop on, `[AFTER + 1, 5, RUNS]`."""
    learner = copy.deepcopy(before()[0])
    forget(learner, *OMISSIONS[omitted])
    return _tables(learner, AFTER)


def expected_hours(interval: float, uptime: float, in_place: bool) -> float:
    """Until the job is saved whole, if crashes come at random, `uptime` minutes apart on average.

    Getting through t minutes without a crash takes uptime * (exp(t / uptime) - 1), over all tries.
    """
    stretches = JOB / interval
    if not in_place:
        return stretches * uptime * math.expm1((interval + SAVE) / uptime) / 60
    # A crash in a save loses every stretch so far: T[k + 1] = (T[k] + one try) / safe.
    safe = math.exp(-SAVE / uptime)
    one_try = uptime * (math.expm1(interval / uptime) + 1 - safe)
    return one_try * (safe**-stretches - 1) / (1 - safe) / 60


def one_job(
    interval: int, uptime: float, in_place: bool, seed: int, limit: float = math.inf
) -> np.ndarray:
    """The corners of one job's history until `limit`: rows of hours gone, and hours' work done."""
    rng, now, saved, corners = np.random.default_rng(seed), 0.0, 0, [(0.0, 0.0)]
    crash = rng.exponential(uptime)
    while saved < JOB and now < 60 * limit:
        worked = min(interval, crash - now)
        corners.append((now + worked, saved + worked))
        if now + interval + SAVE < crash:
            now, saved = now + interval + SAVE, saved + interval
        else:
            corners.append((crash, saved + worked))
            saved = 0 if in_place and worked == interval else saved
            now, crash = crash, crash + rng.exponential(uptime)
        corners.append((now, saved))
    return np.array(corners) / 60
