import functools
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import rl_lessons as rl


class Serial(gym.Env):
    """Observes 100 * episode + step, and pays the step, so that a wrong row is plain to see.

    Even episodes terminate and odd ones are truncated.
    """

    observation_space = gym.spaces.Box(0, np.inf, (1,))
    action_space = gym.spaces.Discrete(2, start=3)

    def __init__(self, length=3, reuse=False):
        self.length, self.reuse, self.array = length, reuse, np.zeros(1, np.float32)

    def look(self):
        self.array = self.array if self.reuse else self.array.copy()
        self.array[0] = 100 * self.episode + self.t
        return self.array

    def reset(self, *, seed=None, options=None):
        self.episode, self.t = self.episode + 1 if seed is None else 0, 0
        return self.look(), {}

    def step(self, action):
        assert action in (3, 4)
        self.t += 1
        over = self.t == self.length
        return self.look(), self.t, over and self.episode % 2 == 0, over and self.episode % 2, {}


def three(obs):
    return torch.full(obs.shape[:2], 3)


def assert_serial(data, lengths):
    for copy, length in enumerate(lengths):
        row = torch.arange(len(data["obs"]))
        episode, t = row // length, row % length
        expected = {
            "obs": 100 * episode + t,
            "next_obs": 100 * episode + t + 1,
            "reward": t + 1,
            "terminated": (t == length - 1) & (episode % 2 == 0),
            "truncated": (t == length - 1) & (episode % 2 == 1),
        }
        for seed in range(data["obs"].shape[1]):
            for name, column in expected.items():
                assert data[name][:, seed, copy].flatten().tolist() == column.tolist(), name


def joined(collector, policy, sizes):
    parts = [collector.collect(policy, size) for size in sizes]
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def makers(lengths, reuse=False):
    return [functools.partial(Serial, length, reuse) for length in lengths]


KINDS = {
    "sync": SyncVectorEnv,
    "sync, no copy": functools.partial(SyncVectorEnv, copy=False),
    "wrapped": lambda *a, **k: gym.wrappers.vector.ClipReward(SyncVectorEnv(*a, **k), 0, 99),
    "async": AsyncVectorEnv,
    "async, piped": functools.partial(AsyncVectorEnv, shared_memory=False),
}


@pytest.mark.parametrize("reuse", [False, True])
@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("kind", KINDS)
def test_every_vector_environment_gives_only_real_transitions(kind, mode, reuse):
    def make():
        return KINDS[kind](makers([1, 3, 4], reuse), autoreset_mode=mode)

    if reuse and mode is AutoresetMode.SAME_STEP and "async" in kind:
        with pytest.raises(ValueError, match="one array"):  # the last one never leaves the worker
            rl.Collector(make)
        return
    with rl.Collector(make, seeds=2) as collector:
        assert_serial(joined(collector, three, [1, 1, 7, 1, 10]), [1, 3, 4])
        assert collector.steps == 60
        assert {total for _, total in collector.episodes[1]} == {1, 6, 10}


@given(
    lengths=st.lists(st.integers(1, 5), min_size=1, max_size=3),
    sizes=st.lists(st.integers(1, 6), min_size=1, max_size=4),
    mode=st.sampled_from(AutoresetMode),
    kind=st.sampled_from(["sync", "wrapped"]),
)
def test_how_the_steps_are_split_into_calls_changes_nothing(lengths, sizes, mode, kind):
    env = KINDS[kind](makers(lengths), autoreset_mode=mode)
    assert_serial(joined(rl.Collector(env), three, sizes), lengths)


def test_the_rows_of_a_plain_next_step_loop_would_fail_that_check():
    env, rows = SyncVectorEnv(makers([3])), []
    obs, _ = env.reset(seed=0)
    for _ in range(8):
        rows.append((obs, *(step := env.step([3]))[:4]))
        obs = step[0]
    columns = (torch.from_numpy(np.array(column))[:, None] for column in zip(*rows, strict=True))
    data = dict(zip(["obs", "next_obs", "reward", "terminated", "truncated"], columns, strict=True))
    with pytest.raises(AssertionError):
        assert_serial(data, [3])


