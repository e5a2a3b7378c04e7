"""Lesson 09's prediction, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import hint_and_answer
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Are fair windows a fair sample of steps?"""
    return quiz(
        "The walker gets across 36% of the time. You store a million of its steps, draw evenly "
        "from all the windows of 8 that stay inside one episode, and learn values from every step "
        "in them. What chance of getting across does the learner arrive at?",
        {
            "About 36%, since every stored step is true": "That is the answer for single steps. "
            "Every step in a window is true as well, but a step's chance of being in one depends "
            "on what happened in it.",
            "About 50%, since the shortest episodes are lost": "They are lost, and that alone "
            "would make it 51%. Now count the bars above a cross, and above a step in the middle "
            "of the longest episode.",
            Right("Over 80%"): "A step on which the ice holds lies in up to eight windows. A step "
            "on which it breaks lies in one at most. So most of the danger never reaches the "
            "learner.",
            "Close to 0, since the reward is so rarely drawn": "The rewarded step is drawn "
            "rarely, which makes learning slow. But whenever the learner does see the last cell, "
            "it sees what that cell pays.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for "Find the bug"."""
    hint = "A rollout is `[T, envs]`. Which step comes second once it is flattened?"
    answer = (
        "Flattening `[T, envs]` gives the first step of every environment, then the second of "
        "every environment, and so on. So a window hops from one cart to the next. Use "
        "`x.transpose(0, 1).flatten(0, 1)`, which lays the environments end to end.\n\nA few "
        "jumps remain, where one environment's last step meets the next one's first. Set "
        "`truncated` on the last row of a copy of the rollout before you flatten it, and none "
        "are left. If more rollouts are to follow, keep one `SequenceBuffer` for each environment "
        "instead, so that windows can run from one rollout into the next."
    )
    return hint_and_answer(hint, answer)
