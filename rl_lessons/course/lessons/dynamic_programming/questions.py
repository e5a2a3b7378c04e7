"""Lesson F3's predictions, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """How long does policy iteration take?"""
    return quiz(
        "The grid of the last lesson has 25 cells and 4 actions, so there are 4²⁵ ways to pick an "
        "action for each cell. That is about a million billion. We start from the policy that "
        "always goes right. How many improvements will it take to reach an optimal one?",
        {
            "One, since a greedy policy takes the best actions": "It takes the actions that are "
            "best if the *old* policy takes over afterwards. The new policy has new values, and "
            "those can make other actions best.",
            Right("Fewer than ten"): "Six. Each improvement works on all the cells at once, and "
            "each evaluation carries the news of it across the whole grid.",
            "Thousands, though far fewer than all the policies": "The argument above only rules "
            "out trying a policy twice. In practice it is very much quicker than that.",
            "It may never get there, since it can stick at a local optimum": "Hill climbing "
            "usually can. But with a table, a policy that cannot be improved in any one state is "
            "the best in every state. The next section shows why.",
        },
    )


def predict_bonus() -> Page:
    """What does a bonus for progress teach?"""
    return quiz(
        "An open field has a goal in one corner, which pays 1 and ends the episode. γ is 0.9. To "
        "help, we add a bonus of 0.3 for each step that gets nearer to the goal. Other steps still "
        "pay 0. What does the optimal policy now do?",
        {
            Right("It never enters the goal"): "Beside the goal, entering pays 1.3, and that is "
            "the end. Stepping away and back pays 0.3 every second step for ever, which is worth "
            "0.9 · 0.3 / (1 − 0.9²) = 1.42.",
            "It takes a longer way, and then enters the goal": "If a detour is worth taking once, "
            "it brings the agent back to the same state, where it is worth taking again.",
            "It goes straight to the goal, as before": "That is what we meant. But a step away "
            "costs nothing, and makes room for another step nearer.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the suspect."""
    return bug_hunt(
        "value_iteration",
        "stops_when_values_fall",
        "The change needs an `.abs()` before its `.max()`. On the lake no reward is negative, so "
        "values that start at 0 only rise. On the cliff they all fall, the largest change is −1, "
        "and the loop stops after one sweep. Mended, it gives the start −7.5, and walks along the "
        "edge.",
    )
