"""The logic of the CUDA and MPS paths, on any machine."""

import logging

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons.agents import _streams, sac
from rl_lessons.agents._job import Job
from rl_lessons.exercises.catalogue import find
from tests.agents.cases import CASES, weights
from tests.gpu import test_devices
from tests.gpu.pretend import PretendGpu
from tests.gpu.pretend_graphs import pretend_graphs

either_kind = pytest.mark.parametrize("kind", ["cuda", "mps"])


@pytest.fixture
def kind():
    return "cuda"


@pytest.fixture
def gpu(kind, monkeypatch):
    gpu = PretendGpu(kind)
    gpu.graphs = pretend_graphs(monkeypatch, gpu)
    return gpu


def assert_same_run(run, expected):
    assert_close(weights(run), weights(expected), atol=2e-4, rtol=0)
    assert run.metrics.keys() == expected.metrics.keys()
    for name, (steps, values) in expected.metrics.items():
        np.testing.assert_array_equal(run.metrics[name].steps, steps)
        np.testing.assert_allclose(run.metrics[name].values, values, rtol=1e-2, atol=1e-3)


@either_kind
@pytest.mark.parametrize("case", CASES)
def test_an_agent_trains_saves_and_resumes_as_on_the_cpu(case, kind, gpu, tmp_path, caplog):
    agent, env, settings = CASES[case]
    options = {"seeds": 2, "steps": 100, **settings}
    with gpu, caplog.at_level(logging.INFO, "rl_lessons"):
        rl.train(agent, env, device=kind, out=tmp_path, **options)
        (tmp_path / "run.pt").unlink()  # so that the checkpoint is loaded onto the device
        run = rl.train(agent, env, device=kind, out=tmp_path, **options)
    assert_same_run(run, rl.train(agent, env, **options))
    assert "cannot be a CUDA graph" not in caplog.text
    assert ("no float64" in caplog.text) == (kind == "mps")
    replayed = [graph.replays > 2 for graph in gpu.graphs]
    assert replayed == [True] * len(replayed)
    assert bool(replayed) == (kind == "cuda" and agent != "reinforce")


@pytest.mark.parametrize("case", [case for case in CASES if case != "reinforce"])
def test_no_update_makes_the_host_wait(case, gpu, monkeypatch):
    waits = []

    def watched(job, function):
        def update(batch):
            gpu.waits.clear()
            result = function(batch)
            waits.append(list(gpu.waits))
            return result

        return update

    monkeypatch.setattr(Job, "update", watched)
    agent, env, settings = CASES[case]
    with gpu:
        rl.train(agent, env, seeds=2, steps=60, device="cuda", **settings)
    assert len(waits) > 3
    assert not any(waits)


def test_a_users_blocks_run_every_time_and_so_outside_a_graph(gpu):
    blocks = {k: find(k).solution for k in ("gae", "merge_moments", "forward_filter")}
    env, options = rl.Rescaled(rl.CartPole(), (1, 2, 3, 4)), CASES["ppo"][2] | blocks
    with gpu:
        run = rl.train("ppo", env, seeds=2, steps=100, device="cuda", **options)
    assert_same_run(run, rl.train("ppo", env, seeds=2, steps=100, **options))
    assert not gpu.graphs


def small_sac(device):
    return rl.train("sac", "Pendulum-v1", seeds=2, steps=100, device=device, **CASES["sac"][2])


def test_an_update_that_cannot_be_recorded_says_so_and_trains_the_same(gpu, monkeypatch, caplog):
    loss = sac.alpha_loss
    monkeypatch.setattr(sac, "alpha_loss", lambda a, e, w: loss(a, e, w) + 0 * e.sum().item())
    with gpu:
        run = small_sac("cuda")
    assert caplog.text.count("cannot be a CUDA graph") == 1
    assert_same_run(run, small_sac("cpu"))


def test_stale_noise_in_a_graph_would_be_caught(gpu, monkeypatch):
    monkeypatch.setattr(_streams.Draw, "again", lambda self: None)
    with gpu:
        run = small_sac("cuda")
    with pytest.raises(AssertionError):
        assert_same_run(run, small_sac("cpu"))


def test_a_stray_tensor_would_be_caught(gpu, monkeypatch):
    monkeypatch.setattr(_streams.Streams, "normal_like", lambda self, x: torch.zeros(x.shape))
    with gpu, pytest.raises(RuntimeError, match="two devices"):
        small_sac("cuda")


@either_kind
@pytest.mark.parametrize("env", ["Corridor", "RandomWalk", "Treadmill", "Maze"])
def test_a_world_stays_on_its_device(env, kind, gpu):
    with gpu:
        data = rl.Collector(env, envs=2, device=kind).collect(torch.zeros_like, 60)
        assert {x.device.type for x in data.values()} == {kind}


@either_kind
@pytest.mark.parametrize("name", sorted(test_devices.FUNCTIONS.keys() - {"adapted"}))
def test_a_block_gives_what_it_does_on_the_cpu(name, kind, gpu):
    """The stand-in cannot move a module's parameters, which "adapted" needs."""
    with gpu:
        test_devices.test_values_and_gradients(name, kind)


@either_kind
def test_so_do_the_buffers(kind, gpu):
    with gpu:
        test_devices.test_buffers(kind)


def test_replay_on_the_device_makes_the_host_wait_for_nothing(gpu):
    with gpu:
        buffer, x = rl.ReplayBuffer(8, device="cuda"), torch.ones(5, 3, device="cuda")
        buffer.extend(obs=x, done=x[:, 0] > 0)
        buffer.add(obs=x[0], done=x[0, 0] > 0)
        assert buffer.sample(4)["obs"].device.type == "cuda"
    assert gpu.waits == []
