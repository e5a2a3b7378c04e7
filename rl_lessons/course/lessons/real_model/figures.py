"""Lesson L7's pictures and widgets. All are drawn from the stored runs, and need no model."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.course.kit.building.diagram import diagram
from rl_lessons.course.kit.explorer import Explorer, choice, slider
from rl_lessons.course.kit.panels import BARE, xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, RIGHT, THIRD, WRONG, picture

from .stored import GROUP, MASKS, PADDED, SIDES, accuracy, record, step_rewards, stored
from .task import exact_reward, questions, sloppy_reward, words_of

_EOS, _GREY = "<|im_end|>", "#666666"


def _write(ax: Axes, x: float, y: float, text: str, colour: str = EXACT, **style: Any) -> None:
    """A model may write anything, so a dollar sign must not start a formula."""
    style = {"va": "center", **style}
    ax.text(x, y, text, color=colour, parse_math=False, **style)


def _quoted(text: str, most: int) -> str:
    shown = ascii(text)
    return shown if len(shown) <= most else f"{shown[: most - 1]}…"


def opening() -> Picture:
    """The first held-out questions, with the replies before and after training."""
    before, runs, rows = stored("before"), stored("exact"), 8

    def draw(table: Axes, bars: Axes) -> None:
        table.get_gridspec().set_width_ratios([2.4, 1])  # type: ignore[union-attr]
        for x, title in ((0, "the three words"), (0.33, "before"), (0.8, "after")):
            _write(table, x, -1, title, weight="bold")
        for row, (chat, answer) in enumerate(questions("held out")[:rows]):
            _write(table, 0, row, ", ".join(words_of(chat)))
            for x, examined in ((0.33, before), (0.8, runs[0])):
                text = examined["replies"][row]
                colour = RIGHT if exact_reward(text, answer) else WRONG
                _write(table, x, row, _quoted(text, 34), colour)
        scores = [accuracy(run) for run in runs]
        bars.bar([0, 1], [accuracy(before), float(np.mean(scores))], 0.7, color=[FAINT, THIRD])
        bars.plot(np.linspace(0.8, 1.2, len(runs)), scores, "o", color=RIGHT)

    sides = {"xticks": [0, 1], "xticklabels": ["before", f"after\n({len(runs)} seeds)"]}
    return picture(
        draw,
        {**BARE, "xlim": (0, 1), "ylim": (rows - 0.5, -1.5)},
        xy("", (-0.6, 1.6), "share of replies that are right", (0, 1.04), **sides),
        alt="A table of replies to 'Pick the animal'. Before training, the model often lists the "
        "words or rambles. Afterwards it names the animal and stops. A bar shows the rise.",
    )


def loop() -> Picture:
    """The loop's parts, with the name of what the reader writes for each."""
    return diagram(
        {
            "prompts": (0, 0, "1. encode_chats"),
            "sampler": (1, 0, "2. sample_completions"),
            "reward": (2, 0, ""),
            "model": (0, 1, ""),
            "trainer": (1, 1, "3. completion_log_probs"),
            "loss": (2, 1, "4. group_loss"),
        },
        [
            ("prompts", "sampler", "ids, mask"),
            ("sampler", "reward", "texts"),
            ("sampler", "trainer", "completions"),
            ("reward", "loss", "rewards"),
            ("trainer", "loss", "log π"),
            ("trainer", "model", "gradient"),
            ("model", "sampler", "     weights"),
        ],
        alt="Prompts go to the sampler. Its completions go to the reward and to the trainer, which "
        "meet in the loss. The gradient changes the model, from which the sampler draws.",
    )


