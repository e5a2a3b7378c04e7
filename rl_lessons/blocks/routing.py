"""Deciding which parameters learn from a loss."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from torch import Tensor, nn

from ._inputs import same_shape
from ._modules import leaves, submodules

__all__ = ["eval_mode", "frozen", "gather_parameters", "tie_weights"]


def gather_parameters(*modules: nn.Module | Tensor | Iterable[nn.Module | Tensor]) -> list[Tensor]:
    """The parameters of several modules, in order. A shared one appears once, so it steps once."""
    found: dict[int, Tensor] = {}
    for thing in leaves(*modules):
        for p in thing.parameters() if isinstance(thing, nn.Module) else [thing]:
            found.setdefault(id(p), p)
    return list(found.values())


@contextmanager
def frozen(*modules: nn.Module | Iterable[nn.Module]) -> Iterator[None]:
    """What is computed in the block passes gradients through these modules, but not into them."""
    with ExitStack() as undo:
        for module in submodules(*modules):
            for name, p in module._parameters.items():
                if p is None or not p.requires_grad:
                    continue
                if p.is_leaf:
                    undo.callback(p.requires_grad_, True)
                    p.requires_grad_(False)
                else:  # a hot-plugged weight, whose flag cannot be changed
                    undo.callback(module._parameters.__setitem__, name, p)
                    module._parameters[name] = p.detach()  # type: ignore[assignment]
        yield


@contextmanager
def eval_mode(*modules: nn.Module | Iterable[nn.Module]) -> Iterator[None]:
    """Evaluation mode inside the block. Each child then gets its own mode back."""
    modes = {module: module.training for module in submodules(*modules)}
    try:
        for module in modes:
            module.eval()
        yield
    finally:
        for module, training in modes.items():
            module.training = training


def tie_weights(*, target: nn.Module, source: nn.Module) -> None:
    """Make `target` use the very parameters of `source`. Do it before making an optimizer."""
    if not (isinstance(target, nn.Module) and isinstance(source, nn.Module)):
        raise TypeError("tie_weights takes two modules, such as two layers or two encoders.")
    old, new = (dict(m.named_parameters(remove_duplicate=False)) for m in (target, source))
    if old.keys() != new.keys():
        raise ValueError(
            f"target has the parameters {list(old)} but source has {list(new)}. "
            "Tie two modules that are built alike."
        )
    for name in old:
        same_shape(**{f"target's {name}": old[name], f"source's {name}": new[name]})
    for name, p in new.items():
        path, _, leaf = name.rpartition(".")
        setattr(target.get_submodule(path), leaf, p)
