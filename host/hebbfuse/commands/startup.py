"""The start of a command: a quicker one where it loads large libraries, and progress where it first compiles."""

import atexit
import gc
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from hebbfuse.core import waiting
from hebbfuse.io.console import note

FIRST_NOTE_S, NOTE_EVERY_S = 1.0, 3.0  # of compiling


@contextmanager
def loading() -> Iterator[None]:
    """Put heavy imports in this block. What they make is never garbage, so the collector need not search it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Within this block, say every few seconds of compiling what the wait is for."""
    before, waiting.compiling = waiting.compiling, _Progress().compiling
    try:
        yield
    finally:
        waiting.compiling = before


class _Progress:
    """Adds up a command's compilations, since many short ones also make a long wait."""

    def __init__(self) -> None:
        self._spent_s, self._due_s = 0.0, FIRST_NOTE_S
        self._watching = threading.Lock()

    @contextmanager
    def compiling(self, what: str) -> Iterator[None]:
        if not self._watching.acquire(blocking=False):  # a part of one that is being watched
            yield
            return
        done = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(what, time.monotonic() - self._spent_s, done), daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
            self._watching.release()

    def _watch(self, what: str, start_s: float, done: threading.Event) -> None:
        while not done.wait(start_s + self._due_s - time.monotonic()):
            spent_s = time.monotonic() - start_s
            note(f"compiling {what}, which later runs skip ({spent_s:.0f} s so far)")
            self._due_s = spent_s + NOTE_EVERY_S
        self._spent_s = time.monotonic() - start_s
