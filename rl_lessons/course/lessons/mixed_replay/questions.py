"""Lesson 10's predictions, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import hint_and_answer
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """What does a small share of stale rewards cost?"""
    return quiz(
        "You train a table of Q-values on both logs until it settles. Each batch takes 95% of its "
        "rows from the new log, and 5% from the old one, with the rewards that were paid at the "
        "time. The best return is 42. What does the greedy robot earn?",
        {
            "42: the new rows outvote the old, 19 to 1": "They would, if both logs had been to "
            "the same places. Look at the top left corner of each map.",
            "About 40, which is 5% less": "The wrong rewards are not spread thinly over the "
            "floor. They all fall in one place, and a greedy policy goes to one place.",
            "About 30: it checks the old charger first": "A table has no memory of having "
            "checked. Whatever drew it to that cell will keep it there.",
            Right("Nothing: it goes to the old charger, and stays there"): "The vote is taken in "
            "each cell separately. At the old charger, most of the rows are old, and they say that "
            "it pays. It is also the nearer of the two.",
        },
    )


def predict_teacher() -> Page:
    """Whose log is worth relabelling?"""
    return quiz(
        "Two robots worked here before the charger moved. The *expert* nearly always took the best "
        "action. The *wanderer* acted at random and hardly ever charged. You may relabel 20,000 "
        "steps from one of them, and learn the new task from those alone. Whose?",
        {
            "The expert's": "Its skill lay in going straight to the old charger, and staying. "
            "Nearly all of its log is the same few steps.",
            Right("The wanderer's"): "Q-learning does not copy the actions in a log. It needs to "
            "know where each move leads, and the wanderer has tried them all.",
            "Either, since relabelling makes both of them true": "Both are true. But "
            "relabelling can put a reward only on a step that somebody took.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    hint = "Print how many rows of each of the first 40 batches have a reward."
    answer = (
        "The fallback applies even at `p=0`. Until the second buffer holds its part of a batch, "
        "which here is all 32 rows, everything comes from the first. So the control begins with "
        "31 batches of nothing but old data. The new robot seldom visits the cells whose values "
        "they raised, so these stay wrong.\n\nThe first buffer should be the one that "
        "you are willing to fall back on. Here that is the new one: "
        "`rl.sample_mixed(new, old, 32, p=1 - old_share)`."
    )
    return hint_and_answer(hint, answer)
