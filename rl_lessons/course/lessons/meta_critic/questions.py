"""Lesson 21's prediction, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """What has the learned loss become, once everything has settled?"""
    return quiz(
        "Hold the critic still, with its peak a little to one side of the truly best action. "
        "Train the actor and the learned loss together until neither changes. What has the "
        "learned loss become?",
        {
            "A correction, which pulls the actor to the truly best action": "It has no way to "
            "know where that is. Its only judge is L, which is the same mistaken critic.",
            "A steady push towards the critic's peak": "It is at first. But a push that went on "
            "would carry the actor past the peak, and the meta-loss would then count against it.",
            Right("Flat: it no longer does anything"): "Once the actor is at the bottom of L, any "
            "push makes the trial step worse. The best that the learned loss can do is to vanish.",
            "They never settle, since a harder push always helps more": "Only up to the push "
            "that lands on the peak, and that one shrinks as the actor gets closer.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    return bug_hunt(
        "meta_loss",
        "nothing_subtracted",
        "Subtract the judge's loss after a step on `own` alone. That term does not depend on φ, "
        "so it looks safe to drop, and *outside* the tanh it would be. But it is inside, where it "
        "keeps the argument near 0. At 30, tanh is flat.",
    )
