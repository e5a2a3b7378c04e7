"""Lesson 25's predictions, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import hint_and_answer
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """How far does one frame get you?"""
    return quiz(
        "The agent is shown only the newest frame. It may have as large a network as it likes, and "
        "train for as long as it likes. What is the best mean return that it can reach?",
        {
            "1, given enough training": "Training can only find what is in the observation. Four "
            "balls with four different headings give the very same picture.",
            "0.5, since it can at least tell up and down from left and right": "Two frames in an "
            "unknown order would tell it that much. A single dot has no direction at all.",
            Right("0.25"): "The four balls that give the same picture must all get the same "
            "action, and it is right for just one of them. That is no better than guessing.",
            "0": "Even a blind guess is right one time in four.",
        },
    )


def predict_reshape() -> Page:
    """Is the right shape enough?"""
    return quiz(
        "A frame has the shape [10, 10, 3], and the network wants [3, 10, 10]. You call "
        "`frame.reshape(3, 10, 10)`. What happens?",
        {
            "It works: the shape is right": "The shape is, and that is the trap. `reshape` keeps "
            "the numbers in the order in which they lie, which is red, green, blue, red, green…",
            "PyTorch raises an error": "Both shapes hold 300 numbers, which is all that `reshape` "
            "asks. Nothing will warn you.",
            "The picture is turned on its side": "That is what swapping height and width would do, "
            "and a network could learn from it just as well. This is worse.",
            Right("It runs, on a scrambled picture"): "The first 100 numbers become channel 0. "
            "They are all three colours of the top third of the frame, stretched to fill it.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the suspect."""
    return hint_and_answer(
        "Compare the two frames of one stack. How many tensors does the function ever draw on?",
        "`frames.append(screen)` keeps the screen itself, and not the picture that is on it. The "
        "next step draws over it, so the stack is the newest frame twice, and no network of any "
        "size can beat 0.25. Append `screen.clone()`. The shape was right and so was the newest "
        "frame, so both tests passed.\n\nSimulators often draw every frame into the same "
        "memory, to save time. Whatever keeps an observation must copy it, as the library's "
        "buffers do.",
    )
