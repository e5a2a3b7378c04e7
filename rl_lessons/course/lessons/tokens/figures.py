"""Lesson L1's pictures and widgets."""

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.course.kit import language
from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider, switch
from rl_lessons.course.kit.panels import BARE, xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, RIGHT, THIRD_WRONG, WRONG, picture

from . import compute
from .compute import LONGEST_CAP, WORLD

_FIVE = WORLD.prompts.index(5)
_NAMES = ("EOS", "1", "2", "3")


def opening() -> Picture:
    """What the model writes for the prompt 5: at first, after RL, and after RL with no shift."""
    tables = {
        "before RL": WORLD.reference,
        "after RL": compute.trained("right"),
        "one index off": compute.trained("no shift"),
    }
    probs = [WORLD.log_probs(table)[_FIVE].exp() for table in tables.values()]
    paid = WORLD.rewards[_FIVE]

    def draw(*axes: Axes) -> None:
        for ax, chances in zip(axes, probs, strict=True):
            language.completion_tree(ax, WORLD, chances, paid)
        for ax in axes[::2]:  # the middle one's legend serves all three
            for key in list(ax.lines):
                key.remove()

    titles = [f"{name}: {p @ paid:.0%} right" for name, p in zip(tables, probs, strict=True)]
    return picture(
        draw,
        *(language.tree_panel(WORLD, title) for title in titles),
        alt="Three trees of everything that a model may write. Before RL few branches end in a "
        "right answer, and after it nearly all do. With one index off, most are still wrong.",
        height=4.1,
    )


def diagram() -> Picture:
    """One completion as an episode: its states, the policy in each, its actions and rewards."""
    written = (2, 3, WORLD.eos_id)

    def box(ax: Axes, x: float, y: float, text: str, colour: str) -> None:
        frame = {"boxstyle": "round,pad=0.45", "facecolor": "white", "edgecolor": colour}
        ax.text(x, y, text, ha="center", va="center", bbox=frame)

    def arrow(ax: Axes, start: tuple[float, float], end: tuple[float, float], colour: str) -> None:
        ax.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": colour, "lw": 1.8})

    def draw(ax: Axes) -> None:
        for y, name in ((3.5, "state"), (2.55, "policy"), (1.1, "next-token\nprobabilities")):
            ax.text(-1.5, y, name, va="center", weight="bold")
        for t, token in enumerate(written):
            x, prefix = 1 + 2.6 * t, written[:t]
            box(ax, x, 3.5, " ".join(["5:", *map(str, prefix)]), EXACT)
            arrow(ax, (x, 3.25), (x, 2.8), FAINT)
            box(ax, x, 2.55, "the model", FAINT)
            arrow(ax, (x, 2.3), (x, 1.9), FAINT)
            chances = WORLD.reference[_FIVE, WORLD.prefixes.index(prefix)].softmax(-1).tolist()
            for i, (name, chance) in enumerate(zip(_NAMES, chances, strict=True)):
                place, colour = x + 0.46 * (i - 1.5), RIGHT if i == token else FAINT
                ax.bar(place, 2.4 * chance, 0.38, bottom=0.5, color=colour)
                ax.text(place, 0.56 + 2.4 * chance, f"{chance:.2f}", ha="center")
                ax.text(place, 0.22, name, ha="center")
            arrow(ax, (x + 0.55, 3.5), (x + 1.95, 3.5), RIGHT)
            ax.text(x + 1.25, 3.65, f"action: {_NAMES[token]}", ha="center", color=RIGHT)
            ax.text(x + 1.25, 3.17, f"reward: {int(token == WORLD.eos_id)}", ha="center")
        box(ax, 8.85, 3.5, "terminated", EXACT)

    return picture(
        draw,
        {**BARE, "xlim": (-1.5, 9.6), "ylim": (0.1, 4)},
        alt="Three steps. In each, the text so far goes into the model, which gives four "
        "probabilities. The token that is drawn is added to the text. Only the last step pays.",
        height=3.5,
    )


def completions() -> Explorer:
    """Everything that the pretrained policy may write, by prompt and sampling temperature."""

    def draw(left: Axes, right: Axes, prompt: int, temperature: float) -> str:
        at = WORLD.prompts.index(prompt)
        probs, paid = WORLD.log_probs(WORLD.reference, temperature)[at].exp(), WORLD.rewards[at]
        language.completion_tree(left, WORLD, probs, paid)
        language.length_bars(right, WORLD, probs, paid)
        likeliest = WORLD.text(WORLD.completions[probs.argmax()])
        return (
            f"Right: {probs @ paid:.0%}.  Cut off: {probs[WORLD.truncated].sum():.0%}.  "
            f"The likeliest completion is {likeliest}, at {probs.max():.0%}."
        )

    return Explorer(
        draw,
        language.tree_panel(WORLD),
        language.length_panel(WORLD),
        controls={
            "prompt": notches("prompt", WORLD.prompts, 5),
            "temperature": notches("sampling temperature", (0.03, 0.1, 0.3, 0.7, 1.0, 2.0), 1.0),
        },
        alt="A tree of all the completions of one prompt, in which a few thin branches are right, "
        "and the probability of each length.",
    )


