"""Each shortcut against the readable body that it passes by, on the inputs that it really takes."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import forward_ad
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons import reference
from rl_lessons.blocks._fast import moments, returns, rows, scan, squashed, targets
from rl_lessons.blocks._fast.kernels import switched_off

seeds = st.integers(0, 10_000)
shapes = st.sampled_from([(1,), (2,), (67,), (1, 3), (33, 1), (9, 70), (16, 3, 2)])


def rollout(seed, shape, dtype=np.float64):
    rng = np.random.default_rng(seed)
    series = torch.from_numpy(rng.normal(size=(3, *shape)).astype(dtype))
    ended, cut = torch.from_numpy(rng.random((2, *shape)) < rng.choice([0, 0.1, 0.9]))
    return series, {"terminated": ended, "truncated": cut, "gamma": rng.choice([0, 0.9, 1]).item()}


@given(seeds, shapes, st.sampled_from([np.float32, np.float64]), st.sampled_from([0, 0.5, 1.0]))
def test_one_pass_the_scans_and_the_shown_loop_all_give_the_references_returns(
    seed, shape, dtype, lam
):
    (r, v, later), ends = rollout(seed, shape, dtype)
    later[ends["terminated"]] = torch.nan
    calls = {"gae": (r, v, later), "lambda_returns": (r, later), "discounted_returns": (r, later)}
    for name, series in calls.items():
        options = ends | ({} if name == "discounted_returns" else {"lam": lam})
        expected = torch.as_tensor(getattr(reference, name)(*series, **options)).to(r)
        with switched_off():
            doubled = getattr(rl, name)(*series, **options)
        shown = getattr(rl, name).__wrapped__(*series, **options)
        scanned = getattr(rl, name)(*series, **options | {"terminated": ends["terminated"] * 1.0})
        for got in (getattr(returns, name)(*series, **options), doubled, shown, scanned):
            assert_close(got, expected, atol=1e-4 if dtype is np.float32 else 1e-12, rtol=0)


@given(seeds, shapes)
def test_strides_and_the_shown_loop_change_no_digit(seed, shape):
    series, ends = rollout(seed, shape, np.float32)
    expected = rl.gae(*series, **ends, lam=0.7)
    strided = torch.stack([series, series], -1)[..., 0]
    assert rl.gae(*strided, **ends, lam=0.7).equal(expected)
    assert rl.gae.__wrapped__(*series.requires_grad_(), **ends, lam=0.7).equal(expected)


@pytest.mark.parametrize("name", ["discounted_returns", "lambda_returns", "gae"])
def test_a_long_rollout_has_the_shown_loops_values_and_gradients(name):
    inputs = torch.rand(6, 70, 2, generator=torch.Generator().manual_seed(0)).double()
    r, v, later, terminated, gamma, lam = inputs.requires_grad_()
    series = (r, v, later) if name == "gae" else (r, later)
    options = {"terminated": terminated / 9, "truncated": v > 0.9, "gamma": gamma}
    options |= {} if name == "discounted_returns" else {"lam": lam}
    got, expected = (
        (out := f(*series, **options), torch.autograd.grad(out.sum(), inputs, retain_graph=True))
        for f in (getattr(rl, name), getattr(rl, name).__wrapped__)
    )
    assert_close(got, expected)


@pytest.mark.parametrize("method", [scan.scan, scan.doubling])
def test_a_scan_has_right_first_and_second_derivatives_and_keeps_nan_in_its_episode(method):
    (terms, decay, _), _ = rollout(0, (11, 2))
    stop = torch.zeros(11, 2, dtype=torch.bool).index_fill(0, torch.tensor([3, 10]), True)
    inputs = terms.clone().requires_grad_(), decay.sigmoid().requires_grad_(), stop
    assert torch.autograd.gradcheck(method, inputs)
    assert torch.autograd.gradgradcheck(method, inputs)
    terms[6, 0] = torch.nan
    assert method(terms, decay, stop).isnan().nonzero().tolist() == [[4, 0], [5, 0], [6, 0]]


@pytest.mark.parametrize("steps", [6, 40])
def test_torchs_transforms_see_through_the_returns(steps):
    (r, v, later), ends = rollout(1, (steps, 2))

    def advantages(values):
        return rl.gae(r, values, later, **ends, lam=0.5)

    expected = torch.autograd.functional.jacobian(advantages, v)
    assert expected.any()
    assert_close(torch.func.jacrev(advantages)(v), expected)
    assert_close(torch.func.jacfwd(advantages)(v), expected)
    with forward_ad.dual_level():
        slope = forward_ad.unpack_dual(advantages(forward_ad.make_dual(v, r))).tangent
    assert_close(slope, (expected * r).sum((-2, -1)))
    assert_close(torch.vmap(advantages)(torch.stack([v, r]))[1], advantages(r))


TYPES = [torch.bool, torch.uint8, torch.int16, torch.int64, torch.float16, torch.float32]


@given(seeds, st.lists(st.tuples(st.sampled_from(TYPES), st.sampled_from([(), (3,), (2, 8)]))))
def test_packed_rows_come_back_as_columns_would(seed, layout):
    rng = np.random.default_rng(seed)
    layout = [(torch.float32, (40,)), *layout[:5]]
    data = {
        f"x{i}": torch.from_numpy(rng.integers(0, 100, (12, *shape))).to(dtype)
        for i, (dtype, shape) in enumerate(layout)
    }
    some = list(rng.permutation(list(data))[: rng.integers(1, len(data) + 1)])

    def lived():
        buffer = rl.ReplayBuffer(7, seed=seed, dtypes={k: x.dtype for k, x in data.items()})
        buffer.extend(**{name: x[:5] for name, x in data.items()})
        for row in range(5, 12):
            buffer.add(**{name: x[row].numpy() for name, x in data.items()})
        return buffer._table, buffer.sample(9), buffer.sample(3, fields=some)

    table, *got = lived()
    with switched_off():
        no_table, *expected = lived()
    assert (table is None, no_table is None) == (False, True)
    assert_close(got, expected, atol=0, rtol=0)


def test_packed_rows_come_in_batches_of_any_size_and_any_choice_of_fields(monkeypatch):
    monkeypatch.setattr(rows, "_LARGEST_RECORD", 8 * 90)  # so the last sizes are past it
    buffer = rl.ReplayBuffer(5, seed=0)
    buffer.extend(**{"f1": torch.arange(5.0), "": -torch.arange(5.0)})
    for size in range(1, 100):
        batch = buffer.sample(size, fields=["", "f1", ""])
        assert batch["f1"].shape == (size,)
        assert_close(batch[""], -batch["f1"])
        assert buffer.sample(size, fields=[]) == {}
    assert len(buffer._table._plans) <= rows._MOST_PLANS
    assert max(lead for _, lead in buffer._table._plans) == (90,)


@given(seeds, st.integers(1, 70))
def test_priorities_draw_the_same_rows(seed, size):
    def lived():
        rng, buffer = np.random.default_rng(seed), rl.PrioritizedBuffer(size, seed=seed)
        buffer.extend(x=np.arange(size + 3))
        buffer.update_priorities(rng.integers(size, size=20), rng.integers(4, size=20) * 1.5)
        buffer.add(x=-1)
        return buffer.sample(30)

    got = lived()
    with switched_off():
        assert_close(got, lived())


@given(seeds, st.sampled_from([0, 1e9]))
def test_running_statistics_agree_with_numpys_far_from_zero_too(seed, offset):
    rows, stats = np.random.default_rng(seed).normal(offset, 2, (50, 3)), rl.RunningMeanStd(3)
    for part in np.split(rows, [1, 20]):
        assert moments.update(stats, part) is None
    np.testing.assert_allclose([stats.mean, stats.var], [rows.mean(0), rows.var(0)], rtol=1e-6)


def test_a_squashed_draw_has_the_bodys_values_and_right_derivatives():
    loc, scale = (x.double().requires_grad_() for x in torch.tensor([[-30, 0, 2], [1, 0.1, 3]]))

    def draw(loc, scale, method=squashed.rsample_with_log_prob):
        return method(rl.SquashedNormal(loc, scale), (2,), generator=torch.Generator())

    with switched_off():
        expected = draw(loc, scale, rl.SquashedNormal.rsample_with_log_prob)
    assert_close(draw(loc, scale), expected)
    assert torch.autograd.gradcheck(draw, (loc, scale))
    assert torch.autograd.gradgradcheck(draw, (loc, scale))


def test_a_squashed_draw_keeps_a_forward_derivative():
    loc = torch.zeros(3, requires_grad=True)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(loc, torch.ones(3))
        action, _ = rl.SquashedNormal(dual, 1.0).rsample_with_log_prob(generator=torch.Generator())
        action, slope = forward_ad.unpack_dual(action)
    assert_close(slope, 1 - action.square())


def test_a_polyak_step_is_the_bodys():
    source, target = rl.mlp(3, 4, 2, 2, layer_norm=True), rl.mlp(3, 4, 2, 2, layer_norm=True)
    expected = copy.deepcopy(target)
    assert targets.soft_update(target=target, source=source, tau=0.3) is None
    with switched_off():
        rl.soft_update(target=expected, source=source, tau=0.3)
    assert_close(target.state_dict(), expected.state_dict())
