"""Lesson 06's prediction."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Is random eviction fair?"""
    return quiz(
        "A buffer with 10 slots is full. To be fair to old and new alike, you let each new item "
        "overwrite a **random** slot. After 10 more items, how many of the first 10 are left, on "
        "average?",
        {
            "None": "That is first in, first out. Random writes often hit a slot that was "
            "already overwritten, and so spare another.",
            Right("About 3.5"): "An old item has to survive ten draws, each of which spares it 9 "
            "times in 10, and 0.9¹⁰ is 0.35. Random eviction is not fair: it forgets "
            "exponentially.",
            "5, since half of all items are old": "That would be fair. But every new item gets in, "
            "and the late ones face fewer draws. A fair rule has to turn some newcomers away.",
            "9": "That is after one new item. Each of the other nine gets a draw too.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    return bug_hunt(
        "ReplayBuffer",
        "stores_a_view",
        "The faster environment writes every observation into the same array. So the buffer holds"
        " 150 views of the latest one, and a network can fit one point perfectly. Use "
        "`torch.tensor(obs)`, which copies.",
    )
