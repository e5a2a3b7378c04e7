"""Putting an exercise's answer in the place of the library's own code for the same thing."""

import importlib
import inspect
import numbers

import numpy as np
import torch

import rl_lessons as rl
from rl_lessons.agents import ppo
from rl_lessons.blocks._inputs import as_floats, as_tensor
from rl_lessons.blocks.buffers import prioritized
from rl_lessons.blocks.buffers._store import Store

SCALARS = ("gamma", "lam", "n", "dim", "reduction")


def function(name):
    """The library still checks the arguments, and answers for those beyond the exercise."""
    real = getattr(rl, name)

    def plug(patch, answer):
        def plugged(*args, **keywords):
            result, given = (
                real(*args, **keywords),
                inspect.signature(real).bind(*args, **keywords).arguments,
            )
            flags = {
                k: as_tensor(k, given.pop(k)) for k in ("terminated", "truncated") if k in given
            }
            scalars = {k: given.pop(k) for k in SCALARS if k in given}
            is_plain = all(isinstance(x, numbers.Number | str | None) for x in scalars.values())
            if (
                not is_plain
                or any(x.is_floating_point() for x in flags.values())
                or scalars.get("n", 0) > 99
            ):
                return result
            return answer(
                *as_floats(**given), **{k: x.bool() for k, x in flags.items()}, **scalars
            ).to(result.dtype)

        patch.setattr(rl, name, plugged)

    return plug


def as_it_is(name, owner=rl):
    return lambda patch, answer: patch.setattr(owner, name, answer)


def method(owner, name):
    """For a function (answer, the real method, self, ...)."""
    real = getattr(owner, name)
    return lambda new: (
        lambda patch, answer: patch.setattr(owner, name, lambda *a, **k: new(answer, real, *a, **k))
    )


@method(rl, "discounted_returns")
def episode_return(answer, real, rewards, *series, **rest):
    result, ends = (
        real(rewards, *series, **rest),
        as_tensor("", [rest["terminated"], rest["truncated"]]),
    )
    if result.ndim == 1 and not series and not ends.any():
        return torch.cat([answer(as_floats(r=rewards)[0], rest["gamma"])[None], result[1:]])
    return result


@method(rl, "center_rewards")
def center_rewards(answer, real, batch):
    real(batch)
    batch["reward"] = as_floats(r=batch["reward"])[0]
    if "mask" in batch:
        batch["mask"] = as_tensor("", batch["mask"])
    return answer(batch)


@method(rl.ReplayBuffer, "_write")
def ring_write(answer, real, self, fields, *, batched):
    if self.eviction != "fifo" or self.capacity is None:
        return real(self, fields, batched=batched)
    before, seen = {name: column.clone() for name, column in self._data.items()}, self._seen
    real(self, fields, batched=batched)
    for name, rows in (
        self._fields.convert(fields, batched=batched).items() if self._seen > seen else ()
    ):
        self._data[name] = answer(before.get(name, torch.zeros_like(self._data[name])), seen, rows)


@method(Store, "_slots")
def reservoir_slot(answer, real, self, n):
    if self.eviction != "reservoir":
        return real(self, n)
    return np.array([answer(self._seen + k, self.capacity, self._rng.random()) for k in range(n)])


def replay_buffer(patch, answer):
    class Plugged:
        def __init__(self, capacity, seed=None):
            self.inner, self.rng = answer(capacity or 999), np.random.default_rng(seed)

        def __len__(self):
            return len(self.inner)

        def add(self, x):
            self.inner.add(as_tensor("x", x).detach())

        def extend(self, x):
            for row in x:
                self.add(row)

        def sample(self, n):
            return {"x": self.inner.sample(n, self.rng)}

    patch.setattr(rl, "ReplayBuffer", Plugged)


