"""Three or more right answers an exercise, each written in another way than its solution."""

import bisect
import collections
import contextlib
import functools
import itertools
import math
from fractions import Fraction

import numpy as np
import torch
from scipy import special, stats
from torch import nn
from torch.distributions import Normal
from torch.nn import functional

import rl_lessons as rl
from rl_lessons import reference

RIGHT = collections.defaultdict(list)


def right(name, *answers):
    RIGHT[name] += answers
    return lambda answer: RIGHT[name].append(answer) or answer


def in_float32(answer):
    def single(x):
        return x.float() if torch.is_tensor(x) and x.is_floating_point() else x

    return lambda *args, **keywords: answer(*map(single, args), **keywords)


for name in (
    "discounted_returns n_step_returns lambda_returns gae standardize logsumexp softmax "
    "gaussian_log_prob gaussian_kl squashed_log_prob contrastive_loss"
).split():
    right(name, getattr(rl, name), in_float32(getattr(rl, name)))
for name in (
    "center_rewards soft_update l1_penalty mlp orthogonal_init clip_grad_norm_ frozen eval_mode "
    "tie_weights sgd_step hot_plug RunningMeanStd"
).split():
    right(name, getattr(rl, name))
for name in "discounted_returns n_step_returns gae forward_filter".split():
    right(name, getattr(reference, name))

# Returns

right(
    "episode_return",
    lambda r, g: sum(g**t * x for t, x in enumerate(r.tolist())),
    lambda r, g: r @ g ** torch.arange(len(r)),
    lambda r, g: np.polyval(r[::-1], g),
)


@right("gae")
def gae_in_numpy(r, v, nv, *, terminated, truncated, gamma, lam):
    delta = r + gamma * nv * (1 - terminated.astype(np.float32)) - v
    out, last = np.zeros(r.shape, np.float32), 0
    for t in range(len(r))[::-1]:
        out[t] = last = delta[t] + gamma * lam * last * ~(terminated[t] | truncated[t])
    return out


@right("gae")
def gae_as_one_matrix(r, v, nv, *, terminated, truncated, gamma, lam):
    episode = (terminated | truncated).cumsum(0) - (terminated | truncated).long()
    lag = torch.arange(len(r)) - torch.arange(len(r))[:, None]
    decay = (lag >= 0) * (gamma * lam) ** lag.clamp(min=0)
    same = episode[:, None] == episode
    return torch.einsum(
        "ts,ts...,s...->t...", decay, same.float(), r + gamma * nv * ~terminated - v
    )


@right("gae")
def gae_in_place(r, v, nv, *, terminated, truncated, gamma, lam):
    out = r + gamma * nv * ~terminated - v
    for t in reversed(range(len(r) - 1)):
        out[t] += gamma * lam * out[t + 1] * ~(terminated[t] | truncated[t])
    return out


@right("lambda_returns")
def lambda_returns_by_masks(r, nv, *, terminated, truncated, gamma, lam):
    out = [nv[-1]]
    for t in reversed(range(len(r))):
        keep = lam * (1 - truncated[t].double())
        out.insert(0, r[t] + gamma * (1 - terminated[t].double()) * torch.lerp(nv[t], out[0], keep))
    return out[:-1]


right(
    "discounted_returns",
    lambda r, nv=None, **k: torch.stack(
        lambda_returns_by_masks(r, 0.0 * r if nv is None else nv, lam=1.0, **k)
    ),
)
right("standardize", lambda x, dim=None: np.nan_to_num(stats.zscore(np.asarray(x), dim)))
right(
    "center_rewards",
    lambda b: (
        b
        | {
            "reward": (
                b["reward"]
                - (b["reward"] * (m := b.get("mask", b["reward"] < math.inf))).sum() / m.sum()
            )
            * m
        }
    ),
    lambda b: (
        b
        | {
            "reward": np.ma.array(np.asarray(b["reward"]), mask=~np.asarray(b.get("mask", True)))
            .anom()
            .filled(0)
        }
    ),
)

# Buffers


@right("ring_write")
def ring_by_indexing(slots, added, items):
    out, order = slots.numpy().copy(), np.arange(added, added + len(items))
    out[order[-len(out) :] % len(out)] = items[-len(out) :]
    return out


