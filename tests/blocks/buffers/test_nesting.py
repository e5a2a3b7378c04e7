"""Dict and Tuple observations go into every buffer as Gymnasium gives them, and come out so."""

from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons.blocks._nested import each

IMAGE, VECTOR = spaces.Box(0, 255, (9, 9, 3), np.uint8), spaces.Box(-1, 1, (2,))
SPACES = {
    "dict": spaces.Dict(
        image=IMAGE, more=spaces.Tuple([spaces.Discrete(3), spaces.Dict(on=spaces.MultiBinary(4))])
    ),
    "tuple": spaces.Tuple([IMAGE, spaces.Discrete(3), spaces.Dict(at=VECTOR)]),
    "alike parts": spaces.Tuple([VECTOR, VECTOR]),
    "discrete parts": spaces.Tuple([spaces.Discrete(3), spaces.Discrete(4)]),
    "flags": spaces.MultiBinary(3),
}
GOING = {"terminated": False, "truncated": False}


@pytest.fixture(params=SPACES)
def seen(request):
    SPACES[request.param].seed(0)
    return [SPACES[request.param].sample() for _ in range(7)]


def stacked(rows):
    return each(lambda *column: np.stack(column), *rows)


def assert_rows(found, seen, index):
    expected = each(lambda x: torch.from_numpy(x)[index], stacked(seen))
    assert type(found) is type(expected)
    assert_close(found, expected)


def through_a_file(buffer, folder):
    rl.save(buffer.state_dict(), folder / "buffer.pt")
    (other := type(buffer)(buffer.capacity)).load_state_dict(rl.load(folder / "buffer.pt"))
    return other


@pytest.mark.parametrize("make", [rl.ReplayBuffer, rl.PrioritizedBuffer])
@pytest.mark.parametrize("rows", [stacked, list, tuple])
def test_rows_go_in_one_by_one_or_together(seen, make, rows, tmp_path):
    buffer = make(5, seed=0)
    buffer.extend(obs=rows(seen[:5]), t=range(5), next_obs=rows(seen[1:6]))
    buffer = through_a_file(buffer, tmp_path)
    buffer.add(obs=seen[5], t=5, next_obs=seen[6])
    batch = buffer.sample(40)
    assert set(batch["t"].tolist()) == {1, 2, 3, 4, 5}
    assert_rows(batch["obs"], seen, batch["t"])
    assert_rows(batch["next_obs"], seen, batch["t"] + 1)
    assert buffer.sample(2, fields=["obs"]).keys() - {"index", "weight"} == {"obs"}
    assert_close(each(torch.from_numpy, rl.to_numpy(batch)), batch)


def test_windows_n_steps_and_mixed_batches(seen):
    steps, halves = rl.SequenceBuffer(9, seed=0), [rl.ReplayBuffer(9), rl.ReplayBuffer(9)]
    for t in range(6):
        steps.add(obs=seen[t], t=t, reward=1.0, next_obs=seen[t + 1], **GOING)
        halves[t % 2].add(obs=seen[t], t=t)
    for batch in (steps.sample(4, 3), rl.sample_mixed(*halves, 6, p=0.5, seed=0)):
        assert_rows(batch["obs"], seen, batch["t"])
    batch = steps.sample_n_step(9, n=2, gamma=1)
    assert_rows(batch["next_obs"], seen, batch["t"] + batch["reward"].long())


@pytest.mark.parametrize("rows", [stacked, list, tuple])
def test_episodes_and_the_recorder(seen, rows, tmp_path):
    store, recorder = rl.EpisodeStore(2, seed=0), rl.EpisodeRecorder(0.9)
    store.add(obs=rows(seen), t=range(6))
    store = through_a_file(store, tmp_path)
    paths = store.sample_paths(4, 2)
    assert_rows(paths["obs"], seen, paths["t"][0] + torch.arange(3)[:, None])
    assert_rows(store.sample_episodes(1)["obs"], seen, torch.arange(7)[:, None])
    for obs in seen:
        recorder.add(obs=obs, reward=1, **GOING)
    assert_rows(recorder.finish()["obs"], seen, torch.arange(7))


def test_a_tuple_of_plain_numbers_is_a_vector_and_zipped_steps_are_rows():
    buffer = rl.ReplayBuffer(9)
    obs, reward = zip(*[(np.full(4, t), float(t)) for t in range(3)], strict=True)
    buffer.extend(obs=obs, reward=reward, at=((0, 1), (1, 2), (2, 3)))
    buffer.add(obs=np.full(4, 3), reward=3.0, at=(3, 4))
    batch = buffer.sample(9)
    assert batch["obs"].equal(batch["reward"].long()[:, None].expand(9, 4))
    assert batch["at"].equal(batch["obs"][:, :2] + torch.arange(2))
    assert buffer.state_dict()["version"] == 1


def test_a_tuple_that_could_be_rows_or_parts_is_asked_about_only_at_first():
    buffer, pair = rl.ReplayBuffer(9), (np.array([0, 1]), np.array([2, 3]))
    with pytest.raises(rl.ShapeError, match="rows or the parts"):
        buffer.extend(obs=pair, t=[0, 1])
    buffer.add(obs=(np.int64(1), np.int64(3)), t=1)
    buffer.extend(obs=pair, t=[0, 1])
    batch = buffer.sample(9)
    assert_close(batch["obs"], (batch["t"], batch["t"] + 2))


@pytest.mark.parametrize(
    ("obs", "message"),
    [
        ({"a": 1}, r"obs is a dict with the keys \['a'\], but the first add fixed it"),
        ({"a": 1, "b": (1, 2), "c": 3}, "Pass the same parts"),
        ({"a": 1, "b": (1,)}, r"obs\['b'\] is a tuple of 1"),
        ({"a": [1, 2], "b": (1, 2)}, r"A row of obs\['a'\] has shape \[2\]"),
        (np.zeros(3), "is of type ndarray"),
    ],
)
def test_other_parts_are_refused_and_nothing_is_stored(obs, message):
    (buffer := rl.ReplayBuffer(3)).add(obs={"a": 1, "b": (1, 2)})
    with pytest.raises(ValueError, match=message):
        buffer.add(obs=obs)
    assert len(buffer) == 1


def test_a_first_add_that_fails_fixes_no_parts_and_dtypes_reach_them():
    buffer = rl.ReplayBuffer(3, dtypes={"obs": {"a": torch.float64}, "goal": torch.float16})
    with pytest.raises(TypeError, match=r"obs\['mission'\] must be"):
        buffer.add(obs={"a": 0.1, "mission": "go"}, goal=1)
    buffer.add(obs={"a": 0.1, "b": 0.1}, goal={"x": 1})
    found = each(lambda x: x.dtype, buffer.sample(1))
    assert found == {"obs": {"a": torch.float64, "b": torch.float32}, "goal": {"x": torch.float16}}


def test_saved_parts_still_open():
    saved = torch.load(Path(__file__).parents[2] / "fixtures/image_buffers_v2.pt")["EpisodeStore"]
    (store := rl.EpisodeStore(2)).load_state_dict(saved)
    found = each(lambda x: x.flatten().tolist(), store.sample_episodes(1)["obs"])
    assert found == {"at": ([1, 2], [3, 4])}
