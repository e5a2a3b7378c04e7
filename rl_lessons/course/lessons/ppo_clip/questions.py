"""Lesson 12's prediction, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import hint_and_answer
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Does the clip keep the ratios in its band?"""
    return quiz(
        "You take 60 small, plain gradient steps on the clipped objective, with ε = 0.2, all on "
        "one batch. What share of the batch's ratios then lies **outside** the band from 0.8 to "
        "1.2?",
        {
            "All of them": "The new density has to cross the old one somewhere, since both have "
            "area 1. Near a crossing the ratio is close to 1.",
            Right("More than half"): "About two thirds, and some by a long way. A sample that "
            "reaches the edge stops pulling, but the others go on moving the policy, and it is "
            "carried along.",
            "A few, which overshoot by one small step": "That would be the worst of it if each "
            "sample had a parameter of its own. These samples all share μ and σ.",
            "None: that is what the clip is for": "The clip changes the number that goes into the "
            "objective. It does not pull back a ratio that has gone too far the right way.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    hint = "In epoch 10, which two policies does `ratio` compare? Which one drew the actions?"
    answer = (
        "`old` is overwritten in every epoch, so the ratio compares the policy with that of one "
        "step ago. One small step hardly ever leaves the band, so next to nothing is clipped, "
        "and the logged KL is that of the last step alone. Stop overwriting `old`: it "
        "must stay the log-probability under the policy that acted.\n\n"
        "In a real agent, the sign is a share of clipped samples that stays at 0 however many "
        "epochs you ask for, while the entropy falls fast."
    )
    return hint_and_answer(hint, answer)
