"""Lesson L5's predictions, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """What do preferences leave unknown?"""
    return quiz(
        "With endless preferences, you fit a reward model perfectly. It gives one completion a "
        "score of -40. What does that say about the completion?",
        {
            "It is very bad": "Add 100 to the score of every completion of this prompt. No "
            "difference changes, so the model fits just as well, and now the score is 60.",
            "It is almost never chosen": "That depends on its rival. Against a completion that "
            "scores -45, it is chosen 99 times in 100.",
            Right("Nothing, until you see another score"): "Only differences enter the model, so "
            "preferences cannot fix the level of the scores. Each prompt can have its own.",
            "The fit has failed, since rewards are 0 or 3": "Scores of -40 for right answers "
            "and -43 for wrong ones would be a perfect fit.",
        },
    )


def predict_penalty() -> Page:
    """What does a weak penalty do with a good reward model?"""
    return quiz(
        "The reward model ranks a right answer above a wrong one nearly 9 times in 10. Now lower β "
        "to 0.02, so that the policy all but maximizes the score. What does it usually write?",
        {
            Right("A rare wrong answer, which the raters seldom or never saw"): "No data holds "
            "such a completion's score down. The highest of a thousand scores is likely to be one "
            "of the largest errors.",
            "A common wrong answer, which won its pairs by luck": "A common answer is in many "
            "pairs, so its luck averages out. Those are the scores that the model knows best.",
            "A mix, of which 9 in 10 are right": "That accuracy was measured on the reference "
            "policy's usual completions. The policy no longer writes those.",
            "The right answer that the raters chose most often": "That one scores well, but the "
            "policy wants the very highest score, and there are over a thousand other candidates.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the suspect."""
    return bug_hunt(
        "preference_loss",
        "softmax_twice",
        "`log_softmax` takes logits, and the scores already are logits, so delete `.softmax(0)`. "
        "The same slip is often made with `cross_entropy`, which has a softmax inside. With it, a "
        "pair can cost at most 1.31, however sure and wrong the model is. So the model gives up on "
        "the raters' slips, and drives the other pairs ever further apart. Accuracy looks only at "
        "the order of the scores, but RLHF divides them by β, so their size matters too.",
    )
