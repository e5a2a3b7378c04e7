"""Lesson 22's prediction, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import hint_and_answer
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Which piece of a checkpoint is missed the most?"""
    return quiz(
        "You stop this learner at step 400 and restore six of its seven pieces. The seventh starts "
        "as new. Which missing piece leaves the largest error 200 steps later?",
        {
            "<code>values</code>, the weights": "That is the worst at first, since the table is "
            "back at zero. But the buffer still holds all that the weights were learned from, and "
            "they are soon learned again.",
            "<code>adam</code>, the optimizer's averages": "They describe only recent gradients, "
            "so the next few gradients replace them well enough.",
            "<code>step</code>, and so the learning rate": "The learning rate jumps to five times "
            "what it was, which adds noise. But the noise is around the same answer as before.",
            Right("<code>replay</code>, the stored steps"): "The learner has no memory of how sure "
            "it was. It fits its good weights to the few steps in the new buffer, and what 400 "
            "steps had taught it is overwritten.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    hint = "Print the sorted names. What changed about the number at step 1,000?"
    answer = (
        "Names are sorted as text, one character at a time, so `step_900.pt` comes after "
        "`step_1200.pt`. Every night resumes from step 900 and does the same work again. A short "
        "test never shows it, because all its step numbers have the same length.\n\n"
        "Compare numbers: `max(files, key=lambda file: int(file.stem[5:]), default=None)`, "
        "where `[5:]` drops `step_`. The library pads its numbers with zeros, so that both orders "
        "agree. The time at which a file was changed is a poor guide, since copying the folder can "
        "reset it."
    )
    return hint_and_answer(hint, answer)
