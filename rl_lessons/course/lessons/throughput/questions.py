"""Lesson 23's prediction, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import hint_and_answer
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Can ten times the arithmetic take less time?"""
    return quiz(
        "You need the returns of one episode of 1,024 steps, in PyTorch, on one core of a CPU. One "
        "method walks back through it once. Another goes over the whole tensor ten times, and "
        "does more than ten times the arithmetic. Which finishes first?",
        {
            Right("The second, by a long way"): "The walk makes thousands of calls that each "
            "compute one number. The ten passes make a few dozen, and a call on a thousand numbers "
            "costs little more than a call on a single number.",
            "They are about level": "There is a batch size at which they are, but it is far larger "
            "than one episode.",
            "The first, unless there is a GPU": "The second is known as a parallel method, so this "
            "is a natural guess. But it needs no second core to win here.",
            "The first, by about ten times": "That would be so if arithmetic were what took the "
            "time. For thousands of episodes side by side it is, and there the first does win.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    hint = "When `device.run` returns, is its work done? What does `device.item` need first?"
    answer = (
        "The update only *queues* its work, so its clock stops almost at once. Reading the loss "
        "has to wait for that work, and gets the blame. Without the logging, the next line that "
        "needs a result would wait instead.\n\n"
        "Call `device.synchronize()` after `stage()`, before you read the clock. On a real GPU "
        "it is `torch.cuda.synchronize()` or `torch.mps.synchronize()`. The update then shows its "
        "true share. Take the call out again for training, where you want the CPU to run ahead."
    )
    return hint_and_answer(hint, answer)
