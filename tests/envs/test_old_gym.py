import gymnasium
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from torch.testing import assert_close

import rl_lessons as rl

gym = pytest.importorskip("gym")


def five_values(name, **options):
    return gym.make(name, disable_env_checker=True, **options)  # whose checker needs numpy 1


def four_values(name, **options):
    return gym.wrappers.StepAPICompatibility(five_values(name, **options), False)


class Before022:
    """The oldest interface: seed() is a call of its own, and reset() gives only an observation."""

    def __init__(self, name, **options):
        self.inner, self.next_seed = four_values(name, **options), None
        self.observation_space, self.action_space = (
            self.inner.observation_space,
            self.inner.action_space,
        )

    def seed(self, seed):
        self.next_seed = seed

    def reset(self):
        (obs, _), self.next_seed = self.inner.reset(seed=self.next_seed), None
        return obs

    def step(self, action):
        return self.inner.step(action)


POLICIES = {
    "CartPole-v1": lambda obs: (obs[..., 0] > 0).long(),
    "Pendulum-v1": lambda obs: obs[..., :1],
}


@pytest.mark.parametrize("old", [five_values, four_values, Before022])
@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1"])
def test_old_gym_gives_the_same_transitions_as_gymnasium(old, name):
    def collect(make):
        collector = rl.Collector(lambda: make(name, max_episode_steps=10), seeds=2)
        return collector.collect(POLICIES[name], 200)

    got, expected = collect(old), collect(gymnasium.make)
    if old is not five_values:  # one flag cannot say both
        expected["truncated"] &= ~expected["terminated"]
    assert expected["truncated"].any()
    assert expected["terminated"].any() == (name == "CartPole-v1")
    assert_close(got, expected)


@pytest.mark.filterwarnings("ignore:.*(infinity|spec|Box)")
@pytest.mark.parametrize("old", [five_values, four_values, Before022])
def test_the_adapter_is_an_environment_that_gymnasium_accepts(old):
    check_env(rl.from_old_gym(old("CartPole-v1")), skip_render_check=True)
    vector = gymnasium.vector.SyncVectorEnv([lambda: rl.from_old_gym(old("FrozenLake-v1"))] * 2)
    data = rl.Collector(vector).collect(torch.ones_like, 50)
    assert data["terminated"].any()


def test_an_old_environment_in_hand_trains_and_an_unsupported_space_is_named():
    assert rl.train("ppo", four_values("CartPole-v1"), seeds=2, steps=512).step == 512
    old = five_values("Blackjack-v1")
    assert (
        rl.from_old_gym(old).observation_space == gymnasium.make("Blackjack-v1").observation_space
    )
    old.observation_space = gym.spaces.Text(5)
    with pytest.raises(ValueError, match="is a Text"):
        rl.from_old_gym(old)
