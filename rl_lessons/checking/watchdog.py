"""Stopping an answer that loops or waits for ever, however busy the machine is."""

import contextlib
import contextvars
import ctypes
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable

from .errors import last_user_line

_TICK, _TRIES_TO_STOP = 0.05, 10
# A thread that is only short of a turn gets a whole time slice now and then. One that waits uses
# less than this in a tick, for this many ticks in a row.
_IDLE_SECONDS, _MOST_IDLE_TICKS = 0.0005, 100
# A first call may import or compile for seconds. That time counts a hundredth as much.
_START_UP = ("importlib", "_frozen_importlib", "numba", "jax", "torch._dynamo", "torch._inductor")


class Timeout(BaseException):
    """Its text says where the call was. No Exception, so `except Exception` does not swallow it."""


class Blocked(Timeout):
    """The call was waiting for something, and not computing."""


class _BlockForever(BaseException):
    """For a loop whose bare `except` swallows all else: the thread that raises this never wakes."""

    def __init__(self) -> None:
        threading.Event().wait()


def call_with_limit(call: Callable[[], None], seconds: float) -> None:
    """`call()`, unless it takes more than `seconds` of processor time, or stops using any.

    It runs in a thread of its own, since a call that waits cannot be stopped, only left behind.
    """
    ended: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def work() -> None:
        try:
            call()
            ended.put(None)
        except BaseException as error:
            ended.put(error)

    thread = threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True)
    try:
        thread.start()
        error = _watch(thread, ended, seconds)
    except BaseException:  # the user's interrupt too
        _stop(thread, ended)
        raise
    if error is not None:
        raise error


def _watch(
    thread: threading.Thread, ended: queue.SimpleQueue, seconds: float
) -> BaseException | None:
    """What the call raised, if anything, once it has ended."""
    spent, idle, before = 0.0, 0.0, _others_time()
    while True:
        with contextlib.suppress(queue.Empty):
            return ended.get(timeout=_TICK)
        if not (frame := sys._current_frames().get(thread.ident or 0)):
            continue
        stack = list(traceback.walk_stack(frame))[::-1]
        modules = (str(frame.f_globals.get("__name__")) for frame, _ in stack)
        weight = 0.01 if any(name.startswith(_START_UP) for name in modules) else 1
        now = _others_time()
        used, before = now - before, now
        spent += weight * min(used, _TICK)  # at most one core's worth: torch's idle threads spin
        idle = idle + weight if used < _IDLE_SECONDS else 0
        if spent >= seconds or idle >= _MOST_IDLE_TICKS:
            raise (Blocked if idle >= _MOST_IDLE_TICKS else Timeout)(last_user_line(stack))


def _others_time() -> float:
    """Processor time in all threads but this. No portable clock reads one other thread's."""
    return time.process_time() - time.thread_time()


def _stop(thread: threading.Thread, ended: queue.SimpleQueue) -> None:
    """A call that waits gets the last of these exceptions when it wakes."""
    for error in [Timeout] * _TRIES_TO_STOP + [_BlockForever]:
        if not thread.ident or not ended.empty():
            return
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread.ident), ctypes.py_object(error)
        )
        thread.join(_TICK)
