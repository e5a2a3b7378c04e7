"""Lesson 01's prediction, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import hint_and_answer
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """What does a baseline from the same episode do?"""
    return quiz(
        "After each episode, a learner works out the return of every step, and subtracts the mean "
        "of **that episode's** returns from each. What does it learn on the bridge?",
        {
            Right("It learns to stay at home, however large the prize"): "The prize is in both of "
            "the episode's returns, and so in their mean, and the subtraction removes it. The toll "
            "is in the first return only, so it is all that the learner sees.",
            "Nothing: its pushes cancel, and the policy only wanders": "That is true of the "
            "doors. But the two returns of an episode that crosses differ by the toll, and that "
            "does not cancel.",
            "It learns to win, but more slowly": "That would be so if the gradient only shrank, "
            "as it does with the mean of several episodes. Try writing down the two returns of "
            "an episode that crosses, and their mean.",
            "It learns to win, and sooner than with no baseline": "A well-chosen constant would do "
            "that. This mean is high when the door was right and low when it was wrong, so it is "
            "no constant.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    hint = "Print the shape of the product, before it is summed. How many steps are there?"
    answer = (
        "`gather` leaves a column, `[steps, 1]`, and the advantages are `[steps]`. Their product "
        "broadcasts to `[steps, steps]`, so every action is weighted by every step's advantage. "
        "That is the sum of the advantages, which subtracting their mean has made exactly 0. "
        "Use `log_prob[:, 0] * advantages`.\n\n"
        "With no baseline the sum is not 0, so the policy does move, and the baseline gets the "
        "blame. The library's blocks refuse such a pair of shapes with a `ShapeError`."
    )
    return hint_and_answer(hint, answer)
