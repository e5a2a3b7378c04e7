"""Lesson F6's predictions, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Is the whole gradient better than half of it?"""
    return quiz(
        "Give both methods endless data, small steps and a whole table, so that the true values "
        "are within reach. Which of them ends at the true values?",
        {
            "Only the full gradient, since only it really minimizes the loss": "It does minimize "
            "it. But the true values do not have the least loss: even they have a TD error at "
            "nearly every step, by the luck of the jump.",
            "Both, at different speeds": "They would if each state had only one possible step. "
            "Here a jump is random, and the two settle in different places.",
            Right("Only the semi-gradient"): "It stops where each state's TD errors average to 0, "
            "and that is the Bellman equation. The full gradient also tries to make them small.",
        },
    )


def predict_baird() -> Page:
    """Can a learner that could be exactly right go wrong without limit?"""
    return quiz(
        "Every reward is 0, the weights could make every value exactly right, and the ratios are "
        "correct. We run semi-gradient TD with a tiny step size, for as long as you like. What "
        "becomes of the values?",
        {
            Right("They grow without limit"): "And at every step size. A smaller one only makes it "
            "take longer.",
            "They wander, because ratios of 0 and 7 are so noisy": "They are noisy, but a tiny "
            "step size averages that away. The trouble is in the mean update.",
            "They settle, but on the wrong numbers": "That is what too few features do, and these "
            "are enough. If it settled at all, it would be at 0.",
            "They go to 0, slowly": "A table's would. But here a step toward the target also "
            "moves the target, and moves it away.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the suspect."""
    return bug_hunt(
        "fit_values",
        "column_against_row",
        "`net(next_obs)` needs a `.squeeze(-1)` too. Without it `targets` is `[B, B]`, and each "
        "state is trained toward the next value of every state in the batch. That mean is the "
        "same for each, so all that is left of a state's own target is its reward.",
    )
