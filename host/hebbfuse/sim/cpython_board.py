"""The virtual board's process on CPython, made to look enough like MicroPython for the firmware and for mpremote."""

import builtins
import errno
import gc
import io
import os
import posixpath
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

from hebbfuse.sim.device.boot import boot

POLLIN, POLLOUT = 1, 4
MPY_ARMV7EMSP = 6 | 3 << 8 | 7 << 10  # so that `install` has something to compile for; the source runs in its place
BLOCK_BYTES, BLOCKS = 4096, 352  # a Pico's filesystem


class Console(io.TextIOBase):
    """stdin and stdout in one, with `buffer` and polling. A thread reads, since Windows cannot poll a pipe."""

    def __init__(self) -> None:
        self._arrivals: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._unread = bytearray()
        self._output = io.FileIO(sys.stdout.fileno(), "w", closefd=False)
        self.buffer = SimpleNamespace(read=self._read, readinto=self._readinto, write=self._write)
        threading.Thread(target=self._listen, args=(sys.stdin.fileno(),), daemon=True).start()

    def _listen(self, descriptor: int) -> None:
        while data := os.read(descriptor, 4096):
            self._arrivals.put(data)
        os._exit(0)  # the supervisor has gone

    def ready(self, wait_ms: int) -> bool:
        """Whether a byte can be read, after waiting for ever if `wait_ms` is negative."""
        if not self._unread and (wait_ms or not self._arrivals.empty()):
            try:
                self._unread += self._arrivals.get(timeout=None if wait_ms < 0 else wait_ms / 1000)
            except queue.Empty:
                return False
        return bool(self._unread)

    def _read(self, count: int) -> bytes:
        return bytes(self._unread.pop(0) for _ in range(count) if self.ready(-1))

    def _readinto(self, buffer: bytearray) -> int:
        buffer[:] = self._read(len(buffer))
        return len(buffer)

    def _write(self, data: bytes, count: int | None = None) -> int:
        return self._output.write(data[:count])

    def write(self, text: str) -> int:
        return self._write(text.replace("\n", "\r\n").encode())


class Poll:
    """select.poll for the console, whose output always claims to have room, as an ESP32's does."""

    def register(self, console: Console, event: int) -> None:
        self._console, self._event = console, event

    def ipoll(self, wait_ms: int = -1) -> list[tuple[Console, int]]:
        return [(self._console, self._event)] if self._event == POLLOUT or self._console.ready(wait_ms) else []

    poll = ipoll


class Filesystem:
    """MicroPython's `os` and `open`, with a folder as the root."""

    def __init__(self, root: str) -> None:
        self._root = Path(root)
        self._cwd = "/"

    def __getattr__(self, name: str) -> Any:
        """The standard library imports `os` too."""
        return getattr(os, name)

    def _absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._cwd, path.replace("\\", "/")))

    def _real(self, path: str) -> Path:
        real = self._root / self._absolute(path).lstrip("/")
        if not real.is_relative_to(self._root):  # a Windows drive letter
            raise OSError(errno.ENOENT, path)
        return real

    def open(self, path: str, mode: str = "r", **options: Any) -> IO[Any]:
        return self._real(path).open(mode, **options)

    def stat(self, path: str) -> tuple[int, ...]:
        return self._real(path).stat()[:10]  # type: ignore[return-value]

    def statvfs(self, _path: str) -> tuple[int, ...]:
        free = BLOCKS - sum(-(-file.stat().st_size // BLOCK_BYTES) for file in self._root.rglob("*"))
        return BLOCK_BYTES, BLOCK_BYTES, BLOCKS, free, free, 0, 0, 0, 0, 255

    def ilistdir(self, path: str = "") -> Iterator[tuple[str, int, int, int]]:
        for entry in sorted(self._real(path).iterdir()):
            yield entry.name, entry.stat().st_mode & 0xC000, 0, entry.stat().st_size

    def listdir(self, path: str = "") -> list[str]:
        return [entry[0] for entry in self.ilistdir(path)]

    def mkdir(self, path: str) -> None:
        self._real(path).mkdir()

    def rmdir(self, path: str) -> None:
        self._real(path).rmdir()

    def remove(self, path: str) -> None:
        self._real(path).unlink()

    unlink = remove

    def rename(self, old: str, new: str) -> None:
        self._real(old).replace(self._real(new))

    def getcwd(self) -> str:
        return self._cwd

    def chdir(self, path: str) -> None:
        self.listdir(path)
        self._cwd = self._absolute(path)


def _print_exception(error: BaseException) -> None:
    """mpremote reads an OSError's number from the last line."""
    if isinstance(error, OSError) and error.errno and error.errno in errno.errorcode:
        error = OSError(f"[Errno {error.errno}] {errno.errorcode[error.errno]}").with_traceback(error.__traceback__)
    traceback.print_exception(error, file=sys.stdout)


def real_us() -> int:
    """This computer's clock."""
    return time.perf_counter_ns() // 1000


def enter(root: str) -> tuple[Any, Callable[..., IO[Any]]]:
    """Take over the console and the filesystem. Returns the board's `os`, and an `open` that still reaches the host."""
    host_open, filesystem = builtins.open, Filesystem(root)
    patches: list[tuple[Any, str, Any]] = [
        (sys, "stdin", console := Console()),
        (sys, "stdout", console),
        (sys, "print_exception", _print_exception),
        (sys, "dont_write_bytecode", True),
        (sys.implementation, "_mpy", MPY_ARMV7EMSP),
        (gc, "mem_free", lambda: -1),
        (gc, "threshold", lambda _bytes: None),
        (builtins, "open", filesystem.open),
    ]
    for owner, name, value in patches:
        setattr(owner, name, value)
    sys.modules["select"] = SimpleNamespace(poll=Poll, POLLIN=POLLIN, POLLOUT=POLLOUT)  # type: ignore[assignment]
    sys.path.append(root)
    return filesystem, host_open


if __name__ == "__main__":
    boot(enter, real_us, SimpleNamespace(const=int), "(none: CPython {}.{})".format(*sys.version_info))
