"""Lesson 07's prediction, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """How far behind does a lag of 100 updates leave the values?"""
    return quiz(
        "Every step pays 1 for ever, and γ = 0.99, so the true value is 100. Both networks start "
        "at 0. The online network is a perfect learner, which fits its targets exactly at every "
        "update. With τ = 0.01 the target network lags it by about 100 updates. What is the value "
        "after 1,000 updates?",
        {
            Right("About 10"): "Each lag adds one reward to the value, and there has been time for "
            "ten. No optimizer, network or amount of data changes that.",
            "About 63": "That takes 10,000 updates, or τ = 0.1.",
            "About 90, since a tenth of the time is lost to the lag": "The lag is not paid once. "
            "It is paid again for every step that the values look ahead.",
            "Almost exactly 100": "Ten lags would be ample if the online network went straight "
            "to 100 and waited there. But it only ever aims one reward above the target network.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the suspect."""
    return bug_hunt(
        "soft_update",
        "target_never_moves",
        "A value of about 1 is one reward on top of a target network that still says about 0. "
        "`state_dict()` builds a new dictionary, and the assignment changes only that dictionary. "
        "End with `target.load_state_dict(weights)`. The loss was low because targets that never "
        "move are easy to fit.",
    )