right(
    "ring_write",
    lambda s, added, items: torch.cat([s.roll(-added), items])[-len(s) :].roll(added + len(items)),
    lambda s, added, items: list(
        (
            dict(enumerate(s.tolist()))
            | {(added + k) % len(s): x for k, x in enumerate(items.tolist())}
        ).values()
    ),
)
right(
    "reservoir_slot",
    lambda n, c, u: n if n < c else np.floor(u * (n + 1)) if u < c / (n + 1) else -1,
    lambda n, c, u: n if n < c else next((k for k in range(c) if u < (k + 1) / (n + 1)), -1),
    lambda n, c, u: torch.tensor(n if n < c else [*range(c), *[-1] * n][int(u * (n + 1))]),
)


@right("ReplayBuffer")
class ByDeque(collections.deque):
    def __init__(self, capacity):
        super().__init__(maxlen=capacity)

    def add(self, item):
        self.appendleft(item.tolist())

    def sample(self, n, rng):
        return torch.tensor([self[int(u * len(self))] for u in rng.random(n)])


@right("ReplayBuffer")
class ByArray:
    def __init__(self, capacity):
        self.capacity, self.n, self.rows = capacity, 0, None

    def __len__(self):
        return min(self.n, self.capacity)

    def add(self, item):
        if self.rows is None:
            self.rows = np.empty((self.capacity, *item.shape), np.float32)
        self.rows[self.n % self.capacity] = item.astype(np.float32)
        self.n += 1

    def sample(self, n, rng):
        return self.rows[rng.choice(len(self), n)]


@right("ReplayBuffer")
class ByTheLibrary(rl.ReplayBuffer):
    def add(self, item):
        super().add(x=item)

    def sample(self, n, rng):
        return rl.sample_mixed(self, self, n, p=1, seed=rng)["x"]


def windows_by_episode_number(ends, oldest, length):
    episode = np.concatenate([[0], np.roll(ends, -oldest).cumsum()[:-1]])
    return np.roll(
        [
            t + length <= len(ends) and episode[t] == episode[t + length - 1]
            for t in range(len(ends))
        ],
        oldest,
    )


def windows_by_counting_down(ends, oldest, length):
    allowed, room = [False] * len(ends), 0
    for slot in reversed([*range(oldest, len(ends)), *range(oldest)]):
        room = 1 if ends[slot] else room + 1
        allowed[slot] = room >= length
    return allowed


right(
    "window_starts",
    windows_by_episode_number,
    windows_by_counting_down,
    lambda ends, oldest, length: np.isin(
        (np.arange(len(ends)) - oldest) % len(ends),
        reference.window_starts(ends.roll(-oldest).tolist(), length),
    ),
)
right(
    "path_start",
    lambda n, k, u: max(min(math.floor(u * (n + 1)), n - k), -1),
    lambda n, k, u: (
        -1 if k > n else np.searchsorted(reference.path_start_probabilities(n, k).cumsum(), u)
    ),
    lambda n, k, u: next(
        (t for t in range(n - k) if u < (t + 1) / (n + 1)), n - k if n >= k else -1
    ),
)
right(
    "mixed_share",
    lambda n, p, held: n if held + (k := int(p * n + 0.5)) < n else k,
    lambda n, p, held: (
        n - (rest := math.ceil((1 - Fraction(str(p))) * n - Fraction(1, 2))) * (held >= rest)
    ),
    lambda n, p, held: k if (k := sum(i + 0.5 <= p * n for i in range(n))) >= n - held else n,
)


def weights_in_log_space(priorities, index, alpha, beta):
    logits = torch.where(priorities > 0, alpha * priorities.log(), -math.inf)
    return logits.softmax(0), (beta * (logits[index].min() - logits[index])).exp()


def weights_as_in_the_paper(priorities, index, alpha, beta):
    chances = reference.priority_probabilities(priorities, alpha)
    weights = 1 / (len(chances) * chances[np.asarray(index)]) ** beta
    return chances, weights / max(weights)


right(
    "priority_weights",
    weights_in_log_space,
    in_float32(weights_in_log_space),
    weights_as_in_the_paper,
)


@right("SumTree")
class ByBisection:
    def __init__(self, size):
        self.weights = [0] * size

    def set(self, index, weight):
        self.weights[index] = weight

    def total(self):
        return math.fsum(self.weights)

    def find(self, mass):
        return bisect.bisect_right(list(itertools.accumulate(self.weights)), mass)


