"""Eight seeds of PPO on tasks that Gymnasium steps one copy at a time, against Stable-Baselines3.

These need the `box2d` and `pixels` extras. The runs are short: they measure speed, and
`rl-lessons benchmark` measures returns.
"""

from typing import Any

import gymnasium
import torch
from torch import Tensor, nn

from rl_lessons.envs._gymnasium import make

from .agents import PLAIN_PPO, Training
from .race import Race, seconds_per_call

SEEDS = 8
THEIR_NAMES = {
    "rollout": "n_steps", "batch": "batch_size", "epochs": "n_epochs", "lr": "learning_rate",
    "gamma": "gamma", "lam": "gae_lambda", "entropy_weight": "ent_coef",
}  # fmt: skip


class MinAtarEncoder(nn.Module):
    """Our default network for MinAtar, which our actor and critic share, as theirs do."""

    features_dim = 128

    def __init__(self, space: gymnasium.spaces.Box) -> None:
        super().__init__()
        convolution = nn.Conv2d(space.shape[-1], 16, 3)
        self.layers = nn.Sequential(
            convolution, nn.ReLU(), nn.Flatten(), nn.Linear(1024, self.features_dim), nn.ReLU()
        )

    def forward(self, obs: Tensor) -> Tensor:
        return self.layers(obs.permute(0, 3, 1, 2))


def bare_step(name: str) -> float:
    """The seconds that the environment itself takes for a step, with its share of the resets."""
    env = make(name).unwrapped
    env.reset(seed=0)
    actions = iter(torch.randint(int(env.action_space.n), (5000,)).numpy())

    def step() -> None:
        if env.step(next(actions))[2]:
            env.reset()

    return seconds_per_call(step, 5000)


def race(title: str, env: str, steps: int, policy: dict[str, Any], **settings: Any) -> Training:
    def theirs(seed: int) -> Any:
        from stable_baselines3 import PPO
        from stable_baselines3.common.env_util import make_vec_env

        same = {name: settings[ours] for ours, name in THEIR_NAMES.items()}
        envs = make_vec_env(lambda: make(env), settings["envs"], seed=seed)
        return PPO("MlpPolicy", envs, policy_kwargs=policy, seed=seed, device="cpu", **same)

    return Training(
        f"{title}, {SEEDS} seeds of {steps:,} steps", {}, 3, agent="ppo", env=env, steps=steps,
        theirs=theirs, limit=lambda: SEEDS * steps * bare_step(env), seeds=SEEDS, rounds=2,
        settings=PLAIN_PPO | settings,
    )  # fmt: skip


def races() -> list[Race]:
    lander = {"envs": 16, "gamma": 0.999, "lam": 0.98, "entropy_weight": 0.01}
    encoder = {"features_extractor_class": MinAtarEncoder, "net_arch": []}
    return [
        race(
            "PPO on LunarLander, SB3's defaults", "LunarLander-v3", 8192, {},
            envs=1, gamma=0.99, lam=0.95, entropy_weight=0.0,
            rollout=2048, batch=64, epochs=10, lr=3e-4,
        ),
        race(
            "PPO on LunarLander, the zoo's settings", "LunarLander-v3", 16_384, {},
            **lander, rollout=1024, batch=64, epochs=4, lr=3e-4,
        ),
        race(
            "PPO on LunarLander, our settings", "LunarLander-v3", 16_384, {},
            **lander, rollout=128, batch=256, epochs=8, lr=1e-3,
        ),
        race(
            "PPO on MinAtar Breakout", "MinAtar/Breakout-v1", 16_384, encoder,
            envs=16, gamma=0.99, lam=0.95, entropy_weight=0.01,
            rollout=128, batch=256, epochs=4, lr=1e-3,
        ),
    ]  # fmt: skip
