"""The mistakes that a case can hide. This file gives every answer away."""

import inspect
from dataclasses import dataclass

import numpy as np

from rl_lessons.course.catalogue import find


@dataclass(frozen=True)
class Card:
    """A known mistake, what gives it away and why, and the edit that puts it in a solution."""

    block: str
    name: str
    tell: str
    reason: str
    edit: tuple[str, str]

    def source(self) -> str:
        """Code to mend. The catalogue's own versions only wrap the solution."""
        code = inspect.getsource(find(self.block).solution).replace(*self.edit)
        imports = "".join(f"import {name}\n" for name in ("math", "torch") if f"{name}." in code)
        return f"{imports}from torch import Tensor\n\n\n{code}"


_BOOTSTRAP = "torch.where(terminated, 0.0, next_values)"
_WORSE = "torch.minimum(ratio * advantages, held * advantages)"

DECK = (
    Card(
        "gae",
        "bootstrap_after_termination",
        "the value probe learns about -2.5 and 2.5, while the dashboard looks healthy",
        "In the probe, the last state seems to pay for ever: 1 / (1 - 0.6) is 2.5. On the "
        "tightrope the agent soon stops falling, and then no step terminates.",
        (_BOOTSTRAP, "next_values"),
    ),
    Card(
        "gae",
        "time_limit_as_terminal",
        "only the time limit's probe fails, with about 0.6 and 1, and the dashboard's value stays "
        "far too low",
        "In the probe, every step from +1 is cut off, so it is worth its reward alone. On the "
        "tightrope, one target in 20 loses its bootstrap, and the rest are built on those.",
        ("where(terminated, 0.0", "where(terminated | truncated, 0.0"),
    ),
    Card(
        "gae",
        "reset_observation_value",
        "only the time limit's probe fails, with about 1.0 and 1.7, and the dashboard's value is "
        "only a little low",
        "At a time limit the critic bootstraps from the next episode's first state. In the probe "
        "that is -1, which is worth much less. On the tightrope a fresh start is nearly as good.",
        (
            "    delta = ",
            "    next_values = torch.cat([values[1:], next_values[-1:]])\n    delta = ",
        ),
    ),
    Card(
        "gae",
        "returns_not_advantages",
        "all three probes of values fail, and the dashboard's value rises far past what the "
        "rewards allow",
        "The critic's target is its value plus the advantage. With a return in the advantage's "
        "place, every update adds a whole return to the value.",
        ("advantages[::-1])", "advantages[::-1]) + values"),
    ),
    Card(
        "clipped_objective",
        "loss_for_objective",
        "the probes of values pass, and those of actions learn the worst action",
        "The critic does not use this block, so it learns as usual. PPO negates the objective to "
        "make a loss, and with two minus signs the policy seeks out the lowest advantages.",
        (_WORSE, f"-{_WORSE}"),
    ),
    Card(
        "clipped_objective",
        "the_better_of_the_two",
        "the probes of values pass and those of actions find the right side, but the KL is tens or "
        "hundreds of times too large, and the return rises and then collapses",
        "With the maximum, a step in the favoured direction is rewarded however long it is, and "
        "one in the wrong direction is never taken back.",
        ("torch.minimum", "torch.maximum"),
    ),
    Card(
        "clipped_objective",
        "clip_without_minimum",
        "the probes pass and the return is good, but the KL is several times too large",
        "A sample whose ratio has left the clip's band has no gradient, even if it left on the "
        "wrong side, so nothing pulls the policy back. On this easy task, long steps do no harm.",
        (_WORSE, "held * advantages"),
    ),
    Card(
        "gaussian_log_prob",
        "half_is_squared",
        "the probes pass and the KL is normal, but the entropy falls too fast",
        "A move of the mean changes the log-probability by half of what it should, so the clip "
        "allows longer steps. The KL looks normal because it comes from the same wrong formula.",
        ("-0.5 * z**2", "-((0.5 * z) ** 2)"),
    ),
)


def dealt(seed: int) -> Card:
    """Seeds 0 to 7 are the whole deck, shuffled. So are 8 to 15, in another order, and so on."""
    shuffle, place = divmod(seed, len(DECK))
    return DECK[np.random.default_rng(shuffle).permutation(len(DECK))[place]]
