"""Lesson F4's predictions, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """How far does TD's news travel in one episode?"""
    return quiz(
        "TD starts from a table of zeros, with a step size of 1. Its first episode walks the 15 "
        "steps to the goal with no random action, so its return is −15. What does TD now think "
        "that the start is worth?",
        {
            "−15": "That is Monte Carlo's answer. TD updated the start after the first step, and "
            "did not go back to it.",
            Right("−1"): "The target was the reward, −1, plus the next cell's value, which was "
            "still 0. The same goes for every cell. A second such episode makes it −2, and the "
            "start needs 15 of them to hear how far away the goal is.",
            "Still 0, since only the last cell has seen the goal": "That would be so if only the "
            "last step paid. Here every step pays −1, and each target has its own reward in it.",
        },
    )


def predict_returns() -> Page:
    """Does the better policy earn more?"""
    return quiz(
        "Q-learning has found the best route, and SARSA a longer one. Both go on learning, with a "
        "random action one time in ten. Which earns more in these episodes?",
        {
            Right("SARSA, by a wide margin"): "It earns about −25 an episode, and Q-learning about "
            "−50. SARSA's values include its own random actions, so it leaves room for them.",
            "They earn about the same: the falls make up for the shorter route": "The detour costs "
            "about 4, and one fall costs 100. It would take very few falls to even that out.",
            "Q-learning, since its policy is optimal": "Its greedy policy is. But that is not the "
            "policy that is acting, and on the edge one random action in four is a fall.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the suspect."""
    return bug_hunt(
        "q_learning",
        "reseeded_every_episode",
        "`env.reset(seed=seed)` is inside the loop. It restarts the lake's generator, so the first "
        "step of every episode slips the same way, and so does the second, and so on. Seed one "
        "`reset` before the loop, and give the others no seed. The cliff could not show this, "
        "since nothing in it is random.",
    )
