"""Every copy plays the task that was handed over."""

import gc
import threading

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils import EzPickle
from gymnasium.vector import SyncVectorEnv

import rl_lessons as rl


class Engine:
    """Like a physics engine's handle, it cannot be copied, and keeps settings out of sight."""

    __slots__ = ("gravity", "lock")

    def __init__(self):
        self.gravity, self.lock = 0, threading.Lock()


class Camera:
    def __init__(self, model):
        self.model, self.window = model, threading.Lock()


class Physics(gym.Env, EzPickle):
    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, pay=1):
        EzPickle.__init__(self, pay)
        self.pay, self.model, self.engine = pay, {"mass": np.zeros(1)}, Engine()
        self.camera = Camera(self.model)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.model["position"] = self.np_random.random(1, np.float32)
        return self.camera.model["position"], {}

    def step(self, action):
        self.model["position"] = self.model["position"] + 1
        reward = self.pay + self.model["mass"][0] + self.engine.gravity
        return self.camera.model["position"], reward, False, False, {}


class Bonus(gym.RewardWrapper, EzPickle):
    def __init__(self, env):
        super().__init__(env)
        EzPickle.__init__(self, env)
        self.bonus = 0

    def reward(self, reward):
        return reward + self.bonus


def collected(env):
    with rl.Collector(env, seeds=3, envs=2) as collector:
        return collector.collect(lambda obs: torch.zeros(obs.shape[:2], dtype=torch.int64), 3)


WRAPS = {
    "bare": lambda env: env,
    "wrapped": lambda env: gym.wrappers.TimeLimit(gym.wrappers.OrderEnforcing(env), 9),
    "in another EzPickle": Bonus,
    "in a vector": lambda env: gym.wrappers.vector.ClipReward(SyncVectorEnv([lambda: env]), 0, 999),
    "as old gym's": rl.from_old_gym,
}


@pytest.mark.parametrize("wrap", WRAPS)
def test_what_was_set_after_construction_reaches_every_copy(wrap):
    env = WRAPS[wrap](inner := Physics())
    inner.pay, inner.model["mass"][0] = 5, 20
    data = collected(env)
    assert data["reward"].unique().tolist() == [25]
    torch.testing.assert_close(data["next_obs"], data["obs"] + 1)  # each has a state of its own
    assert len(data["obs"][0].unique()) == data["obs"][0].numel()


def test_so_does_an_attribute_of_an_ezpickle_wrapper():
    env = Bonus(Physics(2))
    env.bonus, env.unwrapped.pay = 100, 3
    assert collected(gym.wrappers.TimeLimit(env, 9))["reward"].unique().tolist() == [103]


def test_a_change_that_cannot_be_copied_is_refused_and_a_function_serves_instead():
    def make():
        env = Physics()
        env.engine.gravity = 98
        return env

    with pytest.raises(ValueError, match=r"without its engine.*plays differently.*Pass a function"):
        collected(make())
    assert collected(make)["reward"].unique().tolist() == [99]


def test_an_environment_that_ignores_its_seed_is_not_taken_for_a_changed_one():
    noise = np.random.default_rng(0)

    class Unseeded(Physics):
        def step(self, action):
            return super().step(action)[0], noise.random(), False, False, {}

    assert len(collected(Unseeded())["reward"].unique()) == 18


def test_no_half_made_copy_of_a_swig_object_is_left_to_be_destroyed():
    broken = []

    class Fixture:
        thisown = True

        def __init__(self):
            self.this = threading.Lock()

        def __del__(self):
            broken.append("this" not in vars(self))

    class WithFixture(Physics):
        def __init__(self, pay=1):
            super().__init__(pay)
            self.fixture = Fixture()

    assert collected(WithFixture())["reward"].unique().tolist() == [1]
    gc.collect()
    assert set(broken) == {False}


def test_an_ordinary_environment_that_cannot_be_copied_is_refused():
    env = gym.make("CartPole-v1")
    env.unwrapped.lock = threading.Lock()
    with pytest.raises(ValueError, match=r"cannot be copied.*lock"):
        collected(env)


@pytest.mark.parametrize("held", ["closure", "global", "default"])
def test_a_wrappers_function_reads_its_own_copy(held):
    inner = gym.make("CartPole-v1").unwrapped
    shaping = {
        "closure": lambda reward: inner.state[0],
        "global": eval("lambda reward: env.state[0]", {"env": inner}),
        "default": lambda reward, env=inner: env.state[0],
    }
    data = collected(gym.wrappers.TransformReward(inner, shaping[held]))
    torch.testing.assert_close(data["reward"], data["next_obs"][..., 0])


def test_copies_that_share_one_environment_are_refused():
    one = Physics()
    for env in (lambda: gym.wrappers.TimeLimit(one, 9), SyncVectorEnv([lambda: one] * 2)):
        with pytest.raises(ValueError, match="same Physics"):
            collected(env)
