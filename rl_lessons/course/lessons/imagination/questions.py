"""Lesson 19's prediction, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """What does an actor do when the chance of ending carries no gradient?"""
    return quiz(
        "The model is **perfect**, and the actor climbs the gradient of its dreamed return. The "
        "chances of falling are in that return, but they are detached, since they stand where "
        "the constant flags used to. Every return is exactly right. Where does the actor end up?",
        {
            Right("Over the edge, as far out as it can get"): "Further out pays more, and autograd "
            "sees that. Further out is also riskier, but autograd treats the risk as a constant.",
            "At the edge, where the chance of falling is a half": "Near the edge little of the "
            "future is left, so the gradient is weaker. It still points outwards.",
            "At the best spot, but more slowly": "That would be so if the gradient were only "
            "shorter. But the part that was cut is the only one that says *stop*.",
            "At the best spot, a little before the edge": "That is where the return is highest, "
            "but the actor never compares two returns. It sees only the gradient.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    return bug_hunt(
        "dream",
        "states_before_the_step",
        "Store `reached`, not `state`. The return needs the value of where each step *led*. For "
        "an agent that stands still the two are the same, so that test could not fail.",
    )
