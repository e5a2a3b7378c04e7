import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import rl_lessons as rl
from rl_lessons import reference


def with_grads(*grads, dtype=torch.float32):
    parameters = [torch.zeros(np.shape(g), dtype=dtype, requires_grad=True) for g in grads]
    for p, g in zip(parameters, grads, strict=True):
        p.grad = torch.tensor(g, dtype=dtype)
    return parameters


@given(st.integers(0, 999), st.sampled_from([1, 2, 3, math.inf]), st.sampled_from([0.5, 100]))
def test_the_norm_is_global_and_clipping_keeps_the_direction(seed, norm_type, max_norm):
    rng = np.random.default_rng(seed)
    grads = [rng.normal(size=(2, 3)), rng.normal(size=4)]
    parameters, norm = with_grads(*grads), reference.grad_norm(grads, norm_type)
    got = rl.clip_grad_norm_(iter(parameters * 2), max_norm, norm_type)
    assert got.item() == pytest.approx(norm, rel=1e-5)
    for p, g in zip(parameters, grads, strict=True):
        np.testing.assert_allclose(p.grad, g * min(1, max_norm / norm), rtol=1e-5)


@pytest.mark.parametrize(("unit", "dtype"), [(1e20, torch.float32), (15e3, torch.float16)])
def test_huge_gradients(unit, dtype):
    parameters = with_grads(3 * unit, 4 * unit, dtype=dtype)
    assert rl.clip_grad_norm_(parameters, 1).item() == pytest.approx(5 * unit, rel=1e-3)
    assert [p.grad.item() for p in parameters] == pytest.approx([0.6, 0.8], rel=1e-3)


@pytest.mark.parametrize("norm_type", [2, math.inf])
@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_bad_gradient_shows_and_does_not_spread(bad, norm_type):
    parameters = with_grads(3, bad, 4)
    np.testing.assert_equal(rl.clip_grad_norm_(parameters, 1, norm_type).item(), bad)
    assert (parameters[0].grad, parameters[2].grad) == (3, 4)


def test_missing_zero_and_sparse_gradients():
    assert rl.grad_norm(torch.nn.Linear(1, 1)) == rl.clip_grad_norm_(with_grads(0), 1) == 0
    table = torch.nn.Embedding(5, 1, sparse=True)
    table(torch.tensor([1, 1, 1])).sum().backward()
    assert rl.clip_grad_norm_(table, 1) == 3
    assert rl.grad_norm(table).item() == pytest.approx(1)
    with pytest.raises(ValueError, match="max_norm must be a number above 0"):
        rl.clip_grad_norm_(table, -1)