@method(rl.SequenceBuffer, "sample")
def window_starts(answer, real, self, n, length, **options):
    result = real(self, n, length, **options)
    if options.get("cross_episodes"):
        return result
    ends = (self._data["terminated"] | self._data["truncated"])[: len(self)]
    starts = self._rng.choice(np.flatnonzero(answer(ends, self._seen % len(self), length)), n)
    return self._gather((starts + np.arange(length)[:, None]) % len(self), result)


@method(rl.EpisodeStore, "sample_paths")
def path_start(answer, real, self, n, length, balance_ends=True):
    result, paths = real(self, n, length, balance_ends=balance_ends), []
    while balance_ends and len(paths) < n:
        episode = self._episodes[self._rng.integers(len(self))]
        if (t := answer(len(episode["obs"]) - 1, length, self._rng.random())) != -1:
            paths.append({name: x[t : t + length + (name == "obs")] for name, x in episode.items()})
    return (
        {name: torch.stack([path[name] for path in paths], 1) for name in result}
        if paths
        else result
    )


@method(rl, "sample_mixed")
def mixed_share(answer, real, first, second, size, *, p):
    n = answer(size, p, len(second))
    return {
        "x": torch.cat([own.sample(k)["x"] for own, k in ((first, n), (second, size - n)) if k])
    }


@method(rl.PrioritizedBuffer, "sample")
def priority_weights(answer, real, self, n, beta=0.4):
    priorities = torch.tensor(self._tree.leaves[: len(self)]) ** (1 / (self.alpha or 1))
    chances, _ = answer(priorities, priorities.argmax()[None], self.alpha, beta)
    index = torch.tensor(self._rng.choice(len(self), n, p=chances.numpy()))
    return {
        "x": self._data["x"][index],
        "index": index,
        "weight": answer(priorities, index, self.alpha, beta)[1],
    }


def sum_tree(patch, answer):
    tree = prioritized.SumTree

    def set_leaves(self, index, weights, real=tree.set):
        real(self, index, weights)
        for i, weight in zip(index.tolist(), weights.tolist(), strict=True):
            vars(self).setdefault("inner", answer(16)).set(i, weight)

    def find(self, fractions):
        return np.array(
            [self.inner.find(min(u, 1 - 1e-12) * self.total) for u in fractions[:2000]] * 5
        )[: len(fractions)]

    patch.setattr(tree, "set", set_leaves)
    patch.setattr(tree, "find", find)
    patch.setattr(tree, "total", property(lambda self: self.inner.total()))


@method(rl, "soft_update")
def soft_update(answer, real, *, target, source, tau):
    def module(things):
        things = [things] if isinstance(things, torch.nn.Module) else list(things)
        return (torch.nn.ParameterList if torch.is_tensor(things[0]) else torch.nn.ModuleList)(
            things
        )

    answer(target=module(target), source=module(source), tau=tau)


@method(rl, "clip_grad_norm_")
def clip_grad_norm_(answer, real, parameters, max_norm, norm_type=2):
    if norm_type != 2:
        return real(parameters, max_norm, norm_type)
    once = rl.gather_parameters(parameters)
    return answer(once if isinstance(parameters, list) else iter(once), max_norm)


@method(rl.RunningMeanStd, "_absorb")
def merge_moments(answer, real, self, mean, var, n):
    merged = answer(self.mean, self.var, self.count.item(), mean, var, n)
    self.mean, self.var, self.count = (torch.as_tensor(x, dtype=torch.float64) for x in merged)


@method(rl.RunningMeanStd, "update")
def running_mean_std(answer, real, self, batch):
    inner = vars(self).setdefault("inner", answer(tuple(self.mean.shape)))
    inner.update(as_tensor("batch", batch))
    self.mean, self.var, self.count = (
        torch.as_tensor(x).double() for x in (inner.mean, inner.var, inner.count)
    )


def normalizer(patch, answer):
    class Plugged(answer):
        def __init__(self, shape=()):
            super().__init__(shape)

        def update(self, batch):
            self.observe(as_tensor("batch", batch).detach().double())

        def normalize(self, x):
            return self(as_tensor("x", x))

    patch.setattr(rl, "RunningMeanStd", Plugged)


