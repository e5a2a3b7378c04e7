"""Lesson 17's prediction, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """What does a small leftover bonus do to an agent that knows the way?"""
    return quiz(
        "An agent knows the whole maze. The goal pays 1 and ends the episode, there is no time "
        "limit, and γ is 0.99. Its predictor is not quite perfect, so a bonus of **0.02** is still "
        "added to the reward of every step, wherever it goes. What does the best policy do?",
        {
            "It takes the shortest path, since the bonus is the same everywhere": "That would be "
            "true if all policies collected the same number of bonuses. One that ends the episode "
            "collects fewer.",
            "It takes the shortest path, since the goal pays 50 times as much": "The goal pays "
            "once. The bonus is paid at every step, and at γ = 0.99 about 100 steps count.",
            "It dawdles for a while, and then goes in": "If waiting one more step is better now, "
            "it is better after that step too, since the agent then faces the very same choice.",
            Right("It never enters the goal"): "Staying out for ever is worth 0.02 / (1 − 0.99) = "
            "2. Going in is worth 1.02, and then there is nothing more.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    return bug_hunt(
        "scale_bonus",
        "one_sum_for_all_environments",
        "`flatten` lines up every environment's first step, then every second step, and so on. "
        "With 64 environments the sum then remembers less than two real steps. It climbs to its "
        "level almost at once and stays there, so its spread is too small and the bonus too large. "
        "Loop over `errors` itself, so that `running` is a row with one sum for each environment.",
    )
