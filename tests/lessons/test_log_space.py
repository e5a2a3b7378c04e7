"""Lesson 11's numbers against mpmath and scipy, and those that its text quotes from widgets."""

import math

import mpmath
import numpy as np
import pytest
import torch
from scipy import special, stats
from torch.distributions import Normal

import rl_lessons as rl
from rl_lessons.course.lessons.log_space import compute
from tests.checking.answers import in_float32
from tests.checking.fuzzing import Draw
from tests.checking.plugs import function
from tests.course.cells import suspect


@pytest.mark.parametrize(("name", "lost"), [("float16", 13), ("float32", 74), ("float64", 525)])
def test_a_product_is_right_until_it_underflows(name, lost):
    logs = compute.log_of_product(600, name)
    assert np.isinf(logs).argmax() + 1 == lost
    exact = stats.norm.logpdf(1) * np.arange(1, lost // 2)
    assert logs[: len(exact)] == pytest.approx(exact, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "low", "holds", "high"),
    [("float16", -20, 5, 10), ("float32", -200, 50, 100), ("float64", -1000, 100, 1000)],
)
def test_where_each_softmax_gives_up(name, low, holds, high):
    exact = pytest.approx(special.softmax(compute.LOGITS.numpy()), abs=1e-3)
    assert compute.softmaxes(holds, name)[0][0].tolist() == exact
    for shift in (low, high):
        assert compute.softmaxes(shift, name)[0][0].isnan().any()
    for shift in (-1000, low, 0, high, 1000):
        assert compute.softmaxes(shift, name)[1][0].tolist() == exact
    stable = compute.softmaxes(10_000, name)[1][0].tolist()
    assert stable == ([0.25] * 4 if name == "float16" else exact)


def test_the_figures_worked_by_hand():
    assert round(special.logsumexp([1000, 999]), 2) == 1000.31
    assert round(stats.norm.logpdf(2), 2) == -2.92
    assert round(stats.norm.entropy(), 2) == 1.42
    assert stats.norm.entropy(scale=0.24) < 0 < stats.norm.entropy(scale=0.25)
    assert np.spacing(np.float16([10_000, 54])).tolist() == [8, 1 / 32]
    assert 38 * stats.norm.logpdf(0) < math.log(1e-15)  # even the most likely action


def test_what_the_guard_leaves_of_the_gradient():
    logs = compute.own_log_densities(1)
    assert logs[:, 37].mean() == pytest.approx(-38 * stats.norm.entropy(), abs=0.5)
    kept = compute.gradient_kept(np.median(logs, axis=0))
    assert kept[5] > 0.999
    assert kept[11] > 0.5 > kept[13]
    assert 1e-3 < kept[16] < 1e-2
    assert (kept[19] / kept[39]) ** (1 / 20) == pytest.approx(4, abs=0.3)
    assert compute.gradient_kept(np.median(compute.own_log_densities(0.25), 0)).min() > 0.999

    log_p = torch.tensor([-5.0, -18.0, -54.0], dtype=torch.float64, requires_grad=True)
    (log_p.exp() + 1e-8).log().sum().backward()
    assert compute.gradient_kept(log_p.detach().numpy()) == pytest.approx(
        log_p.grad.numpy(), rel=1e-6, abs=0
    )


def test_sampled_divergences_settle_on_the_integrals():
    p, q = (0, 1), (1, 0.5)
    for a, b in ((p, q), (q, p)):
        x = np.linspace(-8, 8, 4001)
        exact = stats.entropy(stats.norm.pdf(x, *a), stats.norm.pdf(x, *b))
        assert compute.running_kl(a, b)[-1] == pytest.approx(exact, rel=0.1)
    assert compute.running_kl(p, q)[:10].min() < 0


@pytest.mark.parametrize(
    ("name", "both", "only_library"),
    [("float16", 0.1, 0.005), ("float32", 1e-2, 1e-5), ("float64", 1e-6, 1e-10)],
)
def test_the_textbooks_kl_lasts_for_half_of_the_digits(name, both, only_library):
    gaps = np.array([both, only_library])
    exact, textbook, library = compute.small_kls(gaps, name)
    with mpmath.workdps(50):
        stds = [1 + mpmath.mpf(gap) for gap in gaps]
        true = [float((s**2 - 1) / 2 - mpmath.log(s)) for s in stds]
    assert exact / true == pytest.approx(1)
    assert library / true == pytest.approx(1, abs=0.1)
    assert (abs(textbook / true - 1) < 0.1).tolist() == [True, False]


def test_the_suspect_has_the_right_value_and_a_nan_gradient():
    logits, allowed = torch.tensor([1.0, 0, 2], requires_grad=True), torch.tensor([1, 1, 0]).bool()
    exact = torch.distributions.Categorical(logits=logits[:2]).entropy()
    entropy = suspect("11", math=math)(logits, allowed)
    assert entropy.item() == pytest.approx(exact.item())
    assert torch.autograd.grad(entropy, logits)[0][:2].isnan().all()

    log_p = logits.masked_fill(~allowed, -math.inf).log_softmax(-1)
    fixed = -(log_p.exp() * log_p.masked_fill(~allowed, 0)).sum(-1)
    torch.testing.assert_close(*(torch.autograd.grad(x, logits) for x in (fixed, exact)))


# The exercises, for tests/checking: see tables.py there.


RIGHT = {
    "logsumexp": [
        rl.logsumexp,
        in_float32(rl.logsumexp),
        lambda x, dim=-1: torch.logsumexp(x, dim),
        lambda x, dim=-1: special.logsumexp(x, dim),
        lambda x, dim=-1: x.logcumsumexp(dim).select(dim, -1),
    ],
    "softmax": [
        rl.softmax,
        in_float32(rl.softmax),
        lambda x, dim=-1: (x - x.logsumexp(dim, True)).exp(),
        lambda x, dim=-1: x.softmax(dim),
    ],
    "gaussian_log_prob": [
        rl.gaussian_log_prob,
        in_float32(rl.gaussian_log_prob),
        lambda x, mean, log_std: Normal(mean, log_std.exp()).log_prob(x).sum(-1),
        lambda x, m, s: (
            -0.5 * ((x - m) ** 2 * (-2 * s).exp() + 2 * s).sum(-1) - x.shape[-1] * 0.9189385
        ),
    ],
    "gaussian_kl": [
        rl.gaussian_kl,
        in_float32(rl.gaussian_kl),
        lambda pm, ps, qm, qs: torch.log(qs / ps) + (ps**2 + (pm - qm) ** 2) / (2 * qs**2) - 0.5,
        lambda pm, ps, qm, qs: torch.distributions.kl_divergence(
            Normal(pm, ps.double()), Normal(qm, qs.double())
        ),
    ],
}
INPUTS = {
    "logsumexp": Draw.logits,
    "softmax": Draw.logits,
    "gaussian_log_prob": lambda d: {"x": d.real(), "mean": d.real(), "log_std": d.real(1)},
    "gaussian_kl": lambda d: {
        "p_mean": d.real(),
        "p_std": d.positive(),
        "q_mean": d.real(),
        "q_std": d.positive(),
    },
}
PLUGS = {
    "logsumexp": function("logsumexp"),
    "softmax": function("softmax"),
    "gaussian_log_prob": function("gaussian_log_prob"),
    "gaussian_kl": function("gaussian_kl"),
}
TESTED_IN = {
    "logsumexp": "blocks.test_logspace",
    "softmax": "blocks.test_logspace",
    "gaussian_log_prob": "blocks.test_distributions",
    "gaussian_kl": "blocks.test_distributions",
}