@pytest.mark.parametrize("env", [Serial, Serial(), Serial(reuse=True), lambda: Serial(reuse=True)])
def test_single_environments(env):
    collector = rl.Collector(env, seeds=2, envs=2)
    assert_serial(collector.collect(three, 7), [3, 3])
    assert collector.episodes[0] == [(5, 6), (6, 6), (11, 6), (12, 6)]


def test_gymnasiums_own_batched_cartpole_which_cannot_reset_one_copy():
    rng = torch.Generator().manual_seed(0)
    collector = rl.Collector(gym.make_vec("CartPole-v1", 4), seeds=2)
    data = joined(collector, lambda obs: torch.randint(2, (2, 4), generator=rng), [1] * 30 + [200])
    reached, _, fallen = rl.CartPole().step(data["obs"].double(), data["action"], None)
    assert_close(data["next_obs"], reached.float())
    assert data["terminated"].equal(fallen)
    assert fallen.sum() > 40
    assert data["obs"][1:][~fallen[:-1]].equal(data["next_obs"][:-1][~fallen[:-1]])


def test_a_copy_that_runs_far_ahead_loses_rows_and_marks_each_gap():
    data = rl.Collector(KINDS["wrapped"](makers([1, 99]))).collect(three, 300)
    obs, next_obs = (data[name][:, 0, 1, 0] for name in ("obs", "next_obs"))
    gap, ended = obs[1:] != next_obs[:-1], (data["terminated"] | data["truncated"])[:-1, 0, 1]
    assert (next_obs == obs + 1).all()
    assert gap.sum() > 50
    assert gap.equal(ended)


def test_a_box_action_is_stored_as_chosen_and_sent_clipped_with_other_fields_kept():
    def run(torque):
        answer = {"action": np.full((1, 1, 1), torque, np.float32), "note": [[7]]}
        return rl.Collector(gym.make("Pendulum-v1")).collect(lambda obs: answer, 3)

    wild, tame = run(50), run(2)
    assert wild["action"].unique().tolist() == [50]
    assert wild["note"].flatten().tolist() == [7] * 3
    assert wild["next_obs"].equal(tame["next_obs"])


def test_discrete_observations_and_images_keep_their_types():
    lake = rl.Collector("FrozenLake-v1", envs=2).collect(lambda obs: [[2, 1]], 20)
    assert (lake["obs"].dtype, lake["obs"].shape) == (torch.int64, (20, 1, 2))
    space = gym.spaces.Box(0, 255, (2, 2), np.uint8)
    env = gym.wrappers.TransformObservation(Serial(), lambda o: np.full((2, 2), o[0], "u1"), space)
    frames = rl.Collector(env).collect(three, 4)["next_obs"]
    assert (frames.dtype, frames[:, 0, 0, 1, 1].tolist()) == (torch.uint8, [1, 2, 3, 101])


def test_a_policy_that_changes_its_input_or_reuses_its_output_spoils_nothing():
    out = torch.zeros(1, 1, dtype=torch.int64)
    data = rl.Collector(Serial).collect(lambda obs: out.copy_(3 + obs.add_(1)[..., 0] % 2), 4)
    assert_serial(data, [3])
    assert data["action"].flatten().tolist() == [4, 3, 4, 4]


def test_it_closes_what_it_made_and_nothing_else():
    closed = []

    class Closing(Serial):
        def close(self):
            closed.append(self)

    with rl.Collector(mine := Closing(), envs=3):
        pass
    assert len(closed) == 2
    assert mine not in closed


