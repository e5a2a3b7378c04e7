"""What surrounds a network: squashed actions, the Polyak step, and running statistics."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.testing import assert_allclose
from torch import Tensor, nn
from torch.testing import assert_close

import rl_lessons as rl

from .race import LIMIT, OURS, Call, Entry, Race

TAU = 0.005
Draw = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def our_draw() -> Draw:
    def draw(loc: Tensor, log_std: Tensor) -> tuple[Tensor, Tensor]:
        action, log_prob = rl.SquashedNormal(loc, log_std.exp()).rsample_with_log_prob()
        return action, log_prob.sum(-1)

    return draw


def sb3_draw() -> Draw:
    from stable_baselines3.common.distributions import SquashedDiagGaussianDistribution

    return SquashedDiagGaussianDistribution(6).log_prob_from_params


def torchrl_draw() -> Draw:
    from torchrl.modules import TanhNormal

    return lambda loc, log_std: TanhNormal(loc, log_std.exp()).rsample_and_log_prob()


def tianshou_draw() -> Draw:
    from tianshou.algorithm.modelfree.sac import correct_log_prob_gaussian_tanh
    from torch.distributions import Independent, Normal

    def draw(loc: Tensor, log_std: Tensor) -> tuple[Tensor, Tensor]:
        normal = Independent(Normal(loc, log_std.exp()), 1)
        action = (u := normal.rsample()).tanh()
        return action, correct_log_prob_gaussian_tanh(normal.log_prob(u)[:, None], action)[:, 0]

    return draw


def squashed(make: Callable[[], Draw]) -> Entry:
    draw, seeded = make(), torch.Generator().manual_seed(0)
    loc, log_std = (0.2 * torch.randn(256, 6, generator=seeded) - shift for shift in (0, 1))
    inputs = loc.requires_grad_(), log_std.requires_grad_()

    def work(draw: Draw = draw) -> tuple[Tensor, ...]:
        action, log_prob = draw(*inputs)
        return action, log_prob, *torch.autograd.grad(action.sum() + log_prob.sum(), inputs)

    def textbook(loc: Tensor, log_std: Tensor) -> tuple[Tensor, Tensor]:
        normal = torch.distributions.Normal(loc, log_std.exp())
        u = normal.rsample()
        return u.tanh(), (normal.log_prob(u) - torch.log1p(-(u.tanh() ** 2))).sum(-1)

    def verify() -> None:
        results = []
        for each in (draw, textbook):
            torch.manual_seed(0)
            results.append(work(each))
        assert_close(*results, atol=1e-3, rtol=1e-3)

    return Entry(work, verify)


def our_polyak(target: nn.Module, source: nn.Module) -> tuple[Call, Call]:
    return partial(rl.soft_update, target=target, source=source, tau=TAU), target.parameters


def sb3_polyak(target: nn.Module, source: nn.Module) -> tuple[Call, Call]:
    from stable_baselines3.common.utils import polyak_update

    return lambda: polyak_update(source.parameters(), target.parameters(), TAU), target.parameters


def tianshou_polyak(target: nn.Module, source: nn.Module) -> tuple[Call, Call]:
    from tianshou.utils.lagged_network import polyak_parameter_update

    return partial(polyak_parameter_update, target, source, TAU), target.parameters


def torchrl_polyak(target: nn.Module, source: nn.Module) -> tuple[Call, Call]:
    from torchrl.objectives import LossModule, SoftUpdate

    class Loss(LossModule):
        net: Any
        net_params: Any
        target_net_params: Any

    loss = Loss()
    loss.convert_to_functional(source, "net", create_target_params=True)
    updater = SoftUpdate(loss, tau=TAU)
    keys = [tuple(name.split(".")) for name, _ in target.named_parameters()]
    for key, p in zip(keys, target.parameters(), strict=True):
        loss.target_net_params[key].data.copy_(p.data)
    return updater.step, lambda: [loss.target_net_params[key] for key in keys]


def one_lerp(target: nn.Module, source: nn.Module) -> tuple[Call, Call]:
    """All the weights as one flat tensor, which no model's are."""
    old, new = (nn.utils.parameters_to_vector(m.parameters()).detach() for m in (target, source))
    nn.utils.vector_to_parameters(old, target.parameters())
    return partial(old.lerp_, new, TAU), target.parameters


def polyak(make: Callable[[nn.Module, nn.Module], tuple[Call, Call]]) -> Entry:
    target, source = rl.mlp(23, 256, 1, 2), rl.mlp(23, 256, 1, 2)
    before = copy.deepcopy(target)
    work, weights = make(target, source)

    def verify() -> None:
        work()
        for got, old, new in zip(weights(), before.parameters(), source.parameters(), strict=True):
            assert_close(got.data, ((1 - TAU) * old + TAU * new).data, atol=1e-7, rtol=0)

    return Entry(work, verify)


def sb3_moments(width: int) -> Any:
    from stable_baselines3.common.running_mean_std import RunningMeanStd

    return RunningMeanStd(shape=(width,))


def tianshou_moments(width: int) -> Any:
    from tianshou.utils import RunningMeanStd

    return RunningMeanStd()


def moments(make: Callable[[int], Any], shape: tuple[int, int]) -> Entry:
    stats, rows = make(shape[1]), np.random.default_rng(0).normal(3, 2, shape).astype(np.float32)

    def verify() -> None:
        stats.update(rows)
        stats.update(rows + 1)
        both = np.concatenate([rows, rows + 1], dtype=np.float64)
        assert_allclose(
            [np.asarray(stats.mean), np.asarray(stats.var)], [both.mean(0), both.var(0)], 1e-3
        )

    return Entry(partial(stats.update, rows), verify)


def races() -> list[Race]:
    draws = {OURS: our_draw, "SB3": sb3_draw, "TorchRL": torchrl_draw, "Tianshou": tianshou_draw}
    steps = {OURS: our_polyak, "SB3": sb3_polyak, "TorchRL": torchrl_polyak}
    steps |= {"Tianshou": tianshou_polyak, LIMIT: one_lerp}
    stats = {OURS: rl.RunningMeanStd, "SB3": sb3_moments, "Tianshou": tianshou_moments}
    return [
        Race(
            "squashed draw and backward", {k: partial(squashed, m) for k, m in draws.items()}, 1.3
        ),
        Race("Polyak update", {k: partial(polyak, make) for k, make in steps.items()}, 2),
        *(
            Race(
                "running statistics, {} x {}".format(*shape),
                {k: partial(moments, make, shape) for k, make in stats.items()},
                target,
            )
            for shape, target in {(8, 17): 1, (4096, 64): 2}.items()
        ),
    ]
