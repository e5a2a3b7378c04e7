"""Random inputs that owe nothing to the checker's cases, to tell if a mutant really differs."""

import numpy as np
import torch

from rl_lessons.checking.records import Case, floats
from rl_lessons.checking.running import run


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.shape = tuple(self.rng.integers(1, 6, size=self.int(1, 2)))

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def pick(self, *options):
        return options[self.int(0, len(options) - 1)]

    def fraction(self):
        return self.pick(0.0, 1.0, *self.rng.random(4).tolist())

    def real(self, size=2, shape=None):
        return floats(size * self.rng.normal(size=self.shape if shape is None else shape))

    def positive(self):
        return self.real(0.7).exp()

    def flags(self, shape=None):
        return torch.tensor(self.rng.random(shape or self.shape) < self.pick(0.1, 0.5))

    def rollout(self, *without, **more):
        rewards, values, reached, ended, cut = (
            self.real(),
            self.real(),
            self.real(),
            self.flags(),
            self.flags(),
        )
        reached[:-1] = torch.where((ended | cut)[:-1], reached[:-1], values[1:])
        every = {
            "rewards": rewards,
            "values": values,
            "next_values": reached,
            "terminated": ended,
            "truncated": cut,
            "gamma": self.fraction(),
            "lam": self.fraction(),
        }
        return {name: x for name, x in every.items() if name not in without} | more

    def logits(self):
        x = self.real() + self.pick(0, 0, 2000) * self.real(1).round()
        return {"x": x} | self.pick({}, {"dim": self.int(-1, len(self.shape) - 1)})

    def squashed(self):
        u = self.real(self.pick(1, 15))
        return {"pre_tanh": u, "loc": u + self.real(), "scale": self.positive()}

    def step(self):
        return {"w": self.real(), "lr": floats(self.rng.random())} | self.pick(
            {}, {"b": self.real()}
        )


def counterexample(exercise, mutant, inputs, tries=60):
    """An input on which it differs from the solution, in value or in a gradient that it carries."""
    for seed in range(tries):
        case = Case(inputs(Draw(seed)))
        gradients = bool(exercise.differentiable)
        got, expected = (
            run(exercise, f, case, gradients=gradients) for f in (mutant, exercise.solution)
        )
        assert not expected.problem, expected.problem
        if not (got.has_gradient or exercise.needs_gradient):  # which the task allows
            got, expected = (run(exercise, f, case) for f in (mutant, exercise.solution))
        if not got.agrees_with(expected, case):
            return case
    return None
