"""The logic of the CUDA and MPS paths, on any machine."""

import logging

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons.agents import _rng, sac
from rl_lessons.agents._job import TrainingJob
from rl_lessons.course.catalogue import find
from tests.agents.cases import CASES, LANGUAGE_CASES, weights
from tests.agents.imitation_cases import EVERY_CASE
from tests.gpu import test_devices
from tests.gpu.pretend import PretendGpu
from tests.gpu.pretend_graphs import pretend_graphs
from tests.gpu.test_agents import language_results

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
@pytest.mark.parametrize("case", EVERY_CASE)
def test_an_agent_trains_saves_and_resumes_as_on_the_cpu(case, kind, gpu, tmp_path, caplog):
    agent, env, settings = EVERY_CASE[case]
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


@either_kind
@pytest.mark.parametrize("case", LANGUAGE_CASES)
def test_a_language_agent_trains_and_resumes_as_on_the_cpu(case, kind, gpu, tmp_path):
    (agent, settings), world = LANGUAGE_CASES[case], rl.LanguageWorld((2, 4), 3)
    options = {"seeds": 2, "steps": 48, **settings}
    with gpu:
        rl.train(agent, world, device=kind, out=tmp_path, **options)
        (tmp_path / "run.pt").unlink()  # so that the checkpoint is loaded onto the device
        run = rl.train(agent, world, device=kind, out=tmp_path, **options)
    assert_same_run(run, rl.train(agent, world, **options))


@either_kind
def test_the_language_world_sums_on_the_device_of_its_logits(kind, gpu):
    expected = language_results("cpu")
    with gpu:
        found = [x.cpu() for x in language_results(kind)]
    assert_close(found, expected)


@pytest.mark.parametrize("case", [case for case in EVERY_CASE if case != "reinforce"])
def test_no_update_makes_the_host_wait(case, gpu, monkeypatch):
    waits = []

    def watched(job, function):
        def update(batch):
            gpu.waits.clear()
            result = function(batch)
            waits.append(list(gpu.waits))
            return result

        return update

    monkeypatch.setattr(TrainingJob, "cuda_graph", watched)
    agent, env, settings = EVERY_CASE[case]
    with gpu:
        rl.train(agent, env, seeds=2, steps=60, device="cuda", **settings)
    assert len(waits) > 3
    assert not any(waits)


@either_kind
def test_a_users_blocks_run_every_time_and_so_outside_a_graph(kind, gpu):
    blocks = {k: find(k).solution for k in ("gae", "merge_moments", "forward_filter")}
    env, options = rl.Rescaled(rl.CartPole(), (1, 2, 3, 4)), CASES["ppo"][2] | blocks
    with gpu:
        run = rl.train("ppo", env, seeds=2, steps=100, device=kind, **options)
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
    monkeypatch.setattr(_rng.Draw, "redraw", lambda self: None)
    with gpu:
        run = small_sac("cuda")
    with pytest.raises(AssertionError):
        assert_same_run(run, small_sac("cpu"))


def test_a_stray_tensor_would_be_caught(gpu, monkeypatch):
    monkeypatch.setattr(_rng.BatchedRng, "normal_like", lambda self, x: torch.zeros(x.shape))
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


def doubles(*shape):
    return torch.zeros(shape, dtype=torch.float64)


REFUSED = {
    "a float64": lambda x: doubles(2).to(x.device),
    "a copy into one": lambda x: doubles(2).copy_(x),
    "a copy into a scalar one": lambda x: doubles().copy_(x[0]),
    "an assignment to one": lambda x: doubles(2).__setitem__(..., x),
    "a move that makes one": lambda x: x.to("cpu", torch.float64),
    "a move to the like of one": lambda x: x.to(doubles(2)),
    "a conversion that makes one": lambda x: torch.as_tensor(x, dtype=torch.float64, device="cpu"),
    "a sum into the CPU's scalar": lambda x: torch.zeros(()).add_(x[0]),
    "the CPU's generator": lambda x: x.normal_(generator=torch.Generator()),
    "a missing kernel": torch.special.log_ndtr,
}


@pytest.mark.parametrize("kind", ["mps"])
@pytest.mark.parametrize("name", REFUSED)
def test_the_stand_in_refuses_what_mps_does(name, gpu):
    with gpu:
        REFUSED[name](torch.ones(2))
        with pytest.raises((TypeError, RuntimeError), match=r"MPS has no|two devices|generator"):
            REFUSED[name](torch.ones(2, device="mps"))


@either_kind
@pytest.mark.parametrize("env", ["Pendulum-v1", lambda: gym.make("Pendulum-v1")])
def test_a_policy_may_answer_in_numpys_float64(env, kind, gpu):
    def collected(device):
        return rl.Collector(env, device=device).collect(lambda obs: np.full((1, 1, 1), 0.1), 5)

    with gpu:
        data = {name: x.cpu() for name, x in collected(kind).items()}
    assert_close(data, collected("cpu"), check_dtype=False, atol=1e-5, rtol=0)


