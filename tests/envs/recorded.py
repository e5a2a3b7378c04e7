"""An environment with any spaces, whose episodes end in every way, and random episodes of it."""

import gymnasium
import numpy as np
from gymnasium import spaces

from rl_lessons.blocks._nested import leaves

IMAGE = spaces.Box(0, 255, (32, 32, 3), np.uint8)  # which Minari would store as JPEG
OBSERVATIONS = {
    "box": spaces.Box(-1, 1, (2,), np.float64),
    "discrete": spaces.Discrete(4, start=-1),
    "image": IMAGE,
    "nested": spaces.Dict(
        [
            ("sensors", spaces.Tuple([spaces.MultiBinary(3), spaces.MultiDiscrete([2, 3])])),
            ("camera", IMAGE),
            ("angle", spaces.Box(-1, 1, (), np.float16)),
        ]
    ),
}
ACTIONS = {
    "box": spaces.Box(np.float32([18, -0.1]), np.float32([26, 0.1])),
    "discrete": spaces.Discrete(3, start=5),
    "multi": spaces.MultiDiscrete([2, 3], start=[1, -1]),
    "binary": spaces.MultiBinary(2),
}


class Noise(gymnasium.Env):
    """Observations are random. An episode has 1 to 3 steps, and ends with either flag or both."""

    def __init__(self, observations="box", actions="box"):
        self.observation_space, self.action_space = OBSERVATIONS[observations], ACTIONS[actions]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.integers(1, 4)
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.left -= 1
        end = 0 if self.left else self.np_random.integers(1, 4)
        return self.observe(), self.np_random.normal(), bool(end & 1), bool(end & 2), {}

    def observe(self):
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observation_space.sample()


def played(env, episodes):
    """By a plain loop, as lists, with the starts that `Dataset.collect` has for seed 0."""
    found = []
    env.action_space.seed(0)
    for i in range(episodes):
        own = {"obs": [env.reset(seed=i)[0]], "action": [], "reward": []}
        own |= {"terminated": [], "truncated": []}
        while not any(own["terminated"] + own["truncated"]):
            own["action"].append(env.action_space.sample())
            step = env.step(own["action"][-1])
            for name, x in zip(("obs", "reward", "terminated", "truncated"), step, strict=False):
                own[name].append(x)
        found.append(own)
    return found


def assert_identical(got, expected):
    """In structure, type and every bit."""
    if isinstance(expected, dict):
        assert got.keys() == expected.keys()
        for key in expected:
            assert_identical(got[key], expected[key])
    elif isinstance(expected, list | tuple):
        assert type(got) is type(expected)
        for pair in zip(got, expected, strict=True):
            assert_identical(*pair)
    else:
        np.testing.assert_array_equal(*map(np.asarray, leaves((got, expected))), strict=True)
