"""Walking over modules, and putting them back as they were."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn


def leaves(*things: Any) -> Iterator[nn.Module | Tensor]:
    """The modules and tensors in any nest of lists, mappings and generators."""
    for thing in things:
        if isinstance(thing, nn.Module | Tensor):
            yield thing
        elif isinstance(thing, Mapping):
            yield from leaves(*thing.values())
        elif isinstance(thing, Iterable) and not isinstance(thing, str | bytes):
            yield from leaves(*thing)
        else:
            raise TypeError(
                f"Expected modules, tensors or lists of them, got {type(thing).__name__}."
            )


def submodules(*things: Any) -> list[nn.Module]:
    """Every module in `things`, and every module within those, once."""
    found = list(leaves(*things))
    modules = [thing for thing in found if isinstance(thing, nn.Module)]
    if len(modules) != len(found):
        raise TypeError("Expected modules, got a tensor. Pass the module, not its parameters.")
    return list(nn.ModuleList(modules).modules())[1:]


@contextmanager
def restored(model: nn.Module) -> Iterator[None]:
    """Afterwards each submodule holds the same parameter and buffer objects, in the same mode."""
    saved = [(m, dict(m._parameters), dict(m._buffers), m.training) for m in model.modules()]
    try:
        yield
    finally:
        for module, parameters, buffers, training in saved:
            module._parameters.update(parameters)
            module._buffers.update(buffers)
            module.training = training
