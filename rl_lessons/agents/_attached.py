"""A recurrent policy in the user's own loop. Imported only when one is attached."""

from typing import Any

import gymnasium
import torch

from ..blocks._nested import each
from ..envs._space_conversion import action_space_of, observation_space_of, stated_channels
from ._policy import OneSeed


class AttachedPolicy(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The hidden state lives in the wrapper, so it cannot outlive its episode or miss a step."""

    def __init__(self, env: gymnasium.Env[Any, Any], policy: OneSeed) -> None:
        if not isinstance(env, gymnasium.Env):
            raise TypeError(
                "attach takes one Gymnasium environment, from gymnasium.make or rl.to_gymnasium; "
                f"got {env!r:.60}. For several, attach the policy to each."
            )
        super().__init__(env)
        self._policy = own = policy._policy
        observations = observation_space_of(env.observation_space, stated_channels(env))
        theirs = f"{observations} to {action_space_of(env.action_space)}"
        if (ours := f"{own.observation_space} to {own.action_space}") != theirs:
            raise ValueError(f"The policy maps {ours}, but this environment needs {theirs}.")
        self._latest: dict[str, torch.Tensor] = {}  # empty between episodes
        self._acted = False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        self._see(obs, torch.zeros(1, 1, self._policy._hidden_size))
        return obs, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Any action will do, and not only the policy's."""
        hidden = self._current("next_hidden")
        obs, _, terminated, truncated, _ = results = self.env.step(action)
        if terminated or truncated:
            self._latest = {}
        else:
            self._see(obs, hidden)
        return results

    def act(self) -> Any:
        """The most likely action, given the episode so far. Call it once a step."""
        action = self._current("action")[0, 0]
        if self._acted:
            raise ValueError(
                "The policy has seen nothing new since the last act(). Call step() on the "
                "environment that attach returned, and not on the one inside it."
            )
        self._acted = True
        return self._policy.action_space._cast(action.numpy())[()]

    def value(self) -> float:
        """What the critic expects from here, in the environment's rewards."""
        return self._current("value").item()

    def _see(self, obs: Any, hidden: torch.Tensor) -> None:
        self._latest, self._acted = {}, False  # and so it stays, if `obs` is refused
        obs = self._policy.observation_space._tensors(obs)
        self._latest = self._policy._step(each(lambda x: x[None, None], obs), hidden)

    def _current(self, name: str) -> torch.Tensor:
        if not self._latest:
            raise gymnasium.error.ResetNeeded(
                "No episode is under way. Call reset() on the environment that attach returned."
            )
        return self._latest[name]
