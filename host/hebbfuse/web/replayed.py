"""A replayed log, kept in a temporary file so that its length costs no memory. Each page plays it at its own pace."""

import threading
from typing import IO, Any

import numpy as np

from hebbfuse.board.watching import LONGEST_PAUSE_S
from hebbfuse.core.arrays import Words, pieces
from hebbfuse.core.attitude import Attitude
from hebbfuse.core.log import Log
from hebbfuse.model import Model
from hebbfuse.toolchain.native import load_kernel
from hebbfuse.web.view import ROW, ROWS_A_SECOND, View
from hebbfuse_firmware.kernel import STATE_WORDS
from hebbfuse_protocol import output

BLOCK_ROWS = 500


class ReplayedLog:
    """Takes all of a log's pieces, and is then served.

    Args:
        file: empty, and open for writing and reading.
        names: of the model and of the log.
        aligned: the attitudes are in the vehicle's axes.
        north: yaw counts from a point of the compass.
    """

    def __init__(
        self, file: IO[bytes], model: Model, frame: str, names: tuple[str, str], *, aligned: bool, north: bool
    ) -> None:
        self._view = View(model, frame, names[0], names[1:], up=model.up_axis, north=north, patience_s=LONGEST_PAUSE_S)
        self._file, self._model, self._aligned = file, model, aligned
        self._lock = threading.Lock()
        self._state, self._output = np.zeros(STATE_WORDS, np.int32), np.zeros(output.OUTPUT_WORDS, np.int32)
        self._count = 0
        self._last_t_s: float | None = None

    def add(self, log: Log, attitude: Attitude) -> None:
        """Keep some rows of the next piece, which a `Tracker` turned into `attitude`."""
        for part in pieces(len(log)):
            piece = log.rows(part)
            before_s = -np.inf if self._last_t_s is None else self._last_t_s
            kept = np.flatnonzero(np.diff(np.floor(np.r_[before_s, piece.t_s] * ROWS_A_SECOND + 1e-3)))
            rows = np.empty(len(kept), ROW)
            rows["t_s"], rows["quaternion"] = piece.t_s[kept], attitude.quaternion[part][kept]
            rows["words"] = self._diagnose(piece)[kept]
            if self._aligned:
                rows["words"][:, output.STATUS] |= output.ALIGNED
            self._file.write(rows.tobytes())
            self._count += len(rows)

    def _diagnose(self, piece: Log) -> Words:
        """Every output word, from a kernel in step with the tracker's, which gives only the attitude."""
        records = self._model.quantiser.records(piece, self._last_t_s)
        self._last_t_s = piece.t_s[-1]
        words = np.empty((len(piece), output.OUTPUT_WORDS), np.int32)
        load_kernel().run(self._state, self._model.image, records, words, True, self._output)
        return words

    def _read(self, first: int, count: int) -> np.ndarray:
        with self._lock:
            self._file.seek(first * ROW.itemsize)
            return np.frombuffer(self._file.read(count * ROW.itemsize), ROW)

    def about(self) -> dict[str, Any]:
        """As `Source.about`, with the log's extent."""
        start_s, end_s = (self._read(row, 1)["t_s"].item() for row in (0, self._count - 1))
        log = {"rows": self._count, "block_rows": BLOCK_ROWS, "start_s": start_s, "end_s": end_s}
        return self._view.about | {"id": self._view.id, "log": log}

    def rows(self, first: int) -> dict[str, Any]:
        """A block from `first` on."""
        return {"id": self._view.id, "rows": self._view.rows(self._read(min(first, self._count), BLOCK_ROWS))}
