"""Lesson 25's exact figures, its pictures' claims, and its bug hunt."""

import itertools

import pytest
import torch
from torch.nn.functional import conv2d, unfold

import rl_lessons as rl
from rl_lessons.checking.records import floats
from rl_lessons.course import lesson25
from rl_lessons.course.lessons.pixels import breakout, compute, exercises
from tests.course.cells import cell
from tests.extras import needs


@pytest.mark.parametrize(("frames", "pace"), list(itertools.product(range(1, 5), repeat=2)))
def test_counting_gives_the_best_return_that_the_text_derives(frames, pace):
    seen = min((frames - 1) / pace, 1)
    assert compute.best_with(frames, pace) == pytest.approx(seen + (1 - seen) / 4)


def test_a_kernel_gives_a_two_at_a_ball_of_its_heading_and_otherwise_two_ones():
    for column, ball, kernel in itertools.product(range(3, 7), range(4), range(4)):
        image = compute.where_the_ball_is(compute.film(compute.path(4, column, ball, 2)))
        found = exercises.convolve(image, compute.detector(list(compute.HEADINGS)[kernel]), 1)
        assert (found.sum(), found.max()) == (2, 1 + (ball == kernel))
        assert found[3, column - 1] == found.max()


def test_the_convolution_worked_by_hand():
    image, kernel = torch.arange(1.0, 10).view(1, 3, 3), torch.tensor([[[1.0, 0], [0, -1]]])
    assert exercises.convolve(image, kernel, 1).tolist() == [[-4, -4], [-4, -4]]


def test_reshape_loses_nothing_but_moves_the_ball_three_rows_at_a_time():
    stacks, headings = compute.balls(2)
    assert compute.best_return(stacks.reshape(-1, 6, 10, 10), headings) == 1
    for row in range(10):
        scrambled = compute.film([(row, 1)]).reshape(3, 10, 10)
        assert (scrambled == 255).nonzero().tolist() == [[3 * row // 10, 3 * row % 10, 3]]


def test_the_suspect_shows_one_frame_twice_and_a_copy_cures_it():
    (stacks, headings), (paths, _) = compute.balls(2), compute.paths(2)

    def stacked(code):
        exec(code, names := {"torch": torch, "lesson": lesson25})
        return torch.stack([names["suspect_stack"](places) for places in paths])

    wrong = stacked(code := cell("25", "def suspect"))
    assert wrong.shape == stacks.shape
    assert wrong[:, 1].equal(stacks[:, 1])
    assert compute.best_return(wrong, headings) == 0.25
    assert stacked(code.replace("append(screen)", "append(screen.clone())")).equal(stacks)


@pytest.mark.parametrize(
    ("places", "mistake"),
    [
        (lambda room, stride: range(0, room, stride), "last_place_missed"),
        (lambda room, stride: range(0, room // stride * stride, stride), "last_place_missed"),
        (lambda room, stride: range(room // stride + 1), "stride_ignored"),
    ],
)
def test_a_slip_in_the_loops_of_a_convolution_is_named(places, mistake):
    def convolve(image, kernel, stride):
        k = kernel.shape[1]
        tops, lefts = (places(n - k, stride) for n in image.shape[1:])
        return torch.tensor(
            [[(image[:, i : i + k, j : j + k] * kernel).sum() for j in lefts] for i in tops]
        )

    assert rl.check("convolve", convolve).mistake == mistake


@needs("pixels")
def test_the_picture_of_breakout_is_one_that_the_game_shows():
    env, seen = rl.to_gymnasium("MinAtar/Breakout-v1"), []
    for seed in range(8):
        env.reset(seed=seed)
        seen.append(env.step(0)[0].tolist())
    assert compute.first_move_of_breakout().tolist() in seen


def test_without_minatar_it_says_how_to_get_it(monkeypatch, capsys):
    monkeypatch.setattr("rl_lessons.envs._extras.is_installed", lambda extra: False)
    assert not breakout.has_minatar()
    assert "pip install" in capsys.readouterr().out


# The exercises, for tests/checking: see tables.py there.


def convolve_with_indices(image, kernel, stride):
    size = kernel.shape[1]
    out = torch.zeros([(n - size) // stride + 1 for n in image.shape[1:]])
    for i, j, u, v in itertools.product(*map(range, (*out.shape, size, size))):
        out[i, j] += image[:, stride * i + u, stride * j + v] @ kernel[:, u, v]
    return out


def convolve_with_columns(image, kernel, stride):
    size = kernel.shape[1]
    sums = kernel.flatten() @ unfold(image[None], size, stride=stride)[0]
    return sums.view((image.shape[1] - size) // stride + 1, -1)


def stack_by_replaying(frames, starts, t, k):
    for frame, start in zip(frames[: t + 1], starts, strict=False):
        stack = [frame] * k if start else [*stack[1:], frame]  # noqa: F821
    return torch.stack(stack)


def stack_backwards(frames, starts, t, k):
    steps = [t]
    while len(steps) < k:
        steps.insert(0, steps[0] if starts[steps[0]] else steps[0] - 1)
    return frames.numpy()[steps]


def random_image(d):
    channels, size = d.int(1, 3), d.int(1, 3)
    image = d.real(shape=(channels, d.int(3, 7), d.int(3, 7)))
    return {"image": image, "kernel": d.real(shape=(channels, size, size)), "stride": d.int(1, 3)}


def random_steps(d):
    starts = torch.tensor([True, *(d.rng.random(d.int(1, 8)) < 0.3).tolist()])
    frames = floats(d.rng.integers(256, size=(len(starts), 2, 2))).byte()
    return {"frames": frames, "starts": starts, "t": d.int(0, len(starts) - 1), "k": d.int(1, 4)}


RIGHT = {
    "convolve": [
        convolve_with_indices,
        convolve_with_columns,
        lambda image, kernel, stride: conv2d(image, kernel[None], stride=stride)[0],
    ],
    "network_input": [
        lambda x: torch.cat([frame.movedim(-1, 1) for frame in x.unbind(1)], 1).float() / 255.0,
        lambda x: torch.einsum("bfhwc->bfchw", x.double() / 255).reshape(len(x), -1, *x.shape[2:4]),
        lambda x: x.numpy().transpose(0, 1, 4, 2, 3).reshape(len(x), -1, *x.shape[2:4]) / 255,
    ],
    "stack_at": [
        stack_by_replaying,
        stack_backwards,
        lambda frames, starts, t, k: frames[
            torch.arange(t - k + 1, t + 1).clamp(min=starts[: t + 1].nonzero().max())
        ],
    ],
}
INPUTS = {
    "convolve": random_image,
    "network_input": lambda d: {
        "stacks": torch.tensor(d.rng.integers(256, size=[d.int(1, 3) for _ in range(5)])).byte()
    },
    "stack_at": random_steps,
}
TESTED_IN = dict.fromkeys(RIGHT)