@method(rl.RewardForwardFilter, "update")
def forward_filter(answer, real, self, rewards, done=None):
    like, steps = real(self, rewards, done), vars(self).setdefault("steps", [])
    steps.append(
        (as_tensor("", rewards).to(like), as_tensor("", like * 0 if done is None else done).bool())
    )
    return answer(*map(torch.stack, zip(*steps, strict=True)), self.gamma)[-1]


@method(rl.SquashedNormal, "rsample_with_log_prob")
def squash(answer, real, self, shape=(), generator=None):
    u = self.loc + self.scale * self._noise(shape, generator)
    return answer(u, self.loc, self.scale, self.high.item())


@method(rl.ClippedNormal, "log_prob")
def clipped_log_prob(answer, real, self, action):
    result = real(self, action)
    unit = (self.low == -1).all() and (self.high == 1).all() and result.isfinite().all()
    return answer(as_tensor("", action).to(self.loc), self.loc, self.scale) if unit else result


@method(rl, "sgd_step")
def sgd_step(answer, real, params, loss, lr, second_order=True):
    named = dict(params.named_parameters()) if isinstance(params, torch.nn.Module) else params
    if not second_order:
        return real(params, loss, lr, second_order=False)
    fixed = {name: p for name, p in named.items() if not p.requires_grad}
    stepped = fixed | answer(
        {k: p for k, p in named.items() if k not in fixed},
        loss,
        torch.as_tensor(lr, dtype=torch.float64),
    )
    return {name: stepped[name].to(p.dtype) for name, p in named.items() if name in stepped}


PLUGS = {
    **{
        name: function(name)
        for name in "discounted_returns n_step_returns lambda_returns gae "
        "standardize logsumexp softmax "
        "gaussian_log_prob gaussian_kl squashed_log_prob contrastive_loss".split()
    },
    **{
        name: as_it_is(name)
        for name in "l1_penalty mlp orthogonal_init frozen eval_mode tie_weights hot_plug".split()
    },
    **{
        name: globals()[name]
        for name in "episode_return center_rewards ring_write reservoir_slot window_starts "
        "path_start mixed_share "
        "priority_weights soft_update clip_grad_norm_ merge_moments forward_filter squash "
        "clipped_log_prob sgd_step".split()
    },
    "clipped_objective": as_it_is("clipped_objective", ppo),
    "ReplayBuffer": replay_buffer,
    "SumTree": sum_tree,
    "RunningMeanStd": running_mean_std,
    "Normalizer": normalizer,
    "adapt": as_it_is("adapt", importlib.import_module("tests.blocks.test_hotplug")),
}

_MODULES = {
    "blocks.test_returns": "episode_return discounted_returns n_step_returns lambda_returns gae",
    "blocks.test_baselines": "standardize center_rewards",
    "blocks.buffers.test_replay": "ring_write reservoir_slot ReplayBuffer mixed_share",
    "blocks.buffers.test_sequence": "window_starts",
    "blocks.buffers.test_episodes": "path_start",
    "blocks.buffers.test_prioritized": "priority_weights SumTree",
    "blocks.test_targets": "soft_update",
    "blocks.test_logspace": "logsumexp softmax",
    "blocks.test_distributions": "gaussian_log_prob gaussian_kl squashed_log_prob squash "
    "clipped_log_prob",
    "blocks.test_losses": "contrastive_loss l1_penalty",
    "blocks.test_normalization": "merge_moments forward_filter RunningMeanStd Normalizer",
    "blocks.test_networks": "mlp orthogonal_init",
    "blocks.test_gradients": "clip_grad_norm_",
    "blocks.test_routing": "frozen eval_mode tie_weights",
    "blocks.test_hotplug": "sgd_step adapt hot_plug",
    "agents.test_losses": "clipped_objective",
}
TESTED_IN = {name: module for module, names in _MODULES.items() for name in names.split()}
