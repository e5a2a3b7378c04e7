"""Half precision around an agent does not reach into it."""

import pytest
import torch

import rl_lessons as rl
from tests.agents.cases import CASES, weights


def train():
    return rl.train("ppo", "Pendulum-v1", seeds=2, steps=64, **CASES["ppo_continuous"][2])


def test_autocast_changes_neither_training_nor_the_policy():
    run, obs = train(), torch.linspace(-1, 1, 24).view(2, 4, 3)
    with torch.autocast("cpu", torch.bfloat16):
        inside = weights(train()), run.policy(obs), run.policy.value(obs)
    outside = weights(run), run.policy(obs), run.policy.value(obs)
    torch.testing.assert_close(inside, outside, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_half_default_type_refuses_to_train_and_leaves_a_policy_as_it_is(dtype):
    run, obs = train(), torch.linspace(-1, 1, 24).view(2, 4, 3)
    expected = run.policy(obs)
    torch.set_default_dtype(dtype)
    try:
        assert run.policy(obs).equal(expected)
        with pytest.raises(ValueError, match="set_default_dtype"):
            train()
    finally:
        torch.set_default_dtype(torch.float32)
