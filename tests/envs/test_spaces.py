"""Images and compound spaces, from Gymnasium's space to the collector's rows."""

import copy
import enum
import functools
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from hypothesis import given, settings
from hypothesis import strategies as st

import rl_lessons as rl
from rl_lessons.blocks._nested import each, leaves, stacked
from rl_lessons.envs._space_conversion import (
    gymnasium_space,
    observation_space_of,
    space_from_state,
)


def pixels(*shape, high=255, dtype=np.uint8):
    return spaces.Box(0, high, shape, dtype)


@pytest.mark.parametrize(
    ("box", "stated", "planes"),
    [
        (pixels(84, 84), None, (1, 84, 84)),
        (pixels(210, 160, 3), None, (3, 210, 160)),
        (pixels(3, 64, 48), None, (3, 64, 48)),
        (pixels(10, 10, 4, high=1, dtype=bool), None, (4, 10, 10)),
        (pixels(10, 10, 9), None, (9, 10, 10)),
        (pixels(12, 64, 48), None, (12, 64, 48)),
        (pixels(4, 64, 48, 3), None, (12, 64, 48)),
        (pixels(4, 3, 64, 48), None, (12, 64, 48)),
        (pixels(10, 11, 12), "first", (10, 11, 12)),
        (pixels(10, 11, 12), "last", (12, 10, 11)),
        (pixels(7, 7, 3), "last", (3, 7, 7)),
        (pixels(7, 7, 3), None, None),
        (pixels(6, 7), None, None),
        (pixels(4, 128), None, None),
        (pixels(9, 9, high=2), None, None),
        (pixels(128), "last", None),
        (pixels(84, 84, 3, dtype=np.float32), None, None),
        (pixels(19, 19, 3, high=1, dtype=np.int8), None, None),
    ],
)
def test_what_counts_as_an_image(box, stated, planes):
    space = observation_space_of(box, stated)
    assert getattr(space, "planes", None) == planes
    assert getattr(space, "channels", None) != "unknown"
    assert space._planes == ([(planes[0], planes[1] * planes[2])] if planes else [])


def test_the_order_can_be_stated_for_each_part():
    both = spaces.Dict({"a": pixels(10, 11, 12), "b": pixels(10, 11, 12), "c": pixels(2, 2)})
    assert observation_space_of(both, {"a": "first", "b": "last"})._planes == [(10, 132), (12, 110)]
    with pytest.raises(ValueError, match='"first" or "last", got \'HWC\''):
        observation_space_of(both, "HWC")


def test_a_stack_of_frames_is_kept_frame_by_frame_and_channel_by_channel():
    stack = torch.randint(256, (5, 2, 8, 9, 3), generator=torch.Generator().manual_seed(0)).byte()
    planes = observation_space_of(pixels(2, 8, 9, 3))._features(stack).view(5, 6, 8, 9)
    assert all(planes[:, 3 * k + c].equal(stack[:, k, ..., c]) for k in (0, 1) for c in (0, 1, 2))


VECTORS = [
    spaces.Box(-1, 1, ()),
    spaces.Box(-5, 5, (2, 3)),
    spaces.Box(0, 9, (3,), np.uint8),
    spaces.Discrete(3, start=-1),
    spaces.MultiBinary(3),
    spaces.MultiBinary([2, 2]),
    spaces.MultiDiscrete([[2, 5], [1, 3]], start=[[0, -2], [4, 1]]),
]
IMAGES = [pixels(9, 9), pixels(9, 11, 3), pixels(2, 8, 9, high=1, dtype=bool), pixels(2, 8, 9, 3)]


def nested(parts):
    def compound(inner):
        keys = st.lists(st.sampled_from("zyab"), min_size=1, unique=True)
        pairs = st.builds(zip, keys, st.lists(inner, min_size=1, max_size=3))
        return pairs.map(list).map(spaces.Dict) | st.lists(inner, min_size=1).map(spaces.Tuple)

    return st.recursive(st.sampled_from(parts), compound, max_leaves=5)


def samples(theirs, n):
    theirs.seed(0)
    drawn = [theirs.sample() for _ in range(n)]
    return drawn, each(torch.from_numpy, stacked(np.array, drawn))


@settings(max_examples=40)
@given(nested(VECTORS))
def test_features_are_what_gymnasium_flattens_to(theirs):
    drawn, batch = samples(theirs, 3)
    expected = np.array([spaces.flatten(theirs, x) for x in drawn], np.float32)
    assert np.array_equal(observation_space_of(theirs)._features(batch), expected)


