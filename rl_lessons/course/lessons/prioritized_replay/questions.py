"""Lesson 08's prediction, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import hint_and_answer
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Does the order of replay change what is learned?"""
    return quiz(
        "A buffer holds 100 lottery tickets. Ten paid 10 and ninety paid nothing, so a ticket is "
        "worth 1. You learn that one value by small steps, and draw each row in proportion to its "
        "current error. Where does the value settle?",
        {
            "At 1, only sooner": "That would need the wins to be a tenth of what the learner sees. "
            "At a value of 1, a win is nine times as surprising as a loss, so wins are half of it.",
            Right("At 2.5"): "The learner sees wins a quarter of the time, and faithfully learns "
            "the mean of what it sees. Offered a sure 1.5, it would take the ticket.",
            "At 5, half-way between the outcomes": "At 5 both outcomes are equally surprising, so "
            "the draws are uniform, and the ninety losses pull the value down.",
            "Nowhere: it keeps chasing the latest surprise": "With small steps it settles as "
            "smoothly as ever, which is why the trouble is easy to miss.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the suspect."""
    hint = "What is the shape of the thing that `weight` multiplies?"
    answer = (
        "`mse_loss` has already taken the mean, so it is one number. Multiplying that by the "
        "weights and averaging again scales the whole batch by the mean weight, like a smaller "
        'step size. No row counts for less than any other. Pass `reduction="none"`.\n\n'
        "A loss of shape `[B, 1]` does the same damage: times weights of shape `[B]`, it pairs "
        "every row with every weight."
    )
    return hint_and_answer(hint, answer)
