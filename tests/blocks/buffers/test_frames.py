"""Images come back exactly as they went in, whatever they are, and their frames are stored once."""

import copy
import io
import itertools
import pickle
import tracemalloc
from collections import deque
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons.blocks._nested import each
from rl_lessons.blocks.buffers import _pool
from rl_lessons.experiments.fingerprints import fingerprint

FIXTURES = Path(__file__).parents[2] / "fixtures"
# name: (a frame's shape, how a list of frames becomes an observation)
STACKS = {
    "grey": ((24, 24), lambda frames: frames[-1]),
    "colour": ((24, 30, 3), lambda frames: frames[-1]),
    "first": ((24, 24), np.stack),
    "last": ((24, 30), lambda frames: np.stack(frames, -1)),
    "stacked colour": ((24, 24, 3), np.stack),
    "colour first": ((3, 24, 24), np.concatenate),
    "colour last": ((30, 24, 3), lambda frames: np.concatenate(frames, -1)),
}


def frame(serial, shape):
    """Noise that is this serial number's alone, so that no two planes are alike."""
    return np.random.default_rng(serial).integers(256, size=shape, dtype=np.uint8)


def play(shape, stack, lengths, padding="reset", first=0):
    """Steps, for ever, of episodes of these lengths. "serial" is that of the newest frame."""
    serial = first
    while True:
        for length in lengths:
            start = frame(serial := serial + 1, shape)
            frames = deque([start if padding == "reset" else 0 * start] * 3 + [start], 4)
            for _ in range(length):
                obs = stack(list(frames))
                frames.append(frame(serial := serial + 1, shape))
                yield {"obs": obs, "serial": serial, "next_obs": stack(list(frames))}


def together(steps):
    return {name: np.stack([step[name] for step in steps]) for name in steps[0]}


def held(buffer):
    return buffer._gather(np.arange(len(buffer)), buffer._fields.names)


def reloaded(buffer):
    torch.save(buffer.state_dict(), file := io.BytesIO())
    other = type(buffer)(**buffer._settings())
    other.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    return other


TWINS = [lambda x: x, reloaded, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x, 5))]


@settings(max_examples=40)
@given(
    kind=st.sampled_from(list(STACKS)),
    lengths=st.lists(st.integers(1, 6), min_size=1, max_size=3),
    padding=st.sampled_from(["reset", "zero"]),
    capacity=st.none() | st.integers(1, 12),
    eviction=st.sampled_from(["fifo", "random", "reservoir"]),
    envs=st.integers(1, 3),
    writes=st.lists(st.tuples(st.integers(1, 14), st.sampled_from(TWINS)), min_size=1, max_size=6),
)
def test_it_holds_what_a_buffer_of_whole_images_would(
    kind, lengths, padding, capacity, eviction, envs, writes
):
    streams = [play(*STACKS[kind], lengths, padding, 1000 * env) for env in range(envs)]
    ours, naive = (rl.ReplayBuffer(capacity, eviction=eviction, seed=0) for _ in range(2))
    for n, twin in writes:
        steps = [next(streams[i % envs]) for i in range(n)]
        rows = together(steps)
        ours.add(**steps[0]) if n == 1 else ours.extend(**rows)
        naive.extend(**{name: x.reshape(n, -1) for name, x in rows.items()})
        ours = twin(ours)
        for found, expected in ((held(ours), held(naive)), (ours.sample(5), naive.sample(5))):
            assert found["obs"].shape[1:] == rows["obs"].shape[1:]
            assert_close({k: x.reshape(len(x), -1) for k, x in found.items()}, expected)
    assert ours._images
    assert not naive._images


