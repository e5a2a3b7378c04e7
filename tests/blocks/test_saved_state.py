"""What users saved must open in every later release. Never regenerate a fixture: add another."""

import copy
import io
import pickle
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import rl_lessons as rl

FIXTURE = Path(__file__).parents[1] / "fixtures/states_v1.pt"


def row(t):
    return {"x": t, "image": torch.full((2,), t, dtype=torch.uint8), "reward": t / 2}


# name: (make one, add item t to it, use it)
KINDS = {
    "replay": (
        lambda seed: rl.ReplayBuffer(4, eviction="reservoir", seed=seed),
        lambda b, t: b.add(**row(t)),
        lambda b: b.sample(12),
    ),
    "sequence": (
        lambda seed: rl.SequenceBuffer(5, seed=seed),
        lambda b, t: b.add(**row(t), terminated=t % 4 == 0, truncated=False),
        lambda b: b.sample(12, 2),
    ),
    "episodes": (
        lambda seed: rl.EpisodeStore(3, eviction="random", seed=seed),
        lambda b, t: b.add(obs=range(t + 2), reward=[t / 2] * (t + 1)),
        lambda b: b.sample_paths(12, 2),
    ),
    "prioritized": (
        lambda seed: rl.PrioritizedBuffer(6, seed=seed),
        lambda b, t: (b.add(**row(t)), b.update_priorities([t % 2 * (len(b) > 1)], [t + 1])),
        lambda b: b.sample(12),
    ),
    "moments": (
        lambda seed: rl.RunningMeanStd(2),
        lambda m, t: m.update([[t, t * t]]),
        lambda m: m.normalize([1, 2]),
    ),
    "filter": (
        lambda seed: rl.RewardForwardFilter(0.5),
        lambda f, t: f.update([t, 1], done=[t == 5, False]),
        lambda f: f.update([0, 0]),
    ),
}
BUFFERS = list(KINDS)[:4]


def lived(name, steps, thing=None):
    make, add, _ = KINDS[name]
    thing = make(0) if thing is None else thing
    for t in steps:
        add(thing, t)
    return thing


def carry_on(name, thing):
    return KINDS[name][2](lived(name, range(7, 9), thing))


def from_disk(name, state):
    file = io.BytesIO()
    torch.save(state, file)
    thing = KINDS[name][0](99)
    thing.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    return thing


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("steps", [0, 2, 7])
def test_a_loaded_copy_carries_on_as_the_original_does(name, steps):
    original = lived(name, range(steps))
    assert_close(carry_on(name, from_disk(name, original.state_dict())), carry_on(name, original))


@pytest.mark.parametrize("name", KINDS)
def test_version_1_still_opens(name):
    saved = torch.load(FIXTURE, weights_only=True)[name]
    assert_close(carry_on(name, from_disk(name, saved["state"])), saved["then"])


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("steps", [0, 2, 7])
@pytest.mark.parametrize("twin", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_so_does_a_deep_copy_or_a_pickle(name, steps, twin):
    original = lived(name, range(steps))
    assert_close(carry_on(name, twin(original)), carry_on(name, original))


@pytest.mark.parametrize("name", KINDS)
def test_what_the_first_release_pickled_still_opens(name):
    saved = pickle.loads(FIXTURE.with_name("pickled_v1.pkl").read_bytes())[name]
    assert_close(carry_on(name, saved), carry_on(name, lived(name, range(7))))


@pytest.mark.parametrize("name", BUFFERS)
def test_a_damaged_foreign_or_newer_state_loads_nothing(name):
    good, buffer = lived(name, range(7)).state_dict(), lived(name, range(2))
    states = [{k: v for k, v in good.items() if k != key} for key in good]
    states += [{**good, **change} for change in ({"seen": 1}, {"version": 2}, {"capacity": 99})]
    for state in [*states, None, {"kind": "other"}]:
        with pytest.raises(ValueError):
            buffer.load_state_dict(state)
    assert_close(carry_on(name, buffer), carry_on(name, lived(name, range(2))))
