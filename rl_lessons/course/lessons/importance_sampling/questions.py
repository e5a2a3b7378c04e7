"""Lesson F5's predictions, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """How much should a reward count?"""
    return quiz(
        "The behaviour policy pulled arm 2 one time in five. The target policy would pull it four "
        "times in five. You will multiply each logged reward by a number, and then take the mean "
        "of the log. What should arm 2's rewards be multiplied by?",
        {
            "0.8, the target policy's probability": "That forgets that the log is already uneven. "
            "Arm 2 would make up 0.2 · 0.8 = 0.16 of the mean, where we want 0.8.",
            "0.25, since it was pulled a quarter as often": "That is upside down. Arm 2 is too "
            "rare in the log already, and this makes it rarer.",
            Right("4"): "The target policy would have pulled it four times as often, so each "
            "logged pull has to stand for four: 0.2 · 4 = 0.8.",
            "5, to undo the one time in five": "That is half of it. It makes arm 2 count as if it "
            "had been pulled every time, and the target policy pulls it only 0.8 of the time.",
        },
    )


def predict_horizon() -> Page:
    """What does a longer episode cost?"""
    return quiz(
        "With sessions of 5 steps, a log of 1,000 gives an ordinary estimate with a standard "
        "deviation of about 12% of the value. Now make the sessions 20 steps long, with the same "
        "two policies. How many does it take to be as precise?",
        {
            Right("Nearly two million"): "The estimate rests on sessions in which the coin chose "
            "the fitting action nearly every time, and each step makes those rarer. Twenty fitting "
            "actions in a row come up once in a million sessions.",
            "About 16,000": "It grows faster than any power of the horizon. Each further step "
            "multiplies the mean squared weight by the same number, 1.64.",
            "About 4,000": "That would be so if the steps' errors added up. But the ratios "
            "multiply.",
            "Fewer, since each session holds more steps": "That is so when you can run the policy "
            "itself. Here every further step is one more chance for the coin to do something that "
            "the new tutor would not.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the suspect."""
    return bug_hunt(
        "importance_sampling",
        "log_ratios_averaged",
        "To multiply ratios is to add their logarithms, so `.mean(0)` must be `.sum(0)`. Neither "
        "test could see it: with one step the mean is the sum, and with equal policies every "
        "logarithm is 0. And a steady estimate need not be a right one. Weights that are all 1 "
        "have the best effective sample size of all, and correct nothing.",
    )
