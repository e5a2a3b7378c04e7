"""The lesson's exercises: solutions, cases and known mistakes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, floats


def belief(signs: Tensor, *, reliability: float, prior: float) -> float:
    right, left = prior, 1 - prior
    for sign in signs.tolist():
        if sign != 0:
            likelihood = reliability if sign > 0 else 1 - reliability
            right, left = right * likelihood, left * (1 - likelihood)
    return right / (right + left)


def gated_memory(inputs: Tensor, keep: Tensor, hidden: Tensor) -> Tensor:
    after = []
    for t in range(len(inputs)):
        hidden = keep[t] * hidden + (1 - keep[t]) * inputs[t]
        after.append(hidden)
    return torch.stack(after)


def unroll(
    cell: Callable[[Tensor, Tensor], Tensor],
    inputs: Tensor,
    hidden: Tensor,
    *,
    terminated: Tensor,
    truncated: Tensor,
) -> Tensor:
    after = []
    for x, ended in zip(inputs, terminated | truncated, strict=True):
        hidden = cell(x, hidden)
        after.append(hidden)
        hidden = torch.where(ended[:, None], 0, hidden)
    return torch.stack(after)


def _sign_cases(rng: np.random.Generator) -> Iterator[Case]:
    for signs, reliability, prior in (
        ([1], 0.8, 0.5),
        ([-1], 0.7, 0.4),
        ([1, 1], 0.8, 0.5),
        ([1, 0, 0], 0.9, 0.25),
        ([-1, 0, 1, -1], 0.6, 0.7),
        ([1, -1, 1, 1, 0, 1], 0.7, 0.1),
        ([*rng.choice([-1, 0, 1], 8), -1], 0.65, 0.6),
    ):
        yield Case({"signs": floats(signs), "reliability": reliability, "prior": prior})
    yield Case({"signs": floats([0, 0]), "reliability": 0.8, "prior": 0.3}, edge="no sign at all")


def _gate_cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(*parts: Any) -> Case:
        return Case(dict(zip(("inputs", "keep", "hidden"), map(floats, parts), strict=True)))

    yield case([[1]], [[0.75]], [2])
    yield case([[1], [-2], [4]], [[0], [0.9], [0.25]], [0])
    for shape in ((2, 3), (5, 2), (7, 4)):
        yield case(
            *(x.round(2) for x in (rng.normal(size=shape), rng.random(shape))),
            rng.normal(size=shape[1]).round(2),
        )


def _call_unroll(answer: Answer, inputs: Tensor, hidden: Tensor, **flags: Tensor) -> Any:
    return answer(lambda x, h: 0.5 * h + x.sum(-1, keepdim=True), inputs, hidden, **flags)


def _rollout_cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(inputs: Any, hidden: Any, ends: Any, **more: Any) -> Case:
        flags = {"terminated": torch.tensor(ends) % 2 == 1, "truncated": torch.tensor(ends) > 1}
        return Case({"inputs": floats(inputs), "hidden": floats(hidden), **flags}, **more)

    steps = [[[1]], [[2]], [[4]]]
    for simple in ([[0], [0], [0]], [[0], [1], [0]], [[2], [0], [0]]):
        yield case(steps, [[8]], simple)
    for length, envs, size in ((2, 2, 2), (4, 3, 2), (6, 2, 3)):
        ends = rng.choice(3, (length, envs), p=[0.6, 0.2, 0.2])
        ends[0, :2] = 1, 0
        yield case(
            rng.normal(size=(length, envs, 2)).round(1),
            rng.normal(size=(envs, size)).round(1),
            ends,
        )
    yield case(steps, [[8]], [[3], [1], [2]], edge="episodes of one step, one with both flags")


def _gating(step: Callable[[Tensor, Tensor, Tensor], Tensor], late: bool = False) -> Answer:
    """With `step(x, z, h)` for the next hidden state. If `late`, each comes out a step late."""

    def wrong(inputs: Tensor, keep: Tensor, hidden: Tensor) -> Tensor:
        states = [hidden]
        for x, z in zip(inputs, keep, strict=True):
            states.append(step(x, z, states[-1]))
        return torch.stack(states[:-1] if late else states[1:])

    return wrong


def _resetting(where: Callable[[Tensor, Tensor], Tensor]) -> Answer:
    """With the reset after the steps that `where(terminated, truncated)` marks."""

    def wrong(*args: Any, terminated: Tensor, truncated: Tensor) -> Tensor:
        ends = where(terminated, truncated)
        return unroll(*args, terminated=ends, truncated=ends)

    return wrong


def _a_step_early(cell: Any, inputs: Tensor, hidden: Tensor, **flags: Tensor) -> Tensor:
    ends = flags["terminated"] | flags["truncated"]
    early = torch.cat([ends[1:], ends[:1]])
    return unroll(cell, inputs, hidden * ~ends[0, :, None], terminated=early, truncated=early)


def _cleared_outputs(*args: Any, terminated: Tensor, truncated: Tensor) -> Tensor:
    after = unroll(*args, terminated=terminated, truncated=truncated)
    return after * ~(terminated | truncated)[..., None]


def _unnormalized(signs: Tensor, *, reliability: float, prior: float) -> Tensor:
    return prior * reliability ** (signs > 0).sum() * (1 - reliability) ** (signs < 0).sum()


EXERCISES = (
    Exercise(
        name="belief",
        prompt="Return the probability that the prize is on the right, as one number, after all "
        "of `signs`, a tensor `[T]`. Each is +1 for a sign that points right, -1 for one that "
        "points left, or 0 for a blank wall, which says nothing. Each sign points to the prize "
        "with probability `reliability`, independently of the others. Before any of them, the "
        "probability was `prior`. Both are strictly between 0 and 1.",
        solution=belief,
        cases=_sign_cases,
        hints=(
            "Keep two numbers, one for each side. They start at `prior` and `1 - prior`.",
            "At each sign, multiply each by the chance of seeing that sign if the prize is on its "
            "side. At the end, divide the right one by their sum.",
        ),
        mistakes=(
            Mistake(
                "last_sign_only",
                "Every sign updates the prior, and not the belief so far, so only the last counts.",
                "more evidence makes the agent no surer.",
                (lambda signs, **rest: belief(signs[signs != 0][-1:], **rest),),
                hint="Should two signs that agree leave you as unsure as one?",
            ),
            Mistake(
                "blank_counts_as_left",
                "A blank wall is read as a sign that points left.",
                "the longer the corridor, the surer the agent is of the left.",
                (lambda signs, **rest: belief(torch.where(signs > 0, 1, -1), **rest),),
                hint="What should a 0 do to the belief?",
            ),
            Mistake(
                "prior_left_out",
                "The belief starts at one half, whatever `prior` is.",
                "the agent is as ready to believe a rare thing as a common one.",
                (
                    lambda signs, reliability, prior: belief(
                        signs, reliability=reliability, prior=0.5
                    ),
                ),
                hint="What should come out if there are only blank walls?",
            ),
            Mistake(
                "belief_not_normalized",
                "The product for the right is not divided by the sum of both sides' products.",
                "every sign lowers the belief, whichever way it points.",
                (_unnormalized,),
                hint="Do your beliefs in the left and in the right add up to 1?",
            ),
        ),
    ),
    Exercise(
        name="gated_memory",
        prompt="Run B one-number memories side by side. `inputs` and `keep` are tensors `[T, B]`, "
        "and `hidden`, `[B]`, holds the hidden states before the first step. At step t, a hidden "
        "state becomes `keep[t]` times itself, plus `1 - keep[t]` times `inputs[t]`. Return the "
        "hidden states after each step, `[T, B]`.",
        solution=gated_memory,
        cases=_gate_cases,
        hints=(
            "Loop over t. A row of each tensor is `[B]`, so no loop over B is needed.",
            "Append each new hidden state to a list, and `torch.stack` the list.",
        ),
        mistakes=(
            Mistake(
                "gate_upside_down",
                "`keep` weights the input, and `1 - keep` the old hidden state. Some texts write "
                "a GRU that way round; PyTorch does not.",
                "a gate that is set to remember forgets at once.",
                (_gating(lambda x, z, h: (1 - z) * h + z * x),),
                hint="What should happen to the hidden state when `keep` is 1?",
                kind="convention",
            ),
            Mistake(
                "input_not_gated",
                "The whole input is added, however much is kept.",
                "noise piles up in a memory that should be closed to it.",
                (_gating(lambda x, z, h: z * h + x),),
                hint="When `keep` is 1, should the input matter?",
            ),
            Mistake(
                "state_not_carried",
                "Every step starts from the first hidden state, and not from the latest.",
                "the agent does no better than one without a memory.",
                (lambda inputs, keep, hidden: keep * hidden + (1 - keep) * inputs,),
                hint="Change the first input. Does the last result change?",
            ),
            Mistake(
                "states_before_the_step",
                "Each row is the hidden state from before its step.",
                "the agent acts without its latest observation.",
                (_gating(lambda x, z, h: z * h + (1 - z) * x, late=True),),
                hint="Change the last input. Does any result change?",
            ),
        ),
    ),
    Exercise(
        name="unroll",
        prompt="Run a recurrent network over a rollout. `inputs` is `[T, B, features]`, and "
        "`hidden`, `[B, H]`, holds the hidden states before the first step. `cell(x, hidden)` "
        "takes one step's inputs for all B environments, and returns their next hidden states. "
        "Return what it gives at each step, `[T, B, H]`. The flags are `[T, B]` booleans. If "
        "either is true, that step was its episode's last: its own result stands, and that "
        "environment's next step starts from zeros. Gradients must flow back through the steps.",
        solution=unroll,
        cases=_rollout_cases,
        call=_call_unroll,
        setting="Here `cell(x, hidden)` is half of `hidden`, plus the sum of `x`'s features.",
        differentiable=("inputs",),
        needs_gradient=True,
        hints=(
            "Each step does three things in turn: call the cell, keep its result, and reset.",
            "`torch.where(ended[:, None], 0, hidden)` resets only some rows, and changes nothing "
            "in place.",
        ),
        mistakes=(
            Mistake(
                "never_reset",
                "The hidden state runs on into the next episode.",
                "the policy that learns is not the one that acted, so the first ratio is not 1.",
                (_resetting(lambda terminated, truncated: torch.zeros_like(terminated)),),
                hint="Change an input of one episode. Do the next episode's results change?",
            ),
            Mistake(
                "reset_at_one_flag_only",
                "Only one of the two flags resets the hidden state. The environment starts again "
                "after either.",
                "some episodes begin with the last one's memory.",
                (_resetting(lambda ended, cut: ended), _resetting(lambda ended, cut: cut)),
                hint="What does the environment do after a time limit? And after a termination?",
            ),
            Mistake(
                "reset_a_step_early",
                "The hidden state is reset before the flagged step, or in its result. That step "
                "still belongs to the old episode.",
                "the memory is empty at an episode's last step, where it is often needed most.",
                (_a_step_early, _cleared_outputs),
                hint="Does a flag mark an episode's last step, or the next one's first?",
            ),
            Mistake(
                "all_reset_together",
                "An end in one environment resets the hidden states of all.",
                "the more environments there are, the shorter the memory.",
                (_resetting(lambda a, b: (a | b).any(1, keepdim=True).expand_as(a)),),
                hint="Two environments, of which one ends. What does the other remember?",
            ),
            Mistake(
                "starts_from_zeros",
                "The given hidden state is ignored, although a rollout may begin in mid-episode.",
                "whatever was seen before the rollout is lost to the learner.",
                (lambda cell, inputs, hidden, **flags: unroll(cell, inputs, 0 * hidden, **flags),),
                hint="Is `hidden` used?",
            ),
            Mistake(
                "hidden_state_detached",
                "The hidden state is detached at every step. The values are right, but no "
                "gradient reaches an earlier step.",
                "the network is slow to learn what to remember, or never does.",
                (
                    lambda cell, *args, **flags: unroll(
                        lambda x, h: cell(x, h.detach()), *args, **flags
                    ),
                ),
                hint="Take the gradient of the last result with respect to the first input.",
            ),
        ),
    ),
)