@right("SumTree")
class ByRecursion:
    def __init__(self, size):
        self.half, self.sum = size // 2, 0
        self.parts = [ByRecursion(self.half) for _ in "lr"] if self.half else []

    def set(self, index, weight):
        if self.parts:
            self.parts[index // self.half].set(index % self.half, weight)
        self.sum = sum(part.sum for part in self.parts) if self.parts else weight

    def total(self):
        return self.sum

    def find(self, mass):
        if not self.parts:
            return 0
        left, other = self.parts
        return left.find(mass) if mass < left.sum else self.half + other.find(mass - left.sum)


@right("SumTree")
class InFloat32(ByBisection):
    def find(self, mass):
        return (torch.tensor(self.weights).float().cumsum(0) <= mass).sum()


# Parameters


@right("soft_update")
def update_through_data(*, target, source, tau):
    for old, new in zip(target.parameters(), source.parameters(), strict=True):
        old.data = tau * new.data + (1 - tau) * old.data
    for old, new in zip(target.buffers(), source.buffers(), strict=True):
        old.data = new.clone()


@right("soft_update")
def update_through_the_state(target, source, tau):
    learned = dict(target.named_parameters())
    target.load_state_dict(
        {k: learned[k].lerp(x, tau) if k in learned else x for k, x in source.state_dict().items()}
    )


@right("clip_grad_norm_")
def clip_by_hypot(parameters, max_norm):
    kept = [p for p in parameters if p.grad is not None]
    norm = math.hypot(*(x for p in kept for x in p.grad.flatten().tolist()))
    for p in kept if math.isfinite(norm) else []:
        p.grad = p.grad * min(1, max_norm / (norm + 1e-6))
    return norm


@right("clip_grad_norm_")
def clip_by_torch(parameters, max_norm):
    parameters = list(parameters)
    norm = nn.utils.get_total_norm([p.grad.double() for p in parameters if p.grad is not None])
    if norm.isfinite():
        nn.utils.clip_grads_with_norm_(parameters, max_norm, norm)
    return norm


@right("mlp")
class ByForward(nn.Module):
    def __init__(self, i, h, o, depth, activation="relu"):
        super().__init__()
        self.act = {"relu": torch.relu, "tanh": torch.tanh}[activation]
        self.layers = nn.ModuleList(
            itertools.starmap(nn.Linear, itertools.pairwise([i, *[h] * depth, o]))
        )

    def forward(self, x):
        return functools.reduce(
            lambda y, layer: layer(self.act(y)), self.layers[1:], self.layers[0](x)
        )


@right("mlp")
def mlp_by_recursion(i, h, o, depth, *, activation="relu"):
    act = getattr(nn, {"relu": "ReLU"}.get(activation, activation.title()))
    if depth == 0:
        return nn.Linear(i, o)
    return nn.Sequential(
        nn.Linear(i, h), act(), mlp_by_recursion(h, h, o, depth - 1, activation=activation)
    )


@right("orthogonal_init")
def init_by_svd(module, gain=1.0):
    def one(layer):
        if type(layer) is nn.Linear:
            u, _, v = torch.linalg.svd(torch.randn_like(layer.weight), full_matrices=False)
            layer.weight.data = gain * u @ v
            if layer.bias is not None:
                layer.bias.data *= 0

    return module.apply(one)


@right("orthogonal_init")
def init_in_numpy(module, gain=1.0):
    for child in module.children():
        init_in_numpy(child, gain)
    if isinstance(module, nn.Linear):
        square = stats.ortho_group.rvs(
            max(module.weight.shape), random_state=int(torch.randint(999, ()))
        )
        weight = gain * square[: module.out_features, : module.in_features]
        module.load_state_dict(
            {
                k: torch.tensor(weight) if k == "weight" else 0 * x
                for k, x in module.state_dict().items()
            }
        )


def setting(attribute, things_of):
    class ByClass:
        def __init__(self, *modules):
            self.before = [(x, getattr(x, attribute)) for m in modules for x in things_of(m)]

        def __enter__(self):
            for x, _ in self.before:
                setattr(x, attribute, False)

        def __exit__(self, *error):
            for x, value in self.before:
                setattr(x, attribute, value)

    def by_stack(*modules):
        stack = contextlib.ExitStack()
        for x in things_of(nn.ModuleList(modules)):
            stack.callback(setattr, x, attribute, getattr(x, attribute))
            setattr(x, attribute, False)
        return stack

    return ByClass, by_stack


right("frozen", *setting("requires_grad", nn.Module.parameters))
right("eval_mode", *setting("training", nn.Module.modules))
right(
    "tie_weights",
    lambda *, target, source: target._parameters.update(source._parameters),
    lambda target, source: target.load_state_dict(source.state_dict(keep_vars=True), assign=True),
)


@right("hot_plug")
@contextlib.contextmanager
def plug_by_torch(model, fast):
    copies = {name: b.clone() for name, b in model.named_buffers()}
    with nn.utils.stateless._reparametrize_module(model, fast | copies, tie_weights=True):
        yield


@right("hot_plug")
@contextlib.contextmanager
def plug_by_attributes(model, fast):
    new = {p: fast[name] for name, p in model.named_parameters() if name in fast}
    places = [
        (m, k, p) for m in model.modules() for k, p in m.named_parameters(recurse=False) if p in new
    ]
    buffers = [(b, b.clone()) for b in model.buffers()]
    for m, k, p in places:
        vars(m)[k] = new[p]
    try:
        yield model
    finally:
        for m, k, _ in places:
            del vars(m)[k]
        for b, saved in buffers:
            b.data = saved


@right("sgd_step")
def step_one_at_a_time(params, loss, lr):
    def grad(p):
        return torch.autograd.grad(loss + 0 * p.sum(), p, create_graph=True)[0]

    return {name: params[name] - grad(params[name]) * lr for name in reversed(params)}


@right("sgd_step")
def step_in_float32(params, loss, lr):
    grads = torch.autograd.grad(loss, [*params.values()], create_graph=True, materialize_grads=True)
    return dict(
        zip(
            params,
            (
                p.float().addcmul(g.float(), -lr.float())
                for p, g in zip(params.values(), grads, strict=True)
            ),
            strict=True,
        )
    )


@right("adapt")
def recursively(params, loss_of, lr, steps):
    return (
        recursively(rl.sgd_step(params, loss_of(params), lr), loss_of, lr, steps - 1)
        if steps
        else params
    )


@right("adapt")
def by_torch_func(params, loss_of, lr, steps):
    for _ in range(steps):
        params = {k: params[k] - lr * g for k, g in torch.func.grad(loss_of)(params).items()}
    return params


right(
    "adapt",
    lambda p, loss_of, lr, n: functools.reduce(
        lambda q, _: step_one_at_a_time(q, loss_of(q), lr), range(n), dict(p)
    ),
)

# Log space, distributions and losses

right(
    "logsumexp",
    lambda x, dim=-1: torch.logsumexp(x, dim),
    lambda x, dim=-1: special.logsumexp(x, dim),
    lambda x, dim=-1: x.logcumsumexp(dim).select(dim, -1),
)
right(
    "softmax",
    lambda x, dim=-1: (x - x.logsumexp(dim, True)).exp(),
    lambda x, dim=-1: x.softmax(dim),
)
right(
    "gaussian_log_prob",
    lambda x, mean, log_std: Normal(mean, log_std.exp()).log_prob(x).sum(-1),
    lambda x, m, s: (
        -0.5 * ((x - m) ** 2 * (-2 * s).exp() + 2 * s).sum(-1) - x.shape[-1] * 0.9189385
    ),
)
right(
    "gaussian_kl",
    lambda pm, ps, qm, qs: torch.log(qs / ps) + (ps**2 + (pm - qm) ** 2) / (2 * qs**2) - 0.5,
    lambda pm, ps, qm, qs: torch.distributions.kl_divergence(
        Normal(pm, ps.double()), Normal(qm, qs.double())
    ),
)


@right("squashed_log_prob")
def by_log_cosh(u, loc, scale):
    return Normal(loc, scale).log_prob(u) + 2 * u.cosh().log()


@right("squashed_log_prob")
def by_log_add_exp(u, loc, scale):
    return Normal(loc, scale).log_prob(u) + 2 * torch.logaddexp(u, -u) - math.log(4)


@right("squash")
def by_transforms(u, loc, scale, bound):
    steps = [
        torch.distributions.TanhTransform(1),
        torch.distributions.AffineTransform(0, bound, cache_size=1),
    ]
    action = steps[1](steps[0](u))
    return action, torch.distributions.TransformedDistribution(
        Normal(loc, scale), steps, False
    ).log_prob(action)


right(
    "squash",
    lambda u, loc, scale, b: (u.tanh() * b, by_log_cosh(u, loc, scale) + np.log(1 / b)),
    in_float32(
        lambda u, loc, scale, b: [
            b * (2 * (2 * u).sigmoid() - 1),
            by_log_add_exp(u, loc, scale) - math.log(b),
        ]
    ),
)


def by_symmetry(a, loc, scale):
    return torch.where(
        a.abs() < 1, Normal(loc, scale).log_prob(a), torch.special.log_ndtr((a * loc - 1) / scale)
    )


def by_indexing(a, loc, scale):
    out = Normal(loc, scale).log_prob(a).clone()
    for bound in (-1, 1):
        out[a == bound] = torch.special.log_ndtr(bound * (loc - bound) / scale)[a == bound]
    return out


right(
    "clipped_log_prob",
    lambda a, loc, scale: rl.ClippedNormal(loc, scale).log_prob(a),
    by_symmetry,
    by_indexing,
)
right(
    "clipped_objective",
    lambda r, a, c: a * torch.where(a > 0, r.clamp(max=1 + c), r.clamp(min=1 - c)),
    lambda r, a, c: torch.min(r * a, a + c * a.abs()),
    in_float32(lambda r, a, c: -torch.max(-a * r, -a * torch.clip(r, 1 - c, 1 + c))),
)


@right("contrastive_loss")
def by_the_diagonal(a, b, log_scale, *, reduction="sum"):
    logits = functional.cosine_similarity(a[:, None], b, dim=-1) * log_scale.exp().clamp(max=100)
    both = torch.stack([-logits.log_softmax(dim).diagonal().mean() for dim in (0, 1)])
    return getattr(both, reduction)()


right(
    "l1_penalty",
    lambda xs: torch.cat([x.flatten() for x in xs]).float().norm(1),
    lambda xs: sum((x * x.sign()).sum() for x in xs),
)

# Normalization


@right("merge_moments")
@in_float32
def chans_formula(ma, va, na, mb, vb, nb):
    n = na + nb
    return ma + (mb - ma) * nb / n, (na * va + nb * vb + (mb - ma) ** 2 * na * nb / n) / n, n


@right("merge_moments")
def about_the_joint_mean(ma, va, na, mb, vb, nb):
    mean = (na * ma + nb * mb) / (na + nb)
    return mean, (na * (va + (ma - mean) ** 2) + nb * (vb + (mb - mean) ** 2)) / (na + nb), na + nb


@right("merge_moments")
def by_averaging_in_numpy(ma, va, na, mb, vb, nb):
    means = np.stack([ma.astype(float), mb])
    mean = np.average(means, 0, [na, nb])
    return [mean, np.average([va, vb] + (means - mean) ** 2, 0, [na, nb]), float(na + nb)]


@right("forward_filter")
def by_the_library(rewards, done, gamma):
    forward = rl.RewardForwardFilter(gamma)
    return [forward.update(*step) for step in zip(rewards, done, strict=True)]


@right("forward_filter")
def by_the_row_before(rewards, done, gamma):
    out = rewards.float().clone()
    for t in range(1, len(out)):
        out[t] += gamma * out[t - 1] * ~done[t - 1]
    return out


@right("RunningMeanStd")
class KeepsEveryRow:
    def __init__(self, shape):
        self.rows, self.mean, self.var = [], np.zeros(shape), np.ones(shape)

    def update(self, batch):
        assert np.isfinite(batch.tolist()).all()
        self.rows += batch.tolist()
        if self.rows:
            self.mean, self.var = np.mean(self.rows, 0), np.var(self.rows, 0)


@right("RunningMeanStd")
class Welford:
    def __init__(self, shape):
        self.n, self.mean, self.squares = 0, torch.zeros(shape), torch.zeros(shape)

    @property
    def var(self):
        return self.squares / self.n if self.n else self.squares + 1

    def update(self, batch):
        if batch.isnan().any() or batch.isinf().any():
            raise FloatingPointError
        for row in batch.float():
            self.n, gap = self.n + 1, row - self.mean
            self.mean = self.mean + gap / self.n
            self.squares = self.squares + gap * (row - self.mean)


@right("Normalizer")
class Inherited(rl.RunningMeanStd):
    observe = rl.RunningMeanStd.update


@right("Normalizer")
class BySums(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.sums = nn.Parameter(torch.zeros(3, size, dtype=torch.float64), requires_grad=False)

    def observe(self, obs):
        self.sums += torch.stack([(obs**power).sum(0) for power in range(3)])

    def forward(self, obs):
        _, mean, square = self.sums / self.sums[0]
        return (obs - mean) * (square - mean**2 + 1e-8).rsqrt() if self.sums.any() else obs


@right("Normalizer")
class ByExtraState(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.seen = KeepsEveryRow(size)

    def observe(self, obs):
        self.seen.update(obs)

    def forward(self, obs):
        return (obs.numpy() - self.seen.mean) / np.sqrt(self.seen.var + 1e-8)

    def get_extra_state(self):
        return self.seen.rows

    def set_extra_state(self, rows):
        self.seen.update(np.array(rows))
