"""The agents' replay of images, against the same replay holding every pixel as a number."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons.agents import dqn
from rl_lessons.agents._job import TrainingJob
from rl_lessons.agents._old_data import as_replay
from rl_lessons.agents._replay import PrioritizedReplay, Replay, random_slot, reservoir_slot
from rl_lessons.agents._rng import BatchedRng

FIXTURES = Path(__file__).parents[1] / "fixtures"


class Camera(gymnasium.Env):
    """No two frames are alike. An episode ends, in either way, with the chance `ending`."""

    def __init__(self, shape, ending, continuous=False):
        self.observation_space = gymnasium.spaces.Box(0, 255, shape, np.uint8)
        self.action_space = (
            gymnasium.spaces.Box(-1, 1) if continuous else gymnasium.spaces.Discrete(2)
        )
        self.ending = ending

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        frame = self.np_random.integers(256, size=self.observation_space.shape, dtype=np.uint8)
        u = self.np_random.random() / self.ending
        return frame, float(frame.flat[0] > 127), u < 0.5, 0.5 <= u < 1, {}


def stacked(shape=(8, 8), ending=0.3, padding="reset", **more):
    camera = Camera(shape, ending, **more)
    return gymnasium.wrappers.FrameStackObservation(camera, 4, padding_type=padding)


def with_parts():
    env = stacked((8, 9, 3))
    parts = {"a": env.observation_space, "b": gymnasium.spaces.Box(0, 255, (3,))}
    space = gymnasium.spaces.Dict(parts, c=gymnasium.spaces.Box(0, 255, (8, 9), np.uint8))
    return gymnasium.wrappers.TransformObservation(
        env, lambda x: {"a": x, "b": np.float32(x[0, 0, 0]), "c": x[-1, :, :, 0]}, space
    )


def new_job(make_env, seeds=2, envs=2):
    return TrainingJob(rl.Collector(make_env, seeds=range(seeds), envs=envs), 10**6)


def windows(job, length, steps):
    for _ in range(steps):
        if window := job.collect_window(lambda obs: torch.zeros(obs.shape[:2]).long(), length):
            yield window


def replays(rng, capacity, frames, stride=0):
    return [
        Replay(rng, capacity, stride=stride, frames=frames),
        Replay(rng, capacity, random_slot, stride=stride, frames=frames),
        Replay(rng, capacity, reservoir_slot, frames=frames),
        PrioritizedReplay(rng, capacity, 0.5, stride=stride, frames=frames),
    ]


@settings(max_examples=15)
@given(
    make_env=st.sampled_from([stacked, lambda: stacked(ending=0.9, padding="zero"), with_parts]),
    capacity=st.integers(1, 12),
    length=st.integers(1, 4),
    saved_at=st.integers(0, 10),
)
def test_replays_that_share_frames_hold_what_whole_ones_would(make_env, capacity, length, saved_at):
    job = new_job(make_env)
    ours = replays(job.rng, capacity, frames := job.frames, job.num_envs)
    whole = replays(BatchedRng(range(2), job.device), capacity, None)
    for i, window in enumerate(windows(job, length, 16)):
        for one, other in zip(ours, whole, strict=True):
            one.add(window)
            other.add(window)
        if i == saved_at:
            states, state = [replay.state_dict() for replay in ours], frames.state_dict()
            ours = replays(job.rng, capacity, frames := new_job(make_env).frames, job.num_envs)
            for replay, saved in zip(ours, states, strict=True):
                replay.load_state_dict(saved)
            frames.load_state_dict(state)
        for one, other in zip(ours, whole, strict=True):
            every = np.tile(np.arange(len(one)), (2, 1))
            assert_close(one._gather(every), other._gather(every))


@pytest.mark.parametrize(
    ("make_env", "frame", "capacity"),
    [
        (lambda: stacked((84, 84), ending=0.05), 84 * 84, 400),
        (lambda: Camera((10, 10, 4), ending=0.1), 400, 2000),
    ],
)
def test_dqns_replay_takes_little_more_than_the_frames(make_env, frame, capacity):
    job = new_job(make_env, seeds=1, envs=capacity // 200)
    job.steps = 3 * capacity // 2
    dqn.train(job, dqn.Config(capacity=capacity, warmup=10**6))
    replay = job._parts["replay"]
    rows = replay._gather(np.arange(capacity)[None])
    own = (capacity + (rows["terminated"] | rows["truncated"])[0].sum()) * frame
    assert 1 < (replay.nbytes + job.frames.nbytes) / own < 1.2


@pytest.mark.parametrize("saved_with", [0, 2])
def test_a_restart_cuts_the_windows_that_would_run_across_it(saved_with):
    def add_next(replay):
        replay.add(job.collect_window(lambda obs: torch.zeros(obs.shape[:2]).long(), 3))

    job = new_job(lambda: stacked(ending=1e-9))
    first, second = (Replay(job.rng, 9, stride=n, frames=job.frames) for n in (saved_with, 2))
    first.add(next(windows(job, 3, 3)))
    job.load_state_dict(job.state_dict())
    add_next(first)
    second.load_state_dict(first.state_dict())
    add_next(second)
    cut = second._gather(np.tile([0, 2, 4], (2, 1)))["truncated"][:2, 0]
    assert cut.T.tolist() == [[False, False], [False, True], [True, False]]


def old_steps(env, n):
    buffer, (obs, _) = rl.ReplayBuffer(n), env.reset(seed=5)
    for _ in range(n):
        next_obs, reward, terminated, _, _ = env.step(0)
        buffer.add(obs=obs, action=0, reward=reward, next_obs=next_obs, terminated=terminated)
        obs = next_obs
    return buffer


def test_old_data_is_stored_once_for_all_seeds_and_must_be_bytes(monkeypatch):
    monkeypatch.setattr("rl_lessons.agents._old_data._IMAGES_AT_ONCE", 7)
    job, old = new_job(with_parts), old_steps(with_parts(), 20)
    rows = as_replay(job, old, 3)._gather(np.tile(np.arange(20), (2, 1)))
    for name, x in old._gather(np.arange(20), ["obs", "next_obs"]).items():
        assert rows[name].equal(job.observation_space._features(x).expand(3, 2, 20, -1))
    assert [pool.size for pool in job.frames._pools] == [21 * 3, 21, 21]
    scaled = gymnasium.wrappers.TransformObservation(stacked(), lambda x: x / 255, None)
    with pytest.raises(ValueError, match="old_data's obs is an image"):
        as_replay(new_job(stacked), old_steps(scaled, 3), 1)


@pytest.mark.parametrize(
    ("agent", "options"),
    [
        ("dqn", {"replay": "mixed"}),
        ("dqn", {"replay": "prioritized"}),
        ("sac", {}),
        ("td3", {}),
        ("meta_critic", {}),
    ],
)
def test_an_agents_checkpoint_holds_each_frame_once(agent, options, tmp_path):
    def make_env():
        return stacked((16, 16), ending=1e-9, continuous=agent != "dqn")

    rl.train(agent, make_env, steps=200, seeds=2, warmup=192, batch=4, out=tmp_path, **options)
    (path,) = tmp_path.rglob("checkpoints/*.pt")
    planes = rl.load(path)["job"]["frames"]["pools"][0]["records"]
    assert 2 * 200 < len(planes) <= 2 * (200 + 8)


class Screen(rl.World):
    """Pictures from a state that a checkpoint holds."""

    observation_space = gymnasium.spaces.Box(0, 255, (2, 8, 8), np.uint8)
    action_space, time_limit = gymnasium.spaces.Discrete(2), 5

    def start(self, rng):
        return [rng.integers(1000)]

    def step(self, state, action, noise):
        return state + 1, action.to(state.dtype), state[..., 0] % 7 == 0

    def observe(self, state):
        serial = (state + torch.arange(2)).long()[..., None, None]
        return (serial * torch.arange(1, 65).view(8, 8) // 4 % 256).byte()


class Pause:
    def __init__(self, at, state=None):
        self.at, self.state = at, state

    def on_training_start(self, job):
        if self.state:
            assert job.load_state_dict(self.state)

    def on_step(self, job):
        self.state = job.state_dict() if job.step == self.at else None
        return job.step < self.at


@pytest.mark.parametrize("replay", ["mixed", "prioritized"])
def test_a_job_that_has_wrapped_round_resumes_exactly(replay):
    def state_at(step, state=None):
        job = TrainingJob(rl.Collector(Screen(), seeds=2, envs=4), 200, pause := Pause(step, state))
        dqn.train(job, dqn.Config(envs=4, capacity=24, warmup=56, batch=8, replay=replay))
        return pause.state

    straight, resumed = state_at(120), state_at(120, state_at(64))
    assert_close(resumed["frames"], straight["frames"], rtol=0, atol=0)
    assert_close(resumed["parts"]["q_network"], straight["parts"]["q_network"], rtol=0, atol=0)


def test_saved_frames_still_open():
    saved, job = rl.load(FIXTURES / "replay_frames_v1.pt"), new_job(stacked)
    (replay := Replay(job.rng, 5, frames=job.frames)).load_state_dict(saved["replay"])
    job.frames.load_state_dict(saved["frames"])
    assert_close(replay._gather(np.tile(np.arange(5), (2, 1))), saved["rows"])
