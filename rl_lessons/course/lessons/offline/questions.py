"""Lesson 28's predictions, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Which data helps?"""
    return quiz(
        "Q-learning has failed on 20 deliveries. Which of these would help it most?",
        {
            Right("Swapping them for twenty by couriers who mostly move at random"): "They are far "
            "worse at the job, but they try nearly everything, walls included.",
            "A thousand more deliveries by the same couriers": "They would repeat the same two "
            "routes. Every action that is a guess now would still be a guess.",
            "Swapping them for twenty by a perfect courier": "That data holds a single "
            "route, so there is even more to guess. It would be ideal for cloning.",
            "Training for longer": "No row of the data is about the guessed actions, so no amount "
            "of training on it corrects them.",
        },
    )


def predict_stitching() -> Page:
    """Can the learner beat its data?"""
    return quiz(
        "Every delivery in the data took 14 steps. If a learner may use only actions that the data "
        "holds, in the cells where it holds them, how short can its route be?",
        {
            "14 steps: it cannot beat its data": "It cannot use a step that the data lacks. But "
            "must all its steps come from the same delivery?",
            "11 steps: it can save half a detour": "A detour is taken whole or not at all. Look "
            "at what each courier does before J, and after it.",
            Right("8 steps"): "One courier goes straight from S to J, and the other from J to G. "
            "Every step of the best route is in the data, though nobody drove it.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the suspect."""
    return bug_hunt(
        "td3_bc_loss",
        "scale_not_detached",
        "It must be `q.abs().mean().detach()`. The loss has the very same value either way, so no "
        "test of its value could tell. And on an expert's data a clone does well, so the returns "
        "did not tell either.",
    )