def scoring() -> Explorer:
    """The probabilities and the gradient that each way of scoring gives, against the exact ones."""
    probs, exact = WORLD.log_probs(WORLD.reference)[_FIVE].exp(), compute.exact_gradient(1.0)
    span = (1e-5, 1.5)

    def draw(left: Axes, right: Axes, way: str, baseline: bool) -> str:
        claimed, mean = compute.on_average(WORLD.reference, compute.scorer(way), baseline=baseline)
        colour = RIGHT if way == "right" else WRONG
        left.plot(span, span, color=EXACT, linewidth=1)
        left.plot(probs, claimed[_FIVE].clamp(min=1.15 * span[0]), ".", color=colour, alpha=0.6)
        language.gradient_dots(right, exact, {"_": (mean, colour)})
        return (
            f"The probabilities add up to {claimed[_FIVE].sum():.2f}.  "
            f"With {'a' if baseline else 'no'} baseline, the gradient is off by "
            f"{language.relative_error(mean, exact):.0%} of its length."
        )

    logs = {"xscale": "log", "yscale": "log", "title": "a dot for each completion of 5"}
    return Explorer(
        draw,
        xy("chance of being sampled", span, "probability, as scored", span, **logs),
        language.gradient_panel(0.02),
        controls={
            "way": choice("scoring", ["right", *compute.MISTAKES]),
            "baseline": switch("baseline", True),
        },
        alt="Scored probabilities against true ones, and the mean gradient against the exact one. "
        "With the right scoring, every dot in both panels lies on the diagonal.",
    )


def temperatures() -> Explorer:
    """Ratios before any update, when the scoring forgets the sampling temperature."""

    def draw(left: Axes, right: Axes, temperature: float, told: bool) -> str:
        scored_at, colour = (temperature, RIGHT) if told else (1.0, WRONG)
        chances, ratios, shares = compute.token_ratios(temperature, scored_at)
        left.fill_between((0, 1), 0.8, 1.2, color=FAINT, alpha=0.35, lw=0, label="PPO's band")
        left.plot(*np.unique([chances, ratios], axis=1), ".", color=colour)
        log_prob = compute.scorer(temperature=scored_at)
        mean = compute.on_average(WORLD.reference, log_prob, temperature=temperature)[1]
        exact = compute.exact_gradient(temperature)
        language.gradient_dots(right, exact, {"_": (mean, colour)})
        return (
            f"{shares[(ratios - 1).abs() > 0.2].sum():.0%} of sampled tokens start outside the "
            f"band.  The gradient is off by {language.relative_error(mean, exact):.0%}."
        )

    ticks = {"yscale": "log", "yticks": (0.25, 0.5, 1, 2, 4, 8), "title": "a dot for each token"}
    return Explorer(
        draw,
        xy("chance of being sampled", (0, 0.8), "ratio before any update", (0.25, 10), **ticks),
        language.gradient_panel(0.05),
        controls={
            "temperature": notches("sampling temperature", (0.5, 0.7, 0.85, 1.0, 1.5, 2.0), 0.7),
            "told": switch("score at that temperature"),
        },
        alt="With the temperature forgotten, unlikely tokens have ratios far above 1 and likely "
        "ones below it, and the mean gradient is smaller than the exact one.",
    )


def length_cap() -> Explorer:
    """The right answers that a cap throws away."""
    chances, right_too = (x.numpy() for x in compute.roomy_lengths())
    lengths = np.arange(1, len(chances) + 1)

    def draw(left: Axes, right: Axes, cap: int) -> str:
        fits = lengths <= cap
        left.bar(lengths, chances, color=FAINT, label="wrong")
        left.bar(lengths, right_too * fits, color=RIGHT, label="right")
        left.bar(lengths, right_too * ~fits, color=THIRD_WRONG, label="right, but cut off")
        left.axvline(cap + 0.5, color=EXACT, linestyle="--", linewidth=1.5)
        right.axhline(right_too.sum(), color=EXACT, linewidth=1.5, label="with no cap")
        right.plot(lengths[:-1], right_too.cumsum()[:-1], color=RIGHT, label="with the cap")
        right.plot(cap, right_too[fits].sum(), "o", color=RIGHT, markersize=9)
        return (
            f"The cap cuts off {chances[~fits].sum():.0%} of the completions, and "
            f"{right_too[~fits].sum() / right_too.sum():.0%} of those that would be right."
        )

    ticks = {"xticks": lengths, "xticklabels": [*lengths[:-1], "more"]}
    return Explorer(
        draw,
        xy("tokens, with EOS", (0.4, LONGEST_CAP + 1.6), "probability", (0, 0.25), **ticks),
        xy("length cap", (2.7, LONGEST_CAP + 0.3), "expected reward", (-0.005, 0.16)),
        controls={"cap": slider("length cap", 3, LONGEST_CAP, 1, 4)},
        alt="The lengths of the completions of 7, with right answers on both sides of the cap. The "
        "expected reward rises with the cap, and levels off at its value with no cap.",
    )
