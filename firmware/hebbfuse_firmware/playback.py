"""Loops for the virtual board, which go as fast as a host listens. No real board has this module."""

from array import array
from collections.abc import Callable
from typing import Any

from hebbfuse_firmware.estimator import Estimator
from hebbfuse_firmware.framing import advance, pack
from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.link import Link
from hebbfuse_firmware.main import start
from hebbfuse_firmware.store import Store
from hebbfuse_protocol.output import RECORDING, STATUS
from hebbfuse_protocol.wire import END, INDEX, MICROS, SECONDS, STAMP_WORDS

IDLE_MS = 100


def lockstep() -> None:
    """The firmware's own loop on a simulated clock, with each sample waiting for a listener or a recorder."""
    fusion = start()
    while True:
        if fusion.link.heard() or fusion.estimator.output[STATUS] & RECORDING:
            fusion.wait()
        else:
            fusion.link.poll(IDLE_MS)


class PlaybackLink(Link):
    """A log in place of sensors. Each listener gets all of it, from its first row.

    `open_rows` takes the active tables' label and opens the log in their counts: a stamp and a record a row.
    """

    playback = True

    def __init__(self, open_rows: Callable[[bytes], Any]) -> None:
        store = Store(None)
        super().__init__(Estimator(store.load()), store)
        self.open_rows = open_rows
        self.rows: Any = None

    def listen(self, words: array) -> None:
        """Start over for a new listener."""
        if words[1] and words[0] != self.listener:
            self._close()
            self.rows = self.open_rows(self.store.label)
            self.estimator.restart(self.estimator.image)
            self.estimator.state[at.BOARD_FLAGS] = 0  # as in a replay
        super().listen(words)

    def loop(self) -> None:
        """Play each row once the host has room for it."""
        estimator, stamp = self.estimator, self.schedule
        row_stamp = stamp[:STAMP_WORDS]
        while True:
            if not self.heard():
                self.poll(IDLE_MS)
            elif self.rows and self.rows.readinto(row_stamp) and self.rows.readinto(estimator.record):
                due = advance(stamp, estimator.record)
                for word in (INDEX, SECONDS, MICROS):
                    stamp[word] = row_stamp[word]
                estimator.step()
                self.attend(due)
            else:
                self._close()
                self.port.send(pack(self.port.body, END, stamp, stamp, 0))
                self.credit_bytes = 0

    def _close(self) -> None:
        if self.rows:
            self.rows.close()
        self.rows = None
