"""Images, Dicts and MultiDiscrete actions on a device that is only pretended."""

import rl_lessons as rl
from tests.agents.riddles import Panel
from tests.gpu.test_pretend import assert_same_run, either_kind, gpu, kind  # noqa: F401


@either_kind
def test_ppo_on_a_dict_with_images_trains_as_on_the_cpu(kind, gpu):  # noqa: F811
    options = {"seeds": 2, "steps": 32, "envs": 2, "rollout": 4, "epochs": 2, "lr": 1e-4}
    with gpu:
        run = rl.train("ppo", Panel, device=kind, **options)
    assert_same_run(run, rl.train("ppo", Panel, **options))
    assert [graph.replays > 2 for graph in gpu.graphs] == [True] * (kind == "cuda")