@pytest.mark.parametrize("kind", ["mps"])
def test_a_normalizer_that_is_loaded_for_mps_keeps_its_digits(gpu, tmp_path):
    stats, loaded = rl.RunningMeanStd(), rl.RunningMeanStd()
    stats.update([1e9, 1e9 + 1])
    weights = [torch.nn.Parameter(torch.ones(2)), torch.ones(2)]
    rl.save({"stats": stats.state_dict(), "weights": weights}, tmp_path / "a.pt")
    with gpu:
        state = rl.load(tmp_path / "a.pt", device="mps")
        loaded.to("mps").load_state_dict(state["stats"])
        assert [(x.is_mps, x.requires_grad) for x in state["weights"]] == [
            (True, True),
            (True, False),
        ]
    assert (loaded.mean, loaded.var) == (1e9 + 0.5, 0.25)


@pytest.mark.parametrize("kind", ["mps"])
def test_old_data_may_be_float64(gpu):
    rows = rl.Collector("CartPole-v1").collect(lambda obs: [[0]], 9)
    old = rl.ReplayBuffer(9, dtypes=dict.fromkeys(["obs", "next_obs", "reward"], torch.float64))
    old.extend(**{name: x[:, 0, 0] for name, x in rows.items()})
    options = {"seeds": 2, "steps": 60, "old_data": old, **CASES["dqn_mixed"][2]}
    with gpu:
        run = rl.train("dqn", "CartPole-v1", device="mps", **options)
    assert_same_run(run, rl.train("dqn", "CartPole-v1", **options))


@either_kind
def test_a_layer_is_initialized_on_its_device(kind, gpu):
    with gpu:
        weight = rl.orthogonal_init(torch.nn.Linear(3, 3, device=kind)).weight.cpu()
    assert_close(weight @ weight.T, torch.eye(3))


def stored(x, dtype):
    buffer = rl.ReplayBuffer(4, device=x.device, dtypes={"x": dtype}, seed=0)
    buffer.extend(x=np.ones(2))
    return buffer.sample(2)["x"]


def followed(x):
    rl.soft_update(target=(target := doubles(2)), source=x, tau=0.5)
    return target


def relabelled(x):
    buffer = rl.ReplayBuffer(4, dtypes={"reward": torch.float64})
    buffer.extend(reward=np.ones(2))
    return rl.sample_mixed(buffer, buffer, 2, relabel=lambda batch: x)["reward"]


def kept_on_the_cpu(x):
    buffer = rl.EpisodeStore(1, dtypes={"obs": torch.float64}, seed=0)
    buffer.add(obs=x)
    return buffer.sample_episodes(1)["obs"]


def prioritized(x):
    buffer = rl.PrioritizedBuffer(2, device=x.device, seed=0)
    buffer.extend(x=np.arange(2.0))
    buffer.update_priorities([0, 1], x)
    return buffer.sample(4)["weight"]


BESIDE_FLOAT64 = {
    "gae": lambda x: rl.gae(
        np.ones(2), x, x, terminated=np.zeros(2), truncated=[0, 0], gamma=np.ones(2), lam=0.5
    ),
    "squashed": lambda x: rl.SquashedNormal(x, np.ones(2)).log_prob(np.zeros(2)),
    "clipped": lambda x: rl.ClippedNormal(x, np.ones(2)).log_prob(np.zeros(2)),
    "clipped on the CPU": lambda x: rl.ClippedNormal(doubles(2), 1).log_prob(x / 4),
    "apply_gradients": lambda x: rl.apply_gradients({"x": doubles(2)}, [x], 0.5)["x"],
    "stored": lambda x: stored(x, torch.float32),
    "kept_on_the_cpu": kept_on_the_cpu,
    "followed": followed,
    "relabelled": relabelled,
    "prioritized": prioritized,
}


@pytest.mark.parametrize("kind", ["mps"])
@pytest.mark.parametrize("name", BESIDE_FLOAT64)
def test_an_mps_tensor_beside_the_cpus_float64(name, gpu):
    with gpu:
        got = BESIDE_FLOAT64[name](torch.tensor([1.0, 2.0], device="mps")).cpu()
    expected = BESIDE_FLOAT64[name](torch.tensor([1.0, 2.0]))
    assert_close(got, expected, check_dtype=False, atol=1e-6, rtol=0)


@pytest.mark.parametrize("kind", ["mps"])
def test_a_float64_field_on_mps_is_refused_by_name(gpu):
    with gpu, pytest.raises(ValueError, match=r"MPS has no float64.*'x'"):
        stored(torch.ones(1, device="mps"), torch.float64)
