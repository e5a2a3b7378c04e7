"""A learner that is small enough to read, and has every kind of state that a deep agent has."""

import copy

import torch
from torch import nn

from rl_lessons.blocks.targets import soft_update


class Learner:
    """TD learning from replay, on a random walk over the cells 0 to 6. A column is one run."""

    def __init__(self, runs: int = 1, seed: int = 0) -> None:
        self.values = nn.ParameterDict({"table": torch.zeros(7, runs)})
        self.target = copy.deepcopy(self.values)
        self.adam = torch.optim.Adam(self.values.parameters())
        self.rng = torch.Generator().manual_seed(seed)
        self.position = torch.full((runs,), 3)
        self.replay = torch.zeros(0, runs, 2, dtype=torch.int64)  # rows of (cell, next cell)
        self.step = 0

    def train(self, steps: int) -> None:
        runs = len(self.position)
        for _ in range(steps):
            # Walk one step, and store it. A walker that reaches an end starts again.
            reached = self.position + 2 * torch.randint(2, (runs,), generator=self.rng) - 1
            self.replay = torch.cat([self.replay, torch.stack([self.position, reached], -1)[None]])
            self.position = torch.where(reached % 6 == 0, 3, reached)

            # Draw 64 stored steps, and form their TD targets.
            rows = torch.randint(len(self.replay), (64, runs), generator=self.rng)
            cell, after = self.replay[rows, torch.arange(runs)].unbind(-1)
            later = self.target["table"].detach().gather(0, after)
            td_target = torch.where(after % 6 == 0, after / 3 - 1, later)  # the ends pay -1 and 1

            # Take one gradient step, at a learning rate that falls as the steps go by.
            self.adam.param_groups[0]["lr"] = 0.1 / (1 + self.step / 100)
            self.adam.zero_grad()
            (self.values["table"].gather(0, cell) - td_target).square().mean(0).sum().backward()
            self.adam.step()
            soft_update(target=self.target, source=self.values, tau=0.1)
            self.step += 1
