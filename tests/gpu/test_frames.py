"""Replay of images on a device that is only pretended. The frames stay on the CPU."""

import rl_lessons as rl
from tests.agents.test_replay_frames import stacked
from tests.gpu.test_pretend import assert_same_run, either_kind, gpu, kind  # noqa: F401


@either_kind
def test_dqn_on_stacked_frames_trains_as_on_the_cpu(kind, gpu):  # noqa: F811
    options = {"steps": 80, "seeds": 2, "warmup": 64, "capacity": 24, "batch": 4, "replay": "mixed"}
    expected = rl.train("dqn", stacked, **options)
    with gpu:
        run = rl.train("dqn", stacked, device=kind, **options)
    assert_same_run(run, expected)
