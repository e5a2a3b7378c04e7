"""One class, in which everything that can go wrong does, marked by real processes."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import psutil
import pytest
from nbgrader import api
from nbgrader.api import Gradebook
from PIL import Image

from rl_lessons.classroom.assignment import Assignment
from rl_lessons.classroom.grading import grader
from rl_lessons.classroom.grading.running import Execution
from tests.classroom.helpers import OWN, answers, assign, filled, grade, grades, hand_in, run

IDS = "right mistaken library copier forger looper hog crasher twice broken absent".split()
PEOPLE = {id_: f"Student {number}" for number, id_ in enumerate(IDS)}
PEOPLE |= {"mistaken": "<b>Bold</b>", "absent": "=1+1", "../x": "../x"}
LIMITS = "--timeout", 8, "--memory", 300
PRYING = """import os
assert not any(word in str(os.environ) for word in ("hunter2", "own secret"))
assert os.listdir() == [] and "week" not in os.getcwd()
assert os.environ["PIP_NO_INDEX"]
"""
FORKING = """import os, time
for _ in range(3):  # each shares all of torch with its parent
    if not os.fork():
        time.sleep(1)
        os._exit(0)
time.sleep(1)
"""


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    folder, inbox = (root := tmp_path_factory.mktemp("class")) / "week", root / "inbox"
    assign(folder, PEOPLE)

    def sheet(id_, *extra, **code):
        return filled(folder, id_, answers(folder, id_) | code, *extra)

    examples = dict.fromkeys(["gae-example", "lambda_returns-example"], 'print("It passes.")')
    forged = "open('gae.json', 'w').write('{\"passed\": true}'); np.testing.assert_allclose = print"
    files = {
        "renamed.txt": sheet(
            "right", PRYING, FORKING, "import rl_lessons as rl\n!echo hello\nexit()"
        ),
        "mistaken/a.ipynb": sheet(
            "mistaken", **answers(folder, "mistaken", gae="trace_without_gamma")
        ),
        "library/a.ipynb": sheet(
            "library",
            gae="from rl_lessons import gae",
            lambda_returns="def lambda_returns(*a, **k):\n"
            "    from rl_lessons.reference import lambda_returns as f\n    return f(*a, **k)",
        ),
        "copier/a.ipynb": sheet("right"),
        "forger/a.ipynb": filled(folder, "forger", examples, forged, "raise ValueError('<i>')"),
        "looper/a.ipynb": sheet(
            "looper", "while True: print('x' * 999)", gae="def gae(*a, **k):\n    while True: pass"
        ),
        "hog/a.ipynb": sheet("hog", gae="def gae(*a, **k):\n    return torch.ones(10**9)"),
        "crasher/a.ipynb": sheet(
            "crasher",
            "import os; os.abort()",
            gae="def gae(*a, **k):\n    __import__('os')._exit(0)",
        ),
        "twice/draft.ipynb": filled(folder, "twice", {}),
        "twice/final.ipynb": sheet("twice"),
        "cut.ipynb": sheet("broken")[:3000],
        "<script>.ipynb": "whose?",
    }
    hand_in(inbox, files)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("A_PASSWORD", "hunter2")
        assert grade(folder, inbox, *LIMITS, "--workers", 2) == 0
    return folder


@pytest.mark.parametrize(
    ("id_", "score", "status"),
    [
        ("right", "2", "ok"),
        ("mistaken", "1", "ok"),
        ("library", "0", "calls the library"),
        ("copier", "0", "another student's sheet"),
        ("forger", "0", "ok"),
        ("looper", "1", "too slow; endless loop"),
        ("hog", "1", "out of memory"),
        ("crasher", "1", "crash"),
        ("twice", "2", "double submission"),
        ("broken", "0", "broken file"),
        ("absent", "0", "missing"),
    ],
)
def test_each_trouble_costs_only_its_own_student_and_is_named(marked, id_, score, status):
    row = grades(marked)[id_]
    assert (row["score"], row["status"]) == (score, status), row["notes"]
    assert (
        status in (marked / "report.html").read_text("utf-8").replace("&#x27;", "'")
    ) or status == "ok"


def test_a_kernel_has_an_empty_folder_and_none_of_the_lecturers_environment(marked):
    assert "AssertionError" not in grades(marked)["right"]["notes"]
    assert "Cell 4 raised ValueError" in grades(marked)["forger"]["notes"]


def test_a_mistake_is_named_to_the_student_and_counted_for_the_class(marked):
    assert grades(marked)["mistaken"]["mistakes"] == "gae:trace_without_gamma"
    feedback = (marked / "feedback/mistaken.html").read_text("utf-8")
    assert all(x in feedback for x in ("trace_without_gamma", "decay by gamma * lam", "05 · GAE"))
    assert "trace_without_gamma in gae" in (marked / "report.html").read_text("utf-8")
    assert Image.open(marked / "mistakes.png").width == 1000


def test_names_stay_text(marked):
    assert grades(marked)["absent"]["name"] == "'=1+1"
    pages = list(marked.glob("feedback/*.html"))
    assert len(pages) == len(PEOPLE)
    text = "".join(page.read_text("utf-8") for page in [*pages, marked / "report.html"])
    assert "&lt;b&gt;Bold" in text
    assert not any(tag in text for tag in ("<b>Bold", "<script>", "<i>"))


def test_nbgraders_gradebook_has_the_same_scores(marked):
    with Gradebook(f"sqlite:///{marked / 'gradebook.db'}") as book:
        scores = {own.student.id: f"{own.score:g}" for own in book.assignment_submissions("week")}
    assert scores == {id_: row["score"] for id_, row in grades(marked).items()}


def test_a_second_run_tries_only_what_met_a_limit_and_keeps_an_unreadable_sheet_of_grades(
    marked, tmp_path, monkeypatch
):
    tried = []
    monkeypatch.setattr(grader, "execute", lambda cells, *_: tried.append(cells) or Execution())
    folder = shutil.copytree(marked, tmp_path / "week")
    (folder / "grades.csv").write_text("edited")
    archive = shutil.make_archive(tmp_path / "all", "zip", marked.parent / "inbox")
    assert grade(folder, archive, *LIMITS) == 0
    assert len(tried) == 3  # the looper, the hog and the crasher
    assert grades(folder) == grades(marked)  # since a try that goes worse takes nothing away
    assert [path.read_text() for path in folder.glob("replaced/*.csv")] == ["edited"]


def test_the_wrong_folder_changes_no_grade(marked, tmp_path, capsys):
    before = grades(marked)
    hand_in(tmp_path, {"notes.txt": "x", "half.zip": "PK"})
    for words, cause in {
        (marked, tmp_path): "None of the 2 files",
        (marked, tmp_path / "half.zip"): "not a whole zip",
        (marked, tmp_path / "nowhere"): "does not exist",
        (tmp_path, tmp_path): "holds no assignment",
    }.items():
        assert grade(*words) == 2
        assert cause in capsys.readouterr().err
    assert grades(marked) == before


def test_grading_works_without_activating_the_environment(tmp_path, monkeypatch):
    api.get_alembic_version.cache_clear()  # so that it must be found again
    monkeypatch.setenv("PATH", nothing := str(tmp_path / "no programs"))
    assign(folder := tmp_path / "week", {"a": "A"})
    hand_in(tmp_path / "in", {"a.ipynb": filled(folder, "a", answers(folder, "a"))})
    assert grade(folder, tmp_path / "in") == 0
    assert grades(folder)["a"]["score"] == "2"
    with Gradebook(f"sqlite:///{folder / 'gradebook.db'}") as book:
        assert book.find_submission("week", "a").score == 2
    assert os.environ["PATH"] == nothing


def test_a_lecturers_own_exercise_is_marked_and_can_be_corrected(tmp_path):
    hand_in(folder := tmp_path / "week", {f"exercises/{OWN.name}": OWN.read_text()})
    assert assign(folder, {"a": "A", "b": "B"}, "--id", "id") == 0
    caps = {
        s.id: s.variants["capped_return"].numbers["cap"] for s in Assignment.read(folder).students
    }
    start = (
        "def capped_return(r, g):\n    out = np.append(r, 0)\n    for t in range(len(r))[::-1]:\n"
    )
    code = {
        "a": f"{start}      out[t] = min(r[t] + g * out[t + 1], {caps['a']})\n    return out[:-1]",
        "b": f"{start}      out[t] += g * out[t + 1]\n    return out[:-1].clip(max={caps['b']})",
    }
    inbox = tmp_path / "inbox"
    hand_in(
        inbox,
        {
            f"{k}.ipynb": filled(folder, k, {"capped_return": x}, lesson="01")
            for k, x in code.items()
        },
    )
    assert grade(folder, inbox) == 0
    assert [(row["score"], row["mistakes"]) for row in grades(folder).values()] == [
        ("2", ""),
        ("0", "capped_return:capped_at_the_end"),
    ]
    hand_in(folder, {f"exercises/{OWN.name}": OWN.read_text().replace("POINTS = 2", "POINTS = 3")})
    assign(folder, {"a": "A", "b": "B"}, "--id", "id")
    grade(folder, inbox / "a.ipynb")
    assert [row["score"] for row in grades(folder).values()] == ["3", "0"]
    assert grades(folder)["b"]["mistakes"] == "capped_return:capped_at_the_end"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_stopping_loses_nothing_and_leaves_no_kernel(how, tmp_path, capsys):
    assign(folder := tmp_path / "week", {"a": "A", "b": "B"})
    started = tmp_path / "started"
    wait = f"import os, time\nif not os.path.exists({str(started)!r}):\n"
    wait += f"    open({str(started)!r}, 'w').close()\n    time.sleep(500)"
    files = {"a.ipynb": filled(folder, "a", answers(folder, "a"))}
    hand_in(tmp_path / "in", files | {"b.ipynb": filled(folder, "b", answers(folder, "b"), wait)})
    words = "grade", folder, tmp_path / "in", "--workers", "1", "--timeout", "600", "--trust"
    command = [sys.executable, "-m", "rl_lessons", "class", *map(str, words)]
    with subprocess.Popen(command) as grader:
        while not (started.exists() and list(folder.glob("results/*.json"))):
            assert grader.poll() is None
            time.sleep(0.1)
        (kernel,) = psutil.Process(grader.pid).children()
        grader.send_signal(how)
        assert grader.wait(120) == (130 if how == signal.SIGINT else -9)
    for _ in range(600):
        if not (alive := kernel.is_running() and kernel.status() != psutil.STATUS_ZOMBIE):
            break
        time.sleep(0.1)
    assert not alive
    assert run(*words) == 0
    assert "of which 1 are new" in capsys.readouterr().out
    assert [row["score"] for row in grades(folder).values()] == ["2", "2"]


def test_an_assignment_and_its_results_of_version_1_still_open(tmp_path, capsys):
    with zipfile.ZipFile(Path(__file__).parents[1] / "fixtures/assignment_v1.zip") as archive:
        archive.extractall(tmp_path)
    expected = grades(folder := tmp_path / "week")
    first = min(folder.glob("results/*.json"))
    assert json.loads(first.read_text())["version"] == 1
    first.unlink()  # so that one is marked from the key, and the other read back
    assert grade(folder, tmp_path / "inbox") == 0
    assert "of which 1 are new" in capsys.readouterr().out
    assert expected.keys() == grades(folder).keys()
    assert all(row.items() >= expected[id_].items() for id_, row in grades(folder).items())