@settings(max_examples=60)
@given(nested(VECTORS + IMAGES), st.integers(1, 3))
def test_nothing_is_lost_in_the_features_or_in_a_saved_space(theirs, n):
    space, (_, batch) = observation_space_of(theirs), samples(theirs, n)
    assert gymnasium_space(space) == theirs
    features = space._features(batch)
    if space._images:
        assert (features.dtype, features.shape[1]) == (torch.uint8, space.size + 3 * space._floats)
    raw = space_from_state(space._state())._raw(features)
    assert all(leaves(each(lambda a, b: a.double().equal(b.double()), batch, raw)))
    doubled = space._map_vector(lambda x: 2 * x, features)
    assert space._vector(doubled).equal(2 * space._vector(features))
    assert all(map(torch.equal, space._image_bytes(doubled), space._image_bytes(features)))


class Sampled(gym.Env):
    """Observes samples of its space. Episodes have random lengths, and end in both ways."""

    action_space = spaces.MultiDiscrete([2, 3], start=[1, -1])

    def __init__(self, reuse=False):
        inner = spaces.Tuple([spaces.Discrete(9, start=2), spaces.Dict({"m": VECTORS[-1]})])
        parts = [("z", pixels(8, 8, 3)), ("flags", spaces.MultiBinary(5)), ("inner", inner)]
        self.observation_space, self.reuse = copy.deepcopy(spaces.Dict(parts)), reuse
        self.image = np.zeros((8, 8, 3), np.uint8)

    def look(self):
        obs = dict(reversed(self.observation_space.sample().items()))
        self.image[:] = obs["z"]
        return obs | {"z": self.image} if self.reuse else obs

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(1000)))
        return self.look(), {}

    def step(self, action):
        assert action in self.action_space
        u = self.np_random.random()
        return self.look(), float(action.sum()), u < 0.2, u > 0.8, {}


def assert_plays_as_gymnasium(collector, make, steps=12):
    action = torch.tensor([2, -1]).expand(len(collector.seeds), collector.envs, 2)
    data = collector.collect(lambda obs: action, steps)
    assert data["terminated"].any()
    assert data["truncated"].any()
    for s, i in np.ndindex(action.shape[:2]):
        env = make()
        obs = copy.deepcopy(env.reset(seed=65536 * s + i)[0])
        for t in range(steps):
            next_obs, reward, terminated, truncated, _ = copy.deepcopy(
                env.step(action[s, i].numpy())
            )
            row = each(lambda x: x[t, s, i].numpy()[()], data)  # noqa: B023
            assert data_equivalence((row["obs"], row["next_obs"]), (obs, next_obs), exact=True)
            assert (row["reward"], row["terminated"]) == (reward, terminated)
            obs = copy.deepcopy(env.reset()[0]) if terminated or truncated else next_obs


def test_plain_copies_give_gymnasiums_own_observations():
    assert_plays_as_gymnasium(rl.Collector(Sampled(reuse=True), seeds=2, envs=2), Sampled)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("kind", ["sync", "wrapped", "async", "async with pipes"])
def test_so_do_vector_environments(kind, mode):
    if "async" in kind:
        env = AsyncVectorEnv([Sampled] * 2, autoreset_mode=mode, shared_memory=kind == "async")
    else:
        env = SyncVectorEnv([functools.partial(Sampled, True)] * 2, autoreset_mode=mode)
    with closing(env):
        wrapped = gym.vector.VectorWrapper(env) if kind == "wrapped" else env
        assert_plays_as_gymnasium(rl.Collector(wrapped), Sampled)


def test_an_old_tuple_that_ends_in_a_dict_is_not_taken_for_obs_and_info():
    old = pytest.importorskip("gym").spaces

    class Old:
        observation_space = old.Tuple([old.Discrete(5), old.Dict({"a": old.MultiBinary(2)})])
        action_space = old.MultiDiscrete([2, 2])

        def reset(self):
            return 3, {"a": np.int8([0, 1])}

        def step(self, action):
            return (4, {"a": action}), 0.0, True, {}

    data = rl.Collector(Old()).collect(lambda obs: 1 - obs[1]["a"], 2)
    assert each(lambda x: x[1, 0, 0].tolist(), (data["obs"], data["next_obs"])) == (
        (3, {"a": [0, 1]}),
        (4, {"a": [1, 0]}),
    )


