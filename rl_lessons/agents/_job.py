"""What every agent needs around its algorithm: rollouts, random numbers, a logger, checkpoints."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from ..blocks._nested import Nested, leaves
from ..blocks.buffers._fields import Batch
from ..envs.collector import Collector
from ._action_scale import ActionScale
from ._fast.graphs import GraphedUpdate, Update
from ._logger import Logger
from ._migration import migrated
from ._optimizer import Adam
from ._replay_frames import ReplayFrames
from ._rng import BatchedRng


class Callback(Protocol):
    def on_training_start(self, job: "BaseJob") -> None:
        """Before the first iteration, when the job can be given a saved state."""

    def on_step(self, job: "BaseJob") -> bool:
        """After each iteration, when the job can be saved. False stops the training."""


class Transitions(NamedTuple):
    """Single steps, each field `[seeds, batch, ...]`."""

    obs: Tensor
    action: Tensor
    reward: Tensor
    next_obs: Tensor
    terminated: Tensor

    @classmethod
    def first_step(cls, windows: Batch) -> "Transitions":
        return cls(*(windows[name][0] for name in cls._fields))


class BaseJob:
    """The loop, random numbers, logger and checkpoints of one agent's training, for all seeds."""

    def __init__(self, collector: Any, steps: int, callback: Callback | None = None) -> None:
        if (dtype := torch.get_default_dtype()).itemsize < 4:
            raise ValueError(
                f"torch's default type is {dtype}, in which an optimizer's small steps round to "
                "nothing. Call torch.set_default_dtype(torch.float32) before training."
            )
        self.collector, self.steps, self._callback = collector, steps, callback
        self.num_seeds = len(collector.seeds)
        self.device, self.rng = collector.device, BatchedRng(collector.seeds, collector.device)
        self.logger = Logger(collector.seeds, steps)
        self.log = self.logger.log
        self.iteration = 0
        self._parts: dict[str, Any] = {}

    @property
    def step(self) -> int:
        """How many environment steps each seed has taken."""
        return self.collector.steps

    @property
    def progress(self) -> float:
        return min(self.step / self.steps, 1)

    def adam(self, *modules: nn.Module | Tensor, lr: float, **options: float) -> Adam:
        return Adam(*modules, lr=lr, log=self.log, **options)

    def iterations(self, **parts: Any) -> Iterator[int]:
        """Counts until the steps are used up. A checkpoint holds the `state_dict` of each part."""
        self._parts = {"rng": self.rng, "logger": self.logger, **parts}
        if self._callback:
            self._callback.on_training_start(self)
        while self.step < self.steps and len(self.logger.diverged) < self.num_seeds:
            yield self.iteration
            self.iteration += 1
            self.logger.dump(self.step)
            if self._callback and not self._callback.on_step(self):
                return

    def state_dict(self) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in self._parts.items()}
        return {"iteration": self.iteration, "collector": self.collector._state(), "parts": parts}

    def load_state_dict(self, state: Mapping[str, Any]) -> bool:
        """Whether the job goes on exactly as it would have."""
        saved = migrated(state["parts"], self._parts)
        for name, part in self._parts.items():
            part.load_state_dict(migrated(saved[name], part.state_dict()))
        self.iteration = state["iteration"]
        return self.collector._restore(state["collector"])


