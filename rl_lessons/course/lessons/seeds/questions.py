"""Lesson 02's prediction, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import hint_and_answer
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Does a 95% interval keep its promise on three seeds?"""
    return quiz(
        "A hundred people each train three seeds of this agent, and each works out this 95% "
        "bootstrap interval for its mean score, with no mistake in the code. How many of the "
        "hundred intervals hold the true mean?",
        {
            "It depends on how many resamples they draw": "More resamples pin down the ends of "
            "the interval more exactly. They add no knowledge of the seeds that were never run.",
            Right("About 75"): "No resample can have a mean outside the range of the three scores, "
            "and at least one time in four all three fall on the same side of the truth.",
            "About 95": "That is the promise, and it is kept only in the limit of many seeds.",
            "Nearly all, since three seeds give a very wide interval": "The interval ought to be "
            "wide. But the bootstrap knows only the three scores that it was given, and three "
            "scores often happen to lie close together.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    hint = "If you trained again, what would be drawn afresh? What does the resampling draw?"
    answer = (
        "It resamples 320 episodes as if each came from a training run of its own. But a seed's "
        "20 episodes share its luck in training, so there are only 16 independent scores. Average "
        "each seed first: `course.interval(returns.mean(1))`.\n\n"
        "More episodes tell you more about the agents that you have, and nothing about the ones "
        "that other seeds would give. With this bug, a longer evaluation makes the interval "
        "narrower and more often wrong."
    )
    return hint_and_answer(hint, answer)
