"""What the collector steps: `[seeds, envs]` copies of one environment. Here, those of a World."""

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from ..blocks._devices import upload, widest_float
from ..blocks._nested import Nested
from ..blocks.errors import ShapeError
from ._fast import compiled_step
from ._space_conversion import action_space_of, kinds, observation_space_of, stated_channels
from .spaces import Space
from .world import World

MOST_COPIES = 2**16


def copy_seed(seed: int, copy: int) -> int:
    """What a copy passes to `reset(seed=)`. No two seeds share one."""
    return seed * MOST_COPIES + copy


class Outcome(NamedTuple):
    """Of one step, each `[seeds, envs, ...]`. `real` is None when every row is a transition."""

    reward: Tensor
    next_obs: Nested
    terminated: Tensor
    truncated: Tensor
    real: np.ndarray | None = None


class Copies(Protocol):
    observation_space: Space
    action_space: Space
    envs: int
    obs: Nested
    wrapped: Sequence[Sequence[Any]]
    """Each seed's Gymnasium environments."""

    def step(self, action: Tensor, wanted: np.ndarray | None) -> Outcome:
        """Step, and reset what ended. Seeds that are not `wanted` may be left out."""

    def restart(self, offset: int) -> None:
        """Begin new episodes, from generators that `offset` tells apart from the first ones."""

    def close(self) -> None: ...


def _checked_spaces(world: World) -> tuple[Space, Space]:
    spaces: Any = tuple(getattr(world, f"{role}_space", None) for role in ("observation", "action"))
    if not all("Space" in kinds(space) for space in spaces):
        raise ValueError(
            "A World needs an observation_space and an action_space, each an rl.Space(n), an "
            "rl.Space(low=..., high=...) or one of Gymnasium's spaces."
        )
    try:
        inspect.signature(world.step).bind("state", "action", "noise")
    except TypeError:
        raise ValueError("A World's step takes (self, state, action, noise).") from None
    return observation_space_of(spaces[0], stated_channels(world)), action_space_of(spaces[1])


def checked_observation(space: Space, obs: Nested) -> Nested:
    """A copy of what `observe` gave for `[seeds, envs, state]`."""

    def checked(part: Space, name: str, x: Tensor) -> Tensor:
        if not isinstance(x, Tensor) or x.shape[2:] != part.shape:
            got = f"has shape {list(x.shape[2:])}" if isinstance(x, Tensor) else "is no tensor"
            raise ShapeError(
                f"An observation {got}, but {name.replace('obs', 'observation_space', 1)} is "
                f"{part}. Check `start`, or write an `observe`."
            )
        if part._images:
            part._check_values(name, x)
            return x.to(torch.bool if part._dtype.kind == "b" else torch.uint8, copy=True)
        return x.to(torch.get_default_dtype() if x.is_floating_point() else x.dtype, copy=True)

    return space._each(checked, obs)


def _checked_results(results: Any, before: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Copies of the reward and the flag, which may be views of a state that changes in place."""
    shapes = [before.shape, before.shape[:2], before.shape[:2]]
    found = [getattr(x, "shape", None) for x in results] if isinstance(results, tuple) else []
    if found != shapes or results[2].dtype != torch.bool:
        raise ShapeError(
            "A World's step must return three tensors: the state, a reward and a boolean "
            f"terminated, shaped {[list(s) for s in shapes]}. "
            f"It gave {[s and list(s) for s in found]}."
        )
    state, reward, terminated = results
    return state.to(before.dtype), reward.to(before.dtype, copy=True), terminated.clone()


class WorldCopies:
    def __init__(self, world: World, seeds: Sequence[int], envs: int, device: torch.device) -> None:
        self.world, self.seeds, self.envs, self.device = world, seeds, envs, device
        self.observation_space, self.action_space = _checked_spaces(world)
        self.dtype = widest_float(device)
        self.wrapped: Sequence[Sequence[Any]] = [() for _ in seeds]
        self.restart(0)

    def restart(self, offset: int) -> None:
        # Each copy draws its starts from the generator that Gymnasium's would have.
        self.rngs = [
            np.random.default_rng(copy_seed(seed, copy) + offset)
            for seed in self.seeds
            for copy in range(self.envs)
        ]
        self.state = self._starts(range(len(self.rngs))).view(len(self.seeds), self.envs, -1)
        self.clock = torch.zeros(self.state.shape[:2], dtype=torch.int64, device=self.device)
        self.obs = self._observe(self.state)

    def step(self, action: Tensor, wanted: np.ndarray | None) -> Outcome:
        state, reward, terminated = compiled_step(self.world, self.state, action) or (
            _checked_results(self.world.step(self.state, action, self._noise()), self.state)
        )
        self.clock += 1
        truncated = self.clock == (self.world.time_limit or 0)
        self.obs = next_obs = self._observe(state)
        ended = terminated | truncated
        if finished := ended.flatten().nonzero()[:, 0].tolist():
            state = state.masked_scatter(ended[..., None], self._starts(finished))
            self.clock.masked_fill_(ended, 0)
            self.obs = self._observe(state)
        self.state = state
        return Outcome(reward, next_obs, terminated, truncated)

    def _starts(self, copies: Sequence[int]) -> Tensor:
        states = np.array([self.world.start(self.rngs[copy]) for copy in copies], dtype=np.float64)
        return upload(states, self.device, self.dtype)

    def _noise(self) -> Tensor:
        if not self.world.draws:
            return self.state[..., :0]
        shape = self.envs, self.world.draws
        noise = np.stack([rng.standard_normal(shape) for rng in self.rngs[:: self.envs]])
        return upload(noise, self.device, self.dtype)

    def _observe(self, state: Tensor) -> Nested:
        return checked_observation(self.observation_space, self.world.observe(state))

    def state_dict(self) -> dict[str, Any]:
        generators = [rng.bit_generator.state for rng in self.rngs]
        tensors = {"state": self.state, "clock": self.clock}
        return {"generators": generators} | {k: v.to("cpu", copy=True) for k, v in tensors.items()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for rng, state in zip(self.rngs, saved["generators"], strict=True):
            rng.bit_generator.state = state
        self.state = saved["state"].to(self.dtype).to(self.device, copy=True)
        self.clock = saved["clock"].to(self.device, copy=True)
        self.obs = self._observe(self.state)

    def close(self) -> None:
        pass
