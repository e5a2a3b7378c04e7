"""What lies inside a wrapped environment: its layers, its time limit, its running statistics."""

import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import torch

Statistics: TypeAlias = dict[str, list[dict[str, np.ndarray]]]
"""By attribute, such as "obs_rms": the mean, var and count in each wrapper that has one."""

_MOMENTS = ("mean", "var", "count")


def layers(env: Any) -> Iterator[Any]:
    """An environment and all that it wraps in this process, outermost first."""
    if hasattr(env, "step") and hasattr(env, "__dict__") and not isinstance(env, type):
        yield env
        several = vars(env).get("envs")
        wrapped = [vars(env).get("env"), vars(env).get("old")]
        for inner in wrapped + (several if isinstance(several, list) else []):
            yield from layers(inner)


def _in_workers(layer: Any, name: str) -> Sequence[Any]:
    """An attribute of each environment in an async vector environment, if they have it."""
    # Asked first, since a worker dies when it is asked for an attribute that it lacks.
    has_it = "parent_pipes" in vars(layer) and all(layer.call("has_wrapper_attr", name))
    return layer.get_attr(name) if has_it else ()


def time_limit(env: Any) -> int | None:
    """The longest that its TimeLimit wrappers allow, or None if it has none."""
    name = "_max_episode_steps"
    found = [x for own in layers(env) for x in (vars(own).get(name), *_in_workers(own, name))]
    return max(filter(None, found), default=None)


def _replace_statistics(envs: Sequence[Any], replace: Callable[[str, Any], Any]) -> None:
    for layer in itertools.chain.from_iterable(map(layers, envs)):
        for name, x in list(vars(layer).items()):
            if all(hasattr(type(x), "update") and _is_number(x, part) for part in _MOMENTS):
                setattr(layer, name, replace(name, x))
        for name in ("obs_rms", "return_rms"):
            if found := _in_workers(layer, name):
                layer.set_attr(name, [replace(name, x) for x in found])


def _is_number(owner: Any, name: str) -> bool:
    return isinstance(
        getattr(owner, name, None), int | float | np.number | np.ndarray | torch.Tensor
    )


def read_statistics(envs: Sequence[Any]) -> Statistics:
    found: Statistics = {}

    def read(name: str, running: Any) -> Any:
        parts = {part: getattr(running, part) for part in _MOMENTS}
        arrays = {k: x.numpy(force=True) if torch.is_tensor(x) else x for k, x in parts.items()}
        found.setdefault(name, []).append({k: np.array(x) for k, x in arrays.items()})
        return running

    _replace_statistics(envs, read)
    return found


def load_statistics(envs: Sequence[Any], saved: Statistics, *, frozen: bool) -> None:
    """If there are more wrappers than were saved, the saved ones are used again in turn."""
    turns = {name: itertools.cycle(own) for name, own in saved.items()}

    def load(name: str, running: Any) -> Any:
        if name not in turns:
            return running
        if frozen:  # in a copy, since someone else may hold this one
            running = copy.deepcopy(running)
            running.update = _ignore
        for part, x in next(turns[name]).items():
            old = getattr(running, part)
            if x.size != np.prod(np.shape(old)):
                raise ValueError(
                    f"This environment's {name} has shape {list(np.shape(old))}, but training's "
                    f"had {list(x.shape)}. Wrap it as it was wrapped in training."
                )
            if isinstance(old, torch.Tensor):
                old.copy_(torch.from_numpy(x))
            else:
                setattr(running, part, x.copy() if x.ndim else x.item())
        return running

    _replace_statistics(envs, load)


def _ignore(*_: Any) -> None:
    pass


@contextmanager
def statistics_restored(env: Any) -> Iterator[None]:
    """Afterwards an environment in hand has the running statistics that it has now."""
    originals = []

    def set_aside(name: str, running: Any) -> Any:
        originals.append(running)
        return copy.deepcopy(running)

    _replace_statistics([env], set_aside)
    try:
        yield
    finally:
        _replace_statistics([env], lambda name, running: originals.pop(0) if originals else running)
