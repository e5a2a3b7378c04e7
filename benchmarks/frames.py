"""What replay of images costs: `python -m benchmarks.frames [--rows N] [--envs N]`.

Memory is every byte that the buffer holds, indices, actions and rewards included, over the bytes of
its frames: one for each step, and one for each episode's start. Each buffer is filled twice over.
The times are medians. "Whole" is the same buffer given each image as one long vector.
"""

import argparse
import io
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np
import torch

import rl_lessons as rl
from rl_lessons.agents._job import TrainingJob
from rl_lessons.agents._replay import PrioritizedReplay, Replay, random_slot, reservoir_slot
from rl_lessons.experiments.timing import processor

BATCH = 32
Step = dict[str, torch.Tensor]


class Noise(gymnasium.Env[np.ndarray, Any]):
    """The worst case: no part of a frame is ever seen again."""

    def __init__(self, shape: tuple[int, ...], length: int, flags: bool = False) -> None:
        self.values, self.dtype = (2, np.dtype(bool)) if flags else (256, np.dtype(np.uint8))
        self.observation_space = gymnasium.spaces.Box(0, self.values - 1, shape, self.dtype.type)
        self.action_space, self.shape, self.length = gymnasium.spaces.Discrete(2), shape, length

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        frame = self.np_random.integers(self.values, size=self.shape, dtype=self.dtype)
        return frame, 0.0, self.np_random.random() < 1 / self.length, False, {}


def stacked(shape: tuple[int, ...], last: bool = False) -> gymnasium.Env[Any, Any]:
    env = gymnasium.wrappers.FrameStackObservation(Noise(shape, 200), 4)
    if not last:
        return env
    space = gymnasium.spaces.Box(0, 255, (*shape, 4), np.uint8)
    return gymnasium.wrappers.TransformObservation(env, lambda x: np.moveaxis(x, 0, -1), space)


# name: (the environment, the bytes of a frame)
TASKS: dict[str, tuple[Any, int]] = {
    "4 x 84 x 84": (lambda: stacked((84, 84)), 84 * 84),
    "84 x 84 x 4": (lambda: stacked((84, 84), last=True), 84 * 84),
    "MinAtar Breakout": ("MinAtar/Breakout-v1", 400),
    "10 x 10 x 4 noise, episodes of 10": (lambda: Noise((10, 10, 4), 10), 400),
    "10 x 10 x 4 flags, episodes of 10": (lambda: Noise((10, 10, 4), 10, flags=True), 400),
    "32 x 32 x 3": (lambda: Noise((32, 32, 3), 200), 32 * 32 * 3),
    "4 x 16 x 16": (lambda: stacked((16, 16)), 16 * 16),
}


def timed(function: Callable[..., Any], *args: Any, **kwargs: Any) -> float:
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def saved_bytes(state: Any) -> int:
    torch.save(state, file := io.BytesIO())
    return file.getbuffer().nbytes


def report(name: str, own: float, held: int, state: Any, adds: list[float], sample: Any) -> None:
    samples = [timed(sample, BATCH) for _ in range(30)]
    add, draw = (1e6 * statistics.median(x) for x in (adds, samples))
    print(
        f"| {name} | {held / own:.2f} | {saved_bytes(state) / own:.2f} | {add:,.0f} | {draw:,.0f} |"
    )


def own_bytes(steps: list[Step], frame: int) -> float:
    ends = torch.cat([(step["terminated"] | step["truncated"]).flatten() for step in steps])
    return frame * (len(ends) + int(ends.sum()))


