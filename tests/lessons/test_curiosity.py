import numpy as np
import pytest
import torch
from scipy.signal import lfilter

import rl_lessons as rl
from rl_lessons.course import lesson17
from rl_lessons.course.catalogue import find
from rl_lessons.course.lessons.curiosity import compute
from tests.course.cells import suspect


def test_neighbours_are_up_right_down_and_left():
    maze = rl.Maze("S. #G")
    assert lesson17.neighbours(maze).tolist() == [[0, 1, 0, 0], [1, 1, 2, 0], [1, 2, 2, 2]]


def test_the_curious_walker_covers_the_maze_and_the_other_stays_near_the_start():
    moves = lesson17.neighbours(compute.MAZE).numpy()
    curious, blind = compute.walk(True), compute.walk(False)
    for path in (curious, blind):
        assert (moves[path[:-1]] == path[1:, None]).any(1).all()
    assert compute.visits(curious).all()
    assert (compute.visits(blind) > 0).mean() < 0.5
    assert compute.MAZE.values(0.5)[0] == 0.5 ** (28 - 1)


@pytest.mark.parametrize("steps", [0, 24, 120])
def test_without_blur_the_error_counts_visits(steps):
    counts = compute.visits(compute.walk(True)[:steps])
    np.testing.assert_allclose(compute.errors_left(0)[steps], 0.49**counts)
    assert counts.max() <= 6, "a dot is off the widget's axis"


def test_with_blur_it_is_gradient_descent_and_leaks_through_walls():
    seen, path = torch.tensor(compute.observations(2)), compute.walk(True)[:24]
    target, error = seen @ torch.tensor(compute._target()), find("rnd_error").solution
    weights = torch.zeros_like(target, requires_grad=True)
    for cell in path:
        (slope,) = torch.autograd.grad(error(seen[cell] @ weights, target[cell]), weights)
        weights = weights - compute.LR * compute.FEATURES / 2 * slope
    left = (error(seen @ weights, target) / error(0 * target, target)).detach().numpy()
    np.testing.assert_allclose(compute.errors_left(2)[24], left)
    unseen = compute.visits(path) == 0
    assert left[unseen].min() == pytest.approx(0.12, abs=0.005)
    assert left[compute.MAZE.cells.index((4, 2))] < 0.9
    assert unseen[compute.MAZE.cells.index((4, 2))]


@pytest.mark.parametrize("ends", [True, False])
def test_worth_is_the_discounted_sum(ends):
    t, distance = np.arange(5000), np.array([1, 2, 28])
    go, stay = compute.go_and_stay_values(0.02, 0.99, distance, ends)
    paid = [(t == d - 1) + 0.02 * ((t < d) | (not ends)) for d in distance]
    np.testing.assert_allclose(go, paid @ 0.99**t)
    assert stay == pytest.approx(2)


@pytest.mark.parametrize(
    ("bonus", "gamma", "ends", "goes_in"),
    [
        (0.012, 0.99, True, False),
        (0.01, 0.99, True, True),
        (0.005, 0.99, True, True),
        (0.02, 0.95, True, True),
        (0.03, 0.99, False, True),
    ],
)
def test_the_choice_is_the_same_at_every_distance(bonus, gamma, ends, goes_in):
    go, stay = compute.go_and_stay_values(bonus, gamma, np.arange(1, 29), ends)
    assert ((go > stay) == goes_in).all()


def test_the_suspect_depends_on_the_number_of_environments_and_the_fix_does_not():
    wrong, right = suspect("17"), find("scale_bonus").solution
    assert f"`{rl.check('scale_bonus', wrong).mistake}`" in lesson17.hunt().markdown
    draws = torch.rand(256, 64, generator=torch.Generator().manual_seed(0))
    assert wrong(draws, 0.99).mean() > 3 * wrong(draws[:, :1], 0.99).mean()
    assert 0.85 < right(draws, 0.99).mean() / right(draws[:, :1], 0.99).mean() < 1.15


# The exercises, for tests/checking: see tables.py there.


def by_a_filter(errors, gamma):
    return errors / (lfilter([1], [1, -gamma], errors.numpy(), axis=0).std() or 1)


def by_the_blocks(errors, gamma):
    running, moments = rl.RewardForwardFilter(gamma), rl.RunningMeanStd()
    for row in errors:
        moments.update(running.update(row))
    return errors / moments.var.sqrt() if moments.var else errors


def by_a_matrix(errors, gamma):
    t = torch.arange(len(errors)).to(errors)
    sums = (gamma ** (t[:, None] - t).abs()).tril() @ errors
    return errors / (np.std(sums.numpy()) or 1)


RIGHT = {
    "rnd_error": [
        lambda p, t: torch.nn.functional.mse_loss(p, t, reduction="none").mean(-1),
        lambda p, t: torch.einsum("...f,...f", t - p, t - p) / p.shape[-1],
        lambda p, t: (p * p - 2 * p * t.detach() + t * t).mean(dim=p.ndim - 1),
    ],
    "scale_bonus": [by_a_filter, by_the_blocks, by_a_matrix],
}
INPUTS = {
    "rnd_error": lambda d: {name: d.real(shape=(*d.shape, 3)) for name in ("predicted", "target")},
    "scale_bonus": lambda d: {
        "errors": d.real(d.pick(0, 0.3, 3), (d.int(1, 6), d.int(1, 4))).square(),
        "gamma": d.fraction(),
    },
}
TESTED_IN = {"rnd_error": None, "scale_bonus": None}
