"""One file an agent: a `Config`, and a `train` that `rl.train` calls. Read each top to bottom.

Every tensor has an axis for seeds, just before the batch: `[seeds, batch, ...]`, or
`[T, seeds, envs, ...]` in a rollout. A loss is `[seeds]`. Nothing is ever summed across seeds,
except losses, whose gradients reach only their own seed's weights.

On the CPU, the networks and Adam run compiled loops with hand-written gradients, from `_fast`.
They give what the torch code beside them gives, to rounding.
"""

from . import (
    bc,
    dagger,
    dpo,
    dqn,
    grpo,
    imagination,
    meta_critic,
    ppo,
    ppo_rnd,
    recurrent_ppo,
    reinforce,
    sac,
    td3,
    td3_bc,
)

__all__ = [
    "bc",
    "dagger",
    "dpo",
    "dqn",
    "grpo",
    "imagination",
    "meta_critic",
    "ppo",
    "ppo_rnd",
    "recurrent_ppo",
    "reinforce",
    "sac",
    "td3",
    "td3_bc",
]
