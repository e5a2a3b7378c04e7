"""Lesson 00's prediction."""

from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """What does seeding fix?"""
    return quiz(
        "You seed Python, numpy and torch. Then you make an environment, reset it, and play "
        "`env.action_space.sample()`. You run all that twice. What is the same both times?",
        {
            Right("Neither the start nor the actions"): "The environment has a generator of its "
            "own, and its action space has another. Each needs its own seed.",
            "The start, but not the actions": "That is what you get once you add "
            "`env.reset(seed=0)`. Without it the start differs too.",
            "Everything": "Those are the *global* generators. The environment does not use them.",
        },
    )
