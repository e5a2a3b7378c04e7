"""The overrides under fixtures/hydra were written by Hydra 1.3."""

import os
import shutil
from pathlib import Path

import pytest

import rl_lessons as rl


@pytest.fixture
def root(tmp_path):
    root = tmp_path / ("12-30 [a]" if os.name == "nt" else "12:30 [a]")
    shutil.copytree(Path(__file__).parents[1] / "fixtures/hydra", root)
    for run, step in (("sweep/0", 100), ("sweep/0", 200), ("sweep/1", 100), ("single", 300)):
        (root / run / "model").mkdir(exist_ok=True)
        (root / run / f"model/expl_agent_{step}.pt").touch()
    return root


def test_overrides_are_read_as_text_and_each_run_is_found_once(root):
    plain, single, first, second = rl.find_runs(root / "sweep", str(root), root / "plain")
    assert (plain.path, plain.overrides) == (root / "plain", {})
    assert (first.overrides["seed"], second.overrides["seed"]) == ("1", "2")
    assert single.overrides == {
        "env": "walker",
        "ckpt": "runs/lr=0.1/a.pt",
        "seed": "3",
        "lr": "1e-3",
        "layers": "[64,64]",
        "note": "été: 1",
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_by_an_editor_reads_the_same(root, encoding):
    text = "# mine\r\n- ckpt=runs/lr=0.1/é.pt\r\n\r\n- x=1\r\n- ~x=1\r\n- seed=007\r\n"
    (root / "plain/.hydra/overrides.yaml").write_bytes(text.encode(encoding))
    assert rl.find_runs(root / "plain")[0].overrides == {"ckpt": "runs/lr=0.1/é.pt", "seed": "007"}


@pytest.mark.parametrize(
    "text", ["[a", "seed: 1", "- seed", "- a=1\n" * 20_000, "[" * 5000], ids=len
)
def test_one_unreadable_run_does_not_hide_the_others(root, text):
    (root / "plain/.hydra/overrides.yaml").write_text(text)
    with pytest.warns(UserWarning, match="Left out the run .*plain"):
        assert len(rl.find_runs(root)) == 3


def test_its_own_seed_wins_and_another_is_taken_only_if_asked(root):
    def find(step, **options):
        return rl.find_checkpoint(root, env="cheetah", seed=2, step=step, **options)

    assert find(100, any_seed=True) == root / "sweep/1/model/expl_agent_100.pt"
    assert find(200, any_seed=True) == root / "sweep/0/model/expl_agent_200.pt"
    with pytest.raises(FileNotFoundError, match=r"(?s)any_seed=True.*seed=2\): expl_agent_100\.pt"):
        find(200)
    with pytest.raises(FileNotFoundError, match="env=walker"):
        find(300, any_seed=True)


def test_two_matching_runs_are_both_named(root):
    shutil.copytree(root / "single", root / "again")
    with pytest.raises(ValueError, match=r"again.* and .*single"):
        rl.find_checkpoint(root, env="walker", seed=3, step=300)


def test_bad_roots_and_patterns(root):
    with pytest.raises(FileNotFoundError, match="no folder"):
        rl.find_runs(root / "typo")
    for pattern in ("agent.pt", "{name}_{step}.pt"):
        with pytest.raises(ValueError, match="pattern"):
            rl.find_checkpoint(root, env="walker", seed=3, step=300, pattern=pattern)
