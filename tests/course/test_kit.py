from pathlib import Path

import matplotlib
import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons import course, reference
from rl_lessons.course import lesson05
from rl_lessons.course.kit import throughput
from rl_lessons.course.kit.quiz import Right, quiz
from tests.course.cells import sanitized


def test_drawing_leaves_matplotlibs_backend_and_style_alone():
    with matplotlib.rc_context({"font.size": 3}):
        before = dict(dict.items(matplotlib.rcParams))
        lesson05.weights().render()
        assert dict(dict.items(matplotlib.rcParams)) == before


def test_a_widget_shows_as_a_view_and_a_picture_with_fixed_text():
    first, second = (lesson05.weights()._repr_mimebundle_()[0] for _ in "ab")
    assert set(first) == {"image/png", "text/plain", "application/vnd.jupyter.widget-view+json"}
    assert first["text/plain"] == second["text/plain"]


def test_yours_is_used_only_if_it_passes(capsys):
    step = torch.ones(3, 1, 1)
    flags = {"terminated": step[0] < 0, "truncated": step[0] > 0, "gamma": 0.5, "lam": 0.5}
    assert course.yours("gae", reference.gae)(*step, **flags).item() == 0.5
    assert "use your gae" in capsys.readouterr().out
    wrong = course.mistake("gae", "time_limit_as_terminal")
    assert course.yours("gae", wrong)(*step, **flags).item() == 0.5
    assert "does not pass yet" in capsys.readouterr().out


def test_compare_pairs_seeds_and_admits_a_draw():
    luck = 10 + np.arange(16.0)
    noise = np.tile([-1, 1], 8)
    rows = str(course.compare({"a": luck, "b|c": luck + 0.5, "d": luck + noise}, "x")).splitlines()
    assert rows[3].startswith(r"| b\|c |")
    assert rows[3].endswith("+0.500 [+0.500, +0.500] | higher |")
    assert rows[4].endswith("no clear difference |")
    with pytest.raises(ValueError, match="same seeds"):
        course.compare({"a": luck, "b": luck[:, None]}, "x")


def test_without_a_gpu_throughput_says_so(monkeypatch):
    monkeypatch.setattr(throughput, "gpu", lambda: None)
    monkeypatch.setattr(throughput, "seconds_per_call", lambda work, device: work())
    page = str(course.throughput(lambda size, device: lambda: 0.002, [10], unit="rows"))
    assert "| 10 | 2.000 ms | 5,000 |" in page
    assert "none was measured" in page


def test_nbval_sees_the_same_table_on_any_machine_but_not_for_other_sizes(monkeypatch):
    def compared(device, seconds, size):
        monkeypatch.setattr(throughput, "gpu", lambda: device)
        monkeypatch.setattr(throughput, "seconds_per_call", lambda work, device: seconds)
        return sanitized(str(course.throughput(lambda size, device: None, [size], unit="rows")))

    assert compared(None, 0.5, 10) == compared(torch.device("mps"), 1e-5, 10)
    assert compared(None, 0.5, 10) != compared(None, 0.5, 20)


@pytest.mark.parametrize("function", [rl.discounted_returns, rl.lambda_returns, rl.gae])
def test_a_return_shows_its_backward_loop(function):
    assert "for t in reversed(" in course.source(function).markdown


def test_every_shortcut_is_shown_with_a_word_on_what_it_does():
    assert "@shortcut(" in course.source(rl.soft_update).markdown
    files = Path(rl.__file__).parent.rglob("*.py")
    lines = [line.strip() for file in files for line in file.read_text("utf-8").splitlines()]
    assert not [line for line in lines if line.startswith("@shortcut(") and "  # " not in line]


def test_source_exercise_and_quiz():
    assert "def gae(" in course.source(rl.gae, rl.SquashedNormal.mean).markdown
    task, *folded = course.exercise("gae").markdown.split("<details>")
    assert "def gae(" not in task
    assert "def gae(" in folded[-1]
    _, wrong, right = quiz("?", {"a": "why not", Right("b"): "why"}).markdown.split("<details>")
    assert "**No.** why not" in wrong
    assert "**Yes.** why" in right
    with pytest.raises(ValueError, match="exactly one"):
        quiz("?", {"a": "why not", "b": "why"})
