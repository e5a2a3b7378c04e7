"""Lesson 03's prediction, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import hint_and_answer
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """What does one wrong target in fifty cost?"""
    return quiz(
        "The treadmill is worth 100, and its episodes are cut off after 50 steps. Your code takes "
        "the cut for a termination, so in each episode 49 targets are right and the last is just "
        "1. You keep replacing V by the mean of the 50 targets. Where does it settle?",
        {
            "About 98: one target in fifty is wrong": "That is where one update takes you, if you "
            "start from 100. But the 49 good targets are built on V, so they now fall too.",
            "39.5, the return of 50 steps": "That is the return from an episode's first step. "
            "The learner has one number for all fifty steps, and never adds up an episode.",
            Right("About 34"): "Every update loses 2% of the bootstrap, on top of the 1% that the "
            "discount takes. A leak three times as large leaves a third of the value.",
            "It sinks to 1": "The reward tops it up by 1 at every update. It stops sinking when "
            "the loss is no larger than that.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the lesson's bug."""
    hint = "Print the flags for `Repeating`. How many are there, and should the last one be set?"
    answer = (
        "The environment's clock counts its own steps, and the loop counts decisions. With each "
        "action repeated, the clock runs out when `age` is only 25, so the end is filed as a "
        "termination. One target in 25 loses its bootstrap, and 200 becomes 40. Do not keep a "
        "second clock. Keep the fourth thing that `step` returns, `info`, and use "
        '`terminated = done and not info.get("TimeLimit.truncated", False)`.'
    )
    return hint_and_answer(hint, answer)
