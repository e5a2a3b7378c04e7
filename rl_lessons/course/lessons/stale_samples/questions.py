"""Lesson L4's predictions, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Does PPO's ratio already correct for the sampler?"""
    return quiz(
        "The sampler draws the right token with probability 0.2, and the trainer would with 0.5. "
        "As is usual, the trainer gets `old_log_probs` by scoring the batch itself when it "
        "arrives. It then takes one step on the clipped loss. What is the mean gradient?",
        {
            "0.25, since the ratio corrects it": "It would, with the sampler's probability "
            "underneath. But both of this ratio's probabilities are the trainer's.",
            "0, since a ratio of 2.5 is clipped": "That would happen if `old_log_probs` were the "
            "sampler's, which is one reason to keep the two ratios apart. Here the 0.2 is never "
            "looked at.",
            Right("0.10, as with no ratio at all"): "The ratio is 0.5 / 0.5 = 1. Nothing is "
            "clipped, every plot of the ratios looks perfect, and the bias is all still there.",
            "0.12, with the ratio held at 1.2": "The clip does not hold a ratio at 1.2 and go on "
            "pushing. And this ratio never leaves the band: work out its two probabilities.",
        },
    )


def predict_length() -> Page:
    """What do many small errors come to?"""
    return quiz(
        "Rounding makes a typical token's ratio wrong by 3%, as often up as down. A completion has "
        "1,000 tokens. How far from 1 is a typical sequence ratio?",
        {
            "A factor of trillions": "That is 1.03 to the power 1,000, which needs every error to "
            "go the same way.",
            Right("A factor of 2 or 3, up or down"): "A sum of 1,000 independent errors is about "
            "√1000 ≈ 32 times as large as one. 32 · 0.03 is nearly 1, and e¹ is 2.7.",
            "About 3%": "That is one token's error, and a thousand of them are multiplied.",
            "Hardly at all, since the errors cancel": "They cancel in the *mean* of the "
            "log-ratios. The sequence ratio comes from their sum, whose spread grows.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the suspect."""
    return bug_hunt(
        "corrected_loss",
        "weights_carry_gradient",
        "Two things are detached that had no gradient anyway, and the one that matters is not. "
        "It must be `weights.detach()`. The gradient of w is w ∇log π, so the product rule gives "
        "w A (1 + log π) ∇log π. A completion's log π is below −1 whenever its chance is under "
        "37%, and then the push is reversed. A test of a loss must compare gradients, and not "
        "just values.",
    )
