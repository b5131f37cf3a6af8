"""Waiting for a task. It works on a thread of the Rust half, so Python stays free for signals,
other threads and the event loop."""

import logging
import shutil
import sys
import threading
import time
from typing import TextIO

from ._native import Task

_LOG = logging.getLogger("renderonce")
_TICK_SECONDS = 0.1
# A wait that is over by then needs no comment.
_FIRST_LINE_SECONDS = 0.3
# A task that was told to stop buys nothing more. One that is blocked for longer is left behind.
_WIND_UP_SECONDS = 3.0


def wait(task: Task, quiet: bool) -> None:
    meter = _Meter(None if quiet else _screen())
    try:
        while not task.wait(_TICK_SECONDS):
            _relay(task, meter)
            meter.show(task.state())
    except BaseException:
        task.stop()
        deadline = time.monotonic() + _WIND_UP_SECONDS
        while not task.wait(_TICK_SECONDS) and time.monotonic() < deadline:
            pass
        raise
    finally:
        _relay(task, meter)
        meter.clear()


async def wait_async(task: Task) -> None:
    # Importing it takes longer than most commands do.
    import asyncio

    pause = 0.002
    try:
        while not task.wait(0):
            _relay(task)
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, _TICK_SECONDS)
    except BaseException as cause:
        task.stop()
        deadline = time.monotonic() + _WIND_UP_SECONDS
        is_cancelled = isinstance(cause, asyncio.CancelledError)
        while is_cancelled and not task.wait(0) and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        raise
    finally:
        _relay(task)


def _screen() -> TextIO | None:
    """Where a person is watching, if anywhere. A backend's threads show nothing."""
    if threading.current_thread() is not threading.main_thread():
        return None
    # A notebook shows standard error as if it were a failure.
    if "ipykernel" in sys.modules or "marimo" in sys.modules:
        return sys.stdout
    return sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None


class _Meter:
    """One line that is written over, which terminals and notebooks both understand."""

    def __init__(self, screen: TextIO | None) -> None:
        self._screen = screen
        self._began = time.monotonic()
        self._line = ""

    def show(self, state: str) -> None:
        seconds = time.monotonic() - self._began
        if self._screen is not None and seconds >= _FIRST_LINE_SECONDS:
            line = f"{seconds:3.0f} s  {state}"
            if self._screen.isatty():
                line = line[: shutil.get_terminal_size().columns - 1]
            self._write(line)

    def clear(self) -> None:
        self._write("")

    def _write(self, line: str) -> None:
        if self._screen is not None and line != self._line:
            self._screen.write("\r" + line.ljust(len(self._line)) + ("" if line else "\r"))
            self._screen.flush()
            self._line = line


def _relay(task: Task, meter: _Meter | None = None) -> None:
    for is_warning, text in task.take_messages():
        if meter is not None:
            meter.clear()
        _LOG.log(logging.WARNING if is_warning else logging.INFO, "%s", text)
