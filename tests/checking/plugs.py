"""Putting an exercise's answer in the place of the library's own code for the same thing."""

import functools
import inspect
import numbers

import rl_lessons as rl
from rl_lessons.blocks._inputs import as_floats, as_tensor

SCALARS = ("gamma", "lam", "n", "dim", "reduction")


def function(name):
    """The library still checks the arguments, and answers for those beyond the exercise."""
    real = getattr(rl, name)

    def plug(patch, answer):
        def plugged(*args, **keywords):
            result, given = (
                real(*args, **keywords),
                inspect.signature(real).bind(*args, **keywords).arguments,
            )
            flags = {
                k: as_tensor(k, given.pop(k)) for k in ("terminated", "truncated") if k in given
            }
            scalars = {k: given.pop(k) for k in SCALARS if k in given}
            is_plain = all(isinstance(x, numbers.Number | str | None) for x in scalars.values())
            if (
                not is_plain
                or any(x.is_floating_point() for x in flags.values())
                or scalars.get("n", 0) > 99
            ):
                return result
            return answer(
                *as_floats(**given), **{k: x.bool() for k, x in flags.items()}, **scalars
            ).to(result.dtype)

        patch.setattr(rl, name, plugged)

    return plug


def as_it_is(name, owner=rl):
    return lambda patch, answer: patch.setattr(owner, name, answer)


def method(owner, name):
    """For a function (answer, the real method, self, ...)."""

    def plug(new, patch, answer):
        real = getattr(owner, name)
        patch.setattr(owner, name, lambda *a, **k: new(answer, real, *a, **k))

    return lambda new: functools.partial(plug, new)
