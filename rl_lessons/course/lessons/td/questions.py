"""Lesson 04's prediction, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Real outcomes, or guesses from a table of zeros?"""
    return quiz(
        "Two learners start from a table of zeros and see the same ten episodes. Monte Carlo "
        "learns from how each episode really ended. One-step TD learns from its own table, one "
        "step on. Each gets the step size that suits it best. Whose table ends nearer the truth?",
        {
            "Monte Carlo, since its targets are right on average": "They are, but a target that is "
            "right on average can be far off every time. Each of these is −1 or 1, and all the "
            "steps of an episode share the same one.",
            "Monte Carlo, since in ten episodes TD's news travels only ten cells": "The news is "
            "that slow, and TD's middle cells are still about 0 at the end. But their true values "
            "are small too. The large values are near the exits, and TD learns those first.",
            "Neither: with the same data, they learn the same": "They read it differently. Monte "
            "Carlo never uses the fact that one cell leads to another, and TD uses little else.",
            Right("One-step TD, by a wide margin"): "Its error is about 0.25, and Monte Carlo's is "
            "over 0.4, which is not much better than the 0.55 of the zeros that they started from.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the suspect."""
    return bug_hunt(
        "n_step_returns",
        "bootstrap_a_step_too_near",
        "Inside the bracket, `value` needs a `gamma` of its own. Without it, one step in every n "
        "goes undiscounted. At n = 1 that is every step, so the table heads for the straight line "
        "of γ = 1. At n = 8 it is one step in eight, which looks like ordinary error.",
    )
