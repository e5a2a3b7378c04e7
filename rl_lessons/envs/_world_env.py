"""One copy of a World, as a Gymnasium environment. Imported only when one is made."""

from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.envs.registration import EnvSpec
from torch import Tensor

from ..blocks.errors import ShapeError
from ._copies import _checked_results, _checked_spaces, checked_observation
from ._space_conversion import gymnasium_space, stated_channels
from .spaces import Space
from .world import World


class WorldEnv(gymnasium.Env[Any, Any]):
    """`state` is `[1, 1, state]`: one seed and one copy, as the collector would hand it over."""

    def __init__(self, world: World) -> None:
        self.world, self._spaces = world, _checked_spaces(world)
        self.observation_space, self.action_space = map(gymnasium_space, self._spaces)
        if channels := stated_channels(world):
            self.metadata = self.metadata | {"channels": channels}
        self.spec = EnvSpec(
            f"rl_lessons/{type(world).__name__}",
            entry_point=f"{__name__}:WorldEnv",
            max_episode_steps=world.time_limit,
            kwargs={"world": world},
        )
        self._max_episode_steps = world.time_limit  # where TimeLimit keeps it, and others look
        self.state: Tensor | None = None
        self.clock = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        start = np.array(self.world.start(self.np_random), dtype=np.float64)
        self.state, self.clock = torch.from_numpy(start).view(1, 1, -1), 0
        return self._observe(self.state), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.state is None:
            raise gymnasium.error.ResetNeeded("Call reset() before the first step().")
        checked = torch.from_numpy(self._checked_action(action))[None, None]
        noise = torch.from_numpy(self.np_random.standard_normal((1, 1, self.world.draws)))
        results = self.world.step(self.state, checked, noise)
        self.state, reward, terminated = _checked_results(results, self.state)
        self.clock += 1
        truncated = self.clock >= (self.world.time_limit or np.inf)
        return self._observe(self.state), reward.item(), bool(terminated), bool(truncated), {}

    def _checked_action(self, action: Any) -> np.ndarray:
        space = self._spaces[1]
        given = action.numpy(force=True) if isinstance(action, Tensor) else np.asarray(action)
        if given.shape != space.shape:
            raise ShapeError(
                f"The action has shape {list(given.shape)}, but must be {list(space.shape)}."
            )
        if not space._discrete:
            if np.isnan(given).any():
                raise ValueError("The action is NaN. Has the agent's training diverged?")
            return np.array(given.clip(space.low, space.high), dtype=np.float64)
        if given.dtype.kind not in "iub" or (given.clip(space.low, space.high) != given).any():
            allowed = space._integers().replace("integers", "an integer" if space.n else "integers")
            raise ValueError(f"The action must be {allowed}, got {action!r}.")
        return given.astype(np.int64)

    def _observe(self, state: Tensor) -> Any:
        def element(part: Space, _: str, x: Tensor) -> Any:
            return int(x) if part.n else x[0, 0].numpy(force=True).astype(part._dtype)

        space = self._spaces[0]
        return space._each(element, checked_observation(space, self.world.observe(state)))
