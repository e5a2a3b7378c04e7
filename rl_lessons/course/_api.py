"""Everything that `rl_lessons.course` exports."""

# ruff: noqa: F401
import os

import torch

from ..experiments.interrupts import notebook_shell
from ..experiments.statistics import interval
from .kit.practice import exercise, mistake, source, yours
from .kit.presenter import present
from .kit.progress import progress
from .kit.results import compare, curves
from .kit.throughput import bench, throughput

# The lessons' tensors are small. torch's threads gain nothing on them, and when another program
# takes a core they wait for each other, which makes a lesson several times slower.
if notebook_shell() and "OMP_NUM_THREADS" not in os.environ:
    torch.set_num_threads(1)
