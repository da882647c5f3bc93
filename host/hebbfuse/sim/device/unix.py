"""Makes MicroPython's unix port look like a board."""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

import micropython
import vfs

from .boot import boot


def real_us() -> int:
    """This computer's clock."""
    return time.time_ns() // 1000


def enter(root: str) -> tuple[Any, Callable[..., Any]]:
    """Mount a folder as the root. Returns the board's `os`, and an `open` that still reaches the host."""
    os.chdir(root)
    vfs.umount("/")
    vfs.mount(vfs.VfsPosix(root), "/")
    sys.path[:] = ["", "/lib"]
    return os, vfs.VfsPosix().open


if __name__ == "__main__":
    boot(enter, real_us, micropython, ".".join(str(part) for part in sys.implementation.version[:3]))
