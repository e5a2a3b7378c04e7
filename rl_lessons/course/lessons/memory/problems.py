"""Graded problems on the belief state, and on a gated memory."""

from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist

_IF = "        if sign != 0:\n"
_UPDATE = "        hidden = keep[t]"
_START = "    after = []\n"

PROBLEMS = (
    Problem(
        find("belief"),
        twists=(
            Twist(
                "The prize may move. Before every step, blank or not, it changes sides with "
                "probability $chance.",
                {
                    _IF: "        moved = $chance * (left - right)\n"
                    "        right, left = right + moved, left - moved\n" + _IF
                },
                {"chance": (0.05, 0.6)},
            ),
            Twist(
                "Some signs are painted by a prankster. With probability $share a sign points "
                "either way at random, and otherwise it is as reliable as you are told.",
                {"    for sign": "    reliability += $share * (0.5 - reliability)\n    for sign"},
                {"share": (0.2, 0.8)},
            ),
            Twist(
                "Blank walls are evidence. A blank is $times times as likely if the prize is on "
                "the right as if it is on the left. Weigh the signs as before.",
                {_IF: "        if sign == 0:\n            right = right * $times\n" + _IF},
                {"times": (1.2, 2.5)},
            ),
        ),
        mistakes={
            "blank_counts_as_left": {"if sign != 0:": "if True:"},
            "prior_left_out": {"prior, 1 - prior": "0.5, 0.5"},
            "belief_not_normalized": {"right / (right + left)": "right"},
        },
    ),
    Problem(
        find("gated_memory"),
        repair=True,
        twists=(
            Twist(
                "The memory leaks. At the start of every step, the hidden state is first "
                "multiplied by $leak.",
                {_UPDATE: "        hidden = $leak * hidden\n" + _UPDATE},
                {"leak": (0.2, 0.9)},
            ),
            Twist(
                "Bound what is written, as a GRU does. Each input x is first replaced by "
                "tanh($gain x).",
                {_START: "    inputs = torch.tanh($gain * inputs)\n" + _START},
                {"gain": (0.3, 2.0)},
            ),
            Twist(
                "The gate never opens fully. Each `keep` is first replaced by "
                "keep + $floor (1 - keep).",
                {_START: "    keep = keep + $floor * (1 - keep)\n" + _START},
                {"floor": (0.1, 0.7)},
            ),
        ),
        mistakes={
            "input_not_gated": {"(1 - keep[t]) * inputs[t]": "inputs[t]"},
            "gate_upside_down": {
                "* hidden + (": "* inputs[t] + (",
                "]) * inputs[t]": "]) * hidden",
            },
            "states_before_the_step": {
                "    after = []": "    after = [hidden]",
                "stack(after)": "stack(after[:-1])",
            },
        },
    ),
)
