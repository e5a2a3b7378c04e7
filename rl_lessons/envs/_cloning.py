"""A copy of an environment that plays the same task, where `copy.deepcopy` alone would not.

deepcopy makes an `EzPickle` environment again from its constructor's arguments, which loses all
that was set since. And it shares functions, so a wrapper's lambda would go on reading the original.
"""

import copy
import types
from typing import Any

import numpy as np

from ..blocks._nested import leaves
from ._wrappers import layers

_CHECKED_STEPS = 20


def clone(env: Any, *, check: bool) -> Any:
    """With `check`, a layer that could be copied only in part is played against its original."""
    originals = list(layers(env))
    if any("parent_pipes" in vars(layer) for layer in originals):
        raise TypeError("it has processes of its own")
    # In Gymnasium 1.2 this can be a generator, which cannot be copied.
    memo = {id(makers): makers for x in originals if (makers := vars(x).get("env_fns"))}
    for layer in reversed(originals):
        if "_ezpickle_args" in vars(layer):
            lost = _copy_attributes(layer, _rebuilt(layer, memo), memo)
            if lost and check:
                _require_same_play(layer, lost)
    result = copy.deepcopy(env, memo)
    copies = {id(layer): memo[id(layer)] for layer in originals if id(layer) in memo}
    for copied in copies.values():
        for name, x in vars(copied).items():
            if isinstance(x, types.FunctionType):
                vars(copied)[name] = _rebound(x, copies)
    return result


def _rebuilt(layer: Any, memo: dict[int, Any]) -> Any:
    args, keywords = copy.deepcopy((layer._ezpickle_args, layer._ezpickle_kwargs), memo)
    return type(layer)(*args, **keywords)


def _copy_attributes(source: Any, target: Any, memo: dict[int, Any]) -> list[str]:
    """Gives the names of those that cannot be copied, such as a physics engine's handle. They stay
    as the target's constructor made them."""
    memo[id(source)], lost = target, []
    for name, x in vars(source).items():
        if hasattr(x, "thisown"):  # SWIG's, as Box2D's are: a failed copy prints a traceback
            lost.append(name)
            continue
        attempt = dict(memo)  # a failure leaves half-made objects in it
        try:
            vars(target)[name] = copy.deepcopy(x, attempt)
            memo.update(attempt)
        except Exception:
            lost.append(name)
            own = vars(target).get(name)
            if type(own) is type(x) and hasattr(x, "__dict__") and id(x) not in memo:
                _copy_attributes(x, own, memo)
    return lost


def _require_same_play(layer: Any, lost: list[str]) -> None:
    space = copy.deepcopy(layer.action_space)
    space.seed(0)
    actions = [space.sample() for _ in range(_CHECKED_STEPS)]
    # Copies of their own, so that those which are used have not been stepped.
    first, second = (clone(layer, check=False) for _ in range(2))
    try:
        original, copied, again = (_play(env, actions) for env in (layer, first, second))
    finally:
        first.close()
        second.close()
    if _alike(copied, again) and not _alike(original, copied):  # otherwise it ignores its seed
        raise TypeError(f"a copy without its {', '.join(lost[:3])} plays differently")


def _play(env: Any, actions: list[Any]) -> np.ndarray:
    from ._old_gym import OldGym

    env = env if hasattr(env, "get_wrapper_attr") else OldGym(env)
    seen: list[Any] = []
    env.reset(seed=0)
    for action in actions:
        obs, reward, terminated, truncated, _ = env.step(action)
        seen += [*map(np.ravel, leaves(obs)), [float(reward)]]
        if terminated or truncated:
            break
    return np.concatenate(seen)


def _alike(a: np.ndarray, b: np.ndarray) -> bool:
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-3, atol=1e-3, equal_nan=True)


def _rebound(function: types.FunctionType, copies: dict[int, Any]) -> types.FunctionType:
    """The function, reading the copy wherever a variable that it uses holds the original."""
    code, scope, closure = function.__code__, function.__globals__, function.__closure__ or ()
    names = {
        name: copies[id(scope[name])] for name in code.co_names if id(scope.get(name)) in copies
    }
    cells = [
        types.CellType(copies[id(cell.cell_contents)]) if id(cell.cell_contents) in copies else cell
        for cell in closure
    ]
    defaults = tuple(copies.get(id(x), x) for x in function.__defaults__ or ())
    new = types.FunctionType(code, scope | names if names else scope, None, defaults, tuple(cells))
    new.__kwdefaults__ = function.__kwdefaults__
    vars(new).update(vars(function))
    return new
