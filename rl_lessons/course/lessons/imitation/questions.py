"""Lesson 27's predictions, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """What does a longer drive cost?"""
    return quiz(
        "A better clone errs once in a thousand steps. On drives of 50 steps, it spends 1.2 steps "
        "off the centre on average. How many on drives of 100?",
        {
            "About 50": "Only one drive in ten has any error at all, and the other nine cost "
            "nothing.",
            Right("About 4.8"): "There are twice as many errors, and after each the car stays off "
            "the centre for the rest of a drive that is twice as long.",
            "About 2.4": "That counts twice as many errors, and would be right if each cost the "
            "same as before. How long does the car stay off the centre after one?",
            "Still about 1.2": "The error rate is the same, but there are twice as many steps at "
            "which to err.",
        },
    )


def predict_labels() -> Page:
    """Which labels help?"""
    return quiz(
        "The clone has 100 labels, an error rate of 2%, and a cost of 48. You can afford 800 more "
        "labels. Which purchase lowers its cost most?",
        {
            "Eight more drives by the expert": "That is 800 more copies of the one thing that it "
            "already knows: in the centre, go straight.",
            Right("Eight drives by the clone, with the expert saying what she would do"): "The "
            "clone finds the states in which it needs help, and the expert supplies the help.",
            "Eight drives by the clone, with its own actions as labels": "Those drives reach the "
            "other lanes, but the labels there say to go straight, as it already does.",
            "None can help, unless the error rate falls": "It will err just as often. But an "
            "error can cost one step, and not the rest of the drive.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the suspect."""
    return bug_hunt(
        "dagger",
        "own_actions_as_labels",
        "The expert is asked only about the demonstration. Each round must add `expert(visited)`, "
        "and not `actions`. This is an easy slip, since every other agent stores the action that "
        "it took. Here the learner even copies its own swerves, so its errors add up from round "
        "to round.",
    )
