"""Lesson 13's prediction."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Do variances average?"""
    return quiz(
        "Two batches are equally large. One has mean 0 and the other mean 10, and **each has "
        "variance 1**. What is the variance of all their rows together?",
        {
            "1": "That is the spread within each batch. Together the rows also spread between 0 "
            "and 10, and averaging the variances loses that.",
            "2": "Variances add when you add two independent numbers. Here nothing is added: the "
            "rows are put side by side.",
            Right("26"): "The joint mean is 5, so every row is about 5 from it. That gives 5² = "
            "25, on top of the 1 within each batch.",
            "101": "The gap is 10, but a variance measures distance from the joint mean, which is "
            "only half the gap from either batch.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    return bug_hunt(
        "Normalizer",
        "statistics_not_saved",
        "The loaded policy has the trained weights, with mean 0 and variance 1. Make all three "
        "statistics with `self.register_buffer('mean', ...)`. They are part of the policy, which "
        "is why `rl.RunningMeanStd` is a module. Remember also to stop updating them when you "
        "evaluate.",
    )
