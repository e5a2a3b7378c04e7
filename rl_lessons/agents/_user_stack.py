"""The user's module with an axis for seeds."""

import copy
import operator
import random
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.graph import disable_saved_tensors_hooks

from ..blocks._nested import Nested, each, leaves
from ..envs.spaces import Space
from ._fast.products import pad_single_seed
from ._fast.recognition import MlpForm
from ._global_rng import borrowed_generators
from ._layers import check_size, mlp, over_time
from ._likeness import alike
from ._user_module import MakeNet, UserModule, example

# Under vmap these treat all seeds as channels of one layer, and on the CPU they round a channel by
# its place. Adam makes whole steps of that noise wherever a gradient should be 0.
_JOINS_SEEDS = nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.GroupNorm, nn.modules.batchnorm._NormBase
_CHECKPOINTING = (
    "The network uses activation checkpointing, which would compute again with other weights than "
    "the seed's own. Call the layers directly."
)
_UNREGISTERED = (
    "The network reaches a parameter other than through its attributes, so it would never be "
    "trained. Keep layers in an nn.ModuleList and not in a list, or freeze them if that is meant."
)


class SeedModules:
    """Each seed's module, and the quickest right way to run them all on `[seeds, ...]` weights.

    A plain MLP takes the library's compiled passes. Another module runs once, under `vmap`. One
    that `vmap` refuses, or that has something of its own beside its weights, runs seed by seed.
    """

    def __init__(self, make_net: MakeNet, space: Space, outputs: int, seeds: Sequence[int]) -> None:
        self.space, self.outputs, self.seeds = space, outputs, list(seeds)
        self._template = template = UserModule(make_net, space, outputs, 0)
        check_size(len(seeds) * sum(x.numel() for x in template.tensors), "a smaller network")
        self.each = [UserModule(make_net, space, outputs, seed) for seed in seeds]
        if any(own.module is template.module for own in self.each):
            raise ValueError(
                "network returns the same module at every call, so all seeds would start alike. "
                "Build the module inside the function."
            )
        if any(own.layout() != template.layout() for own in self.each):
            raise ValueError("network must build the same layers, of the same sizes, every time.")
        draws = [
            self._try_out(own) for own in self.each
        ]  # what this changes in a module shows next
        self._alike = not any(draws) and all(alike(template.module, x.module) for x in self.each)
        self._joins_seeds = any(isinstance(x, _JOINS_SEEDS) for x in template.module.modules())
        self._ways: dict[tuple[bool, int], MlpForm | str] = {}

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # a target network needs only weights of its own

    def __getitem__(self, which: slice) -> Self:
        some = copy.copy(self)
        some.seeds, some.each = self.seeds[which], self.each[which]
        return some

    def initial_tensors(self) -> list[Tensor]:
        by_name = zip(*(own.tensors for own in self.each), strict=True)
        return [torch.stack(tensors).detach().contiguous() for tensors in by_name]

    def run(self, tensors: list[Tensor], x: Tensor, learning: bool, call: int) -> list[Tensor]:
        """`UserModule.run` on the agent's `[seeds, batch, size]`. `call` picks the random draws."""
        # A module may take another path in training, or for another size of batch.
        if (key := (learning, x.shape[1])) not in self._ways:
            self._ways[key] = self._quickest_way(tensors, self._raw(x), learning)
        if isinstance(way := self._ways[key], MlpForm):
            weights = [
                tensors[i] if tensors[i].ndim == 3 else tensors[i][..., None] for i in way.weights
            ]
            return [mlp(x.float(), weights, way.activation)]
        if way == "vmap":
            return self._together(tensors, self._raw(x), learning)
        results = []
        obs = self._raw(x)
        rows = zip(
            [each(operator.itemgetter(i), obs) for i in range(len(x))], *tensors, strict=True
        )
        with borrowed_generators(x.device) as reseed:
            for own, seed, (own_obs, *own_tensors) in zip(self.each, self.seeds, rows, strict=True):
                reseed(seed + call)
                # Copies, since BLAS may round by where a slice begins in memory.
                results.append(own.run([w.clone() for w in own_tensors], own_obs, learning))
        return [torch.stack(parts) for parts in zip(*results, strict=True)]

    def _raw(self, features: Tensor) -> Nested:
        """The agent keeps every observation as one vector. This undoes that."""
        return self._template.typed(self.space._raw(features))

    def _together(self, tensors: list[Tensor], obs: Nested, learning: bool) -> list[Tensor]:
        def run(obs: Nested, *tensors: Tensor) -> list[Tensor]:
            return self._template.run(tensors, obs, learning)

        results = torch.vmap(run)(*each(pad_single_seed, (obs, *tensors)))
        return [x[:1] for x in results] if len(leaves(obs)[0]) == 1 else results

    def _quickest_way(self, tensors: list[Tensor], obs: Nested, learning: bool) -> MlpForm | str:
        if not self._alike or (self._joins_seeds and leaves(obs)[0].is_cpu):
            return "loop"
        plain = type(self.space) is Space and not self.space.start  # as the agent keeps it
        if plain and (form := self._template.mlp_form(obs[0], learning, self.space.n)):
            return form
        # vmap refuses random draws, `.item()` and an `if` on data, and warns where it is slow.
        try:
            with warnings.catch_warnings(action="error"):
                self._together(tensors, obs, learning)
        except Exception:  # one that is the module's own comes again in the loop
            return "loop"
        return "vmap"

    def _try_out(self, own: UserModule) -> bool:
        """Whether it draws from numpy's generator or Python's, which vmap would not notice."""
        x = own.typed(example(self.space))
        with borrowed_generators() as reseed, disable_saved_tensors_hooks(_CHECKPOINTING):
            reseed(0)
            untouched = np.random.random(), random.random()
            reseed(0)
            for learning in (True, False):
                with torch.set_grad_enabled(learning):
                    out, *_ = own.run([tensor.detach() for tensor in own.tensors], x, learning)
                if out.requires_grad:
                    raise ValueError(_UNREGISTERED)
            return (np.random.random(), random.random()) != untouched


