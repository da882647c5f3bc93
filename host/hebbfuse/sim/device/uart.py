"""The virtual board's `machine.UART`, on any pins. Bytes pass at once, but it is busy for their time on the wire."""

from collections.abc import Callable
from typing import Any

BYTE_BITS = 10
READ_BYTES = 256


class Uart:
    """Called like the class. `line` is a file that does not block, or None where nothing is connected."""

    def __init__(self, line: Any, now_us: Callable[[], int]) -> None:
        self._line, self._now_us = line, now_us
        self._baud = self._idle_us = 0
        self._unread = b""

    def __call__(self, number: int, baudrate: int, **_options: Any) -> "Uart":
        if number > 1:
            raise ValueError(f"UART({number}) doesn't exist")
        self._baud = baudrate
        return self

    def deinit(self) -> None:
        pass

    def any(self) -> int:
        if self._line and not self._unread:
            self._unread = self._line.read(READ_BYTES) or b""
        return len(self._unread)

    def readinto(self, buffer: bytearray) -> int:
        count = min(len(buffer), self.any())
        buffer[:count], self._unread = self._unread[:count], self._unread[count:]
        return count

    def txdone(self) -> bool:
        return self._now_us() >= self._idle_us

    def write(self, data: bytes, count: int) -> None:
        self._idle_us = max(self._idle_us, self._now_us()) + count * BYTE_BITS * 1_000_000 // self._baud
        if self._line:
            self._line.write(data[:count])
