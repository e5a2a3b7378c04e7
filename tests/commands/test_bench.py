import json

import pytest
import torch

from rl_lessons import cli, course
from rl_lessons.bench import suite
from rl_lessons.course.kit import throughput
from tests.course.cells import sanitized
from tests.gpu.pretend import PretendGpu
from tests.gpu.pretend_graphs import pretend_graphs


@pytest.fixture(autouse=True)
def _smallest_sizes_once(monkeypatch):
    monkeypatch.setattr(suite, "seconds_per_call", lambda work, device: (work(), 0.002)[1])
    for name, benchmark in suite.BENCHMARKS.items():
        monkeypatch.setitem(suite.BENCHMARKS, name, benchmark._replace(sizes=benchmark.sizes[:1]))


def test_the_tables_say_that_no_gpu_was_measured(capsys):
    before = torch.get_rng_state()
    assert cli.main(["bench", "--device", "cpu"]) == 0
    text = capsys.readouterr().out
    assert "No GPU was measured." in text
    assert "GAE over 128 steps\ntransitions   cpu\n128           2.0 ms" in text
    assert "kernel by kernel" not in text
    assert torch.get_rng_state().equal(before)


@pytest.mark.parametrize("device", ["tpu", "meta", "cuda:99"])
def test_a_device_that_cannot_be_timed_is_refused(device, capsys):
    assert cli.main(["bench", "--device", device]) == 2
    assert "cpu" in capsys.readouterr().err


def test_a_gpus_record_is_shown_to_a_reader_without_one_as_stored(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(suite, "STORED", tmp_path / "stored.json")
    monkeypatch.setattr(throughput, "gpu", lambda: None)
    assert "Stored" not in (bare := course.bench("gae").markdown)

    monkeypatch.setattr(torch.cuda, "synchronize", lambda device: None)
    graphs = pretend_graphs(monkeypatch, gpu := PretendGpu())
    with gpu:
        assert cli.main(["bench", "--device", "cuda", "--json"]) == 0
    suite.STORED.write_text(text := capsys.readouterr().out)
    results = json.loads(text)["benchmarks"]
    assert results.keys() == suite.BENCHMARKS.keys()
    assert all(list(result["seconds"]) == ["cpu", "cuda"] for result in results.values())
    assert len(graphs) == 2  # PPO's and SAC's, and none for their rows without graphs

    measured, kept = course.bench("gae").markdown.split("Stored, and not measured here")
    assert "def advantages(" in measured
    assert "CUDA" not in measured
    assert "pretend" in kept
    assert "CUDA: time a call" in kept
    assert sanitized(course.bench("gae").markdown) == sanitized(bare)
