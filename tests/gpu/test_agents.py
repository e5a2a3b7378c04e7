"""Every world and agent on a device, against the CPU. Needs only torch, numpy and pytest."""

import pytest
import torch
from torch.testing import assert_close

import rl_lessons as rl
from tests.agents.cases import LANGUAGE_CASES, weights
from tests.agents.imitation_cases import EVERY_CASE
from tests.gpu.test_devices import pytestmark  # noqa: F401


@pytest.mark.parametrize(
    "world",
    [
        rl.CartPole(),
        rl.Rescaled(rl.Pendulum(9), 2, 1),
        rl.Maze(time_limit=9),
        rl.Corridor(),
        rl.RandomWalk(3),
    ],
    ids=lambda world: type(world).__name__,
)
def test_a_world_gives_the_same_transitions(world, device):
    def policy(obs):
        actions = world.action_space
        return obs.new_full(obs.shape[:2], actions.n - 1).long() if actions.n else obs[..., :1]

    ours, theirs = (
        rl.Collector(world, seeds=2, envs=3, device=d).collect(policy, 30) for d in (device, "cpu")
    )
    assert {x.device.type for x in ours.values()} == {device}
    assert_close(ours, theirs, check_device=False)


@pytest.mark.parametrize("case", EVERY_CASE)
def test_an_agent_learns_the_same_and_its_folder_opens_anywhere(case, device, tmp_path):
    agent, env, settings = EVERY_CASE[case]
    run = rl.train(agent, env, seeds=2, steps=160, device=device, out=tmp_path, **settings)
    expected = rl.train(agent, env, seeds=2, steps=160, **settings)
    assert_close(weights(rl.load_run(tmp_path)), weights(expected), atol=2e-3, rtol=0)
    (tmp_path / "run.pt").unlink()  # so that the checkpoint is loaded onto the device
    again = rl.train(agent, env, seeds=2, steps=160, device=device, out=tmp_path, **settings)
    assert torch.equal(weights(again), weights(run))


def language_results(device):
    world = rl.LanguageWorld((2, 4), 3)
    best = world.best_policy(0.5, reference=world.reference.float().to(device))
    drawn = world.sample(best, 3, seed=0)
    sums = [world.objective(best, 0.1), world.gradient(best, 0.1), world.token_log_probs(best)]
    return [*sums, world.next_token_logits(best, drawn), world.inputs(1, drawn)]


def test_the_language_world_gives_the_same_sums(device):
    found = language_results(device)
    assert {x.device.type for x in found} == {device}
    assert_close(found, language_results("cpu"), check_device=False)


@pytest.mark.parametrize("case", LANGUAGE_CASES)
def test_a_language_agent_learns_the_same(case, device, tmp_path):
    (agent, settings), world = LANGUAGE_CASES[case], rl.LanguageWorld((2, 4), 3)
    rl.train(agent, world, seeds=2, steps=48, device=device, out=tmp_path, **settings)
    expected = rl.train(agent, world, seeds=2, steps=48, **settings)
    assert_close(weights(rl.load_run(tmp_path)), weights(expected), atol=2e-3, rtol=0)
