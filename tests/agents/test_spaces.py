"""Agents on images and compound spaces."""

import functools
import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons.agents._actors import StochasticActor
from rl_lessons.agents._fast.dense import dense
from rl_lessons.agents._image_network import image_network_builder
from rl_lessons.agents._job import TrainingJob
from rl_lessons.agents._layers import Mlp
from rl_lessons.agents._normalizers import ObsMeanStd
from rl_lessons.agents._rng import BatchedRng
from rl_lessons.blocks._nested import each, stacked
from rl_lessons.envs._space_conversion import action_space_of, observation_space_of
from rl_lessons.experiments.plans import make_plan
from tests.agents.cases import CASES, weights
from tests.agents.riddles import Lights, Panel, answering

TINY = {"steps": 32, "seeds": 2, "envs": 2, "rollout": 4, "epochs": 1, "hidden": 8}


def streams(seeds=1):
    return BatchedRng(range(seeds), torch.device("cpu"))


def image_network(box, seeds=1):
    space = observation_space_of(box, "last")
    return space, image_network_builder(space, False)(streams(seeds), [space.size, 8, 3])


def panels(*shape):
    """Observations and their answers."""
    env = Panel()
    rows = [(env.reset(seed=i)[0], env.answer) for i in range(np.prod(shape))]
    return stacked(lambda column: torch.tensor(np.array(column)).unflatten(0, shape), rows)


@pytest.mark.parametrize(
    ("box", "convolutions", "units"),
    [
        (spaces.Box(0, 1, (10, 10, 4), bool), [(4, 16, 3, 1)], 128),
        (spaces.Box(3, 18, (10, 10, 4), np.uint8), [(4, 16, 3, 1)], 128),
        (
            spaces.Box(0, 255, (84, 84, 4), np.uint8),
            [(4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)],
            512,
        ),
    ],
)
def test_the_default_networks_are_the_published_ones(box, convolutions, units):
    space, network = image_network(box, seeds=2)
    own = iter(x[1].detach() for x in network.tensors())
    box.seed(0)
    obs = torch.tensor(np.array([box.sample() for _ in range(32)]))
    low, high = float(box.low.min()), float(box.high.max())
    x = (obs.permute(0, 3, 1, 2).float() - low) / (high - low)
    for before, after, kernel, stride in convolutions:
        weight = next(own).view(after, kernel, kernel, before).permute(0, 3, 1, 2)
        x = nn.functional.conv2d(x, weight, next(own)[:, 0], stride).relu()
    x = nn.functional.linear(x.permute(0, 2, 3, 1).flatten(1), next(own), next(own)[:, 0]).relu()
    assert x.shape[1] == units
    expected = nn.functional.linear(x, next(own), next(own)[:, 0])
    assert_close(network(space._features(obs).expand(2, -1, -1))[1], expected)


@settings(max_examples=12)
@given(st.integers(1, 70), st.integers(1, 70))
@example(1, 1)
@example(64, 61)
@example(9, 300)
def test_an_image_of_any_size_is_seen_to_its_corners(height, width):
    space, network = image_network(spaces.Box(0, 1, (height, width, 2), np.uint8))
    obs = torch.zeros(1, 3, height, width, 2, dtype=torch.uint8)
    obs[0, 1, 0, 0] = obs[0, 2, -1, -1] = 1
    dark, first, last = network(space._features(obs))[0]
    assert not (dark.equal(first))
    assert not (dark.equal(last))


