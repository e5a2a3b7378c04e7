"""One module from the user's `make_net`: built from a seed, checked, and run on given weights."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from ..blocks._nested import Nested, each, leaves
from ..blocks.errors import ShapeError
from ..envs._compound_spaces import MultiDiscrete
from ..envs._space_conversion import gymnasium_space
from ..envs.spaces import Space
from ._fast.recognition import MlpForm, as_mlp
from ._global_rng import borrowed_generators

MakeNet: TypeAlias = Callable[[Any, int], nn.Module]

_USAGE = "`def make_net(observation_space, outputs)`, which builds a new nn.Module at each call"


def check_make_net(make_net: Any) -> None:
    if isinstance(make_net, nn.Module):
        raise ValueError(
            f"network is a {type(make_net).__name__} that is built already, but every seed needs "
            f"its own, with the right number of outputs. Pass a function, {_USAGE}."
        )
    try:
        inspect.signature(make_net).bind("observation_space", "outputs")
    except TypeError as error:
        raise ValueError(f"network must be a function, {_USAGE}: {error}.") from None


class UserModule:
    """`tensors` are its parameters and then its buffers, each once even if it is tied."""

    def __init__(self, make_net: MakeNet, space: Space, outputs: int, seed: int) -> None:
        self.outputs = outputs
        with borrowed_generators() as reseed:
            reseed(seed)
            self.module = make_net(gymnasium_space(space), outputs)
            if not isinstance(self.module, nn.Module):
                raise ValueError(
                    f"network returned a {type(self.module).__name__}. It must be {_USAGE}."
                )
            self._modes = {part: part.training for part in self.module.cpu().modules()}
            for part in self._modes:
                if isinstance(part, nn.Embedding | nn.EmbeddingBag):
                    part.sparse = False  # the same gradient, in the form that Adam takes
            self._dtypes = space._each(lambda part, _: self._input_type(part))
            self._first_call(self.typed(example(space)))  # a lazy layer gets its weights here

        parameters = dict(self.module.named_parameters())
        named = {**parameters, **dict(self.module.named_buffers())}
        if lazy := [name for name, x in named.items() if nn.parameter.is_lazy(x)]:
            raise ValueError(f"The network's {lazy[0]} is lazy, and never used. Take it out.")
        if any(p.requires_grad and p.itemsize < 4 for p in parameters.values()):
            raise ValueError("In half precision, small steps round to nothing. Keep it in float32.")
        self.names, self.tensors = list(named), list(named.values())
        self.num_parameters = len(parameters)
        index = {id(x): i for i, x in enumerate(self.tensors)}
        self._slots = [
            (registry, name, index[id(x)])
            for part in self._modes
            for registry in (part._parameters, part._buffers)
            for name, x in registry.items()
            if x is not None
        ]

    def typed(self, obs: Nested) -> Nested:
        """Each part in the type that the module takes."""
        return each(Tensor.to, obs, self._dtypes)

    def run(self, tensors: Sequence[Tensor], x: Nested, learning: bool) -> list[Tensor]:
        """The output with these `tensors`, and then each buffer as the call has left it.

        This is `torch.func.functional_call`, without its search for every tensor at every call.
        """
        n = self.num_parameters
        after = [*tensors[:n], *(buffer.clone() for buffer in tensors[n:])]
        registry: Any
        try:
            for registry, name, i in self._slots:
                registry[name] = after[i]
            out = self._call(x, learning)
            for registry, name, i in self._slots:
                after[i] = registry[name]  # a module may assign to a buffer
        finally:
            for registry, name, i in self._slots:
                registry[name] = self.tensors[i]
        return [out, *after[n:]]

    def layout(self) -> list[tuple[str, tuple[int, ...]]]:
        return [(name, tuple(x.shape)) for name, x in zip(self.names, self.tensors, strict=True)]

    def mlp_form(self, x: Tensor, learning: bool, classes: int | None) -> MlpForm | None:
        if len(self.tensors) > self.num_parameters:  # the call could change a buffer
            return None
        with borrowed_generators():
            return as_mlp(
                lambda x: self._call(x, learning), x.detach().cpu(), self.tensors, classes
            )

    def _call(self, x: Nested, learning: bool) -> Tensor:
        # A part that was returned in evaluation mode, such as a pretrained trunk, stays in it.
        try:
            for part, training in self._modes.items():
                vars(part)["training"] = training and learning
            # A copy, since it may work in place.
            out = self.module(each(lambda x: x.clone(memory_format=torch.contiguous_format), x))
        finally:
            for part, training in self._modes.items():
                vars(part)["training"] = training
        wanted = [len(leaves(x)[0]), self.outputs]
        if not isinstance(out, Tensor) or list(out.shape) != wanted:
            got = f"shape {list(out.shape)}" if isinstance(out, Tensor) else type(out).__name__
            raise ShapeError(
                f"For observations of shape {each(lambda x: list(x.shape), x)}, the network "
                f"returned {got}, but must give one tensor of [batch, outputs], here {wanted}. End "
                "it in a layer with `outputs` units, and squeeze nothing: an actor and a critic "
                "ask for different numbers."
            )
        return out

    def _first_call(self, x: Nested) -> None:
        try:
            with torch.no_grad():
                self._call(x, learning=False)
        except ShapeError:
            raise
        except Exception as error:
            floats = all(part.is_floating_point() for part in leaves(x))
            advice = "" if floats else " Convert them in `forward`: x.float(), say."
            batch = each(lambda part: f"{part.dtype} of shape {list(part.shape)}", x)
            raise ValueError(
                f"The network fails on a batch of raw observations, {batch}.{advice} "
                f"{type(error).__name__}: {error}"
            ) from error

    def _input_type(self, space: Space) -> torch.dtype:
        if space._dtype.kind != "f":
            return example(space).dtype
        doubles = {p.dtype for p in self.module.parameters()} == {torch.float64}
        return torch.float64 if doubles else torch.get_default_dtype()


def example(space: Space) -> Nested:
    """A few observations, always the same ones."""
    return space._each(lambda part, _: _example(part))


def _example(space: Space) -> Tensor:
    low, high = space._real_bounds()
    u = np.random.default_rng(0).random((3, *space.shape))
    low = np.where(np.isfinite(low), low, np.minimum(high, 1) - 2)
    high = np.where(np.isfinite(high), high, low + 2)
    x = torch.from_numpy(space._cast(low + u * (high - low)))
    return x.long() if space.n or type(space) is MultiDiscrete else x