class UserNetwork(nn.Module):
    """In the place of an `Mlp`: `[..., seeds, batch, in]` to `[..., seeds, batch, outputs]`.

    The module is in training mode in the passes that it learns from, and in evaluation mode when
    it acts or gives a target.
    """

    def __init__(self, modules: SeedModules, tensors: Sequence[Tensor] | None = None) -> None:
        """With the weights that the modules were built with, unless `tensors` are given."""
        super().__init__()
        self.seed_modules, self._calls = modules, 0
        self.num_inputs, self.num_features = modules.space.size, modules.outputs
        first = modules.each[0]
        for i, x in enumerate(modules.initial_tensors() if tensors is None else tensors):
            if i < first.num_parameters:
                self.register_parameter(f"p{i}", nn.Parameter(x, first.tensors[i].requires_grad))
            else:
                self.register_buffer(f"b{i}", x.clone())

    def forward(self, x: Tensor) -> Tensor:
        return over_time(self._forward, x)

    def features(self, x: Tensor) -> Tensor:
        """A module shows nothing of itself but its outputs."""
        return self._forward(x)

    def head(self, features: Tensor) -> Tensor:
        return features

    def tensors(self) -> list[Any]:
        return [*self._parameters.values(), *self._buffers.values()]

    def _forward(self, x: Tensor) -> Tensor:
        self._calls += 1
        learning, tensors = self.training and torch.is_grad_enabled(), self.tensors()
        out, *buffers = self.seed_modules.run(tensors, x, learning, self._calls)
        for old, new in zip(tensors[len(self._parameters) :], buffers, strict=True):
            old.copy_(new.detach())
        return out.to(x.dtype if x.is_floating_point() else torch.get_default_dtype())

    def get_extra_state(self) -> int:
        return self._calls

    def set_extra_state(self, state: int) -> None:
        self._calls = state
