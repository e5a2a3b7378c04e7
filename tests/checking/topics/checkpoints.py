"""Other ways to stop a learner and go on."""

import copy

import torch


class ByKind:
    def __init__(self, learner):
        self.state = {}
        for name, part in vars(learner).items():
            getter = getattr(part, "state_dict", None) or getattr(part, "get_state", None)
            self.state[name] = copy.deepcopy(getter() if getter else part)

    def restore(self, learner):
        for name, saved in copy.deepcopy(self.state).items():
            part = getattr(learner, name)
            if setter := getattr(part, "load_state_dict", None) or getattr(part, "set_state", None):
                setter(saved)
            else:
                setattr(learner, name, saved)


class ByHand:
    def __init__(self, learner):
        table = learner.values["table"]
        self.state = {
            "tables": [table.detach().clone(), learner.target["table"].detach().clone()],
            "moments": {name: x.clone() for name, x in learner.adam.state[table].items()},
            "rest": (learner.rng.get_state(), learner.position.tolist(), learner.replay.numpy()),
        }

    def restore(self, learner):
        table, (rng, position, replay) = learner.values["table"], self.state["rest"]
        table.data, learner.target["table"].data = (x.clone() for x in self.state["tables"])
        learner.adam.state[table] = {name: x.clone() for name, x in self.state["moments"].items()}
        learner.rng.set_state(rng)
        learner.position, learner.replay = torch.tensor(position), torch.tensor(replay)
        learner.step = len(replay)


class ByTrainingAgain:
    """Slow, and right: the seed and the number of steps decide everything."""

    def __init__(self, learner):
        self.state = {"seed": learner.rng.initial_seed(), "step": learner.step}

    def restore(self, learner):
        learner.rng.manual_seed(self.state["seed"])
        learner.train(self.state["step"])


RIGHT = {"Checkpoint": [ByKind, ByHand, ByTrainingAgain]}
ALIKE = {"Checkpoint": []}
TESTED_IN = {"Checkpoint": None}
