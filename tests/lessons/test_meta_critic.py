"""Lesson 21's closed forms against autograd, and the figures that its text quotes."""

import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons.course import lesson21 as lesson
from rl_lessons.course.lessons.meta_critic import compute
from rl_lessons.course.lessons.meta_critic.exercises import meta_loss
from tests.course.cells import suspect


def by_autograd(version, theta, push, cost=0):
    theta, push = (torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in (theta, push))

    def judge(weights):
        return cost + (weights["theta"] - 1) ** 2 / 2

    weights = {"theta": theta}
    loss = version(weights, judge(weights), -push * theta, judge, compute.LR)
    return loss.item(), torch.autograd.grad(loss, push)[0].item()


@pytest.mark.parametrize(("theta", "push"), [(0, 2), (0.5, -3), (1, 12)])
def test_the_trial_steps_are_those_of_the_exercise(theta, push):
    assert compute.trial(theta, np.array(push))[2:] == pytest.approx(
        by_autograd(meta_loss, theta, push)
    )


def test_the_case_by_hand_and_the_best_push():
    old, new, meta, slope = compute.trial(0, np.array(2))
    assert (old, new, meta, slope / (1 - meta**2)) == pytest.approx(
        (0.1, 0.3, np.tanh(-0.16), -0.07)
    )
    assert compute.trial(0, np.arange(13))[2].argmin() == 9


def test_the_critics_errors_have_the_size_on_the_slider_and_no_bias():
    errors = compute.critics(0.2) - compute.TRUE_VALUES
    assert (errors.mean(), errors.std()) == pytest.approx((0, 0.2), abs=0.01)


def test_the_biases_in_the_text():
    plain, noisy = (list(compute.target_errors(0.2, noise).values()) for noise in (0, 0.2))
    assert [*plain, noisy[0]] == pytest.approx([0.35, 0, 0], abs=0.01)
    assert noisy[1] < -0.1


@pytest.mark.parametrize(("speed", "push"), [(0, 0), (0.02, 0.18)])
def test_the_push_settles_at_what_closes_the_lag(speed, push):
    peaks = 1.3 + speed * np.arange(200)
    (alone, _), (helped, pushes) = (compute.chase(peaks, meta_lr) for meta_lr in (0, 0.5))
    assert (pushes[-1], peaks[-1] - alone[-1], compute.resting_push(speed)) == pytest.approx(
        [push] * 3, abs=1e-3
    )
    assert helped[-1] == pytest.approx(peaks[-1], abs=1e-3)


def test_the_suspect_loses_its_gradient_when_costs_are_large_and_the_fix_does_not():
    assert by_autograd(suspect("21"), 0, 2)[1] < -0.05
    assert by_autograd(suspect("21"), 0, 2, cost=30)[1] == 0
    assert by_autograd(meta_loss, 0, 2, cost=30) == pytest.approx(by_autograd(meta_loss, 0, 2))
    assert f"`{rl.check('meta_loss', suspect('21')).mistake}`" in lesson.hunt().markdown
