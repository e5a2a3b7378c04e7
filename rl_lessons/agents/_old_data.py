"""Transitions from elsewhere, in the form that an agent replays."""

import numpy as np
import torch

from ..blocks._devices import moved
from ..blocks._nested import each
from ..blocks.buffers._fields import Batch
from ..blocks.buffers.replay import ReplayBuffer
from ..blocks.errors import ShapeError
from ..envs.spaces import Space
from ._job import TrainingJob, Transitions
from ._replay import Replay

_IMAGES_AT_ONCE = 1024  # whole, they take many times the memory of their frames


def as_replay(job: TrainingJob, buffer: ReplayBuffer, length: int) -> Replay:
    """Every seed gets every row, as a window that is cut off after its first step."""
    names = Transitions._fields
    if not isinstance(buffer, ReplayBuffer) or not set(names) <= set(buffer._fields.names):
        raise ValueError(f"old_data must be an rl.ReplayBuffer with {list(names)}.")
    replay = Replay(job.rng, len(buffer), frames=job.frames)
    at_once = _IMAGES_AT_ONCE if job.frames else len(buffer)
    for start in range(0, len(buffer), at_once):
        slots = np.arange(start, min(start + at_once, len(buffer)))
        rows = _converted(job, each(lambda x: moved(x, job.device), buffer._gather(slots, names)))
        replay.add({name: x.expand(length, job.num_seeds, *x.shape) for name, x in rows.items()})
    return replay


def _converted(job: TrainingJob, old: Batch) -> Batch:
    space = job.observation_space
    for name in ("action", "reward", "terminated"):
        _check_shape(name, old[name], ())
    for name in ("obs", "next_obs"):
        space._each(_check_part, old[name], name=name)
    if not job.action_space._clip(action := old["action"].long()).equal(action):
        raise ValueError(f"old_data has actions that are not in {job.action_space}.")
    return {
        "obs": space._features(old["obs"]),
        "action": action - job.action_space.start,
        "reward": old["reward"].to(torch.get_default_dtype()),
        "next_obs": space._features(old["next_obs"]),
        "terminated": old["terminated"].bool(),
        "truncated": torch.ones_like(old["terminated"], dtype=torch.bool),
    }


def _check_part(space: Space, name: str, x: torch.Tensor) -> None:
    _check_shape(name, x, space.shape)
    if space._images:  # divided by 255 beforehand, it would turn black as bytes
        space._check_values(f"old_data's {name}", x)


def _check_shape(name: str, x: object, expected: tuple[int, ...]) -> None:
    if not isinstance(x, torch.Tensor) or x.shape[1:] != expected:
        found = f"has shape {list(x.shape[1:])}" if isinstance(x, torch.Tensor) else "has parts"
        raise ShapeError(
            f"A row of old_data's {name} {found}, but this environment's is {list(expected)}."
        )
