"""Lesson 20's prediction."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """What is the gradient through one step?"""
    return quiz(
        "The loss is w²/2, so its gradient is w. From w = 2, one step of size 0.2 leads to 1.6. "
        "What is the derivative of the loss **after** that step with respect to the w "
        "**before** it?",
        {
            "2": "That is the slope at the start. The loss is measured where the step lands.",
            "1.6": "That is the slope where it lands. It would be right if moving the start moved "
            "the landing point just as far, but a higher start also takes a longer step. This "
            "answer has a name: the first-order approximation.",
            Right("1.28"): "The step lands at 0.8 w, so only 0.8 of a nudge gets through, and 0.8 "
            "× 1.6 = 1.28.",
            "0": "That is in effect what you get from `optimizer.step()`, which keeps no record. "
            "But start somewhere else and you do land somewhere else.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    return bug_hunt(
        "sgd_step",
        "start_detached",
        "Remove `.data`. It cuts the $I$ out of the factor $I - \\alpha H$, and what is left here "
        "points the opposite way. Had *both* routes been cut, torch would have complained that "
        "the weight was unused. Cutting just one is silent.",
    )
