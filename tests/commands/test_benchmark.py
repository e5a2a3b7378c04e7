"""`rl-lessons benchmark`, and the results that ship with the package."""

import shutil

import numpy as np
import pytest
from scipy.stats import trim_mean

import rl_lessons as rl
from rl_lessons.bench import task_files, task_results
from rl_lessons.bench.task_files import find_task, shipped_names
from rl_lessons.bench.task_policies import SHOWN, stored_policy, watch_stored
from rl_lessons.bench.task_results import recipe, stored, table
from rl_lessons.cli import main
from rl_lessons.commands import benchmark_tasks
from rl_lessons.experiments.evaluation import evaluate
from tests.extras import needs
from tools import benchmarks

TINY = """agent: ppo
env: CartPole-v1
steps: 600
seeds: 5
first_seed: 100
episodes: 3
set:
  epochs: 1
published:
  score: 500
  source: a paper
  differs: It trained for longer.
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A package whose only task is the tiny one."""
    (folder := tmp_path / "tasks").mkdir()
    (folder / "tiny.yaml").write_text(TINY)
    for module in (task_files, task_results, benchmark_tasks):
        monkeypatch.setattr(module, "SHIPPED", folder)
    monkeypatch.chdir(tmp_path)
    return folder


@pytest.mark.parametrize("name", shipped_names())
def test_a_stored_result_was_made_with_todays_file(name):
    task, result = find_task(name), stored(name)
    assert result, f"Run: rl-lessons benchmark {name} --store"
    # A setting that is newer than the result is at its default.
    then = result.recipe | {"settings": task.plan.defaults() | result.recipe["settings"]}
    assert then == recipe(task)
    assert len(result.scores) == len(result.curves.values) == len(task.plan.seeds) >= 5


@needs("pixels")
@pytest.mark.parametrize("name", SHOWN)
def test_a_shipped_policy_is_the_median_seeds_and_plays_about_as_well(name):
    (policy, env), result = stored_policy(name), stored(name)
    assert (task_files.SHIPPED / f"{name}.pt").stat().st_size < 400_000
    score = result.scores[result.recipe["seeds"].index(*policy.seeds)]
    assert score == np.median(result.scores)
    assert evaluate(policy, env, 30, 1, None, ()).mean() == pytest.approx(score, rel=0.4)
    assert len(watch_stored(name, steps=5).frames) == 5


def test_the_docs_show_the_stored_results():
    text = benchmarks.PAGE.read_text(encoding="utf-8")
    assert text == benchmarks.page(), "Run: python -m tools.benchmarks"
    assert all(f"| `{name}` |" in text for name in shipped_names())


def test_the_file_in_the_docs_is_a_task(tmp_path):
    text = benchmarks.PAGE.read_text(encoding="utf-8").split("```yaml\n")[1].split("```")[0]
    (tmp_path / "mine.yaml").write_text(text)
    assert find_task(str(tmp_path / "mine.yaml")).plan.seeds == (100, 101, 102, 103, 104)


def test_it_prints_and_stores_what_the_same_training_gives(package, capsys):
    assert main(["benchmark", "--store"]) == 0
    printed = capsys.readouterr().out
    run = rl.train("ppo", "CartPole-v1", steps=600, seeds=range(100, 105), epochs=1, progress=False)
    scores, result = run.evaluate(3).mean(1), stored("tiny")
    np.testing.assert_allclose(result.scores, scores, atol=0.005)
    np.testing.assert_allclose(result.curves.values[:, -1], run.scores(100), atol=0.006)
    assert result.curves.steps[-1] == run.step
    assert result.iqm == pytest.approx(trim_mean(scores, 0.25), abs=0.005)
    assert "500 is from a paper. It trained for longer." in printed
    assert main(["benchmark", "--list"]) == 0
    assert capsys.readouterr().out == printed


