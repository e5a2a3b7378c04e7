"""An update as one CUDA graph: one launch from Python, in place of some hundreds."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from ...blocks.buffers._fields import Batch
from .._logger import Logger
from .._rng import Draw, recording_draws, replaying_draws

Update = Callable[[Batch], Any]
_WARMUP_CALLS = 3


class GraphedUpdate:
    """Runs `update` as usual a few times, records its kernels once, and then replays them.

    A replay runs no Python and reads the addresses that were recorded. So the batch and the random
    numbers are copied to those, and the results and what was logged are copied away from them.
    """

    def __init__(self, update: Update, logger: Logger, device: torch.device) -> None:
        self._update, self._logger, self._device = update, logger, device
        self._stream = torch.cuda.Stream(device)
        self._graph: Any = None
        self._layout: Any = None
        self._warmup_calls, self._capture_failed = 0, False
        self._draws: list[Draw] = []

    def __call__(self, batch: Batch) -> Any:
        layout = [(name, x.shape, x.dtype) for name, x in batch.items()]
        self._layout = self._layout or layout
        if self._capture_failed or layout != self._layout:  # such as a short last minibatch
            return self._update(batch)
        if self._warmup_calls < _WARMUP_CALLS:
            self._warmup_calls += 1
            with self._side_stream(), recording_draws() as self._draws:
                return self._update(batch)
        if self._graph is None and not self._capture(batch):
            return self._update(batch)
        for name, x in batch.items():
            self._batch[name].copy_(x)
        for draw in self._draws:
            draw.redraw()
        self._graph.replay()
        self._logger.extend(self._names, self._logged.clone())
        return self._result and {name: x.clone() for name, x in self._result.items()}

    def _capture(self, batch: Batch) -> bool:
        """Recording computes nothing, so a failure leaves the weights as they were."""
        self._batch = {name: x.clone() for name, x in batch.items()}
        graph = torch.cuda.CUDAGraph()
        try:
            # The outer stream is put back by `_side_stream`, even if ending the capture fails.
            with (
                self._side_stream(),
                self._logger.redirected() as logged,
                replaying_draws(self._draws),
                torch.cuda.graph(graph, stream=self._stream),
            ):
                self._result = self._update(self._batch)
                self._names = [name for name, _ in logged]
                self._logged: Tensor = torch.stack([value for _, value in logged])
        except RuntimeError as error:
            self._capture_failed, reason = True, str(error).partition("\n")[0]
            logging.getLogger("rl_lessons").warning(
                "The update cannot be a CUDA graph, so it runs kernel by kernel: %s", reason
            )
            return False
        self._graph = graph
        return True

    @contextmanager
    def _side_stream(self) -> Iterator[None]:
        """CUDA records only on a side stream, and libraries must have been warmed up on one."""
        main = torch.cuda.current_stream(self._device)
        self._stream.wait_stream(main)
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            main.wait_stream(self._stream)