class TrainingJob(BaseJob):
    """One agent's training in an environment that a `Collector` steps.

    The agent sees every observation as one vector: of floats, or of bytes if it holds an image. Its
    actions are indices from 0, or vectors in which ±1 are the environment's bounds, if it has any.
    """

    collector: Collector

    def __init__(self, collector: Collector, steps: int, callback: Callback | None = None) -> None:
        super().__init__(collector, steps, callback)
        self.num_envs = collector.envs
        self.observation_space = collector.observation_space
        self.action_space = collector.action_space
        self.action_scale = ActionScale.for_space(self.action_space)
        self.use_cuda_graphs = self.device.type == "cuda"
        self._tail: Batch = {}
        space = self.observation_space
        self.frames = ReplayFrames(space, self.device) if space._planes else None

    @property
    def obs(self) -> Tensor:
        return self._features(self.collector.obs)

    def require_actions(self, agent: str, *, discrete: bool) -> None:
        space = self.action_space
        if discrete and not space.n:
            others = "ppo" if space._discrete else "sac or ppo"
            raise ValueError(f"{agent} needs Discrete actions, not {space}. Try {others}.")
        if not discrete and (space._discrete or not space.bounded):
            raise ValueError(
                f"{agent} needs Box actions with finite bounds, not "
                f"{space if space._discrete else 'unbounded ones'}. Try ppo."
            )

    def layer_sizes(self, config: Any, inputs: int | None = None, outputs: int = 0) -> list[int]:
        """A network's widths: by default, from an observation to a number for each action."""
        hidden = [config.hidden] * config.depth
        return [inputs or self.observation_space.size, *hidden, outputs or self.action_space.size]

    def cuda_graph(self, function: Update) -> Update:
        """Wraps a function of a batch that runs the same tensor operations at every call, logs a
        loss, and returns nothing with a gradient. On CUDA it becomes a graph."""
        if not self.use_cuda_graphs:
            return function
        return GraphedUpdate(function, self.logger, self.device)

    def random_actions(self) -> Tensor:
        """Uniform in [-1, 1], for every environment."""
        return 2 * self.rng.uniform(self.num_envs, self.action_space.size) - 1

    def buffer_size(self, capacity: int) -> int:
        """A replay capacity, less what this job could never fill."""
        return min(capacity, self.steps + self.num_envs)

    def collect(self, act: Callable[[Tensor], Tensor | Batch], steps: int) -> Batch:
        """The next `[steps, seeds, envs, ...]`, or fewer at the end of training."""

        def policy(obs: Nested) -> Batch:
            output = act(self._features(obs))
            fields = output if isinstance(output, dict) else {"action": output}
            action = fields["action"]
            finite = action if self.action_space._discrete else action.nan_to_num(0, 0, 0)
            return {**fields, "unscaled_action": action, "action": self.action_scale(finite)}

        remaining = math.ceil((self.steps - self.step) / self.num_envs)
        rollout = self.collector.collect(policy, min(steps, remaining))
        rollout["action"] = rollout.pop("unscaled_action")
        for name in ("obs", "next_obs", "reward", "action"):
            for part in filter(torch.is_floating_point, leaves(rollout[name])):
                self.logger.check_finite({name: part})
        for name in ("obs", "next_obs"):
            rollout[name] = self._features(rollout[name])
        return rollout

    def collect_window(self, act: Callable[[Tensor], Tensor], length: int) -> Batch | None:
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
        n = rows["obs"].shape[1]
        if n <= batch_size:
            yield from [rows] * epochs
            return
        # All the seeds' rows along one axis, for index_select: on images it is ten times as quick.
        rows = {name: x.flatten(0, 1) for name, x in rows.items()}
        first = n * torch.arange(self.num_seeds, device=self.device)[:, None]
        for _ in range(epochs):
            order = first + self.rng.tensor(lambda rng: rng.permutation(n))
            for part in order.tensor_split(math.ceil(n / batch_size), 1):
                index, shape = part.flatten(), part.shape
                yield {k: x.index_select(0, index).unflatten(0, shape) for k, x in rows.items()}

    def _features(self, obs: Nested) -> Tensor:
        # Running statistics refuse NaN, which would stop every seed. `collect` reports it.
        space = self.observation_space
        return space._map_vector(lambda x: x.nan_to_num(0, 0, 0), space._features(obs))

    def state_dict(self) -> dict[str, Any]:
        state = {**super().state_dict(), "tail": self._tail, "scale": self.action_scale.state()}
        state["images"] = len(self.observation_space._images)
        return state | ({"frames": self.frames.state_dict()} if self.frames else {})

    def load_state_dict(self, state: Mapping[str, Any]) -> bool:
        exact = super().load_state_dict(state)
        if self.frames and "frames" in state:
            self.frames.load_state_dict(state["frames"])
        self.action_scale = ActionScale.from_state(self.action_space, state.get("scale"))
        self._tail = {name: x.to(self.device) for name, x in state["tail"].items()}
        if self._tail and not exact:
            self._tail["truncated"][-1] = True
        return exact