class Board(rl.World):
    """A dot on a small board, which pays for moving right and not down."""

    observation_space = spaces.Dict({"image": pixels(4, 4, 1), "x": spaces.Discrete(4)})
    action_space = spaces.MultiDiscrete([3, 3], start=[-1, -1])
    metadata = {"channels": "last"}  # noqa: RUF012
    time_limit = 3

    def start(self, rng):
        return rng.integers(4, size=2)

    def step(self, state, action, noise):
        return (state + action) % 4, action[..., 1] - action[..., 0], state[..., 0] < 0

    def observe(self, state):
        place = (4 * state[..., :1] + state[..., 1:]) == torch.arange(16)
        return {"x": state[..., 1].long(), "image": 255 * place.unflatten(-1, (4, 4, 1))}


def test_a_world_may_have_gymnasiums_spaces(tmp_path):
    check_env(env := rl.to_gymnasium(Board()), skip_render_check=True)
    assert env.observation_space == Board.observation_space
    ours, theirs = (rl.Collector(x, seeds=2, envs=2) for x in (Board(), env))
    assert ours.observation_space._planes == theirs.observation_space._planes == [(1, 16)]
    action = torch.tensor([-1, 1]).expand(2, 2, 2)
    torch.testing.assert_close(*(x.collect(lambda obs: action, 7) for x in (ours, theirs)))
    with pytest.raises(ValueError, match=r"integers from \[-1, -1\] to \[1, 1\]"):
        ours.collect(lambda obs: 2 * action, 1)
    with pytest.raises(ValueError, match=r"integers from \[-1, -1\] to \[1, 1\]"):
        env.step([0, 2])
    for _ in range(2):  # the folder knows the world again
        run = rl.train("ppo", Board(), steps=512, seeds=1, out=tmp_path)
    assert run.evaluate(4).tolist() == [[6] * 4]


def test_a_worlds_image_must_be_whole_numbers():
    class Faint(Board):
        def observe(self, state):
            return (obs := super().observe(state)) | {"image": obs["image"] / 510}

    with pytest.raises(ValueError, match=r"obs\['image'\] is an image, and must hold whole"):
        rl.Collector(Faint())


@pytest.mark.parametrize(
    "part",
    [
        spaces.Text(3),
        spaces.Sequence(spaces.Discrete(2)),
        spaces.Graph(spaces.Discrete(2), None),
        spaces.OneOf([spaces.Discrete(2)]),
        spaces.Dict(),
    ],
)
def test_a_space_of_no_fixed_size_is_refused_by_name(part):
    env = Sampled()
    env.observation_space = spaces.Dict({"a": spaces.Tuple([spaces.Discrete(2), part])})
    with pytest.raises(ValueError, match=rf"space\['a'\]\[1\] is a.* {type(part).__name__}\. "):
        rl.train("ppo", env, steps=10)


def test_an_observation_that_lacks_a_part_is_named():
    env = gym.wrappers.TransformObservation(Sampled(), lambda obs: {"z": obs["z"]}, None)
    with pytest.raises(ValueError, match=r"keys \['z', 'flags', 'inner'\]; got the keys \['z'\]"):
        rl.Collector(env)


def test_keys_that_a_checkpoint_cannot_hold_are_made_plain_or_refused_before_training(tmp_path):
    def keyed(key):
        env = gym.make("CartPole-v1")
        space = spaces.Dict({key: env.observation_space})
        return gym.wrappers.TransformObservation(env, lambda x: {key: x}, space)

    for key in (enum.StrEnum("Sensor", ["pole"]).pole, enum.IntEnum("Sensor", ["pole"]).pole):
        obs, _ = (env := keyed(key)).reset(seed=0)
        (buffer := rl.ReplayBuffer(1, dtypes={"obs": {key: torch.float64}})).add(obs=obs)
        space = rl.Collector(env).observation_space
        rl.save([space._state(), buffer.state_dict()], tmp_path / "saved.pt")
        assert space._features(buffer.sample(1)["obs"]).tolist() == [obs[key].tolist()]
    with pytest.raises(TypeError, match=r"space has the key <Sensor\.pole: 1>\. Use strings"):
        rl.train("ppo", keyed(enum.Enum("Sensor", ["pole"]).pole), steps=10)
