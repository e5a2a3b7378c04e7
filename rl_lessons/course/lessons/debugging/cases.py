"""An agent with a hidden mistake, and the checks of a diagnosis and of a repair."""

import functools
from typing import Any

import numpy as np

from rl_lessons.agents import ppo
from rl_lessons.agents._blocks import adapted
from rl_lessons.agents._job import TrainingJob
from rl_lessons.agents._policy import Policy
from rl_lessons.checking.probing import probe
from rl_lessons.checking.records import Answer
from rl_lessons.checking.report import Report
from rl_lessons.course.catalogue import find
from rl_lessons.course.checks import audit
from rl_lessons.course.kit.practice import mistake
from rl_lessons.course.table import LESSONS
from rl_lessons.drawing.outputs import Page
from rl_lessons.experiments.tables import markdown_table
from rl_lessons.experiments.training import train

from .compute import GAUGES, SETTINGS, Tightrope, abnormal, readings
from .deck import DECK, dealt

_LOCKED = "This opens once your diagnosis is right."


def suspects() -> Page:
    """Every mistake that a case can hide."""
    rows = []
    for card in DECK:
        task = find(card.block)
        where = f"`{card.block}` ({LESSONS[task.lesson]})"
        rows.append([f"`{card.name}`", where, task.mistake(card.name).why])
    table = markdown_table(["mistake", "in", "what it does"], rows)
    return Page(table, summary=f"A table of the {len(DECK)} suspects")


def _finished_readings(agent: Any, **blocks: Any) -> dict[str, float]:
    run = train(agent, Tightrope(), **SETTINGS, **blocks)
    if run.interrupted:
        raise KeyboardInterrupt
    return readings(run)


@functools.cache
def _healthy() -> dict[str, float]:
    return _finished_readings(ppo)


class Case:
    """The library's PPO with one mistake, which `seed` chooses.

    It goes wherever an agent's name does: `rl.train`, `rl.compare` and `rl.probe`. A block passed
    to those takes the place of the case's own, whether that was the broken one or not.
    """

    Config = ppo.Config

    def __init__(self, seed: int) -> None:
        if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
            raise ValueError(f"seed must be a whole number, 0 or more; got {seed!r:.60}.")
        self.__name__ = f"case {seed}"
        self._seed, self._diagnosed = int(seed), False

    def __repr__(self) -> str:
        return f"PPO with a hidden mistake: {self.__name__}"

    def train(
        self,
        job: TrainingJob,
        config: ppo.Config,
        *,
        gae: Answer | None = None,
        clipped_objective: Answer | None = None,
        gaussian_log_prob: Answer | None = None,
    ) -> Policy:
        """What `rl.train` calls."""
        card = dealt(self._seed)
        blocks = {card.block: adapted(card.block, mistake(card.block, card.name))}
        given = {
            "gae": gae,
            "clipped_objective": clipped_objective,
            "gaussian_log_prob": gaussian_log_prob,
        }
        return ppo.train(job, config, **blocks | {k: x for k, x in given.items() if x is not None})

    def diagnose(self, mistake_name: str | None) -> Report:
        """Whether this is the hidden mistake. If not, it says what that one would have shown."""
        title, cards = f"{self.__name__}, diagnosis", {card.name: card for card in DECK}
        if mistake_name is None:
            return Report(title, False, "Name one of the suspects, in quotes.", attempted=False)
        if not isinstance(mistake_name, str) or mistake_name not in cards:
            raise ValueError(
                f"{mistake_name!r:.60} is not a suspect. Choose from: {', '.join(cards)}."
            )
        named = cards[mistake_name]
        if named is not dealt(self._seed):
            advice = "Which part of your evidence says otherwise?"
            return Report(title, False, f"With `{named.name}`, {named.tell}. {advice}")
        self._diagnosed = True
        lines = f"Yes: {named.tell}.", named.reason, f"Now mend its `{named.block}`."
        return Report(title, True, "\n".join(lines))

    def source(self) -> Page:
        """Code that makes the case's mistake, once it has been diagnosed."""
        return Page(f"```python\n{dealt(self._seed).source()}```" if self._diagnosed else _LOCKED)

    def repair(self, function: Answer | None) -> Report:
        """Audit `function`, put it in the broken block's place, and probe and train the result."""
        title = f"{self.__name__}, repair"
        if function is not None and not callable(function):
            raise TypeError("Pass your mended function itself, without quotes or a call.")
        if not self._diagnosed or function is None:
            waiting = "Pass your mended function." if self._diagnosed else _LOCKED
            return Report(title, False, waiting, attempted=False)

        block = dealt(self._seed).block
        blocks: dict[str, Any] = {block: function}
        try:
            failed = probe(self, steps=1600, seeds=4, **blocks).failed
            got = _finished_readings(self, **blocks)
            alone = audit(block, function, arrays="torch")
        except Exception as error:
            trouble = f"{type(error).__name__}: {error}"
            return Report(title, False, f"The agent cannot run with this as `{block}`. {trouble}")
        odd = abnormal(got, _healthy())
        lines = [f"Probes that fail: {', '.join(failed) or 'none'}."]
        lines += [
            f"Mean {name.replace('kl', 'KL')} over training: {got[name]:.3g}, where a healthy "
            f"agent has {_healthy()[name]:.3g}.{' Not normal.' * (name in odd)}"
            for name in GAUGES
        ]
        lines.append("Alone, it passes the audit." if alone else f"Audit: {alone.message}")
        passed = alone.passed and not failed and not odd
        return Report(title, passed, "\n".join(lines), alone.mistake, alone.smallest, why=alone.why)
