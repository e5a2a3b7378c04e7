"""The one place where environments are stepped and reset."""

import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ..blocks._devices import moved, readable, usable_device
from ..blocks._inputs import as_tensor, count, widened
from ..blocks._nested import Nested, each, stacked
from ..blocks.buffers._fields import Batch
from ..blocks.errors import ShapeError
from ._backlog import Backlog
from ._copies import MOST_COPIES, Copies, Outcome, WorldCopies
from ._wrappers import Statistics, load_statistics, read_statistics
from .control import CartPole, CartPoleNoVelocity, Pendulum
from .exact import Corridor, RandomWalk, Treadmill
from .language import refuse_language_world
from .maze import Maze
from .world import World

__all__ = ["Collector", "from_old_gym"]

Seeds: TypeAlias = int | Iterable[int]

WORLDS: dict[str, Callable[[], World]] = {
    "CartPole-v1": CartPole,
    "CartPoleNoVelocity-v1": CartPoleNoVelocity,
    "Pendulum-v1": Pendulum,
    "Maze": Maze,
    "Corridor": Corridor,
    "RandomWalk": RandomWalk,
    "Treadmill": Treadmill,
}
_RESULTS = ("reward", "next_obs", "terminated", "truncated")
_MOST_SEEDS = 1024


def seed_list(seeds: Seeds) -> tuple[int, ...]:
    """A count means the seeds from 0."""
    given = seeds if isinstance(seeds, Iterable) else range(count("seeds", seeds))
    listed = tuple(seed for seed, _ in zip(given, range(_MOST_SEEDS + 1), strict=False))
    if not 0 < len(listed) <= _MOST_SEEDS:
        raise ValueError(f"There must be 1 to {_MOST_SEEDS:,} seeds. For more, make several runs.")
    valid = all(isinstance(seed, numbers.Integral) and 0 <= int(seed) < 2**32 for seed in listed)
    if not valid or len(set(listed)) != len(listed):
        raise ValueError(
            f"seeds must be a count, or different integers from 0 to 2**32 - 1; got {seeds!r:.60}."
        )
    return tuple(map(int, listed))


def resolved(env: Any) -> Any:
    """The World that an id or a class stands for, if there is one."""
    refuse_language_world(env)
    if isinstance(env, str) and env in WORLDS:
        return WORLDS[env]()
    return env() if isinstance(env, type) and issubclass(env, World) else env


def from_old_gym(env: Any) -> Any:
    """A Gymnasium environment around one for old `gym`, whose step gives four values or five."""
    from ._old_gym import OldGym

    return OldGym(env)


