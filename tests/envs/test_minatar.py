import gymnasium
import numpy as np
import pytest

import rl_lessons as rl
from rl_lessons.envs._cloning import clone
from rl_lessons.envs._minatar import SPECS
from tests.extras import needs

pytestmark = needs("pixels")
GAMES = [name for name in SPECS if name.endswith("v1")]


def played(env, seed, steps=120):
    """What follows a reset, with the same actions every time, over several episodes."""
    seen = [env.reset(seed=seed)[0].tobytes()]
    for action in np.random.default_rng(0).integers(env.action_space.n, size=steps):
        obs, reward, terminated, truncated, _ = env.step(action)
        assert obs in env.observation_space
        seen.append((obs.tobytes(), reward, terminated))
        if terminated or truncated:
            seen.append(env.reset()[0].tobytes())
    return seen


@pytest.mark.parametrize("name", GAMES)
def test_the_seed_alone_decides_what_happens(name):
    used = rl.to_gymnasium(name)
    other = played(used, 2**40 + 1)
    first = played(used, 2**40)
    assert first == played(rl.to_gymnasium(name), 2**40) != other
    assert played(clone(used, check=True), None) == played(used, None)


@pytest.mark.parametrize("name", SPECS)
def test_it_is_minatars_own_game(name):
    from minatar.gym import BaseEnv

    ours = rl.to_gymnasium(name)
    theirs = BaseEnv(SPECS[name].kwargs["game"], use_minimal_action_set=name.endswith("v1"))
    assert ours.action_space == theirs.action_space
    theirs.game.random = theirs.game.env.random = np.random.RandomState(np.random.PCG64(3))
    assert np.array_equal(ours.reset(seed=3)[0], theirs.reset()[0])
    for action in np.random.default_rng(0).integers(ours.action_space.n, size=100):
        (obs, *results), (their_obs, *their_results) = ours.step(action), theirs.step(action)
        assert np.array_equal(obs, their_obs)
        assert results == their_results
        if results[1]:
            break


def test_one_action_in_ten_sticks_but_never_across_a_reset():
    env, stuck = rl.to_gymnasium("MinAtar/Breakout-v1"), 0
    env.reset(seed=0)

    def paddle(action):
        return env.step(action)[0][9, :, 0].argmax()

    for _ in range(500):
        env.reset()
        assert paddle(0) == 4  # though the episode before ended on a move
        stuck += paddle(1) == 4
    assert 30 < stuck < 70


def test_freeways_clock_is_a_truncation():
    env = rl.to_gymnasium("MinAtar/Freeway-v1")
    env.reset(seed=0)
    ends = [env.step(0)[2:4] for _ in range(2500)]
    assert ends == [(False, False)] * 2499 + [(False, True)]


@pytest.mark.parametrize("name", GAMES)
def test_each_game_is_an_image_that_trains_and_is_drawn(name):
    run = rl.train("ppo", name, steps=32, seeds=1, envs=1, epochs=1, progress=False)
    channels = rl.to_gymnasium(name).observation_space.shape[-1]
    assert run.policy.observation_space.planes == (channels, 10, 10)
    below_the_caption = np.asarray(run.watch(steps=2).frames[0])[26:].reshape(-1, 3)
    assert len(np.unique(below_the_caption[::13], axis=0)) > 1
    assert name not in gymnasium.registry


def test_a_wrong_id_gets_the_right_ones():
    with pytest.raises(ValueError, match="MinAtar/Breakout-v1"):
        rl.train("ppo", "minatar/breakout", steps=10)
