"""What version 1 stored reaches the parts that have other names today."""

import shutil
from pathlib import Path

import pytest
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons.agents._job import TrainingJob
from rl_lessons.experiments.plans import make_plan
from tests.agents.cases import IN_VERSION_1


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/runs_v1.zip", folder)
    return folder


class Restore:
    def __init__(self, state):
        self.state = state

    def on_training_start(self, job):
        job.load_state_dict(self.state)
        job.steps = job.step


@pytest.mark.parametrize("case", IN_VERSION_1)
def test_every_stored_part_is_restored_whole(case, runs):
    config = (run := rl.load_run(runs / case)).config
    saved = rl.load(max((runs / case / "checkpoints").iterdir()))["job"]
    plan = make_plan(config["agent"], config["env"], run.seeds, config["steps"], config["settings"])
    with rl.Collector(plan.env, seeds=plan.seeds, envs=plan.config.envs) as collector:
        policy = plan.trainer()(job := TrainingJob(collector, plan.steps, Restore(saved)))

    def contents(parts):
        """Without names, in an order that does not depend on them."""
        return sorted(digest(list(part.values())) for part in parts.values())

    def digest(x):
        if isinstance(x, dict):
            return repr({key: digest(value) for key, value in x.items()})
        if isinstance(x, list):
            return repr(list(map(digest, x)))
        return repr(x.tolist() if hasattr(x, "tolist") else x)

    assert contents(job.state_dict()["parts"]) == contents(saved["parts"])
    for key in ("networks", "obs_rms", "reward_std"):
        assert_close(policy._state[key], run.policy._state[key], atol=0, rtol=0)
