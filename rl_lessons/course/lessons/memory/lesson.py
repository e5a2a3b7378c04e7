"""What the notebook calls `lesson`: memory."""

from rl_lessons.agents._gru import Gru
from rl_lessons.agents.recurrent_ppo import Agent

from .compute import Networks, rollouts
from .figures import burn_in, gates, opening, stacks, stored_cartpole, unrolled
from .questions import hunt, predict, predict_ends

__all__ = [
    "Networks",
    "burn_in",
    "gates",
    "hunt",
    "internals",
    "opening",
    "predict",
    "predict_ends",
    "rollouts",
    "stacks",
    "stored_cartpole",
    "unrolled",
]

internals = (Gru.unroll, Agent.act, Agent.collect_rollout)
