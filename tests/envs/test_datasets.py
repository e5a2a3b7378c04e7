import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import rl_lessons as rl
from rl_lessons.blocks._nested import each, stacked
from tests.agents.imitation_cases import balance
from tests.envs.recorded import ACTIONS, OBSERVATIONS, Noise, assert_identical, played

SPACES = spaces.Box(-np.inf, np.inf, (1,)), spaces.Box(-2, 2, (1,))
PAIRS = list(zip(OBSERVATIONS, ACTIONS, strict=True))


def episode(**changes):
    own = {"obs": [[0], [1], [2]], "action": [[-2], [0.5]], "reward": [1, 10]}
    return own | {"terminated": [0, 0], "truncated": [0, 0]} | changes


def test_a_worked_case_keeps_last_observations_and_marks_what_is_unfinished():
    data = rl.Dataset(SPACES, [episode(terminated=[0, 1]), episode(obs=[[5], [6], [7]])])
    assert {name: x.flatten().tolist() for name, x in data.transitions().items()} == {
        "obs": [0, 1, 5, 6],
        "action": [-2, 0.5, -2, 0.5],
        "reward": [1, 10, 1, 10],
        "next_obs": [1, 2, 6, 7],
        "terminated": [False, True, False, False],
        "truncated": [False, False, False, True],
    }
    assert (len(data), data.returns.tolist()) == (4, [11, 11])
    assert repr(data) == "<Dataset of 2 episodes, 4 steps, mean return 11>"


def test_it_shares_no_memory_with_what_goes_in_or_comes_out():
    given = {name: np.float32(x) for name, x in episode().items()}
    given |= {"reward": np.ones(2), "truncated": np.zeros(2, bool)}
    data = rl.Dataset(SPACES, [given])
    before = each(torch.clone, data.transitions())
    assert not given["truncated"].any()
    for arrays in (given, data.transitions(), data.episodes()[0]):
        for x in arrays.values():
            x[...] = 1
    assert_identical(data.transitions(), before)


@pytest.mark.parametrize(("observations", "actions"), PAIRS)
def test_collecting_gives_what_a_plain_loop_does_in_any_space(observations, actions):
    env = Noise(observations, actions)
    expected = played(env, 8)
    script = iter([action for own in expected for action in own["action"]])

    def policy(obs):
        assert env.observation_space.contains(each(np.asarray, obs))
        return next(script)

    data = rl.Dataset.collect(env, policy, episodes=8)
    arrays = [{name: stacked(np.array, x) for name, x in own.items()} for own in expected]
    assert_identical(data.episodes(), arrays)
    for again in (
        rl.Dataset(env, expected),
        rl.Dataset(env, data.episodes()),
        rl.Dataset.from_transitions(env, **data.transitions()),
    ):
        assert_identical(again.transitions(), data.transitions())
        np.testing.assert_allclose(again.returns, [sum(x["reward"]) for x in expected], atol=1e-6)


def test_a_worlds_episodes_side_by_side_are_gymnasiums_one_at_a_time():
    def policy(obs):
        asked.append(obs)
        return obs[..., 2] > 0

    asked = []
    ours = rl.Dataset.collect("CartPole-v1", policy, episodes=5, seed=3)
    assert len(asked) == len(ours)  # and never about an episode that is over
    assert len(set(ours.returns)) > 1
    for other in (
        rl.Dataset.collect(gymnasium.make("CartPole-v1"), policy, episodes=5, seed=3),
        rl.Dataset.collect("CartPole-v1", policy, episodes=5, seed=3, batched=True),
        rl.Dataset.collect(
            gymnasium.make_vec("CartPole-v1", 2, "sync"), policy, episodes=5, seed=3
        ),
    ):
        torch.testing.assert_close(other.transitions(), ours.transitions())
    other = rl.Dataset.collect("CartPole-v1", policy, episodes=5, seed=4)
    assert not other.transitions()["obs"][0].equal(ours.transitions()["obs"][0])


def test_more_episodes_than_are_played_at_once_all_start_apart():
    data = rl.Dataset.collect(rl.CartPole(1), balance, episodes=1100, batched=True)
    assert len(data.transitions()["obs"].unique(dim=0)) == 1100


def test_an_action_is_kept_as_it_was_sent():
    data = rl.Dataset.collect(rl.Pendulum(2), lambda obs: [7], episodes=1)
    assert data.transitions()["action"].tolist() == [[2], [2]]


def test_an_endless_episode_is_truncated_with_a_warning_unless_asked_for(caplog):
    data = rl.Dataset.collect(rl.CartPole(None), balance, episodes=1, max_steps=3)
    assert data.transitions()["truncated"].tolist() == [False, False, True]
    assert not caplog.text
    assert len(rl.Dataset.collect(rl.CartPole(None), balance, episodes=1)) == 1000
    assert "max_steps" in caplog.text


def test_a_policy_with_a_memory_plays_one_episode_at_a_time():
    class Alternating:
        def reset(self):
            self.steps = 0

        def __call__(self, obs):
            self.steps += 1
            return self.steps % 2

    data = rl.Dataset.collect(rl.CartPole(3), Alternating(), episodes=2)
    assert data.transitions()["action"].tolist() == [1, 0, 1] * 2