def test_what_cannot_be_collected_is_named():
    env = Serial()
    env.action_space = gym.spaces.Tuple([gym.spaces.Discrete(2)] * 2)
    with pytest.raises(ValueError, match="action space is a Tuple"):
        rl.Collector(env)
    with pytest.raises(ValueError, match=r"Cartpol-v1.*CartPole"):
        rl.Collector("Cartpol-v1")
    with pytest.raises(ValueError, match="new environment each time"):
        rl.Collector(lambda env=env, one=Serial(): one, envs=2)  # noqa: B008
    with pytest.raises(TypeError, match="env must be"):
        rl.Collector(3)
    for seeds in (0, 2000, [1, 1], [-1], [], "16", range(10**12)):
        with pytest.raises(ValueError, match="seeds"):
            rl.Collector("Maze", seeds=seeds)


def test_a_wrong_action_is_refused_before_anything_steps():
    collector = rl.Collector(Serial)
    with pytest.raises(rl.ShapeError, match=r"\[1\], but must be \[1, 1\]"):
        collector.collect(lambda obs: [3], 1)
    for action in (0, 5, 3.5):
        with pytest.raises(ValueError, match="integers from 3 to 4"):
            collector.collect(lambda obs, action=action: [[action]], 1)
    with pytest.raises(ValueError, match="needs 'action'"):
        collector.collect(lambda obs: {"reward": [[3]]}, 1)
    assert_serial(collector.collect(three, 4), [3])


@pytest.mark.parametrize("steps", [1, 2, 3])
@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("kind", [*KINDS, "async, piped, wrapped"])
def test_a_vector_environment_that_is_handed_over_just_after_an_episode_ended(kind, mode, steps):
    lengths = [steps, 3, 4]
    env = KINDS[kind.removesuffix(", wrapped")](makers(lengths), autoreset_mode=mode)
    env = gym.wrappers.vector.ClipReward(env, 0, 99) if kind.endswith(", wrapped") else env
    with closing(env):
        env.reset(seed=0)
        for _ in range(steps):
            ended = env.step([3, 3, 3])[2]
        assert ended[0]
        assert_serial(rl.Collector(env).collect(three, 6), lengths)


class Negated(gym.vector.VectorWrapper):
    def __init__(self, env, ends_too):
        super().__init__(env)
        self.ends_too = ends_too

    def reset(self, **keywords):
        obs, info = self.env.reset(**keywords)
        return -obs, info

    def step(self, actions):
        obs, *results, info = self.env.step(actions)
        if self.ends_too and "final_obs" in info:
            info["final_obs"] = [None if x is None else -x for x in info["final_obs"]]
        return -obs, *results, info


def test_in_same_step_mode_a_wrapper_must_change_the_last_observation_too():
    def make():
        return SyncVectorEnv(makers([2, 3]), autoreset_mode=AutoresetMode.SAME_STEP)

    data = rl.Collector(Negated(make(), ends_too=True)).collect(three, 7)
    assert_serial({**data, "obs": -data["obs"], "next_obs": -data["next_obs"]}, [2, 3])
    with pytest.raises(ValueError, match="but not info"):
        rl.Collector(Negated(make(), ends_too=False)).collect(three, 7)
    listed = gym.wrappers.vector.DictInfoToList(make())
    assert_serial(rl.Collector(listed).collect(three, 7), [2, 3])


def test_an_environment_that_resets_itself():
    class OldAutoReset(Serial):
        def step(self, action):
            obs, *results, info = super().step(action)
            if any(results[1:]):
                obs, info = self.reset()[0], {"terminal_observation": obs}
                self.episode -= 1  # the collector resets it once more
            return obs, *results, info

    for env in (gym.wrappers.Autoreset(Serial()), rl.from_old_gym(OldAutoReset())):
        assert_serial(rl.Collector(env, envs=2).collect(three, 7), [3, 3])


def test_observations_that_their_space_would_round_away_are_refused():
    space = gym.spaces.Box(0, 255, (1,), np.uint8)
    env = gym.wrappers.TransformObservation(Serial(), lambda obs: obs / 4, space)
    with pytest.raises(ValueError, match=r"holds uint8, but the environment gave 0\.25"):
        rl.Collector(env).collect(three, 1)
