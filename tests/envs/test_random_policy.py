import numpy as np
import pytest
from gymnasium import spaces

import rl_lessons as rl

SPACES = [
    spaces.Discrete(3, start=-1),
    spaces.Box(-2, 2, (2, 3)),
    spaces.Box(0, 255, (4,), np.uint8),
    spaces.MultiDiscrete([3, 4], start=[-1, 5]),
    spaces.MultiBinary(6),
    spaces.Box(np.float32([-np.inf, 0, -np.inf, 1]), np.float32([np.inf, np.inf, 0, 1])),
    spaces.Box(0, 1, ()),
    spaces.Box(np.finfo(float).min, np.finfo(float).max, (2,), np.float64),
]


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_peeking_shows_the_actions_and_never_changes_them(space):
    plain, peeker = rl.RandomPolicy(space, seed=1), rl.RandomPolicy(space, seed=1)
    expected = [plain() for _ in range(12)]
    np.testing.assert_array_equal(peeker.peek(5), expected[:5])
    assert len(peeker.peek(2)) == 2
    np.testing.assert_array_equal([peeker("any obs") for _ in range(12)], expected)
    assert all(space.contains(action) for action in expected)
    assert len(np.unique(expected)) > 1


def test_it_shares_nothing_with_the_caller():
    space, twin = spaces.Box(1, 2, (1,), seed=0), spaces.Box(1, 2, (1,), seed=0)
    policy = rl.RandomPolicy(space, seed=0)
    policy.peek()[0][:] = 0
    assert policy() >= 1
    assert space.sample() == twin.sample()


def test_refusals():
    with pytest.raises(ValueError, match="not Text"):
        rl.RandomPolicy(spaces.Tuple([spaces.Discrete(2), spaces.Text(2)]))
    with pytest.raises(ValueError, match="at most"):
        rl.RandomPolicy(SPACES[0]).peek(10**12)
