"""Old `gym`'s environments, as Gymnasium's. Imported only when one is used."""

import inspect
from typing import Any

import gymnasium

from ._space_conversion import (
    action_space_of,
    gymnasium_space,
    observation_space_of,
    stated_channels,
)


class OldGym(gymnasium.Env[Any, Any]):
    def __init__(self, env: Any) -> None:
        self.old = env
        self.observation_space = gymnasium_space(observation_space_of(env.observation_space))
        self.action_space = gymnasium_space(action_space_of(env.action_space))
        if channels := stated_channels(env):
            self.metadata = self.metadata | {"channels": channels}
        self.render_mode = getattr(env, "render_mode", None)
        # The innermost environment decides: a newer wrapper takes any keyword, and passes it on.
        parameters = inspect.signature(getattr(env, "unwrapped", env).reset).parameters
        self._reset_takes_seed = "seed" in parameters or not hasattr(env, "seed")

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        keywords = {"options": options} if options else {}
        if seed is not None and not self._reset_takes_seed:
            self.old.seed(seed)
        elif seed is not None and inspect.signature(self.old.reset).parameters:
            keywords["seed"] = seed
        result = self.old.reset(**keywords)
        return result if self._has_info(result) else (result, {})

    def _has_info(self, result: Any) -> bool:
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            return False
        space = self.observation_space  # a Tuple that ends in a Dict looks like (obs, info)
        last = space[-1] if isinstance(space, gymnasium.spaces.Tuple) else None
        return not (isinstance(last, gymnasium.spaces.Dict) and set(last.keys()) == set(result[1]))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        obs, reward, *flags, info = self.old.step(action)
        if len(flags) == 1:
            cut = bool(flags[0] and info.get("TimeLimit.truncated", False))
            flags = [flags[0] and not cut, cut]
        terminated, truncated = flags
        if terminated or truncated:  # gym's AutoResetWrapper has already put the next start in obs
            obs = info.get("final_observation", info.get("terminal_observation", obs))
        return obs, float(reward), bool(terminated), bool(truncated), info

    def render(self) -> Any:
        return self.old.render()

    def close(self) -> None:
        if hasattr(self.old, "close"):
            self.old.close()
