"""Random inputs that owe nothing to the checker's cases, to tell if a mutant really differs."""

import numpy as np
import torch

from rl_lessons.checking.records import Case, floats
from rl_lessons.checking.trial import run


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


INPUTS = {
    "episode_return": lambda d: {"rewards": d.real(shape=d.int(1, 9)), "gamma": d.fraction()},
    "discounted_returns": lambda d: d.rollout("values", "lam", d.pick("", "next_values")),
    "n_step_returns": lambda d: d.rollout("values", "lam", n=d.int(1, 7)),
    "lambda_returns": lambda d: d.rollout("values"),
    "gae": lambda d: d.rollout(),
    "standardize": lambda d: d.logits() | {"x": d.real(d.pick(0, 0.3, 5)).round()},
    "ring_write": lambda d: {
        "slots": d.real(shape=d.int(1, 6)),
        "added": d.int(0, 20),
        "items": d.real(shape=d.int(0, 9)),
    },
    "reservoir_slot": lambda d: {
        "seen": d.int(0, 12),
        "capacity": d.int(1, 6),
        "u": d.rng.random(),
    },
    "window_starts": lambda d: {
        "ends": d.flags(n := d.int(1, 9)),
        "oldest": d.int(0, n - 1),
        "length": d.int(1, 5),
    },
    "path_start": lambda d: {"steps": d.int(1, 9), "length": d.int(1, 9), "u": d.rng.random()},
    "mixed_share": lambda d: {"batch_size": d.int(1, 9), "p": d.fraction(), "held": d.int(0, 9)},
    "priority_weights": lambda d: {
        "priorities": torch.cat([d.real(shape=3).exp(), floats([d.fraction()])]),
        "index": torch.tensor(d.rng.integers(3, size=4)),
        "alpha": d.fraction(),
        "beta": d.fraction(),
    },
    "logsumexp": Draw.logits,
    "softmax": Draw.logits,
    "gaussian_log_prob": lambda d: {"x": d.real(), "mean": d.real(), "log_std": d.real(1)},
    "gaussian_kl": lambda d: {
        "p_mean": d.real(),
        "p_std": d.positive(),
        "q_mean": d.real(),
        "q_std": d.positive(),
    },
    "clipped_objective": lambda d: {
        "ratio": d.positive(),
        "advantages": d.real(),
        "clip": d.rng.random(),
    },
    "contrastive_loss": lambda d: {
        "a": d.real(shape=(n := d.int(1, 4), 3)),
        "b": d.real(shape=(n, 3)),
        "log_scale": floats(d.rng.uniform(-1, 6)),
        "reduction": d.pick("sum", "mean"),
    },
    "l1_penalty": lambda d: {"first": d.real(), "second": d.real(shape=3)},
    "merge_moments": lambda d: {
        "mean_a": d.real(),
        "var_a": d.positive(),
        "count_a": d.int(0, 9),
        "mean_b": d.real(),
        "var_b": d.positive(),
        "count_b": d.int(1, 9),
    },
    "forward_filter": lambda d: {"rewards": d.real(), "done": d.flags(), "gamma": d.fraction()},
    "squashed_log_prob": Draw.squashed,
    "squash": lambda d: d.squashed() | {"bound": d.rng.uniform(0.1, 5)},
    "clipped_log_prob": lambda d: {
        "action": d.real().clamp(-1, 1),
        "loc": d.real(),
        "scale": d.positive(),
    },
    "sgd_step": lambda d: d.step() | d.pick({}, {"unused": d.real()}),
    "adapt": lambda d: d.step() | {"steps": d.int(0, 4)},
}


# Exercises on sequences of calls have no fuzzer. These of their mutants were read one by one
# (model-labelled), and no caller that keeps to the task could tell them from the solution.
ALIKE = {
    "ReplayBuffer": [
        "return torch.stack([self.slots[i] for i in rng.integers(len(self), size=n)])"
    ],
    "soft_update": [  # which differ only for modules that are not twins
        f"for {names} in zip(target.{kind}(), source.{kind}(){strict}):"
        for names, kind in (("old, new", "parameters"), ("kept, latest", "buffers"))
        for strict in ("", ", strict=False")
    ],
    "SumTree": [
        *(f"self.size, self.nodes = (size, [0.0] * ({n} * size))" for n in (3, 4)),
        "node = 0",  # whose weight is always 0, so the first step goes to node 1
    ],
    "RunningMeanStd": [  # which differ only by rounding, in float32 at worst
        "self.mean = torch.zeros(shape)",
        "rows = batch.float()",
        "self.mean, self.var, self.count = merge_moments(*new, *own)",
    ],
    "Normalizer": [  # likewise
        "self.register_buffer('mean', torch.zeros(size))",
        "self.register_buffer('var', torch.ones(size))",
        "self.mean, self.var, _ = merge_moments(self.mean, self.var, self.count, *new)",
    ],
    "clip_grad_norm_": ["if max_norm <= norm < math.inf:"],
}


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