@pytest.mark.parametrize("dtype", [torch.bool, torch.int16, torch.uint16, torch.bfloat16, None])
@pytest.mark.parametrize("shape", [(9, 9), (9, 9, 2), (2, 8, 11, 3)])
def test_images_of_any_type_keep_their_bits_even_if_every_checksum_collides(
    monkeypatch, dtype, shape
):
    monkeypatch.setattr(_pool, "crc32", lambda _: 0)
    images = torch.from_numpy(frame(0, (7, *shape)) % 2).to(dtype or torch.float32)
    buffer = rl.ReplayBuffer(4, dtypes={"state": images.dtype, "after": images.dtype})
    for t in range(6):
        buffer.add(state=images[t], after=images[t + 1])
    for name, steps in {"state": [4, 5, 2, 3], "after": [5, 6, 3, 4]}.items():
        assert_close(held(buffer)[name], images.float()[steps].to(images.dtype))


def test_neither_the_callers_array_nor_a_sample_is_shared_and_a_number_is_no_image():
    buffer, image = rl.ReplayBuffer(3), frame(0, (9, 9))
    buffer.add(obs=image)
    image[:] = 0
    buffer.sample(1)["obs"].zero_()
    with pytest.raises(rl.ShapeError):
        buffer.add(obs=0)
    assert held(buffer)["obs"].numpy().tolist() == [frame(0, (9, 9)).tolist()]


def test_a_shallow_copy_keeps_its_rows_when_the_original_goes_on():
    twin = copy.copy(original := filled(rl.ReplayBuffer(6)))
    filled(original, range(9, 40))
    assert_close(held(twin), held(filled(rl.ReplayBuffer(6))))


def own_bytes(buffer, shape):
    """Of one frame for each row, and one more for each episode's start."""
    serial = held(buffer)["serial"].numpy()
    return len({*serial, *(serial - 1)}) * np.prod(shape)


@pytest.mark.parametrize("kind", STACKS)
@pytest.mark.parametrize("make", [rl.ReplayBuffer, rl.PrioritizedBuffer])
def test_each_kind_of_stack_takes_little_more_than_its_frames(kind, make):
    shape, stack = STACKS[kind]
    shape = tuple(2 * n if n > 3 else n for n in shape)
    streams, buffer = [play(shape, stack, [1, 30, 7], first=10**6 * i) for i in range(4)], make(400)
    for _ in range(10):
        buffer.extend(**together([next(stream) for _ in range(25) for stream in streams]))
    assert 1 < buffer.nbytes / own_bytes(buffer, shape) < 1.2


