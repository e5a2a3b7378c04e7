"""Lesson 24's prediction, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import hint_and_answer
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Does a bug show in the learning curve?"""
    return quiz(
        "Eight copies of PPO each have one real mistake, in the advantages, the clip or the "
        "log-probability. We train 16 seeds of each beside a healthy PPO. What do the returns say?",
        {
            "All eight end clearly lower": "A policy improves as long as its gradient points "
            "roughly the right way, and many wrong formulas leave it doing so.",
            "Some end level with it, but all learn more slowly": "That assumes that the healthy "
            "agent is the fastest possible. It is cautious on purpose, and a mistake can remove "
            "the caution.",
            Right("Some end level with it, and some even learn faster"): "On an easy task, a "
            "mistake that makes the policy bolder is a gain. The return tells you how well this "
            "task went, and little about whether the code is right.",
            "All eight end level with it": "Some mistakes are fatal anywhere. One of these agents "
            "is climbing its objective in the wrong direction.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the lesson's bug."""
    hint = "The first probe fails, so look at the critic's loss. How many errors does it average?"
    answer = (
        "The critic gives `[64, 1]` and the returns are `[64]`, so their difference is `[64, 64]`: "
        "every prediction against every return. The best answer to that is the mean return, "
        "whatever the observation. Use `critic(obs)[:, 0]`. No audit of a block could have found "
        "this, because it lies between two blocks that are both right."
    )
    return hint_and_answer(hint, answer)
