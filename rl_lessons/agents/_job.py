"""What every agent needs around its algorithm: data, random numbers, a clock and a logbook."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from ..blocks.buffers._fields import Batch
from ..envs.collector import Collector
from ._action_scale import ActionScale
from ._fast.graphs import Captured, Update
from ._logbook import Logbook
from ._optimizer import Adam
from ._streams import Streams


class Watcher(Protocol):
    def started(self, job: "Job") -> None:
        """Before the first iteration, when the job can be given a saved state."""

    def carry_on(self, job: "Job") -> bool:
        """After each iteration, when the job's state is whole."""


class Transitions(NamedTuple):
    """Single steps, each field `[seeds, batch, ...]`."""

    obs: Tensor
    action: Tensor
    reward: Tensor
    next_obs: Tensor
    terminated: Tensor

    @classmethod
    def of(cls, windows: Batch) -> "Transitions":
        return cls(*(windows[name][0] for name in cls._fields))


class Job:
    """One agent's training, for all its seeds.

    The agent sees every observation as a vector of floats. Its actions are indices from 0, or
    vectors in which ±1 are the environment's bounds, where it has them.
    """

    def __init__(self, collector: Collector, steps: int, watcher: Watcher | None = None) -> None:
        if (dtype := torch.get_default_dtype()).itemsize < 4:
            raise ValueError(
                f"torch's default type is {dtype}, in which an optimizer's small steps round to "
                "nothing. Call torch.set_default_dtype(torch.float32) before training."
            )
        self.collector, self.steps, self._watcher = collector, steps, watcher
        self.seeds, self.envs = len(collector.seeds), collector.envs
        self.observations, self.actions = collector.observation_space, collector.action_space
        self.action_scale = ActionScale.fitted(self.actions)
        self.device, self.rng = collector.device, Streams(collector.seeds, collector.device)
        self.logbook = Logbook(collector.seeds, steps)
        self.log = self.logbook.log
        self.iteration = 0
        self.graphs = self.device.type == "cuda"
        self._parts: dict[str, Any] = {}
        self._tail: Batch = {}

    @property
    def step(self) -> int:
        """How many environment steps each seed has taken."""
        return self.collector.steps

    @property
    def progress(self) -> float:
        return min(self.step / self.steps, 1)

    @property
    def obs(self) -> Tensor:
        return self._features(self.collector.obs)

    def require_actions(self, agent: str, *, discrete: bool) -> None:
        if discrete and not self.actions.n:
            raise ValueError(f"{agent} needs Discrete actions, not {self.actions}. Try sac or ppo.")
        if not discrete and (self.actions.n or not self.actions.bounded):
            raise ValueError(
                f"{agent} needs Box actions with finite bounds, not "
                f"{self.actions if self.actions.n else 'unbounded ones'}. Try ppo."
            )

    def sizes(self, config: Any, inputs: int | None = None, outputs: int = 0) -> list[int]:
        """A network's widths: by default, from an observation to a number for each action."""
        hidden = [config.hidden] * config.depth
        return [inputs or self.observations.size, *hidden, outputs or self.actions.size]

    def adam(self, *modules: nn.Module | Tensor, lr: float, **options: float) -> Adam:
        return Adam(*modules, lr=lr, log=self.log, **options)

    def update(self, function: Update) -> Update:
        """Marks a function of a batch that runs the same tensor operations at every call, logs a
        loss, and returns nothing with a gradient. On CUDA it becomes a graph."""
        return Captured(function, self.logbook, self.device) if self.graphs else function

    def random_actions(self) -> Tensor:
        """Uniform in [-1, 1], for every environment."""
        return 2 * self.rng.uniform(self.envs, self.actions.size) - 1

    def room(self, capacity: int) -> int:
        """A replay capacity, less what this job could never fill."""
        return min(capacity, self.steps + self.envs)

    def iterations(self, **parts: Any) -> Iterator[int]:
        """Counts until the steps are used up. `parts` is all that a checkpoint must hold."""
        self._parts = {"rng": self.rng, "logbook": self.logbook, **parts}
        if self._watcher:
            self._watcher.started(self)
        while self.step < self.steps and len(self.logbook.diverged) < self.seeds:
            yield self.iteration
            self.iteration += 1
            self.logbook.turn_page(self.step)
            if self._watcher and not self._watcher.carry_on(self):
                return

    def collect(self, act: Callable[[Tensor], Tensor | Batch], steps: int) -> Batch:
        """The next `[steps, seeds, envs, ...]`, or fewer at the end of training."""

        def policy(obs: Tensor) -> Batch:
            answer = act(self._features(obs))
            named = answer if isinstance(answer, dict) else {"action": answer}
            usable = named["action"] if self.actions.n else named["action"].nan_to_num(0, 0, 0)
            return {**named, "choice": named["action"], "action": self.action_scale(usable)}

        left = math.ceil((self.steps - self.step) / self.envs)
        rollout = self.collector.collect(policy, min(steps, left))
        rollout["action"] = rollout.pop("choice")
        checked = {name: rollout[name] for name in ("obs", "next_obs", "reward", "action")}
        self.logbook.check(checked)
        for name in ("obs", "next_obs"):
            rollout[name] = self._features(rollout[name])
        return rollout

    def windows(self, act: Callable[[Tensor], Tensor], length: int = 1) -> Batch | None:
        """Take one step, and give the latest `length`, once there are so many."""
        window = self.collect(act, 1)
        if length > 1:
            if self._tail:
                window = {k: torch.cat([self._tail[k], x])[-length:] for k, x in window.items()}
            self._tail = window
        return window if len(window["obs"]) == length else None

    def minibatches(self, rollout: Batch, batch_size: int, epochs: int) -> Iterator[Batch]:
        """`[seeds, batch, ...]` in near-equal batches, with each seed shuffled in its own way."""
        rows = {name: x.movedim(0, 1).flatten(1, 2) for name, x in rollout.items()}
        n, seeds = rows["obs"].shape[1], torch.arange(self.seeds, device=self.device)[:, None]
        for _ in range(epochs):
            if n <= batch_size:
                yield rows
                continue
            order = self.rng.tensor(lambda rng: rng.permutation(n))
            for part in order.tensor_split(math.ceil(n / batch_size), 1):
                yield {name: x[seeds, part] for name, x in rows.items()}

    def _features(self, obs: Tensor) -> Tensor:
        # Running statistics refuse NaN, which would stop every seed. `collect` reports it.
        return self.observations._features(obs).nan_to_num(0, 0, 0)

    def state_dict(self) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in self._parts.items()}
        own = {"iteration": self.iteration, "tail": self._tail, "scale": self.action_scale.state()}
        return {**own, "collector": self.collector._state(), "parts": parts}

    def load_state_dict(self, state: Mapping[str, Any]) -> bool:
        """Whether the job goes on exactly as it would have."""
        for name, part in self._parts.items():
            part.load_state_dict(state["parts"][name])
        self.iteration = state["iteration"]
        self.action_scale = ActionScale.loaded(self.actions, state.get("scale"))
        self._tail = {name: x.to(self.device) for name, x in state["tail"].items()}
        exact = self.collector._restore(state["collector"])
        if self._tail and not exact:
            self._tail["truncated"][-1] = True
        return exact
