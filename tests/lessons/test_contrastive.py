import math

import numpy as np
import pytest
import torch
from torch.nn import functional

import rl_lessons as rl
from rl_lessons.checking.records import floats
from rl_lessons.course import lesson18
from rl_lessons.course.lessons.contrastive import compute
from tests.checking.answers import in_float32
from tests.checking.plugs import function
from tests.course.cells import suspect


def on_a_circle(angles):
    return torch.stack([angles.cos(), angles.sin()], -1)


def stand_ins():
    rng = torch.Generator().manual_seed(0)
    learned = {name: torch.rand(2, 20, 3, generator=rng) for name in ("one", "another")}
    return learned, on_a_circle(6 * torch.rand(2, 20, generator=rng))


WIDGET_ARGUMENTS = {"embeddings": stand_ins}


def test_the_spot_is_centred_on_the_tip():
    tips = on_a_circle(torch.linspace(0, 6, 20))
    frames, line = lesson18.camera(tips).view(20, 8, 8), torch.linspace(1.2, -1.2, 8)
    centres = torch.stack([frames.sum(2) @ line, frames.sum(1) @ line], -1)
    torch.testing.assert_close(centres / frames.sum((1, 2))[:, None], tips, atol=0.07, rtol=0)


def test_the_widgets_loss_is_the_librarys():
    a, b = (on_a_circle(0.7 * torch.from_numpy(x)) for x in compute.pairs(64))
    both_ways = [
        rl.contrastive_loss(*pair, math.log(1 / 0.2), reduction="mean")
        for pair in zip(a, b, strict=True)
    ]
    assert compute.loss(64, 0.2, 0.7) == pytest.approx(np.mean(both_ways), abs=0.005)
    assert compute.distance(64, 0.7) == pytest.approx((a - b).norm(dim=-1).mean().item())


@pytest.mark.parametrize("batch", compute.BATCHES)
def test_the_loss_is_lowest_at_the_temperature_of_the_slip(batch):
    assert min(compute.TEMPERATURES, key=lambda t: compute.loss(batch, t)) == 0.05


def test_what_the_text_reads_off_the_matrix():
    assert round(np.degrees(np.subtract(*compute.pairs(16)).std())) == 13
    assert [round(compute.loss(batch, 0.05), 2) for batch in (4, 64)] == [0.29, 2.32]
    assert compute.log_probs(16, 1.0)[0].exp().max() < 0.25
    assert compute.log_probs(16, 0.01)[0].exp().fill_diagonal_(0).max() > 0.6


def test_collapse_is_guessing_and_the_temperature_sets_the_best_spread():
    assert compute.distance(16, 0) == 0
    assert compute.loss(16, 0.2, 0) == pytest.approx(math.log(16), abs=1e-4)
    best = [min(compute.SPREADS, key=lambda s: compute.loss(16, t, s)) for t in (0.2, 0.01)]
    assert best == [1, 0.4]


def test_flattening_keeps_the_distances_within_a_plane():
    z = torch.randn(10, 2, generator=torch.Generator().manual_seed(0)) @ torch.eye(3)[1:] + 1
    torch.testing.assert_close(torch.pdist(compute.principal_components(z)), torch.pdist(z))


def test_the_case_worked_by_hand():
    loss = rl.contrastive_loss(torch.eye(2), torch.eye(2), 0.0, reduction="mean")
    assert (round(loss.item(), 3), round(math.exp(-loss), 3)) == (0.313, 0.731)


def test_the_suspect_has_a_floor_and_the_fix_does_not(monkeypatch):
    loss, perfect = suspect("18"), torch.eye(32)
    assert loss(perfect, perfect, 0.01).item() == pytest.approx(math.log(1 + 31 / math.e))
    monkeypatch.setattr(torch.Tensor, "softmax", lambda x, dim: x)
    assert loss(perfect, perfect, 0.01) < 1e-6


# The exercises, for tests/checking: see tables.py there.


def by_the_diagonal(a, b, log_scale, *, reduction="sum"):
    logits = functional.cosine_similarity(a[:, None], b, dim=-1) * log_scale.exp().clamp(max=100)
    both = torch.stack([-logits.log_softmax(dim).diagonal().mean() for dim in (0, 1)])
    return getattr(both, reduction)()


RIGHT = {
    "contrastive_loss": [rl.contrastive_loss, in_float32(rl.contrastive_loss), by_the_diagonal]
}
INPUTS = {
    "contrastive_loss": lambda d: {
        "a": d.real(shape=(n := d.int(1, 4), 3)),
        "b": d.real(shape=(n, 3)),
        "log_scale": floats(d.rng.uniform(-1, 6)),
        "reduction": d.pick("sum", "mean"),
    }
}
PLUGS = {"contrastive_loss": function("contrastive_loss")}
TESTED_IN = {"contrastive_loss": "blocks.test_losses"}
