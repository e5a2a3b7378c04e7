"""Graded problems on cloning a table, and on a policy's exact cost."""

from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist

_UNSEEN = "    unseen = "
_SHARES = "    return counts"
_LOOP = "    for _ in range(horizon):\n"

PROBLEMS = (
    Problem(
        find("clone_policy"),
        twists=(
            Twist(
                "Smooth the clone. Once the states with no label have been given the counts of all "
                "the labels, add $extra to every count, and only then work out the shares.",
                {_SHARES: "    counts = counts + $extra\n" + _SHARES},
                {"extra": (0.2, 2.0)},
            ),
            Twist(
                "Sharpen the clone. Raise every share to the power $power, and then divide each "
                "row by its new sum.",
                {_SHARES: "    counts = counts**$power\n" + _SHARES},
                {"power": (1.3, 3.0)},
            ),
            Twist(
                "Action 0 is the brake, and its labels matter more. Wherever labels are counted, "
                "each label 0 counts $times times.",
                {_UNSEEN: "    counts[:, 0] *= $times\n" + _UNSEEN},
                {"times": (1.5, 4.0)},
            ),
        ),
        mistakes={
            "repeats_counted_once": {"label] += 1": "label] = 1"},
            "unseen_rows_uniform": {"= counts.sum(0)": "= 1"},
            "rows_not_normalized": {" / counts.sum(1, keepdim=True)": ""},
        },
    ),
    Problem(
        find("expected_cost"),
        repair=True,
        twists=(
            Twist(
                "The learner errs. At every step, with probability $rate, it takes an action "
                "uniformly at random in place of the one from `policy`.",
                {
                    "    moves = ": "    policy = (1 - $rate) * policy + $rate / policy.shape[1]\n"
                    "    moves = "
                },
                {"rate": (0.1, 0.8)},
            ),
            Twist(
                "The engine stalls. At every step, with probability $stall, the state stays as it "
                "is, whatever the action. That step has its cost like any other.",
                {
                    _LOOP: "    moves = (1 - $stall) * moves + $stall * torch.eye(len(moves))\n"
                    + _LOOP
                },
                {"stall": (0.1, 0.8)},
            ),
            Twist(
                "A supervisor steps in. At every step, with probability $rescue, the step ends in "
                "state 0, whatever the state and the action.",
                {_LOOP: "    moves = (1 - $rescue) * moves\n    moves[:, 0] += $rescue\n" + _LOOP},
                {"rescue": (0.1, 0.8)},
            ),
        ),
        mistakes={
            "cost_before_the_step": {
                "    return total": "    return total + costs[start] - d @ costs"
            },
            "last_step_only": {"total + d @ costs": "d @ costs"},
            "moves_transposed": {"d @ moves": "moves @ d"},
        },
    ),
)
