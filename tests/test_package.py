import functools
import inspect
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

import rl_lessons as rl
from rl_lessons.course.table import LESSONS

ROOT = Path(__file__).parents[1]


def python(code, folder=ROOT):
    return subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True).split()


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    text = str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))
    return re.sub(r"<function (\w+) at \w+>", r"\1", text)


def public_surface():
    places = ["", ".reference", ".course", *(f".course.lesson{label}" for label in LESSONS)]
    places += [f".agents.{agent}" for agent in rl.agents.__all__]
    for place in places:
        module = functools.reduce(getattr, place.split(".")[1:], rl)
        for name in module.__all__:
            thing, path = getattr(module, name), f"rl_lessons{place}.{name}"
            if not callable(thing) or thing in (rl.ShapeError, rl.NotEnoughData):
                yield path
                continue
            yield f"{path}{signature(thing)}"
            for key, member in inspect.getmembers(thing) if inspect.isclass(thing) else []:
                function = getattr(member, "fget", None) or getattr(member, "func", member)
                ours = str(getattr(function, "__module__", "")).startswith("rl_lessons")
                if ours and not key.startswith("_"):
                    yield f"{path}.{key}{signature(member) if callable(member) else ''}"


def test_the_public_surface_changes_only_on_purpose():
    """Released names and arguments stay for good. The file lists them."""
    promised = (ROOT / "tests/fixtures/public_surface.txt").read_text().splitlines()
    assert sorted(set(promised) - set(public_surface())) == []


def test_the_library_loads_no_notebook_package_and_the_command_not_even_torch():
    loaded = python(
        "from rl_lessons import *; check('gae', print); import sys; print(*sys.modules)"
    )
    assert "torch" in loaded
    assert not {"gymnasium", "matplotlib", "anywidget", "IPython", "scipy", "yaml"} & set(loaded)
    assert not {"PIL", "distributed", "gym", "numba"} & set(loaded)
    assert "torch" not in python("from rl_lessons import cli; import sys; print(*sys.modules)")


def test_without_numba_everything_runs_in_torch():
    code = """import sys; sys.modules["numba"] = None
import torch, rl_lessons as rl
no = torch.zeros(2, dtype=torch.bool)
print(*rl.discounted_returns(torch.ones(2), terminated=no, truncated=no, gamma=0.5).tolist())
print(rl.train("ppo", "CartPole-v1", seeds=2, steps=256, progress=False).step)"""
    assert python(code) == ["1.5", "1.0", "256"]


def test_a_second_process_compiles_nothing():
    code = """import numpy as np, rl_lessons as rl
from rl_lessons.blocks._fast.moments import _update_from_moments
rl.RunningMeanStd().update(np.ones(3))
print(len(_update_from_moments.run.stats.cache_misses))"""
    assert [python(code) for _ in "12"][1] == ["0"]


def test_the_wheel_carries_the_notebooks(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    code = """from rl_lessons.launch.copies import *
for path in shipped_notebooks(): print(path.relative_to(Path.cwd().resolve()).as_posix())"""
    names = [*(lesson.file for lesson in LESSONS.values()), "notation.ipynb", "glossary.ipynb"]
    expected = [f"rl_lessons/notebooks/{name}" for name in names]
    assert python(code, tmp_path) == expected
    data = ["course/lessons/*/*.md", "bench/tasks/*.*", "**/*.js", "**/*.css", "**/*.toml"]
    for pattern in data:
        ours, packed = (
            {x.relative_to(root) for x in (root / "rl_lessons").glob(pattern)}
            for root in (ROOT, tmp_path)
        )
        assert ours
        assert ours <= packed
