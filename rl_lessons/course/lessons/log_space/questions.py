"""Lesson 11's prediction, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import hint_and_answer
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Is a small epsilon inside a log harmless?"""
    return quiz(
        "To be safe from `log(0)`, a policy-gradient agent computes `log(p + 1e-8)`, where `p` is "
        "the density of its action. It learns well on a robot with 6 joints. What happens on one "
        "with 38, still in float32?",
        {
            "It learns as well, since 1e-8 is tiny": "Tiny beside what? Read the picture at 38 "
            "joints: the log of `p` is about -54, so `p` is about 1e-24.",
            "It learns, but ignores its rarest actions": "That is what the guard was meant to "
            "do. With 38 joints, even the most likely action of all has a density far below 1e-8.",
            "Its loss becomes NaN": "The guard does prevent that. And with 38 joints float32 "
            "could have held `p` anyway.",
            Right("It learns nothing, and reports no error"): "`p + 1e-8` is 1e-8 for every "
            "action, whatever the policy does. The loss is finite, and has next to no gradient. "
            "Using float64 would change nothing.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    hint = (
        "`torch.where` sends a gradient of 0 into the branch that it did not choose. What does the "
        "product rule then multiply that 0 by?"
    )
    answer = (
        "`torch.where` hides the NaN on the way forward only. On the way back, the masked entry's "
        "gradient of 0 is multiplied by its `log_p`, which is -inf. That gives NaN, and the sum "
        "inside the softmax spreads it over the row. Remove the infinity *before* it meets any "
        "arithmetic: `-(log_p.exp() * log_p.masked_fill(~allowed, 0)).sum(-1)`."
    )
    return hint_and_answer(hint, answer)
