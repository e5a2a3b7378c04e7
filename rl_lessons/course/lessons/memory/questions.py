"""Lesson 26's predictions, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """What can a policy do without a memory?"""
    return quiz(
        "Train PPO on the T-maze, with a very large network and for as long as you like. Its "
        "actor sees only the latest observation. What return does it reach?",
        {
            "1, given enough training": "Training changes the weights, which are the same in every "
            "episode. They cannot hold which way this episode's sign pointed.",
            "About 0.75, by choosing at random in a clever way": "Turn right with any probability "
            "q. The return is 0.5 · q + 0.5 · (1 - q), which is 0.5 for every q.",
            Right("0.5"): "At the junction its input is the same whichever side the prize is on, "
            "so its output is too. No size of network helps when the input lacks the answer.",
            "0, since it never learns the way": "It cannot do worse than guess. Whichever way it "
            "turns, the prize is there in half of the episodes.",
        },
    )


def predict_ends() -> Page:
    """What does a time limit do to the hidden state?"""
    return quiz(
        "A time limit truncates an episode. Lesson 03 taught that the task is not over, so the "
        "critic must bootstrap from `next_obs`. What should happen to the hidden state?",
        {
            "It is kept, since the task is not over": "The bootstrap is about the episode that "
            "was cut. The next step belongs to a new one, with a new sign and a new prize.",
            Right("The bootstrap uses it, and then it is reset"): "The value of `next_obs` needs "
            "the old episode's history. The new episode must have none of it.",
            "It is reset, and the bootstrap uses the empty one": "Then the critic judges "
            "`next_obs` as though it had never seen the sign, and gives the wrong value.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the suspect."""
    return bug_hunt(
        "unroll",
        "reset_a_step_early",
        "The reset comes before the flagged step, which here is the junction: the memory is wiped "
        "just as it is needed. Move the `torch.where` line to the end of the loop. The test passed "
        "because no episode ended in it. Resetting first is right in code whose flag marks an "
        "episode's first step, so look at what a flag means before you copy such a loop.",
    )
