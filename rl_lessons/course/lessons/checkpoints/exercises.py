"""An exercise on stopping a learner, and going on as if nothing had happened."""

import copy
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from rl_lessons.checking.records import Case, Exercise, InvalidAnswer, Mistake, script
from rl_lessons.experiments._unpickling import from_bytes

from .walker import Learner


class Checkpoint:
    def __init__(self, learner: Learner) -> None:
        state: dict[str, Any] = {"rng": learner.rng.get_state()}
        for name in ("values", "target", "adam"):
            state[name] = getattr(learner, name).state_dict()
        for name in ("position", "replay", "step"):
            state[name] = getattr(learner, name)
        self.state = copy.deepcopy(state)  # a state_dict() holds the live tensors

    def restore(self, learner: Learner) -> None:
        state = copy.deepcopy(self.state)  # Adam adopts the tensors that it is given
        learner.rng.set_state(state["rng"])
        for name in ("values", "target", "adam"):
            getattr(learner, name).load_state_dict(state[name])
        for name in ("position", "replay", "step"):
            setattr(learner, name, state[name])


def _through_a_file(state: Any) -> Any:
    try:
        torch.save(state, file := io.BytesIO())
        return from_bytes(file.getvalue(), "cpu")
    except Exception:
        raise InvalidAnswer(
            "Its `state` holds something that rl.save refuses, such as a module, an optimizer or "
            "a generator. Keep their `state_dict()` or `get_state()` instead."
        ) from None


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    saved = "old = Learner(runs=2); old.train(12)", "saved = Checkpoint(old)"
    restored = "new = Learner(runs=2); saved.restore(new)"
    resumed = "new.train(3)", '? new.values["table"].sum(0)'
    yield script(
        *saved,
        "saved.state = through_a_file(saved.state)",
        restored,
        "? new.step",
        "? len(new.replay)",
        "? new.position",
        '? new.target["table"].sum(0)',
        *resumed,
        "? new.position",
    )
    yield script(*saved, "old.train(3)", restored, *resumed, edge="an old learner that trains on")
    yield script(
        *saved, restored, "new.train(3)", restored, *resumed, edge="a checkpoint that is used twice"
    )


def _without(*names: str) -> type:
    class Partial(Checkpoint):
        def restore(self, learner: Learner) -> None:
            whole, blank = self.state, Checkpoint(learner).state
            self.state = whole | {name: blank[name] for name in names}
            super().restore(learner)
            self.state = whole

    return Partial


class _TargetFromValues(Checkpoint):
    def restore(self, learner: Learner) -> None:
        super().restore(learner)
        learner.target.load_state_dict(learner.values.state_dict())


class _NewModule(Checkpoint):
    def restore(self, learner: Learner) -> None:
        super().restore(learner)
        learner.values = copy.deepcopy(learner.values)


class _SavesViews(Checkpoint):
    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        self.state |= {k: getattr(learner, k).state_dict() for k in ("values", "target", "adam")}


class _LoadsViews(Checkpoint):
    def restore(self, learner: Learner) -> None:
        super().restore(learner)
        learner.adam.load_state_dict(self.state["adam"])


class _SavesAndLoadsViews(_SavesViews, _LoadsViews):
    pass


EXERCISES = (
    Exercise(
        name="Checkpoint",
        prompt="Write a class. `Checkpoint(learner)` keeps what a `Learner` needs in `self.state`, "
        "as tensors and numbers in dicts, so that it could go into a file. `restore(learner)` "
        "is given a fresh `Learner`, and changes it so that it goes on exactly as the first would "
        "have from the moment of saving. That must hold however long the first has trained since, "
        "and however often the checkpoint is used.",
        solution=Checkpoint,
        cases=_cases,
        helpers={"Learner": Learner, "through_a_file": _through_a_file},
        setting="through_a_file(x) is x after rl.save and rl.load.",
        hints=(
            "`Learner.__init__` sets seven attributes. Modules and optimizers have `state_dict()` "
            "and `load_state_dict()`, and a generator has `get_state()` and `set_state()`.",
            "Neither `state_dict()` nor an optimizer's `load_state_dict()` copies its tensors. "
            "`copy.deepcopy` does.",
        ),
        mistakes=(
            Mistake(
                "weights_only",
                "Only the weights are restored. That is enough to act, and not to go on learning.",
                "the loaded agent evaluates well, and gets worse as soon as it trains.",
                (_without("target", "adam", "rng", "position", "replay", "step"),),
                hint="Which attributes does `train` read?",
            ),
            Mistake(
                "replay_left_out",
                "The buffer starts empty, so the learner fits itself to its first few new steps.",
                "a drop after every resume, which takes as long to repair as the buffer to refill.",
                (_without("replay"),),
                hint="Where does the first batch after the resume come from?",
            ),
            Mistake(
                "optimizer_left_out",
                "Adam's running averages start again, so its first step moves every weight that "
                "has a gradient by the whole learning rate.",
                "a small jolt after each resume, and a run that cannot be repeated.",
                (_without("adam"),),
                hint="Two learners have the same weights and gradient. Must they step alike?",
            ),
            Mistake(
                "target_not_restored",
                "The target network is left new, or is copied from the weights, which it lags.",
                "the TD targets jump at each resume.",
                (_without("target"), _TargetFromValues),
                hint="How many tables does the learner have, and are they equal?",
            ),
            Mistake(
                "generator_starts_again",
                "The generator is back at its seed, and repeats the numbers that the run began "
                "with.",
                "each resume explores in the same way as the last, and no run can be repeated.",
                (_without("rng"),),
                hint="A seed says where a sequence starts. Where had this one got to?",
            ),
            Mistake(
                "clock_starts_again",
                "The count of steps is back at 0, and so is every schedule that depends on it.",
                "the learning rate and the exploration jump back up at each resume.",
                (_without("step"),),
                hint="What is the learning rate of the first step after the resume?",
            ),
            Mistake(
                "episode_left_out",
                "The environment's state is not restored, so the episode under way is dropped.",
                "harmless unless episodes are long, but the run differs from an unbroken one.",
                (_without("position"),),
                hint="Where was the walker standing?",
            ),
            Mistake(
                "optimizer_holds_old_weights",
                "The module is replaced by a new one, and the optimizer still steps the old one.",
                "after a resume, the weights never change again.",
                (_NewModule,),
                hint="Which tensors was `adam` given, and which does the learner use now?",
            ),
            Mistake(
                "state_is_a_view",
                "`state_dict()` gives the live tensors, so the checkpoint changes as the learner "
                "trains on.",
                "the best agent, kept in memory, turns out to be the last one.",
                (_SavesViews, _SavesAndLoadsViews),
                hint="Print the saved table, train the old learner, and print it again.",
            ),
            Mistake(
                "optimizer_shares_the_state",
                "Adam's `load_state_dict` keeps the tensors that it is given, and then updates "
                "them in place, inside the checkpoint.",
                "the first branch from a checkpoint is right, and later ones are not.",
                (_LoadsViews,),
                hint="Print the optimizer's saved state before and after the new learner trains.",
            ),
        ),
    ),
)
