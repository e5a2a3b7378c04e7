"""Lesson 15's prediction."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Does more noise mean more randomness?"""
    return quiz(
        "The action is tanh(u), where u is Gaussian with mean 0. You raise its standard deviation "
        "from 0.1 toward 10. What does the **entropy of the action** do?",
        {
            Right("It rises, peaks, and then falls without limit"): "With a wide Gaussian nearly "
            "every action is almost exactly −1 or 1. More noise has turned the policy into a coin "
            "flip.",
            "It rises, and levels off as the action becomes uniform": "It comes very close to "
            "uniform on the way, but does not stay there. Where does tanh send u = 5, or 20?",
            "It keeps rising": "The entropy of u does. But the action is confined to [−1, 1], and "
            "nothing there is more spread out than the uniform distribution.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    return bug_hunt(
        "squash",
        "scale_left_out",
        "Subtract `math.log(max_torque)`. A constant has no gradient, but without it the entropy "
        "reads log 2 too low for each action dimension, and the tuner answers with more noise.",
    )
