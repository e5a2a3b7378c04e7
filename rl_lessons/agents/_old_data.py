"""Transitions from elsewhere, in the form that an agent replays."""

import torch

from ..blocks._devices import moved
from ..blocks.buffers.replay import ReplayBuffer
from ..blocks.errors import ShapeError
from ._job import TrainingJob, Transitions
from ._replay import Replay


def as_replay(job: TrainingJob, buffer: ReplayBuffer, length: int) -> Replay:
    """Every seed gets every row, as a window that is cut off after its first step."""
    if not isinstance(buffer, ReplayBuffer) or not set(Transitions._fields) <= set(buffer._data):
        raise ValueError(f"old_data must be an rl.ReplayBuffer with {list(Transitions._fields)}.")
    columns = (buffer._data[name][: len(buffer)] for name in Transitions._fields)
    old = Transitions(*(moved(column, job.device) for column in columns))
    shape = job.observation_space.shape
    for name, x, expected in zip(old._fields, old, (shape, (), (), shape, ()), strict=True):
        if x.shape[1:] != expected:
            raise ShapeError(
                f"A row of old_data's {name} has shape {list(x.shape[1:])}, but this environment's "
                f"is {list(expected)}."
            )
    if not job.action_space._clip(action := old.action.long()).equal(action):
        raise ValueError(f"old_data has actions that are not in {job.action_space}.")
    rows = {
        "obs": job.observation_space._features(old.obs),
        "action": action - job.action_space.start,
        "reward": old.reward.to(torch.get_default_dtype()),
        "next_obs": job.observation_space._features(old.next_obs),
        "terminated": old.terminated.bool(),
        "truncated": torch.ones_like(old.terminated, dtype=torch.bool),
    }
    replay = Replay(job.rng, len(buffer))
    replay.add({name: x.expand(length, job.num_seeds, *x.shape) for name, x in rows.items()})
    return replay
