"""A graded problem on the contrastive loss."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist

_RECORD = find("contrastive_loss")


def contrastive_loss(a: Tensor, b: Tensor, log_scale: Tensor, *, reduction: str = "sum") -> Tensor:
    def pick(logits: Tensor) -> Tensor:
        log_probs = logits.log_softmax(1)
        losses = -log_probs.diagonal()
        return losses.mean()

    a, b = torch.nn.functional.normalize(a), torch.nn.functional.normalize(b)
    cosines = a @ b.T
    logits = log_scale.clamp(max=math.log(100)).exp() * cosines
    total = pick(logits) + pick(logits.T)
    return total if reduction == "sum" else total / 2


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    """Those with strangers to smooth a label over, and with nothing near overflow."""
    for case in _RECORD.cases(rng):
        if len(case.inputs["a"]) > 1 and case.inputs["a"].dtype == torch.float64:
            yield case


_LOSSES = "        losses = -log_probs.diagonal()\n"
_COSINES = "    cosines = a @ b.T\n"

PROBLEMS = (
    Problem(
        replace(_RECORD, solution=contrastive_loss, cases=_cases),
        repair=True,
        twists=(
            Twist(
                "Partners must win by a margin. The cosine of each matching pair is lowered by "
                "$margin before it is multiplied by the scale.",
                {_COSINES: "    cosines = a @ b.T - $margin * torch.eye(len(a), dtype=a.dtype)\n"},
                {"margin": (0.05, 0.9)},
            ),
            Twist(
                "Some strangers may be partners too. In both directions, the cross-entropy's "
                "target gives the partner `1 - $eps`, and shares $eps equally among the other "
                "N - 1 rows. N is at least 2.",
                {
                    _LOSSES: _LOSSES
                    + "        others = (-log_probs.sum(1) - losses) / (len(logits) - 1)\n"
                    "        losses = (1 - $eps) * losses + $eps * others\n"
                },
                {"eps": (0.02, 0.7)},
            ),
            Twist(
                "Easy picks count for less. In both directions, each row's cross-entropy is "
                "multiplied by `(1 - p) ** $power` before the mean, where p is the probability "
                "that it gives its partner. The gradient flows through p too.",
                {
                    _LOSSES: _LOSSES
                    + "        losses = (1 - log_probs.diagonal().exp()) ** $power * losses\n"
                },
                {"power": (1.1, 3.0)},
            ),
        ),
        mistakes={
            "directions_averaged": {'total if reduction == "sum" else total / 2': "total / 2"},
            "summed_over_the_batch": {
                "losses.mean()": 'losses.sum() if reduction == "sum" else losses.mean()'
            },
            "one_direction_twice": {"pick(logits) + pick(logits.T)": "2 * pick(logits)"},
            "dot_products_for_cosines": {
                "    a, b = torch.nn.functional.normalize(a), "
                "torch.nn.functional.normalize(b)\n": ""
            },
            "scale_not_capped": {".clamp(max=math.log(100))": ""},
            "zero_row_gives_nan": {
                "torch.nn.functional.normalize(a)": "a / a.norm(dim=1, keepdim=True)",
                "torch.nn.functional.normalize(b)": "b / b.norm(dim=1, keepdim=True)",
            },
        },
    ),
)