@pytest.mark.parametrize(
    ("shape", "stack", "lengths", "capacity"),
    [((84, 84), np.stack, [40, 3], 300), ((10, 10, 4), STACKS["grey"][1], [6, 6, 16], 4000)],
)
def test_all_the_memory_and_the_checkpoint_are_within_a_fifth_of_the_frames(
    shape, stack, lengths, capacity
):
    stream = play(shape, stack, lengths)
    rest = {"action": 0, "reward": 0.0, "terminated": False, "truncated": False}
    chunks = [[next(stream) | rest for _ in range(capacity // 50)] for _ in range(110)]
    chunks = [together(chunk) for chunk in chunks]
    rl.ReplayBuffer(1).extend(**chunks[0])  # so that nothing is imported while memory is traced
    tracemalloc.start()
    buffer = rl.ReplayBuffer(capacity)
    for chunk in chunks:
        buffer.extend(**chunk)
    traced, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    torch.save(buffer.state_dict(), file := io.BytesIO())
    for size in (traced, buffer.nbytes, len(file.getvalue())):
        assert 1 < size / own_bytes(buffer, shape) < 1.2


class Camera(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (48, 48), np.uint8)
    action_space, serial = gymnasium.spaces.Discrete(2), 0

    def reset(self, *, seed=None, options=None):
        return self.step(0)[0], {}

    def step(self, action):
        self.serial += 1
        return frame(self.serial, (48, 48)), 0.0, self.serial % 17 == 0, self.serial % 19 == 0, {}


@pytest.mark.parametrize("padding", ["reset", "zero", np.full((48, 48), 7, np.uint8)])
def test_gymnasiums_stacks_one_step_at_a_time_in_windows_and_n_steps(padding):
    env = gymnasium.wrappers.FrameStackObservation(Camera(), 4, padding_type=padding)
    buffer, steps, (obs, _) = rl.SequenceBuffer(200, seed=0), {}, env.reset()
    for _ in range(330):
        next_obs, _, terminated, truncated, _ = env.step(0)
        steps[serial := env.unwrapped.serial] = {"obs": obs, "next_obs": next_obs}
        flags = {"terminated": terminated, "truncated": truncated}
        buffer.add(**steps[serial], serial=serial, reward=1.0, **flags)
        obs = env.reset()[0] if terminated or truncated else next_obs
    assert buffer.nbytes < 1.2 * own_bytes(buffer, (48, 48))
    windows, spans = buffer.sample(40, 3), buffer.sample_n_step(40, n=3, gamma=1)

    def expected(name, serial):
        images = np.stack([steps[x][name] for x in serial.flatten().tolist()])
        return torch.from_numpy(images).unflatten(0, serial.shape)

    for name in ("obs", "next_obs"):
        assert windows[name].equal(expected(name, windows["serial"]))
    assert spans["next_obs"].equal(expected("next_obs", spans["serial"] + spans["reward"] - 1))


def episodes(shape, stack, lengths):
    """For ever. Beside the pictures, "obs" has each one's serial number."""
    stream = play(shape, stack, lengths)
    for length in itertools.cycle(lengths):
        steps = together([next(stream) for _ in range(length)])
        images, serial = np.concatenate([steps["obs"][:1], steps["next_obs"]]), steps["serial"]
        yield {
            "obs": {"image": images, "serial": np.r_[serial[0] - 1, serial]},
            "before": images[:-1],
        }


@settings(max_examples=20)
@given(
    kind=st.sampled_from(list(STACKS)),
    lengths=st.lists(st.integers(2, 6), min_size=1, max_size=3),
    capacity=st.none() | st.integers(1, 3),
    eviction=st.sampled_from(["fifo", "random", "reservoir"]),
    twins=st.lists(st.sampled_from(TWINS), min_size=1, max_size=6),
)
def test_episodes_are_those_of_a_store_of_whole_images(kind, lengths, capacity, eviction, twins):
    def flat(fields, axes):
        return each(lambda x: x.reshape(*x.shape[:axes], -1), fields)

    ours, naive = (rl.EpisodeStore(capacity, eviction=eviction, seed=0) for _ in range(2))
    for twin, episode in zip(twins, episodes(*STACKS[kind], lengths), strict=False):
        ours.add(**episode)
        naive.add(**flat(episode, 1))
        ours = twin(ours)
        assert_close(flat(ours.sample_paths(4, 2), 2), naive.sample_paths(4, 2))
        assert_close(flat(ours.sample_episodes(4), 2), flat(naive.sample_episodes(4), 2))
    assert ours._images
    assert not naive._images


@pytest.mark.parametrize(("lengths", "capacity"), [([30, 1, 7] * 10, 12), ([100, 100, 1], 2)])
def test_episodes_of_stacks_take_little_more_than_their_frames(lengths, capacity):
    store = rl.EpisodeStore(capacity)
    for episode in itertools.islice(episodes((48, 48), np.stack, lengths), len(lengths)):
        store.add(**episode)
    torch.save(store.state_dict(), file := io.BytesIO())
    for size in (store.nbytes, len(file.getvalue())):
        assert 1 < size / ((sum(lengths[-capacity:]) + capacity) * 48 * 48) < 1.2


def some_episodes(steps, store=None):
    store = rl.EpisodeStore(2, seed=0) if store is None else store
    for episode in itertools.islice(episodes((8, 8), np.stack, [3, 1]), steps.start, steps.stop):
        store.add(obs=episode["obs"]["image"], serial=episode["obs"]["serial"][1:])
    return store


@pytest.mark.parametrize("version", [1, 2])
def test_saved_episodes_of_each_version_still_open(version):
    saved = torch.load(FIXTURES / f"image_episodes_v{version}.pt", weights_only=True)
    (store := rl.EpisodeStore(2)).load_state_dict(saved)
    assert saved["version"] == version
    assert store._images
    some_episodes(range(3, 4), store)
    assert_close(store.sample_episodes(9), some_episodes(range(4)).sample_episodes(9))


def test_damaged_episodes_load_nothing():
    good, store = some_episodes(range(3)).state_dict(), some_episodes(range(1))
    states = [{k: v for k, v in good.items() if k != key} for key in good]
    for damage in (lambda x: x + 99, lambda x: x[1:], lambda x: x[:, None]):
        states.append(state := copy.deepcopy(good))
        state["episodes"][0]["obs"] = damage(state["episodes"][0]["obs"])
    for state in states:
        with pytest.raises(ValueError):
            store.load_state_dict(state)
    assert_close(store.sample_episodes(1), some_episodes(range(1)).sample_episodes(1))


def test_memory_comes_back_when_the_images_begin_to_repeat():
    buffer, stream = rl.ReplayBuffer(100), play((48, 48), np.stack, [50])
    buffer.extend(
        obs=frame(0, (100, 4, 48, 48)), serial=[0] * 100, next_obs=frame(1, (100, 4, 48, 48))
    )
    assert buffer.nbytes > 800 * 48 * 48
    buffer.extend(**together([next(stream) for _ in range(100)]))
    assert buffer.nbytes < 1.25 * own_bytes(buffer, (48, 48))


def test_a_capacity_that_no_machine_has_is_refused_and_fixes_nothing():
    buffer = rl.ReplayBuffer(10**13)
    with pytest.raises(ValueError, match="Lower the capacity"):
        buffer.add(obs=frame(0, (4, 84, 84)))
    assert (len(buffer), buffer._fields.names) == (0, [])


def filled(buffer, steps=range(9)):
    stream = play((8, 8), lambda frames: np.stack(frames, -1), [4, 1])
    for t, step in zip(range(steps.stop), stream, strict=False):
        if t in steps:
            buffer.add(**step)
    return buffer


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("make", [rl.ReplayBuffer, rl.PrioritizedBuffer])
def test_saved_images_of_each_version_still_open(make, version):
    saved = torch.load(FIXTURES / f"image_buffers_v{version}.pt", weights_only=True)[make.__name__]
    (buffer := make(6)).load_state_dict(saved)
    assert saved["version"] == version
    assert buffer._images
    expected = filled(make(6, seed=0), range(11))
    assert_close(filled(buffer, range(9, 11)).sample(30), expected.sample(30))


def test_damaged_frames_load_nothing():
    good, buffer = filled(rl.ReplayBuffer(6)).state_dict(), filled(rl.ReplayBuffer(6), range(2))
    states = [{k: v for k, v in good.items() if k != key} for key in good]
    for damage in (
        lambda state: state["rows"]["obs"].add_(99),
        lambda state: state["frames"][0].update(version=2),
        lambda state: state["frames"][0]["pools"][1]["records"].fill_(255),
        lambda state: state["frames"][0]["pools"][0].update(records=torch.zeros(3, 64).byte()),
    ):
        damage(state := copy.deepcopy(good))
        states.append(state)
    for state in states:
        with pytest.raises(ValueError):
            buffer.load_state_dict(state)
    assert_close(held(buffer), held(filled(rl.ReplayBuffer(6), range(2))))


def test_old_data_with_other_pixels_has_another_fingerprint():
    def named(serial):
        (buffer := rl.ReplayBuffer(2)).add(obs=frame(serial, (9, 9)))
        return fingerprint(buffer)

    assert named(0) == named(0) != named(1)
