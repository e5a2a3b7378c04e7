"""Asking the user's expert what it would do."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from ..blocks._inputs import as_tensor
from ..blocks._nested import each
from ..blocks.errors import ShapeError
from ._job import TrainingJob
from ._offline import unscaled


def labels(job: TrainingJob, expert: Callable[[Any], Any]) -> Tensor:
    """For what every environment shows now: `[seeds, envs, ...]`, in the agent's units.

    The expert gets one batch, on the CPU. A Box action is clipped, as it would be if it were sent.
    """
    space, n = job.action_space, job.num_seeds * job.num_envs
    # A seed with NaN is reported by `collect`, and must not stop the others here.
    obs = each(lambda x: x.flatten(0, 1).cpu().nan_to_num(0, 0, 0), job.collector.obs)
    answer = as_tensor("The expert's answer", expert(obs)).detach().cpu().double().numpy()
    if answer.shape != (n, *space.shape):
        raise ShapeError(
            f"The expert gave shape {list(answer.shape)} for a batch of {n} observations, but must "
            f"give {[n, *space.shape]}: an action for each."
        )
    if not np.isfinite(answer).all():
        raise ValueError("The expert gave NaN or inf as an action.")
    actions = answer.clip(space.low, space.high)
    if space._discrete and (wrong := answer != actions.round()).any():
        raise ValueError(
            f"The expert gave the action {answer[wrong][0]:g}, which is not in {space}."
        )
    return unscaled(job, actions).unflatten(0, (job.num_seeds, job.num_envs))
