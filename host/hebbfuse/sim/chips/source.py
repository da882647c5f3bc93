"""What the chips sense. A source maps a time in µs to 11 floats: rad/s, m/s² and µT on three axes, °C, throttle."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    Source = Callable[[int], Sequence[float]]

_ROW = "<11f"


class SampleFile:
    """Plays the rows that `Flight.samples().tofile(path)` wrote, over and over, holding only one in memory."""

    def __init__(self, path: str, period_us: int) -> None:
        self.period_us = period_us
        self.file = open(path, "rb")  # noqa: SIM115
        self.row_bytes = struct.calcsize(_ROW)
        self.rows = self.file.seek(0, 2) // self.row_bytes

    def __call__(self, t_us: int) -> Sequence[float]:
        self.file.seek(t_us // self.period_us % self.rows * self.row_bytes)
        return struct.unpack(_ROW, self.file.read(self.row_bytes))

    def close(self) -> None:
        self.file.close()