@pytest.mark.parametrize("agent", ["ppo", "recurrent_ppo"])
def test_a_runs_policy_collects_what_it_would_play(agent):
    world = rl.Pendulum(4)
    policy = rl.train(agent, world, seeds=1, steps=8, hidden=8).policy[0]
    second = rl.Dataset.collect(world, policy, episodes=2).episodes()[1]
    env = rl.to_gymnasium(world) if agent == "ppo" else policy.attach(rl.to_gymnasium(world))
    obs, _ = env.reset(seed=1)
    for expected in second["action"]:
        action = policy(obs) if agent == "ppo" else env.act()
        np.testing.assert_allclose(action, expected, atol=1e-6)
        obs = env.step(action)[0]


@given(st.lists(st.tuples(*[st.integers(0, 1)] * 2, st.booleans(), st.booleans()), min_size=1))
def test_transitions_in_any_order_come_back_with_only_their_breaks_marked(rows):
    obs, next_obs, terminated, truncated = map(np.array, zip(*rows, strict=True))
    data = rl.Dataset.from_transitions(
        (rl.Space(2), rl.Space(2)), obs=obs, action=obs, reward=np.ones(len(rows)),
        next_obs=next_obs, terminated=terminated, truncated=truncated,
    )  # fmt: skip
    got, breaks = data.transitions(), np.append(obs[1:] != next_obs[:-1], True)
    assert_identical([got["obs"], got["next_obs"], got["terminated"]], [obs, next_obs, terminated])
    assert_identical(got["truncated"], truncated | (breaks & ~terminated))
    assert len(data.returns) == (terminated | truncated | breaks).sum()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"obs": [[0], [1]]}, r"last step led to\) has shape \[2, 1\], but must be \[3, 1\]"),
        ({"obs": [[0], [np.nan], [2]]}, "nan in row 1, but must be finite"),
        ({"obs": [[0], [1e300], [2]]}, "must fit in float32"),
        ({"obs": [[0], [1, 2], [2]]}, "rows of one shape"),
        ({"action": [[0], [2.1]]}, "2.1 in row 1.*environment's own units"),
        ({"action": [0, 1]}, r"action has shape \[2\], but must be \[2, 1\]"),
        ({"action": ["left", "right"]}, "must hold numbers"),
        ({"reward": [1, np.inf]}, "reward is inf"),
        ({"reward": []}, "at least one step"),
        ({"terminated": [0, 0.5]}, "true or false"),
        ({"truncated": [1, 0]}, "ends in row 0, and yet goes on"),
    ],
)
def test_bad_data_is_refused_with_its_place(changes, message):
    with pytest.raises(ValueError, match=f"Episode 1: .*{message}"):
        rl.Dataset(SPACES, [episode(), episode(**changes)])


@pytest.mark.parametrize(
    ("env", "episodes", "message"),
    [
        (SPACES, [], "at least one episode"),
        (SPACES, episode(), "from_transitions"),
        (SPACES, [{"obs": [], "done": []}], "A time limit is `truncated`"),
        ((1, 2), [episode()], "observation_space, action_space"),
        ((spaces.Text(3), SPACES[1]), [episode()], "Text"),
        ((SPACES[0], spaces.Discrete(2)), [episode(action=[0, 2])], r"must be in Discrete\(2\)"),
        ((SPACES[0], spaces.Discrete(2)), [episode(action=[0, 0.5])], "whole number"),
        ((spaces.Dict(a=SPACES[0]), SPACES[1]), [episode(obs={"b": []})], r"keys \['a'\]"),
        ((spaces.Box(0, 255, (1,), np.uint8), SPACES[1]), [episode(obs=[[256]] * 3)], "uint8"),
        (gymnasium.wrappers.NormalizeObservation(Noise()), [], "changes its units"),
    ],
)
def test_what_does_not_fit_is_refused(env, episodes, message):
    with pytest.raises(ValueError, match=message):
        rl.Dataset(env, episodes)


def test_a_bound_that_rounds_otherwise_in_float32_is_forgiven():
    pair = SPACES[0], spaces.Box(-0.1, 0.1, (1,), np.float64)
    data = rl.Dataset(pair, [episode(action=np.float32([[0.1], [-0.1]]))])
    assert data.transitions()["action"].tolist() == [[0.1], [-0.1]]


@pytest.mark.parametrize(
    ("env", "policy", "options", "message"),
    [
        ("CartPole-v1", None, {}, r"run.policy\[0\]"),
        ("CartPole-v1", lambda obs: 2, {}, "integers from 0 to 1"),
        ("CartPole-v1", lambda obs: 0.7, {}, "integers from 0 to 1"),
        ("CartPole-v1", lambda obs: 0, {"batched": True}, r"must be \[2\]"),
        ("CartPole-v1", balance, {"episodes": 10**7}, "at most 1,000,000"),
        ("Pendulum-v1", lambda obs: [np.nan], {}, "NaN"),
    ],
)
def test_a_bad_policy_is_refused(env, policy, options, message):
    with pytest.raises(ValueError, match=message):
        rl.Dataset.collect(env, policy, **{"episodes": 2} | options)
