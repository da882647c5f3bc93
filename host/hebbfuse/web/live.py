"""A board's latest attitudes, for any number of pages. The stream never waits for one."""

import threading
import time
from collections import deque
from itertools import islice
from typing import Any

import numpy as np

from hebbfuse.board import Board, Info, Telemetry
from hebbfuse.board.client import SLOWEST_HZ
from hebbfuse.board.flags import FAULTS
from hebbfuse.board.info import read_bytes
from hebbfuse.board.watching import source_of
from hebbfuse.io.console import printable
from hebbfuse.model import Model
from hebbfuse.model.quantiser import Quantiser
from hebbfuse.web.view import ROW, ROWS_A_SECOND, View
from hebbfuse_protocol import output, wire

CLOSEST_S = 0.7 / ROWS_A_SECOND  # leaves room for the jitter of a stream at that rate
KEPT_ROWS = 1500  # fill the page's traces
LATE_S = 0.4  # beyond two periods, an attitude is stale


class LiveBoard:
    """Takes telemetry in one thread, and gives it to the server's."""

    def __init__(self, board: Board, info: Info, rate_hz: float | None = None, frame: str | None = None) -> None:
        self._board, self._frame = board, frame
        self._patience_s = LATE_S + 2 / max(SLOWEST_HZ, rate_hz or board.connection.telemetry_hz)
        self._lock = threading.Lock()
        self._rows: deque[tuple] = deque(maxlen=KEPT_ROWS)
        self._count, self._heard = 0, time.monotonic()
        self._view = self._read_view(info)
        self._trouble = _trouble(info)

    def _read_view(self, info: Info) -> View:
        model = Model.blank()  # whose tables do not depend on the sensors
        if info.model:
            image = np.frombuffer(read_bytes(self._board.connection, wire.TABLES)[: info.image_bytes], "<i4")
            quantiser = info.label.get("quantiser")
            model = Model(image, Quantiser.from_dict(quantiser) if quantiser else Quantiser())
        return View(
            model,
            self._frame or info.frame,
            info.model or "blank model",
            [source_of(info), info.board, *info.notes],
            up="z" if (info.frame == "ned") == bool(info.label.get("inverted")) else "-z",
            north=not info.declination_deg,  # which may be a zero of the heading
            patience_s=self._patience_s,
        )

    def add(self, attitude: Telemetry) -> None:
        """Show a further attitude."""
        with self._lock:
            if not self._rows or not 0 <= attitude.t_s - self._rows[-1][0] < CLOSEST_S:
                self._rows.append((attitude.t_s, attitude.quaternion, attitude.words))
                self._count += 1
            self._heard = time.monotonic()
            self._trouble = FAULTS["no_imu"] if attitude.status & output.NO_IMU else ""

    def on_loss(self, error: Exception) -> None:
        """Say why there are no attitudes."""
        self._trouble = printable(f"Reconnecting: {error}.")

    def on_return(self, info: Info) -> None:
        """Take up the tables of a board that answers again."""
        view = self._read_view(info)
        with self._lock:
            self._trouble = _trouble(info)
            if view.about != self._view.about:
                self._view = view
                self._rows.clear()

    def about(self) -> dict[str, Any]:
        """As `Source.about`."""
        view = self._view
        return view.about | {"id": view.id}

    def rows(self, first: int) -> dict[str, Any]:
        """Those from `first` on that are still kept, the number of the next, and the age of the latest."""
        with self._lock:
            view, rows = self._view, list(islice(reversed(self._rows), max(self._count - first, 0)))
            state = {"next": self._count, "age_s": time.monotonic() - self._heard, "trouble": self._trouble}
        return state | {"id": view.id, "rows": view.rows(np.array(rows[::-1], ROW))}


def _trouble(info: Info) -> str:
    return FAULTS["no_imu"] if "no_imu" in info.flags else ""
