import json
import shutil
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import rl_lessons as rl
from rl_lessons.blocks._nested import stacked
from rl_lessons.cli import main
from rl_lessons.experiments.sweep_files import read_sweep
from tests.agents.imitation_cases import CART, balance, made_up
from tests.envs.recorded import ACTIONS, OBSERVATIONS, Noise, assert_identical, played
from tests.extras import needs

pytestmark = needs("offline")
PAIRS = list(zip(OBSERVATIONS, ACTIONS, strict=True))
NAMES = {
    "obs": "observations", "action": "actions", "reward": "rewards",
    "terminated": "terminations", "truncated": "truncations",
}  # fmt: skip


@pytest.fixture(autouse=True)
def minari(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    monkeypatch.setitem(sys.modules, "jax", None)  # which the extra does not install
    monkeypatch.chdir(tmp_path)
    import minari

    monkeypatch.setattr(minari.storage.hosting, "get_cloud_storage", pytest.fail)
    return minari


def as_arrays(episodes):
    return [{name: stacked(np.array, x) for name, x in own.items()} for own in episodes]


def written_by_minari(minari, name, env, episodes, **options):
    buffers = [
        minari.data_collector.EpisodeBuffer(**{NAMES[key]: x for key, x in own.items()})
        for own in episodes
    ]
    with pytest.warns(UserWarning, match="None"):
        return minari.create_dataset_from_buffers(name, buffers, env=env, **options)


def read_by_minari(minari, name):
    data = minari.load_dataset(name)
    return [{ours: getattr(own, theirs) for ours, theirs in NAMES.items()} for own in data]


@pytest.mark.parametrize(("observations", "actions"), PAIRS)
def test_minari_alone_reads_ours_bit_for_bit(observations, actions, minari, recwarn):
    episodes = played(env := Noise(observations, actions), 8)
    ends = {(x["terminated"][-1], x["truncated"][-1]) for x in episodes}
    assert ends == {(True, False), (False, True), (True, True)}
    rl.Dataset(env, episodes).to_minari("noise/all-v0", author="A. Reader")
    assert not recwarn.list
    assert_identical(read_by_minari(minari, "noise/all-v0"), as_arrays(episodes))
    theirs = minari.load_dataset("noise/all-v0")
    assert theirs.observation_space == env.observation_space
    assert theirs.action_space == env.action_space
    assert theirs.storage.metadata["author"] == {"A. Reader"}


@pytest.mark.parametrize(("observations", "actions"), PAIRS)
def test_we_read_what_minari_wrote_and_truncate_an_unfinished_end(observations, actions, minari):
    episodes = as_arrays(played(env := Noise(observations, actions), 8))
    episodes[-1]["terminated"][-1] = episodes[-1]["truncated"][-1] = False
    theirs = written_by_minari(minari, "noise-v0", env, episodes, jpeg_encoding=False)
    episodes[-1]["truncated"][-1] = True
    folder = theirs.storage.data_path
    for source in ("noise-v0", folder, str(folder.parent)):
        assert_identical(rl.Dataset.from_minari(source).episodes(), episodes)


def test_what_minaris_collector_recorded_is_what_the_environment_does():
    """The fixture has three episodes: one falls, one times out, and one was left unfinished."""
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/minari_collected.zip", "minari")
    episodes = rl.Dataset.from_minari("cartpole/three-v0").episodes()
    ends = [(len(x["reward"]), x["terminated"][-1], x["truncated"][-1]) for x in episodes]
    assert ends == [(11, True, False), (12, False, True), (3, False, True)]
    env = gymnasium.make("CartPole-v1")
    for seed, own in enumerate(episodes):
        seen = [env.reset(seed=seed)[0], *(env.step(x)[0] for x in own["action"].tolist())]
        np.testing.assert_allclose(own["obs"], seen, atol=1e-6)


def test_minaris_own_jpeg_is_lossy_and_is_read_as_minari_reads_it(minari):
    episodes = as_arrays(played(env := Noise("image"), 2))
    written_by_minari(minari, "jpeg-v0", env, episodes)
    ours = rl.Dataset.from_minari("jpeg-v0").episodes()
    assert_identical(ours, read_by_minari(minari, "jpeg-v0"))
    assert (ours[0]["obs"].numpy() != episodes[0]["obs"]).any()


@pytest.mark.parametrize(
    "env",
    [
        "CartPole-v1",
        "Maze",
        rl.to_gymnasium("Maze"),
        gymnasium.make("Acrobot-v1", max_episode_steps=4),
    ],
    ids=["a Gymnasium id", "our id", "to_gymnasium", "changed"],
)
def test_minari_recovers_the_environment_even_from_a_copy_of_a_copy(env, minari):
    rl.Dataset.collect(env, lambda obs: 1, episodes=1).to_minari("first-v0")
    rl.Dataset.from_minari("first-v0").to_minari("second-v0")
    (own,), again = (data := minari.load_dataset("second-v0")), data.recover_environment()
    np.testing.assert_allclose(again.reset(seed=0)[0], own.observations[0])
    for t, action in enumerate(own.actions):
        obs, _, *flags, _ = again.step(action)
        np.testing.assert_allclose(obs, own.observations[t + 1], atol=1e-6)
        assert flags == [own.terminations[t], own.truncations[t]]


def test_a_changed_world_is_not_passed_off_as_the_usual_one(minari):
    rl.Dataset.collect(rl.CartPole(5), balance, episodes=1).to_minari("short-v0")
    assert minari.load_dataset("short-v0").env_spec is None


def test_a_vector_environment_is_stored_with_only_its_spaces(minari):
    env = gymnasium.make_vec("CartPole-v1", 2)
    rl.Dataset.collect(env, balance, episodes=1, max_steps=2).to_minari("vector-v0")
    theirs = minari.load_dataset("vector-v0")
    assert (theirs.env_spec, theirs.observation_space) == (None, env.single_observation_space)


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_nothing_is_overwritten_and_a_failure_leaves_nothing(failure, minari, monkeypatch):
    first, second = (made_up(CART, 4, balance, seed) for seed in (0, 1))
    first.to_minari("cart-v0")
    with pytest.raises(ValueError, match=r"exists already.*delete_dataset"):
        second.to_minari("cart-v0")
    assert_identical(rl.Dataset.from_minari("cart-v0").episodes(), first.episodes())

    def full(*_):
        seen.extend(minari.list_local_datasets())  # what a kill would leave
        raise failure

    seen = []

    with monkeypatch.context() as patch:
        patch.setattr("minari.dataset._storages.hdf5_storage.HDF5Storage.update_episodes", full)
        with pytest.raises(failure):
            second.to_minari("cart-v1")
    assert seen == [x.name for x in Path("minari").iterdir()] == ["cart-v0"]
    assert second.to_minari("cart-v1").is_dir()


def test_of_two_writers_of_one_id_the_first_to_finish_keeps_it(monkeypatch):
    slow, quick = (made_up(CART, 4, balance, seed) for seed in (0, 1))
    episodes = slow._episodes

    def overtaken():
        quick.to_minari("cart-v0")
        yield from episodes()

    monkeypatch.setattr(slow, "_episodes", overtaken)
    with pytest.raises(OSError, match="cart-v0"):
        slow.to_minari("cart-v0")
    assert_identical(rl.Dataset.from_minari("cart-v0").episodes(), quick.episodes())


def test_minari_can_list_every_id_that_is_taken(minari):
    data = made_up(CART, 4, balance)
    for name in ("cart/good/expert-v0", "cart/good/expert-v1"):
        data.to_minari(name)
    for name in ("data/cart-v0", "cart/data/expert-v0", "cart/good/expert-v0/more-v0"):
        with pytest.raises(ValueError, match="namespace may not"):
            data.to_minari(name)
    assert list(minari.list_local_datasets()) == ["cart/good/expert-v0", "cart/good/expert-v1"]
    assert minari.namespace.list_local_namespaces() == ["cart", "cart/good"]


@pytest.mark.parametrize("name", ["cart", "my cart-v0", "../cart-v0", "/cart-v0", "", None])
def test_a_malformed_id_is_refused_before_anything_is_written(name, tmp_path):
    with pytest.raises(ValueError, match="NAME-vN"):
        made_up(CART, 4, balance).to_minari(name)
    with pytest.raises(ValueError, match="Minari id"):
        rl.Dataset.from_minari(name)
    assert not [*tmp_path.rglob("*cart*")]


def test_a_key_that_minari_could_not_read_back_is_refused():
    pair = gymnasium.spaces.Dict({"arm/angle": ACTIONS["discrete"]}), ACTIONS["discrete"]
    one = {"obs": {"arm/angle": [5, 6]}, "action": [5], "reward": [0]}
    with pytest.raises(ValueError, match="arm/angle"):
        rl.Dataset(pair, [one | {"terminated": [1], "truncated": [0]}]).to_minari("arm-v0")


def test_an_absent_ambiguous_or_damaged_data_set_says_what_to_do(tmp_path):
    folder = made_up(CART, 4, balance).to_minari("cart/expert-v0")
    shutil.copytree(folder, folder.with_name("expert-v1 copy"))
    with pytest.raises(ValueError, match=r"mean cart/expert-v0\?.*minari download cart/expert-v1"):
        rl.Dataset.from_minari("cart/expert-v1")
    (tmp_path / "cart/expert-v0/data").mkdir(parents=True)
    (tmp_path / "cart/expert-v0/data/metadata.json").write_text("{}")
    with pytest.raises(ValueError, match="whole path"):
        rl.Dataset.from_minari("cart/expert-v0")
    file = folder / "data/main_data.hdf5"
    file.write_bytes(file.read_bytes()[:1000])
    with pytest.raises(ValueError, match=r"cannot be read.*again"):
        rl.Dataset.from_minari(folder)


def test_a_half_written_data_set_and_a_missing_reader_are_told_apart(monkeypatch):
    file = made_up(CART, 4, balance).to_minari("cart-v0") / "data/metadata.json"
    metadata = json.loads(file.read_text())
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for changes, message in [
        ({"total_episodes": 0, "total_steps": 0}, "half-written"),
        ({"data_format": "arrow"}, r"needs a package.*minari\[arrow\]"),
    ]:
        file.write_text(json.dumps(metadata | changes))
        with pytest.raises(ValueError, match=message):
            rl.Dataset.from_minari("cart-v0")
    file.unlink()
    with pytest.raises(ValueError, match="half-written"):
        rl.Dataset.from_minari("cart-v0")


@pytest.mark.parametrize(("field", "value"), [("reward", np.nan), ("action", 27)])
def test_bad_numbers_in_a_file_are_refused(field, value, minari):
    episodes = as_arrays(played(env := Noise(), 2))
    episodes[1][field][0] = value
    written_by_minari(minari, "bad-v0", env, episodes)
    with pytest.raises(ValueError, match=f"bad-v0 cannot be used. Episode 1: {field} is {value}"):
        rl.Dataset.from_minari("bad-v0")


def test_a_file_without_spaces_gets_them_only_from_a_registered_environment(tmp_path, monkeypatch):
    data = rl.Dataset.collect("CartPole-v1", lambda obs: 0, episodes=1)
    file = data.to_minari("old-v0") / "data/metadata.json"
    metadata = {k: x for k, x in json.loads(file.read_text()).items() if "space" not in k}
    file.write_text(json.dumps(metadata))
    assert len(rl.Dataset.from_minari("old-v0")) == len(data)

    (tmp_path / "named_by_the_file.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    spec = json.loads(metadata["env_spec"]) | {"entry_point": "named_by_the_file:make"}
    file.write_text(json.dumps(metadata | {"env_spec": json.dumps(spec)}))
    with pytest.raises(ValueError, match="would run code"):
        rl.Dataset.from_minari("old-v0")
    assert "named_by_the_file" not in sys.modules


def test_the_command_takes_an_id_and_knows_the_data_by_content(minari, capsys):
    made_up(CART, 4, balance).to_minari("cart-v0")
    words = "train bc --env CartPole-v1 --seeds 2 --steps 4 --out run --set evaluations=1 --data"
    assert main([*words.split(), "cart-v0"]) == 0
    assert main([*words.split(), "minari/cart-v0"]) == 0
    minari.delete_dataset("cart-v0")
    made_up(CART, 4, balance, seed=1).to_minari("cart-v0")
    assert main([*words.split(), "cart-v0"]) != 0
    assert "data: Dataset (" in capsys.readouterr().err


def test_a_sweep_takes_ids_and_folders_and_experts_beside_its_file(tmp_path):
    (home := tmp_path / "study").mkdir()
    made_up(CART, 4, balance).to_minari("cart-v0")
    made_up(CART, 4, balance, seed=1).to_minari("cart-v1").rename(home / "mine")
    shared = "env: CartPole-v1\nseeds: 2\nsteps: 4\n"
    (home / "bc.yaml").write_text(f"{shared}agent: bc\ngrid:\n  data: [cart-v0, mine]")
    assert main(["sweep", "study/bc.yaml", "--out", "out", "--workers", "1"]) == 0
    cells = json.loads((tmp_path / "out/sweep.json").read_text())["cells"]
    assert list(cells) == ["data=cart-v0", "data=mine"]
    assert len({rl.load_run(f"out/{x}").config["blocks"]["data"] for x in cells.values()}) == 2

    (home / "experts.py").write_text("def right(obs):\n    return obs[:, 2] > 0\n")
    (home / "dagger.yaml").write_text(f"{shared}agent: dagger\nexpert: experts.py:right")
    assert read_sweep(home / "dagger.yaml")["agent=dagger"].blocks["expert"].__name__ == "right"
    words = "train dagger --env CartPole-v1 --steps 4 --out run --expert study/experts.py:right"
    assert main(words.split()) == 0
