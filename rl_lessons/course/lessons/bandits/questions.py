"""Lesson F1's predictions, and the answer to its bug hunt."""

from rl_lessons.course.kit.practice import bug_hunt
from rl_lessons.course.kit.quiz import Right, quiz
from rl_lessons.drawing.outputs import Page


def predict() -> Page:
    """Does a greedy agent get there in the end?"""
    return quiz(
        "A greedy agent starts with every estimate at 0, and has lunch at our five cafés a million "
        "times. Will it end up at the best one?",
        {
            "Yes, since averages settle on the truth": "An average settles only if it gets new "
            "rewards. The agent learns its favourite café's value to three decimals, and nothing "
            "at all about the others.",
            "Yes, since a bad lunch will sooner or later drive it on": "That can happen in the "
            "first few days. But after a hundred lunches at one café, a bad one hardly moves the "
            "average, and the average only has to stay above the other cafés' estimates.",
            Right("Probably not"): "It stays at the first café whose average keeps above 0, and "
            "only about one run in five ends at the best. An estimate that is too low is never "
            "corrected, because it keeps the agent from the very arm that would correct it.",
            "No, never": "It can be lucky. If the cafés that it tries first all disappoint, it "
            "gets as far as the best one, and will probably stay.",
        },
    )


def predict_drift() -> Page:
    """How long does a sample average take to notice a change?"""
    return quiz(
        "You have had 1,000 lunches at your café, and they average 1.5. Now the cook leaves, and "
        "its value drops to 0. The café next door is worth 0.5, and you know it. How many more "
        "lunches at yours until its sample average falls to 0.5?",
        {
            "It never will": "It will, since the old lunches become an ever smaller share of the "
            "average. But it takes a very long time.",
            Right("About 2,000"): "The total stays near 1,500, and 1,500 / 3,000 is 0.5. The "
            "longer the agent has been learning, the slower it is to change its mind.",
            "About 100": "It would still be 1.36. The old lunches outnumber the new ten to one.",
            "About 10": "You would notice by then, but the sample average would be 1.49. Each "
            "new lunch moves it only a thousandth of the way.",
        },
    )


def hunt() -> Page:
    """The hint and the answer for the suspect."""
    return bug_hunt(
        "epsilon_greedy_agent",
        "divides_by_all_pulls",
        "`n` counts the pulls of all the arms together. It needs one count for each arm: start "
        "with `N = np.zeros(arms)`, add 1 to `N[arm]`, and divide by that. The test with one arm "
        "could not see this, since there the two counts are the same.",
    )
