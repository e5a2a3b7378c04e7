"""What the notebook calls `lesson`: returns and baselines."""

from .compute import own_episode_mean, play
from .figures import constant_baseline, estimated_baseline, opening, rollout_returns
from .questions import hunt, predict

__all__ = [
    "constant_baseline",
    "estimated_baseline",
    "hunt",
    "opening",
    "own_episode_mean",
    "play",
    "predict",
    "rollout_returns",
]
