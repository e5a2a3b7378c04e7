import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons import reference
from rl_lessons.exercises.catalogue import EXERCISES

VERSIONS = [
    pytest.param(name, mistake.name, version, id=f"{name}-{mistake.name}-{i}")
    for name, exercise in EXERCISES.items()
    for mistake in exercise.mistakes
    for i, version in enumerate(mistake.versions)
]


@pytest.mark.parametrize("name", EXERCISES)
def test_the_solution_passes(name):
    report = rl.check(name, EXERCISES[name].solution)
    assert (report.passed, report.mistake) == (True, None), report


@pytest.mark.parametrize(("name", "mistake", "version"), VERSIONS)
def test_each_known_mistake_fails_under_its_own_name(name, mistake, version):
    report = rl.check(name, version)
    assert (report.passed, report.mistake) == (False, mistake), report
    assert "smallest failing input" in str(report)


def ring_by_indexing(slots, added, items):
    out, order = slots.numpy().copy(), np.arange(added, added + len(items))
    out[order[-len(out) :] % len(out)] = items[-len(out) :]
    return out


def chans_formula(ma, va, na, mb, vb, nb):
    ma, va, mb, vb, n = ma.float(), va.float(), mb.float(), vb.float(), na + nb
    return ma + (mb - ma) * nb / n, (na * va + nb * vb + (mb - ma) ** 2 * na * nb / n) / n, n


def by_the_library(rewards, done, gamma):
    forward = rl.RewardForwardFilter(gamma)
    return [forward.update(*step) for step in zip(rewards, done, strict=True)]


def by_log_cosh(u, loc, scale):
    return torch.distributions.Normal(loc, scale).log_prob(u) + 2 * u.cosh().log()


def recursively(params, loss_of, lr, steps):
    return (
        recursively(rl.sgd_step(params, loss_of(params), lr), loss_of, lr, steps - 1)
        if steps
        else params
    )


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("episode_return", lambda r, g: sum(g**t * x for t, x in enumerate(r.tolist()))),
        ("episode_return", lambda r, g: r @ g ** torch.arange(len(r))),
        ("lambda_returns", rl.lambda_returns),
        ("lambda_returns", lambda r, v, **rest: rl.lambda_returns(r.float(), v.float(), **rest)),
        ("gae", rl.gae),
        ("gae", reference.gae),
        ("gae", torch.no_grad()(rl.gae)),
        ("ring_write", ring_by_indexing),
        (
            "reservoir_slot",
            lambda n, c, u: n if n < c else np.floor(u * (n + 1)) if u < c / (n + 1) else -1,
        ),
        ("merge_moments", chans_formula),
        ("forward_filter", reference.forward_filter),
        ("forward_filter", by_the_library),
        ("squashed_log_prob", rl.squashed_log_prob),
        ("squashed_log_prob", by_log_cosh),
        ("clipped_log_prob", lambda a, loc, scale: rl.ClippedNormal(loc, scale).log_prob(a)),
        ("sgd_step", rl.sgd_step),
        ("adapt", recursively),
    ],
)
def test_right_answers_written_another_way_pass(name, answer):
    report = rl.check(name, answer)
    assert report.passed, report
