import random

import numpy as np
import pytest
import torch

import rl_lessons as rl


def test_to_numpy_copies():
    x = torch.ones(2, requires_grad=True)
    batch = rl.to_numpy({"x": x, "list": [x, x], "half": x.bfloat16()})
    batch["x"][:] = 0
    assert x.tolist() == [1, 1]
    assert batch["list"].shape == (2, 2)
    assert batch["half"].dtype == np.float32


def draws(seed, between=lambda: None):
    rl.set_seed_everywhere(seed)
    between()
    return random.random(), np.random.rand(), torch.rand(()).item()


def test_set_seed_everywhere():
    assert draws(1) == draws(1)
    assert all(a != b for a, b in zip(draws(1), draws(2), strict=True))
    with pytest.raises(ValueError, match="seed"):
        rl.set_seed_everywhere(2**32)


def test_buffers_leave_the_global_generators_alone():
    def use_a_buffer():
        buffer = rl.ReplayBuffer(2, eviction="random")
        buffer.extend(x=[1, 2, 3])
        rl.sample_mixed(buffer, buffer, 4)

    assert draws(1, use_a_buffer) == draws(1)
