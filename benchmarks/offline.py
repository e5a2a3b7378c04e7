"""bc, dagger and td3_bc at their default settings: python -m benchmarks.offline

Each score is the interquartile mean, over the seeds, of the mean return in 20 new episodes. All the
seeds learn from one data set, so the interval leaves out the luck of its collection.
"""

import argparse
import time
from typing import Any

import torch
from torch import Tensor

import rl_lessons as rl

TD3_BC: list[dict[str, Any]] = [{}, {"alpha": 2.5}, {"cloning": False}]


def balance(obs: Tensor) -> Tensor:
    """CartPole: push toward where the pole is falling."""
    return obs @ torch.tensor([0.03, 0.1, 1.0, 0.5]) > 0


def swing_up(obs: Tensor) -> Tensor:
    """Pendulum: pump in the energy that it lacks, and catch it near the top."""
    cos, sin, speed = obs.unbind(-1)
    lacking = 15 * (1 - cos) - speed**2 / 2
    pump, catch = lacking * torch.where(speed < 0, -1, 1), -10 * sin.atan2(cos) - 2 * speed
    return torch.where(cos > 0.85, catch, pump).clamp(-2, 2)[:, None]


def half_random(obs: Tensor) -> Tensor:
    chance, random = torch.rand(2, len(obs), 1)
    return torch.where(chance < 0.5, 4 * random - 2, swing_up(obs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=16)
    parser.add_argument("--updates", type=int, default=3000, help="of td3_bc (default: 3000)")
    arguments = parser.parse_args()
    torch.manual_seed(0)

    def show(source: str, agent: str, env: str, steps: int, **settings: Any) -> None:
        start = time.process_time()
        run = rl.train(agent, env, steps=steps, seeds=arguments.seeds, progress=False, **settings)
        if run.interrupted:
            raise KeyboardInterrupt
        seconds = time.process_time() - start
        score = "{:,.0f} [{:,.0f}, {:,.0f}]".format(*rl.iqm(run.evaluate(20).mean(1)))
        changed = {k: x for k, x in settings.items() if k not in ("data", "expert")}
        name = ", ".join([agent, *(f"{k}={x}" for k, x in changed.items())])
        print(f"| {env} | {source} | {name} | {steps:,} | {score} | {seconds:.0f} s |", flush=True)

    print("| task | learns from (its mean return) | agent | steps | return [95% interval] | CPU |")
    print("|:--|:--|:--|--:|--:|--:|")
    for env, policy, name, episodes in [
        ("CartPole-v1", balance, "expert", 5),
        ("Pendulum-v1", swing_up, "expert", 50),
        ("Pendulum-v1", half_random, "half-random", 50),
    ]:
        data = rl.Dataset.collect(env, policy, episodes=episodes, batched=True)
        source = f"{len(data):,} {name} steps ({data.returns.mean():,.0f})"
        show(source, "bc", env, 2000, data=data)
        if name == "expert":
            show("as many of the expert's labels", "dagger", env, len(data), expert=policy)
        for changes in TD3_BC if env == "Pendulum-v1" else ():
            show(source, "td3_bc", env, arguments.updates, data=data, **changes)


if __name__ == "__main__":
    main()
