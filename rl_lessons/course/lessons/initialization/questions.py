"""Lesson 14's predictions, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import hint_and_answer
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Would a log of the activations show a network that ignores its input?"""
    return quiz(
        "To find out what is wrong with the flat networks, you log the **size** of each hidden "
        "layer's output, as its root mean square over a batch. What does that do from layer 1 to "
        "layer 12?",
        {
            "It drops to exactly 0 where all the ReLUs are off": "About half of the units are on "
            "in every layer. The trouble is that it is the same half for every input.",
            Right("It falls for a few layers, and then holds steady"): "Each layer's biases top it "
            "up, so the log looks healthy. But biases know nothing about the input, and the part "
            "that does keeps shrinking.",
            "It grows without limit": "That takes weights that are too large. The flat lines in "
            "the picture are all close to 0.",
            "It shrinks all the way, toward 0": "That would be easy to spot, and it is what the "
            "weights alone would do. But a linear layer has biases too.",
        },
    )


def predict_clip() -> Page:
    """Does a tighter limit make Adam's steps smaller?"""
    return quiz(
        "You train with Adam. The gradient's norm is always near 1, and you clip it to **0.01**. "
        "How long are the steps now?",
        {
            Right("About as long as before"): "Adam divides the gradient by its usual size, so a "
            "factor that is always the same cancels. The limit matters only for a gradient that is "
            "unlike the others.",
            "A tenth as long": "Adam does take a square root, but of the mean *square*, which "
            "has become 10,000 times smaller.",
            "A hundredth as long": "That is true of plain gradient descent. Adam divides by the "
            "size of recent gradients, and those were clipped too.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    hint = "Print the norm of `head.weight` after each of the two calls."
    answer = (
        "The second call goes through every linear layer in `net`, and the head is one of them. "
        "It overwrites the small weights with large ones. Swap the two calls, so that the special "
        "case comes last.\n\n"
        "The sign is there before any training: the first entropy in the log of a policy with "
        "$n$ actions should be $\\log n$."
    )
    return hint_and_answer(hint, answer)
