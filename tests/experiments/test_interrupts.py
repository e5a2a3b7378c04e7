"""Interrupts in a notebook, and torch's threads, in a real kernel."""

import os

import nbformat
import pytest
import torch
from nbclient import NotebookClient

import rl_lessons as rl

TINY = {"seeds": 2, "steps": 320, "hidden": 8, "rollout": 4, "epochs": 1, "progress": False}

CELLS = {
    "set up": f"""\
import signal, torch
import rl_lessons as rl
from rl_lessons.agents._job import TrainingJob

torch.set_num_threads(2)
from rl_lessons.course import lesson00 as lesson

TINY, collect, rollouts = {TINY}, TrainingJob.collect, []

def counted(job, *args):
    rollouts.append(job.step)
    if len(rollouts) == 3:
        signal.raise_signal(signal.SIGINT)
    return collect(job, *args)

TrainingJob.collect = counted
print(torch.get_num_threads())""",
    "interrupted": "run = rl.train('ppo', rl.CartPole(), **TINY)",
    "other settings": "n = len(rollouts)\nrl.train('ppo', rl.CartPole(), lr=0.1, **TINY)\n"
    "print(rollouts[n])",
    "again": "n = len(rollouts)\nrun = rl.train('ppo', rl.CartPole(), **TINY)\n"
    "print(rollouts[n] > 0, run.step, run.interrupted)",
    "a third time": "n = len(rollouts)\nwhole = rl.train('ppo', rl.CartPole(), **TINY)\n"
    "print(rollouts[n], (whole.scores() == run.scores()).all())",
}


@pytest.fixture(scope="module")
def outputs():
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS.values())))
    environment = {name: x for name, x in os.environ.items() if name != "OMP_NUM_THREADS"}
    NotebookClient(notebook, allow_errors=True).execute(env=environment)
    return {name: cell.outputs[0] for name, cell in zip(CELLS, notebook.cells, strict=True)}


def test_the_cell_stops_and_only_the_same_call_goes_on_from_there(outputs):
    assert "Run this cell again" in outputs["interrupted"].evalue
    assert outputs["other settings"].text == "0\n"
    assert outputs["again"].text == "True 320 False\n"
    assert outputs["a third time"].text == "0 True\n"


def test_a_lesson_runs_on_one_thread(outputs):
    assert outputs["set up"].text == "1\n"


@pytest.mark.parametrize(("options", "expected"), [({}, 1), ({"threads": 2}, 2)])
def test_training_takes_one_thread_unless_told_and_leaves_torch_as_it_was(options, expected):
    seen, before = set(), torch.get_num_threads()

    def gae(*series, **rest):
        seen.add(torch.get_num_threads())
        return rl.gae(*series, **rest)

    torch.set_num_threads(3)
    try:
        rl.train("ppo", rl.CartPole(), gae=gae, **TINY, **options)
        assert (seen, torch.get_num_threads()) == ({expected}, 3)
    finally:
        torch.set_num_threads(before)
