"""Lesson 18's prediction, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import hint_and_answer
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Which noise does more harm, and does the loss show it?"""
    return quiz(
        "We train one encoder on films with flicker, and one on films with wallpaper. Each has to "
        "pick a frame's successor from among frames of other episodes. Which gets the lower loss, "
        "and which learns more about the rod's angle?",
        {
            "Wallpaper wins both, since a steady background is easy to ignore": "It does get "
            "the lower loss, but not by being ignored. It is the best clue to the successor.",
            "Flicker gets the lower loss, and wallpaper learns the angle better": "Flicker never "
            "helps to match two frames, so it cannot lower the loss. Wallpaper can.",
            "Flicker wins both": "Flicker only ever gets in the way of matching two frames. "
            "Wallpaper is the same in both of them, and different in all the wrong candidates.",
            Right("Wallpaper gets the lower loss, and flicker learns the angle better"): "The "
            "wallpaper identifies the episode, which is enough to win the game. It is an even "
            "better clue than the rod, which moves. Flicker is no clue, and gets ignored.",
            "They tie, since the noise is equally strong": "A single frame cannot tell you which "
            "kind of noise it has. But this loss is about pairs of frames.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    hint = "What are the largest and the smallest numbers that `cross_entropy` is given here?"
    answer = (
        "`cross_entropy` takes logits, and applies the softmax itself. Given chances, it treats "
        "them as logits between 0 and 1, so the partner can never be more than e times as likely "
        "as a stranger. The loss cannot fall below log(1 + (N − 1)/e), which is less than 1 under "
        "that of guessing. Remove both calls of `softmax`."
    )
    return hint_and_answer(hint, answer)
