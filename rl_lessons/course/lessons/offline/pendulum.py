"""Two data sets on the pendulum, and four learners on each.

`python -m benchmarks.offline_lesson` runs them, and stores the results in pendulum.json.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import rl_lessons as rl

FILE = Path(__file__).with_name("pendulum.json")
SETTINGS: dict[str, Any] = {"steps": 2400, "batch": 64, "lr": 2e-3, "tau": 0.02, "gamma": 0.97}
DATA = {"expert": 0.0, "clumsy": 0.8}  # the share of random actions
LEARNERS: dict[str, tuple[str, dict[str, Any]]] = {
    "cloning": ("bc", {"steps": 1000}),
    "α = 0.3": ("td3_bc", {**SETTINGS, "alpha": 0.3}),
    "α = 10": ("td3_bc", {**SETTINGS, "alpha": 10.0}),
    "plain TD3": ("td3_bc", {**SETTINGS, "cloning": False}),
}


def controller(randomness: float, seed: int = 0) -> Callable[[Tensor], Tensor]:
    """Swings the rod up and holds it, except that with this chance its torque is random."""
    generator = torch.Generator().manual_seed(seed)

    def act(obs: Tensor) -> Tensor:
        cos, sin, speed = obs.unbind(-1)
        energy = speed**2 / 30 + cos - 1  # 0 is just enough to reach the top
        hold, pump = -10 * torch.atan2(sin, cos) - 2 * speed, -10 * energy * speed.sign()
        torque = torch.where(cos > 0.85, hold, pump).clamp(-2, 2)
        coin, other = torch.rand(2, len(obs), generator=generator)
        return torch.where(coin < randomness, 4 * other - 2, torque)[:, None]

    return act


def believed_and_true(policy: rl.Policy, obs: Tensor) -> dict[str, list[float]]:
    """Each seed's mean value of these states: by its critics, and by playing from them."""
    world, obs = rl.Pendulum(), obs.expand(len(policy.seeds), -1, -1)
    state = torch.stack([torch.atan2(obs[..., 1], obs[..., 0]), obs[..., 2]], -1)
    earned = torch.zeros(obs.shape[:2])
    for t in range(200):
        state, reward, _ = world.step(state, policy(world.observe(state)), torch.empty(0))
        earned += SETTINGS["gamma"] ** t * reward
    return {"believed": policy.value(obs).mean(1).tolist(), "true": earned.mean(1).tolist()}


def on_the_pendulum(*, train: bool = False) -> dict[str, dict[str, dict[str, list[float]]]]:
    """By data set and learner, 16 seeds' `returns`, and `believed` and `true` values if it has a
    critic. They are the stored ones, unless `train` is set."""
    if not train:
        return json.loads(FILE.read_text("utf-8"))
    results: dict[str, Any] = {name: {} for name in DATA}
    for name, randomness in DATA.items():
        data = rl.Dataset.collect("Pendulum-v1", controller(randomness), episodes=50, batched=True)
        for learner, (agent, settings) in LEARNERS.items():
            run = rl.train(agent, "Pendulum-v1", data=data, evaluations=1, **settings)
            results[name][learner] = found = {"returns": run.scores().tolist()}
            if agent == "td3_bc":
                found |= believed_and_true(run.policy, data.transitions()["obs"][::97])
    return results