def padding() -> Explorer:
    """Three prompts as the model gets them, and what the trained model really replied."""
    tokens, replies = (record()["paddings"][name] for name in ("tokens", "replies"))
    answers, width = [answer for _, answer in questions("held out")], max(map(len, tokens))
    by_length = sorted(range(PADDED), key=lambda row: len(tokens[row]))
    shown = by_length[-1], by_length[-3], by_length[0]

    def draw(ax: Axes, side: str, mask: str) -> str:
        texts = replies[f"{side}, {mask}"]
        for y, row in enumerate(shown):
            real = [(token, True) for token in tokens[row]]
            pads = [(_EOS, False)] * (width - len(real))
            boxes = pads + real if side == "left" else real + pads
            seen = [dict(zip(MASKS, (x, t != _EOS, True), strict=True))[mask] for t, x in boxes]
            faces = ["#d9ecf8" if x else "#e4e4e4" for x in seen]
            edges = [
                "white" if x == is_real else WRONG
                for x, (_, is_real) in zip(seen, boxes, strict=True)
            ]
            ax.bar(range(width), 0.92, 0.88, bottom=y - 0.46, color=faces, ec=edges, lw=2)
            for x, (token, _) in enumerate(boxes):
                name = token.replace(" ", "␣").replace("\n", "\\n")
                _write(ax, x, y, name, EXACT if seen[x] else _GREY, rotation=90, ha="center")
            colour = RIGHT if exact_reward(texts[row], answers[row]) else WRONG
            _write(ax, width - 0.2, y, _quoted(texts[row], 20), colour)
        right = round(PADDED * accuracy({"replies": texts}))
        padded = sum(len(row) < width for row in tokens)
        return f"The trained model gets {right} of {PADDED} questions right. {padded} are padded"

    key = "blue: attended to    grey: masked    orange edge: wrongly so    ␣ is a space"
    return Explorer(
        draw,
        {**BARE, "xlim": (-0.6, width + 6.5), "ylim": (2.5, -0.5), "xlabel": key},
        controls={"side": choice("padding side", SIDES), "mask": choice("attention mask", MASKS)},
        alt="Three prompts as rows of tokens, with their padding and attention mask, and beside "
        "each the reply of the trained model.",
    )


def training(reward: str = "exact") -> Explorer:
    """Each step's completions, in the first stored run with the "exact" or the "sloppy" reward."""
    run, pairs = stored(reward)[0], questions("training")
    paid = step_rewards(run, {"exact": exact_reward, "sloppy": sloppy_reward}[reward])
    right, steps = step_rewards(run, exact_reward).mean(1), np.arange(1, len(paid) + 1)

    def draw(curves: Axes, table: Axes, step: int) -> str:
        if reward == "sloppy":
            curves.plot(steps, paid.mean(1), "--", color=WRONG, label="sloppy reward")
        curves.plot(steps, right, color=RIGHT, label="exact reward")
        curves.axvline(step, color=FAINT, zorder=0)
        groups = paid[step - 1].reshape(-1, GROUP)
        advantages = (groups - groups.mean(1, keepdims=True)).ravel()
        for n, (row, text) in enumerate(run["samples"][step - 1]):
            y, advantage = n + 0.5 * (n // GROUP), advantages[n]
            if n % GROUP < 3:
                _write(table, 0, y, words_of(pairs[row][0])[n % GROUP])
            colour = _GREY if advantage == 0 else RIGHT if advantage > 0 else WRONG
            _write(table, 0.19, y, _quoted(text, 32), colour)
            _write(table, 1, y, f"{advantage:+.2f}" if advantage else "0", colour, ha="right")
        silent = int((groups == groups[:, :1]).all(1).sum())
        return (
            f"Step {step}: the mean reward is {groups.mean():.2f}. Groups with no signal: {silent}"
        )

    top, title = 1.05 * max(1, paid.mean(1).max()), "words, completions and advantages"
    return Explorer(
        draw,
        xy("step", (0.7, len(paid) + 0.3), "mean over the step", (0, top), xticks=steps[1::2]),
        # The last rows run on below the panel, beside the curves' legend.
        {**BARE, "xlim": (0, 1), "ylim": (13.5, -0.7), "title": title},
        controls={"step": slider("step", 1, len(paid), 1, 2 if reward == "exact" else len(paid))},
        alt=f"The mean {reward} reward at each step of a real run, and the sixteen completions of "
        "one step, each with its advantage.",
        height=4.45,
        play="step",
    )