def test_the_quick_wide_layer_has_torchs_first_and_second_derivatives():
    rng = torch.Generator().manual_seed(0)
    inputs = [torch.randn(s, generator=rng).requires_grad_() for s in ((40, 33), (7, 33), (7,))]

    def derivatives(layer):
        first = torch.autograd.grad(layer(*inputs).sin().sum(), inputs, create_graph=True)
        return first, torch.autograd.grad(sum(x.square().mean() for x in first), inputs)

    assert_close(derivatives(dense), derivatives(nn.functional.linear), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("theirs", [Panel.action_space, spaces.MultiBinary([2, 2])])
def test_several_choices_are_independent_categoricals(theirs):
    space = action_space_of(theirs)
    actor = StochasticActor(streams(), [1, 4, space.size], space, rl.gaussian_log_prob)
    actor.requires_grad_(False).net.tensors()[-1].copy_(torch.arange(space.size).sin()[:, None])
    obs = torch.zeros(1, 4000, 1)
    logits = actor.net(obs)[0, 0]
    if isinstance(theirs, spaces.MultiBinary):
        chances = [torch.stack([1 - p, p]) for p in logits.sigmoid()]
    else:
        chances = [x.softmax(0) for x in logits.split(theirs.nvec.ravel().tolist())]
    drawn, parts = actor.sample(obs), list(map(torch.distributions.Categorical, chances))
    columns = drawn["action"][0].T
    log_prob, entropy = actor.evaluate_actions(obs, drawn["action"])
    assert_close(log_prob[0], sum(x.log_prob(a) for x, a in zip(parts, columns, strict=True)))
    assert_close(drawn["log_prob"], log_prob)
    assert_close(entropy[0, 0], sum(x.entropy() for x in parts))
    assert_close([a.bincount() / 4000 for a in columns], chances, atol=0.03, rtol=0)
    assert (columns.float().corrcoef() - torch.eye(len(parts))).abs().max() < 0.07


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("panel")
    options = {"steps": 5120, "envs": 16, "rollout": 16, "batch": 64, "epochs": 3, "lr": 2e-3}
    return rl.train("ppo", Panel, seeds=1, out=folder, **options), folder


def test_ppo_reads_every_part_and_makes_every_choice(solved):
    (run, folder), (obs, answers) = solved, panels(1, 40)
    assert run.evaluate(16).min() == 1
    loaded = rl.load_run(folder)
    assert loaded.policy(obs).equal(answers)
    assert loaded.policy.value(obs).equal(run.policy.value(obs))
    assert loaded.policy[0](each(lambda x: x[0], obs)).equal(answers[0])
    action = loaded.policy[0]((env := Panel()).reset(seed=5)[0])
    assert isinstance(action, np.ndarray)
    assert env.step(action)[1] == 1
    assert "earns 1 " in run.watch().alt


def test_a_policy_says_which_part_is_wrong(solved):
    policy, (obs, _) = solved[0].policy, panels(1, 3)
    wrong = {
        r"obs must be a dict with the keys": obs["right"],
        r"obs\['rest'\] must be a tuple of 3": obs | {"rest": obs["rest"][:2]},
        r"obs\['left'\] has shape \[1, 3, 3, 9, 9\]": obs | {"left": obs["left"].movedim(-1, 2)},
        r"obs\['dial'\] has shape \[1, 1, 1\]": obs | {"dial": obs["dial"][:, :1]},
        r"obs\['right'\] is an image, and must hold whole": obs | {"right": obs["right"] / 256},
        r"obs\['dial'\] must be finite": obs | {"dial": obs["dial"] / 0},
        r"\[0\] must be integers from -1 to 1": obs
        | {"rest": (obs["rest"][0] + 3, *obs["rest"][1:])},
    }
    for message, given_obs in wrong.items():
        for call in (policy, policy.value, policy[0]):
            with pytest.raises(ValueError, match=message):
                call(given_obs)


def test_an_environment_whose_image_is_scaled_already_is_refused():
    floats = spaces.Box(0, 1, (8, 8, 3))
    scaled = gym.wrappers.TransformObservation(Lights(), lambda x: x / np.float32(255), floats)
    with pytest.raises(ValueError, match="trained on an image of bytes"):
        rl.train("ppo", Lights, **TINY).evaluate(2, env=scaled)


def test_normalizing_leaves_images_alone():
    job = TrainingJob(rl.Collector(Panel, envs=32), 100)
    (obs_rms := ObsMeanStd(job, None)).update_batched(job.obs)
    assert job.obs.dtype == torch.uint8
    before, after = (
        job.collector.obs,
        job.observation_space._raw(obs_rms.normalize_batched(job.obs)),
    )
    assert after["right"].equal(before["right"])
    assert after["left"].equal(before["left"])
    assert_close(after["dial"], rl.standardize(before["dial"]), atol=0.03, rtol=0)


def stack_of_grey():
    """The lit frame of `Lights`, and then the dark one, or the other way round."""
    env = Lights((2, 8, 8), axis=0)
    return gym.wrappers.TransformObservation(env, lambda x: x[0], spaces.Box(0, 255, (8, 8), "u1"))


def stated(shape, axis):
    env = Lights(shape, axis)
    env.metadata = env.metadata | {"channels": "last" if axis else "first"}
    return gym.wrappers.FrameStackObservation(env, 2)


OFF_POLICY = {"steps": 240, "envs": 4, "warmup": 40, "batch": 16}
CONTINUOUS = functools.partial(Lights, continuous=True)
LEARNERS = {
    "channels first": ("dqn", lambda: Lights((3, 8, 9), axis=0), OFF_POLICY),
    "grey": ("dqn", stack_of_grey, OFF_POLICY),
    "grey stack": (
        "dqn",
        lambda: gym.wrappers.FrameStackObservation(stack_of_grey(), 3),
        OFF_POLICY,
    ),
    "stated": ("dqn", lambda: stated((8, 8, 8), -1), OFF_POLICY),
    "reinforce": ("reinforce", Lights, {"steps": 640, "rollout": 8}),
    "ppo_rnd": ("ppo_rnd", Lights, {"steps": 1024, "rollout": 8, "epochs": 4}),
    "sac": ("sac", CONTINUOUS, OFF_POLICY | {"steps": 400, "alpha": 0.05}),
    # Now and then TD3's tanh saturates before its critic knows better, as it does with an MLP.
    "td3": ("td3", CONTINUOUS, OFF_POLICY | {"steps": 800, "warmup": 200, "seeds": 3}),
}


@pytest.mark.parametrize("case", LEARNERS)
def test_agents_learn_from_images(case):
    agent, env, options = LEARNERS[case]
    run = rl.train(agent, env, **{"seeds": 1} | options)
    assert run.policy.observation_space._images
    assert np.median(run.evaluate(32).mean(1)) > 0.9


def test_a_seed_alone_is_that_seed_among_others():
    options = TINY | {"steps": 128, "rollout": 16}
    runs = [rl.train("ppo", Panel, **options | {"seeds": seeds}) for seeds in ([2], 3)]
    assert_close(weights(runs[0], 2), weights(runs[1], 2), atol=1e-6, rtol=0)


@pytest.mark.parametrize("case", ["dqn_prioritized", "meta_critic", "imagination"])
def test_off_policy_agents_take_a_dict_and_refuse_several_choices(case):
    agent, _, options = CASES[case]
    with pytest.raises(ValueError, match=r"not MultiDiscrete\(\[\[3, 2, 3\].* Try ppo\."):
        rl.train(agent, Panel, steps=8)
    space = spaces.Discrete(2) if agent == "dqn" else spaces.Box(-1, 1, (1,))
    make, keys = answering(space, lambda _: Panel.action_space.start), list(Panel.observation_space)
    if agent == "imagination":
        with pytest.raises(ValueError, match="cannot draw images"):
            rl.train(agent, make, steps=8)
        keys = ["dial", "rest"]
    env = gym.wrappers.FilterObservation(make(), keys)
    run = rl.train(agent, env, steps=60, seeds=2, **options)
    assert not run.diverged
    assert run.policy.value(panels(2, 3)[0]).isfinite().all()


def test_a_part_may_be_empty():
    env = gym.make("CartPole-v1")
    space = spaces.Dict({"cart": env.observation_space, "others": spaces.Box(0, 1, (0,))})
    env = gym.wrappers.TransformObservation(env, lambda x: {"cart": x, "others": x[:0]}, space)
    policy = rl.train("ppo", env, steps=16, seeds=1).policy[0]
    assert policy(env.reset(seed=0)[0]) in env.action_space


def test_ppo_plays_blackjack_and_takes_flags_as_actions():
    def flags():
        env = gym.make("Blackjack-v1")
        return gym.wrappers.TransformAction(env, lambda a: int(a[1]), spaces.MultiBinary(2))

    policy = rl.train("ppo", flags, steps=4000, seeds=1).policy[0]
    assert policy((20, 10, 0)) in spaces.MultiBinary(2)
    assert [policy((total, 10, 0))[1] for total in (11, 20, 21)] == [1, 0, 0]
    run = rl.train("dqn", "Blackjack-v1", steps=64, seeds=2, warmup=8)
    assert set(run.evaluate(8).ravel()) <= {-1, 0, 1}


def test_a_shape_that_could_be_either_gets_a_message():
    with pytest.raises(ValueError, match=r"\[8, 8, 8\] could have.*env\.metadata = env\.metadata"):
        rl.train("ppo", Lights((8, 8, 8)), **TINY)
    vector = gym.vector.SyncVectorEnv([lambda: stated((8, 9, 10), 0)])
    assert rl.Collector(vector).observation_space.planes == (16, 9, 10)
    flat = rl.train("ppo", gym.wrappers.FlattenObservation(Lights((8, 8, 8))), **TINY)
    assert isinstance(flat.policy._networks[0], Mlp)


class Reader(nn.Module):
    def __init__(self, space, outputs, convolve=False):
        assert space == Panel.observation_space
        assert list(space) == list(Panel.observation_space)
        super().__init__()
        self.first = nn.Conv2d(9, 9, 1) if convolve else nn.Identity()
        self.out = nn.Linear(12, outputs)

    def forward(self, obs):
        card, flags, rest = obs["rest"]
        kinds = [
            x.dtype for x in (obs["right"], obs["left"], obs["dial"], card, flags, rest["gears"])
        ]
        assert kinds == [
            torch.uint8,
            torch.bool,
            torch.float32,
            torch.int64,
            torch.int8,
            torch.int64,
        ]
        right, left = self.first(obs["right"] / 255)[:, 0, 0], obs["left"][:, 0, 0]
        parts = right, left, obs["dial"] - 1000, card[:, None], flags, rest["gears"]
        return self.out(torch.cat([x.float() for x in parts], 1))


@pytest.mark.parametrize("convolve", [False, True])
def test_a_users_network_gets_the_raw_parts(convolve, tmp_path):
    network, (obs, _) = functools.partial(Reader, convolve=convolve), panels(2, 3)
    rl.train("ppo", Panel, network=network, out=tmp_path, **TINY)
    policy = rl.load_run(tmp_path, network=network).policy
    critic = network(Panel.observation_space, 1)
    nn.utils.vector_to_parameters(
        torch.cat([x[1].flatten() for x in policy._state["networks"][1]]), critic.parameters()
    )
    expected = critic(each(lambda x: x[1], obs))[:, 0] * policy._state["reward_std"][1]
    assert_close(policy.value(obs)[1], expected.float())


def test_a_users_network_needs_no_channel_order():
    def make_net(space, outputs):
        layer = nn.Linear(8, outputs)
        layer.register_forward_pre_hook(lambda _, inputs: inputs[0].float().mean((1, 2)) / 255)
        return layer

    options = OFF_POLICY | {"steps": 600, "lr": 0.05}
    assert rl.train("dqn", Lights((8, 8, 8)), network=make_net, seeds=1, **options).evaluate().all()


def test_added_seeds_and_plain_functions_take_dicts(tmp_path):
    obs, answers = panels(3, 2)
    first = rl.train("ppo", Panel, out=tmp_path, **TINY).policy
    more = rl.train("ppo", Panel, out=tmp_path, **TINY | {"seeds": 3}).policy
    assert more(obs)[:2].equal(first(each(lambda x: x[:2], obs)))
    assert more[2].value(obs).shape == (3, 2)

    def reader(make_env, *, steps, seed):
        (env := make_env()).reset()
        env.step(env.action_space.sample())

        def act(obs):
            red, lit = (obs[key][0, 0].argmax() for key in ("right", "left"))
            card, flags, rest = obs["rest"]
            return np.array(
                [[red, obs["dial"][0] > 1000, lit + 4], [card, flags[1], rest["gears"][1]]]
            )

        return act

    run = rl.train(reader, Panel, steps=1, seeds=1)
    assert run.policy(each(lambda x: x[:1], obs)).equal(answers[:1])
    assert run.evaluate(3).all()


@pytest.mark.parametrize("agent", ["ppo", "dqn"])
def test_a_version_1_run_on_images_goes_on_with_its_mlp(agent, tmp_path, monkeypatch):
    for name, shape in (("Lights-v0", (8, 8, 3)), ("Cube-v0", (8, 8, 8))):
        spec = gym.envs.registration.EnvSpec(name, Lights, kwargs={"shape": shape})
        monkeypatch.setitem(gym.registry, name, spec)
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/image_runs_v1.zip", tmp_path)
    folder, expected = tmp_path / agent, rl.load(tmp_path / "expected.pt")[agent]
    part, config = rl.load_run(folder), json.loads((folder / "config.json").read_text())
    assert_close(part.policy.value(expected["obs"]), expected["value"])
    assert part.policy(expected["obs"]).equal(expected["action"])
    assert part.evaluate(2).shape == (2, 2)

    # Version 1 did not record what an id of the user's stood for, and asks them to vouch for it.
    context = make_plan(agent, config["env"], 2, 96, config["settings"]).description()["context"]
    (folder / "config.json").write_text(json.dumps(config | {"context": context}))
    train = functools.partial(rl.train, agent, config["env"], out=folder, **config["settings"])
    whole = train(steps=96, seeds=2)
    assert part.step < whole.step == 96
    assert_close(whole.policy.value(expected["obs"]), expected["final_value"], atol=2e-3, rtol=1e-3)
    train(steps=96, seeds=3)
    groups = train(steps=112, seeds=3).policy._groups
    assert [type(group._networks[0]) for group in groups] == [Mlp, Mlp]
