"""Lesson 05's predictions."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """How are the two related?"""
    return quiz(
        "You compute GAE's advantages with a **badly wrong** critic, on a run of steps in which "
        "episodes end. Then you add the critic's values back on. What do you get?",
        {
            Right("Exactly the λ-return, on every row"): "For any critic, and across episode ends. "
            "So when the two disagree in your code, you have found a bug.",
            "Nothing useful, since the critic is wrong": "A wrong critic does make both of them "
            "wrong, but by the very same amount.",
            "The λ-return on average, but not row by row": "That would be a statement about noise, "
            "and this is algebra: it holds for each run, however unlucky.",
            "The discounted sum of the rewards that followed": "Only at λ = 1, and only in an "
            "episode that runs to its end. Otherwise some of the critic is still in there.",
        },
    )


def predict_best_lambda() -> Page:
    """Is there always a compromise?"""
    return quiz(
        "Suppose the critic is too high by **the same amount in every cell**. As that amount grows "
        "from nothing to a lot, which λ gives the most accurate target?",
        {
            "It climbs smoothly from 0 to 1": "That is what happens when each cell has its own "
            "error. Then averaging over many cells makes the errors cancel. Equal ones do not.",
            "Always 1, since the critic is wrong": "A slightly wrong critic is still better than "
            "twenty noisy rewards.",
            Right("It stays at 0, then jumps to nearly 1"): "Every n-step return but the longest "
            "has the same bias, so mixing them buys noise and little else. Trust the critic at "
            "once, or hardly at all.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    return bug_hunt(
        "gae",
        "reset_observation_value",
        "`following_value` is the value of the next *row*. After a time limit that row is a new "
        "episode's start, which is usually further from the exit, and worth more, than the cell "
        "that was really reached. Use `next_values[t]`.",
    )