class Collector:
    """Steps `envs` copies of an environment for each seed, and gives only real transitions.

    `env` is a World, an id, a Gymnasium or gym environment, a vector environment in any autoreset
    mode, or a function that makes one of the last three. A vector environment serves one seed, and
    brings its own number of copies. An environment in hand is used as it is for the first copy, and
    deep-copied for the others. Copy i of seed s starts from `reset(seed=65536 * s + i)`.
    """

    def __init__(
        self, env: Any, *, seeds: Seeds = 1, envs: int = 1, device: str | torch.device = "cpu"
    ) -> None:
        self.seeds, self.device = seed_list(seeds), usable_device(device)
        if count("envs", envs) > MOST_COPIES or envs * len(self.seeds) > 2**20:
            raise ValueError(f"envs may be {MOST_COPIES:,} at most, and 2**20 over all the seeds.")
        self._copies: Copies
        if isinstance(env := resolved(env), World):
            self._copies = WorldCopies(env, self.seeds, envs, self.device)
        else:
            from ._gymnasium import GymnasiumCopies

            self._copies = GymnasiumCopies(env, self.seeds, envs, self.device)
        self.envs = self._copies.envs
        self.observation_space = self._copies.observation_space
        self.action_space = self._copies.action_space
        self.steps = 0
        """How many transitions each seed has been given."""
        self.episodes: list[list[tuple[int, float]]] = [[] for _ in self.seeds]
        """For each seed, the step at which each episode ended, and its undiscounted return."""
        self._returns = np.zeros((len(self.seeds), self.envs))
        self._lengths, self._last_lengths = np.zeros((2, len(self.seeds), self.envs), np.int64)
        self._backlog = Backlog(len(self.seeds), self.envs)
        self._begin_hidden(0)

    @property
    def obs(self) -> Nested:
        """What the policy will see next: `[seeds, envs, ...]`, or a dict or a tuple of those."""
        return each(Tensor.clone, self._copies.obs)

    def collect(self, policy: Callable[[Nested], Any], steps: int) -> Batch:
        """The next `[steps, seeds, envs, ...]` of obs, action, reward, next_obs and the two flags.

        `policy(obs)` returns actions, or a mapping with "action" and other fields to keep. A Box
        action is stored as it was chosen, and sent clipped to its bounds. `next_obs` is what the
        step really led to, before any reset.
        """
        with torch.no_grad():
            rows = [self._row(policy) for _ in range(count("steps", steps))]
        batch = stacked(torch.stack, rows)
        return {**batch, "reward": batch["reward"].to(torch.get_default_dtype())}

    def _row(self, policy: Callable[[Tensor], Any]) -> Batch:
        wanted = self._backlog.lacking() if self._backlog else None
        while wanted is None or wanted.any():
            obs = self._copies.obs
            chosen, outcome = self._step(policy, wanted)
            self._record_episodes(outcome)
            row = {"obs": obs, **chosen, **{name: getattr(outcome, name) for name in _RESULTS}}
            if wanted is None and outcome.real is None:
                break
            self._backlog.push(row, outcome.real)
            wanted = self._backlog.lacking()
        else:
            row = self._backlog.pop()
        self.steps += self.envs
        return row

    def _step(
        self, policy: Callable[[Tensor], Any], wanted: np.ndarray | None
    ) -> tuple[Batch, Outcome]:
        chosen = self._act(policy)
        outcome = self._copies.step(self._env_action(chosen["action"]), wanted)
        if self._hidden.numel():
            self._carry_hidden(chosen["next_hidden"], outcome)
        return chosen, outcome

    def _begin_hidden(self, size: int) -> None:
        """For a recurrent policy, which reads `_hidden` and returns a field "next_hidden"."""
        self._hidden = torch.zeros(len(self.seeds), self.envs, size, device=self.device)

    def _carry_hidden(self, hidden: Tensor, outcome: Outcome) -> None:
        """A policy cannot do this itself: it is also called for steps that turn out not real."""
        hidden = torch.where((outcome.terminated | outcome.truncated)[..., None], 0, hidden)
        if outcome.real is not None:
            real = moved(torch.from_numpy(outcome.real), self.device)
            hidden = torch.where(real[..., None], hidden, self._hidden)
        self._hidden = hidden

    def _act(self, policy: Callable[[Tensor], Any]) -> Batch:
        output = policy(self.obs)
        named = output if isinstance(output, Mapping) else {"action": output}
        if "action" not in named or named.keys() & {"obs", *_RESULTS}:
            raise ValueError(
                f"The policy returned the fields {list(named)}. It needs 'action', and may not "
                "use the names obs, reward, next_obs, terminated or truncated."
            )
        chosen = {name: moved(as_tensor(name, x), self.device).clone() for name, x in named.items()}
        for name, x in chosen.items():
            rest = self.action_space.shape if name == "action" else x.shape[2:]
            if x.shape != (expected := (len(self.seeds), self.envs, *rest)):
                raise ShapeError(
                    f"The policy's {name} has shape {list(x.shape)}, but must be "
                    f"{list(expected)}: seeds first, and then each seed's environments."
                )
        return chosen

    def _env_action(self, action: Tensor) -> Tensor:
        space = self.action_space
        if not space._discrete:
            if readable(action) and action.isnan().any():
                raise ValueError("The policy gave NaN as an action. Has its training diverged?")
            return space._clip(widened(action))  # a bound in half precision is another bound
        if action.is_floating_point() or not space._clip(action := action.long()).equal(action):
            raise ValueError(f"Actions must be {space._integers()}.")
        return action

    def _record_episodes(self, outcome: Outcome) -> None:
        real = True if outcome.real is None else outcome.real
        self._returns += np.where(real, outcome.reward.numpy(force=True), 0)
        ended = (outcome.terminated | outcome.truncated).numpy(force=True) & real
        for seed, copy in zip(*ended.nonzero(), strict=True):
            step, total = self.steps + int(copy) + 1, float(self._returns[seed, copy])
            self.episodes[seed].append((step, total))
        self._lengths += real
        self._last_lengths[ended] = self._lengths[ended]
        self._returns[ended] = self._lengths[ended] = 0

    def _statistics(self) -> list[Statistics]:
        """What each seed's wrappers, such as NormalizeObservation, have learned."""
        return [read_statistics(envs) for envs in self._copies.wrapped]

    def _load_statistics(self, saved: Sequence[Statistics], *, frozen: bool) -> None:
        """They apply from the next restart."""
        for envs, own in zip(self._copies.wrapped, saved, strict=True):
            load_statistics(envs, own, frozen=frozen)

    def _state(self) -> dict[str, Any]:
        world = self._copies.state_dict() if isinstance(self._copies, WorldCopies) else None
        episodes = [np.array(own, dtype=np.float64).reshape(-1, 2) for own in self.episodes]
        return {
            "steps": self.steps,
            "episodes": episodes,
            "returns": self._returns.copy(),
            "lengths": np.stack([self._lengths, self._last_lengths]),
            "world": world,
            "statistics": self._statistics(),
            **({"hidden": self._hidden.to("cpu", copy=True)} if self._hidden.numel() else {}),
        }

    def _restore(self, state: Mapping[str, Any]) -> bool:
        """Whether the episodes that were under way go on. Only a World's can be saved."""
        self.steps = state["steps"]
        self.episodes = [[(int(t), r) for t, r in own.tolist()] for own in state["episodes"]]
        # Version 1 saved neither lengths nor statistics.
        lengths, self._last_lengths = np.array(state.get("lengths", [self._lengths] * 2))
        if isinstance(self._copies, WorldCopies):
            self._copies.load_state_dict(state["world"])
            self._returns, self._lengths = state["returns"].copy(), lengths
            self._hidden = state.get("hidden", self._hidden).to(self._hidden, copy=True)
            return True
        self._load_statistics(state.get("statistics", [{}] * len(self.seeds)), frozen=False)
        self._copies.restart(self.steps << 48)  # past every seed's own range
        self._hidden = torch.zeros_like(self._hidden)
        return False

    def close(self) -> None:
        """Close the environments that this made. One that you passed in stays open."""
        self._copies.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
