import pytest

import rl_lessons as rl
from rl_lessons.agents._action_scale import ActionScale
from rl_lessons.course.catalogue import find
from tests.agents.cases import WATCHES
from tests.sweeps import sweep

ALL = ["value", "discount", "time limit", "policy", "action scale"]
REFUSED = ("grpo", "dpo", "bc", "dagger", "td3_bc")
STEPPING = [agent for agent in rl.agents.__all__ if agent not in REFUSED]


@pytest.mark.parametrize("agent", sweep(STEPPING, sample=["ppo", "dqn"], watches=WATCHES))
def test_every_agent_passes_the_probes_that_apply(agent):
    report = rl.probe(agent)
    assert report, report
    assert list(dict.fromkeys(r.name for r in report.results)) == ALL[: 4 if agent == "dqn" else 5]


@pytest.mark.full(*WATCHES)
@pytest.mark.parametrize(
    "options",
    [{"double": False, "n_step": 1}, {"replay": "prioritized"}, {"replay": "mixed"}],
    ids=str,
)
def test_dqns_options_pass_too(options):
    assert rl.probe("dqn", only=["time limit", "policy"], steps=2000, **options)


def mistake(name):
    return {"gae": find("gae").mistake(name).versions[0]}


FAULTS = [
    ("value", mistake("bootstrap_after_termination")),
    ("discount", {"gae": lambda *series, gamma, **rest: rl.gae(*series, gamma=1.0, **rest)}),
    ("time limit", mistake("time_limit_as_terminal")),
    ("time limit", mistake("reset_observation_value")),
    ("policy", {"clipped_objective": lambda ratio, advantages, clip: -ratio * advantages}),
]


@pytest.mark.parametrize(("fault", "blocks"), FAULTS)
def test_a_fault_fails_its_own_probe_and_none_before_it(fault, blocks):
    report = rl.probe("ppo", only=ALL[: ALL.index(fault) + 1], steps=2000, **blocks)
    assert report.failed == [fault]
    assert "Look first at" in repr(report)


def test_actions_that_are_never_stretched_fail_only_the_last_probe(monkeypatch):
    monkeypatch.setattr(ActionScale, "__call__", lambda self, choice: choice)
    assert rl.probe("td3", only=ALL[-2:], steps=2000).failed == ["action scale"]


def test_probes_that_cannot_be_run_are_refused():
    for options in ({"only": "action scale"}, {"only": "speed"}, {"gamma": 1}):
        with pytest.raises(ValueError, match=r"applies|one of|below 1"):
            rl.probe("dqn", **options)