def test_a_copy_can_be_edited_and_is_neither_replaced_nor_stored(package, tmp_path, capsys):
    assert main(["benchmark", "tiny"]) == 0
    assert main(["benchmark", "--copy", "mine"]) == 0
    edited = (tmp_path / "mine/tiny.yaml").read_text().replace("epochs: 1", "epochs: 2")
    (tmp_path / "mine/tiny.yaml").write_text(edited, encoding="utf-16")
    assert main(["benchmark", "--copy", "mine"]) == 0
    for words, said in [
        ([], "epochs"),
        ([], "another --out"),
        (["--store"], "is not one"),
        (["tiny"], "Two tasks"),
    ]:
        capsys.readouterr()
        assert main(["benchmark", "mine/tiny.yaml", *words]) == 2
        assert said in capsys.readouterr().err
    assert main(["benchmark", "mine/tiny.yaml", "--out", "other"]) == 0
    assert rl.load_run("other/tiny").config["settings"]["epochs"] == 2
    assert stored("tiny") is None


def test_an_extended_run_is_not_stored_as_one_of_that_length(package, capsys):
    assert main(["benchmark"]) == 0
    (package / "tiny.yaml").write_text(TINY.replace("600", "900"))
    assert main(["benchmark", "--store"]) == 2
    assert "extended" in capsys.readouterr().err
    assert stored("tiny") is None
    shutil.rmtree("runs")
    assert main(["benchmark", "--store"]) == 0
    assert stored("tiny").recipe["steps"] == 900


def test_a_seed_that_diverged_counts_as_the_lowest(package):
    task, curves = find_task("tiny"), task_results.Curves(np.array([1]), np.full((5, 1), np.nan))
    scores = np.array([np.nan, np.nan, 10, 40, 1000])
    task_results.store("tiny", task_results.Result(recipe(task), scores, curves, {}))
    assert "NaN" not in (package / "tiny.json").read_text()
    (row,) = table([(task, stored("tiny"))]).rows
    assert (row[3], row[-1]) == ("20.0", "diverged; diverged; 10.0; 40.0; 1,000")


def test_one_seed_is_enough_and_a_small_score_keeps_its_digits(package, capsys):
    (package / "tiny.yaml").write_text(TINY.replace("seeds: 5", "seeds: 1").replace("500", "0.74"))
    assert main(["benchmark"]) == 0
    *_, iqm, published, seed, score = capsys.readouterr().out.splitlines()[1].split()
    assert (iqm, published, seed) == (score, "0.74", "100")


CRASHES = """def agent(make_env, *, steps, seed):
    env = make_env()
    env.reset(seed=seed)
    env.step(0)
    assert seed == 0
    return lambda obs: 0
"""


def test_a_seed_that_crashes_is_named_as_failed_and_fails_the_command(package, tmp_path, capsys):
    (tmp_path / "crashes.py").write_text(CRASHES)
    shared = "agent: crashes.py:agent\nenv: CartPole-v1\nsteps: 1\nepisodes: 1\n"
    (tmp_path / "all.yaml").write_text(f"{shared}seeds: 1\nfirst_seed: 1")
    (tmp_path / "one.yaml").write_text(f"{shared}seeds: 2")
    assert main(["benchmark", "all.yaml", "one.yaml"]) == 1
    every, one = (line.split() for line in capsys.readouterr().out.splitlines()[1:3])
    assert every[3:] == ["none", "none", "1", "failed"]
    assert one[-2:] == [f"{float(one[3])};", "failed"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("epochs: 1", "epochs: [1, 2]", "rl-lessons sweep"),
        ("CartPole-v1", "Cartpole-v1", "cannot make 'Cartpole-v1'"),
        ("epochs: 1", "epoch: 1", "Did you mean 'epochs'"),
        ("first_seed: 100", "first_seed: -1", "first_seed must be"),
        ("first_seed: 100", "first_seed: 4294967295", "2**32"),
        ("first_seed: 100", "firstseed: 100", "first_seed"),
        ("episodes: 3", "episodes: 1e9", "at most 10,000"),
        ("score: 500", "score: about 500", "like 2410.4"),
        ("  source: a paper\n", "", "score, source and differs"),
    ],
)
def test_a_wrong_file_is_refused_before_anything_trains(package, tmp_path, capsys, old, new, said):
    (tmp_path / "wrong.yaml").write_text(TINY.replace(old, new))
    assert main(["benchmark", "tiny", "wrong.yaml"]) == 2
    assert said in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()


def test_an_unknown_name_gets_the_list(capsys):
    assert main(["benchmark", "hopper"]) == 2
    assert "hopper-ppo" in capsys.readouterr().err
