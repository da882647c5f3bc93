"""The emulated Pico's serial ports, as the computer sees them."""

import os
import select
import tty
from contextlib import suppress
from pathlib import Path

HELD_BYTES = 512  # beyond what the terminal holds, before packets are refused


class Cable:
    """A pseudo-terminal behind a link, which is there from the first `carry` until it is unplugged."""

    def __init__(self, link: Path) -> None:
        self._link = link
        self._master: int | None = None
        self._unsent = b""

    @property
    def has_room(self) -> bool:
        """Whether the computer would take a further packet."""
        return len(self._unsent) < HELD_BYTES

    def carry(self, data: bytes) -> tuple[bool, bytes]:
        """Pass on the board's bytes. Gives whether a program has the port open, and what it has sent."""
        if self._master is None:
            self._master, slave = os.openpty()
            tty.setraw(slave)
            os.set_blocking(self._master, False)
            self._link.symlink_to(os.ttyname(slave))
            os.close(slave)
        poll = select.poll()
        poll.register(self._master, select.POLLIN)
        events = sum(event for _, event in poll.poll(0))
        is_open, received = not events & select.POLLHUP, b""
        if events & select.POLLIN:
            with suppress(OSError):
                received = os.read(self._master, 4096)
        self._unsent = self._unsent + data if is_open else b""
        if self._unsent:
            with suppress(BlockingIOError):
                self._unsent = self._unsent[os.write(self._master, self._unsent) :]
        return is_open, received

    def unplug(self) -> None:
        """Take the port away from whoever has it open."""
        if self._master is not None:
            self._link.unlink(missing_ok=True)
            os.close(self._master)
        self._master, self._unsent = None, b""
