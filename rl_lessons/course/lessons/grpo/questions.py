"""Lesson L2's predictions, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """What does a baseline that includes its own reward do?"""
    return quiz(
        "Each reward is a part of the group's mean, so this baseline does depend on the completion "
        "that it judges. With groups of 2, what is the mean of our gradient?",
        {
            "The exact gradient": "That needs a baseline that is independent of the completion. "
            "Here half of the baseline is the completion's own reward.",
            Right("Half of the exact gradient"): "With two rewards, r₁ - (r₁ + r₂) / 2 is half of "
            "r₁ - r₂. The other reward is a proper baseline, so only the half is amiss.",
            "Zero": "That is so for a group of 1, where each reward is its own baseline. With 2, "
            "the better one is still pushed up.",
            "Something that points another way": "Lesson 01's mistake did, because it compared the "
            "steps of one episode with each other. Here a completion has a single reward, and "
            "every reward loses the same share of itself.",
        },
    )


def predict_length() -> Page:
    """What does a mean over each completion teach?"""
    return quiz(
        "The prompt is 3, and the model has written `2 2`. Whatever it writes now, the reward is "
        "0. Each completion's loss is divided by its own length. What does the model learn to do "
        "from here?",
        {
            Right("Keep writing"): "All the endings are pushed down, and the short ones hardest. "
            "Their chances must add up to 1, so the long ones gain.",
            "Nothing, since every ending pays the same": "That is what the exact gradient says. "
            "But equal advantages are no longer equal once they are divided by unequal lengths.",
            "Stop at once": "That would take a reason to prefer short wrong completions. Their "
            "advantage is negative, and a small divisor makes it more so.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the suspect."""
    return bug_hunt(
        "masked_mean",
        "mean_of_means",
        "Each micro-batch is divided by its own number of tokens, and then all count alike. So a "
        "token among short completions weighs more than one among long completions, which is the "
        "sequence mean again. Replace `/ 4` by `* mask[rows].sum() / mask.sum()`, so that every "
        "token is divided by the count of the whole batch. The test could not see it, since "
        "completions of one length give every micro-batch the same count.",
    )