def public_buffers(env: Any, frame: int, rows: int, envs: int) -> None:
    buffers: dict[str, Any] = {
        "`ReplayBuffer`": rl.ReplayBuffer(rows),
        "`ReplayBuffer`, random eviction": rl.ReplayBuffer(rows, eviction="random", seed=0),
        "`ReplayBuffer`, reservoir": rl.ReplayBuffer(rows, eviction="reservoir", seed=0),
        "`PrioritizedBuffer`": rl.PrioritizedBuffer(rows),
        "whole": rl.ReplayBuffer(rows),
    }
    adds: dict[str, list[float]] = {name: [] for name in buffers}
    flags, rng = [], torch.Generator().manual_seed(0)
    with rl.Collector(env, seeds=1, envs=envs) as collector:
        for _ in range(2 * rows // envs):
            step = collector.collect(lambda _: torch.randint(2, (1, envs), generator=rng), 1)
            flags.append({name: step[name] for name in ("terminated", "truncated")})
            for i in range(envs):
                row = {name: x[0, 0, i] for name, x in step.items()}
                flat = row | {name: row[name].flatten() for name in ("obs", "next_obs")}
                for name, buffer in buffers.items():
                    adds[name].append(timed(buffer.add, **(flat if name == "whole" else row)))
    own = own_bytes(flags[len(flags) // 2 :], frame)
    for name, buffer in buffers.items():
        held = buffer.nbytes + tree_bytes(buffer)
        report(name, own, held, buffer.state_dict(), adds[name], buffer.sample)


def episode_store(env: Any, frame: int, rows: int) -> None:
    rng = torch.Generator().manual_seed(0)
    with rl.Collector(env) as collector:
        rollout = collector.collect(lambda _: torch.randint(2, (1, 1), generator=rng), 2 * rows)
    steps = {name: x[:, 0, 0] for name, x in rollout.items()}
    stops = ((steps["terminated"] | steps["truncated"]).nonzero()[:, 0] + 1).tolist()
    store, adds, lengths = rl.EpisodeStore(max(len(stops) // 2, 1), seed=0), [], []
    for start, stop in itertools.pairwise([0, *stops]):
        fields = {name: x[start:stop] for name, x in steps.items()}
        obs = torch.cat([fields.pop("obs")[:1], fields.pop("next_obs")])
        adds.append(timed(store.add, obs=obs, **fields) / (stop - start))
        lengths.append(len(obs))
    own, state = frame * sum(lengths[-len(store) :]), store.state_dict()
    report("`EpisodeStore`", own, store.nbytes, state, adds, lambda n: store.sample_paths(n, 1))


def tree_bytes(buffer: Any) -> int:
    tree = getattr(buffer, "_tree", None)
    return tree.leaves.nbytes + tree._nodes.nbytes if tree else 0


def new_replays(name: str, job: TrainingJob, rows: int) -> list[Replay]:
    if "prioritized" in name:
        return [PrioritizedReplay(job.rng, rows, 0.6, stride=job.num_envs, frames=job.frames)]
    rules = (
        [None, reservoir_slot] if "mixed" in name else [random_slot if "random" in name else None]
    )
    return [
        Replay(job.rng, rows, slot_for, stride=job.num_envs, frames=job.frames)
        for slot_for in rules
    ]


def windows(job: TrainingJob, length: int, steps: int) -> Iterator[Step]:
    while job.step < steps:
        if window := job.collect_window(
            lambda _: (2 * job.rng.uniform(job.num_envs)).long(), length
        ):
            yield window


def agent(name: str, env: Any, frame: int, rows: int, envs: int) -> None:
    with rl.Collector(env, seeds=1, envs=envs) as collector:
        job = TrainingJob(collector, 10**9)
        replays, adds, flags = new_replays(name, job, rows), [], []
        for window in windows(job, 3 if "dqn" in name else 1, 2 * rows):
            adds.append(sum(timed(replay.add, window) for replay in replays) / envs)
            flags.append({flag: window[flag][0] for flag in ("terminated", "truncated")})
    assert job.frames
    own = own_bytes(flags[-rows // envs :], frame)
    held = job.frames.nbytes + sum(replay.nbytes + tree_bytes(replay) for replay in replays)
    state = [job.frames.state_dict(), *(replay.state_dict() for replay in replays)]
    report(name, own, held, state, adds, replays[0].sample)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="each buffer's capacity")
    parser.add_argument("--envs", type=int, default=8, help="how many take turns to add")
    parser.add_argument("--task", choices=TASKS, action="append", help="by default, all")
    options = parser.parse_args()
    torch.set_num_threads(1)
    rows, envs = options.rows, options.envs
    print(f"{processor()}, torch {torch.__version__}. {rows:,} rows, {envs} environments.")
    for task in options.task or TASKS:
        env, frame = TASKS[task]
        print(f"\n| {task} | memory | checkpoint | add a row, µs | sample {BATCH}, µs |")
        print("|:--|--:|--:|--:|--:|")
        public_buffers(env, frame, rows, envs)
        episode_store(env, frame, rows)
        for name in ("sac, td3", "dqn", "dqn, prioritized", "dqn, random eviction", "dqn, mixed"):
            agent(name, env, frame, rows, envs)


if __name__ == "__main__":
    main()
