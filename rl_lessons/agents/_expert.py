"""Asking the user's expert what it would do."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..blocks._inputs import as_tensor
from ..blocks._nested import Nested, each, leaves
from ..blocks.errors import ShapeError
from ._job import TrainingJob
from ._offline import unscaled

_BATCHES = "It is given a batch, as tensors, in which a feature is obs[..., 2] and not obs[2]."


def labels(job: TrainingJob, expert: Callable[[Any], Any]) -> Tensor:
    """For what every environment shows now: `[seeds, envs, ...]`, in the agent's units.

    The expert gets one batch, on the CPU. A Box action is clipped, as it would be if it were sent.
    """
    space, n = job.action_space, job.num_seeds * job.num_envs
    # A seed with NaN is reported by `collect`, and must not stop the others here.
    obs = each(lambda x: x.flatten(0, 1).cpu().nan_to_num(0, 0, 0), job.collector.obs)
    if job.step == 0 and any(n in x.shape[1:] for x in leaves(obs)):
        # With 4 observations of 4 numbers, obs[2] has the shape of obs[..., 2]. With 5 it has not.
        _ask(expert, each(lambda x: torch.cat([x, x[:1]]), obs), (n + 1, *space.shape))
    answer = _ask(expert, obs, (n, *space.shape))
    if not np.isfinite(answer).all():
        raise ValueError("The expert gave NaN or inf as an action.")
    actions = answer.clip(space.low, space.high)
    if space._discrete and (wrong := answer != actions.round()).any():
        raise ValueError(
            f"The expert gave the action {answer[wrong][0]:g}, which is not in {space}."
        )
    return unscaled(job, actions).unflatten(0, (job.num_seeds, job.num_envs))


def _ask(expert: Callable[[Any], Any], obs: Nested, shape: tuple[int, ...]) -> np.ndarray:
    try:
        answer = expert(obs)
    except (ValueError, RuntimeError, IndexError) as error:  # as if it were written for one
        raise ValueError(f"The expert raised {error!r}. {_BATCHES}") from error
    answer = as_tensor("The expert's answer", answer).detach().cpu().double().numpy()
    if answer.shape != shape:
        raise ShapeError(
            f"The expert gave shape {list(answer.shape)} for {shape[0]} observations, but must "
            f"give {list(shape)}: an action for each. {_BATCHES}"
        )
    return answer
