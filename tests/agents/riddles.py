"""Tasks of one step, which pay only for reading each part of the observation."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Lights(gym.Env):
    """Pays for naming the lit one of an image's first two channels. The lit pixel is anywhere."""

    def __init__(self, shape=(8, 8, 3), axis=-1, continuous=False):
        self.observation_space, self.axis = spaces.Box(0, 255, shape, np.uint8), axis
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)
        self.render_mode = "rgb_array"

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lit = self.np_random.integers(2)
        self.image = np.zeros(self.observation_space.shape, np.uint8)
        plane = np.moveaxis(self.image, self.axis, 0)[self.lit]
        plane[self.np_random.random(plane.shape) < 0.5] = 255
        return self.image, {}

    def step(self, action):
        said = action[0] > 0 if np.ndim(action) else action
        return self.image.copy(), float(said == self.lit), True, False, {}

    def render(self):
        return np.full((40, 40, 3), 200 * self.lit, np.uint8)


class Panel(gym.Env):
    """Six parts, each with a secret, and six choices, each of which must name one part's secret.

    Two parts have the same shape, and the keys come in another order each time.
    """

    observation_space = spaces.Dict(
        [
            ("right", spaces.Box(0, 255, (9, 9, 3), np.uint8)),
            ("dial", spaces.Box(990, 1010, (1,))),
            ("left", spaces.Box(0, 1, (9, 9, 3), bool)),
            (
                "rest",
                spaces.Tuple(
                    [
                        spaces.Discrete(3, start=-1),
                        spaces.MultiBinary(2),
                        spaces.Dict({"gears": spaces.MultiDiscrete([4, 2], start=[1, 7])}),
                    ]
                ),
            ),
        ]
    )
    action_space = spaces.MultiDiscrete([[3, 2, 3], [3, 2, 2]], start=[[0, 0, 4], [-1, 0, 7]])
    render_mode = "rgb_array"

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        rng = self.np_random
        self.answer = rng.integers(self.action_space.nvec) + self.action_space.start
        (red, high, lit), (card, flag, gear) = self.answer
        right, left = np.zeros((9, 9, 3), np.uint8), np.zeros((9, 9, 3), bool)
        right[..., red], left[..., lit - 4] = 255, True
        rest = card, np.int8([rng.integers(2), flag]), {"gears": np.array([3, gear])}
        parts = {"right": right, "dial": np.float32([999 + 2 * high]), "left": left, "rest": rest}
        self.obs = {key: parts[key] for key in rng.permutation(list(parts)).tolist()}
        return self.obs, {}

    def step(self, action):
        assert action in self.action_space
        return self.obs, float((action == self.answer).mean()), True, False, {}

    def render(self):
        return self.obs["right"].repeat(8, 0).repeat(8, 1)


def answering(space, action_of):
    """`Panel` with other actions, which `action_of` turns into its own."""
    return lambda: gym.wrappers.TransformAction(Panel(), action_of, space)
