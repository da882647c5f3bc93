"""A log in place of sensors, for the virtual board. Each listener gets all of it, from its first row."""

from array import array
from collections.abc import Callable
from typing import Any

from hebbfuse_firmware.estimator import Estimator
from hebbfuse_firmware.framing import advance
from hebbfuse_firmware.link import Link
from hebbfuse_firmware.main import IDLE_MS
from hebbfuse_firmware.store import IMAGE_BYTES, Store
from hebbfuse_protocol.wire import END, INDEX, LABEL_BYTES, MICROS, SECONDS, STAMP_WORDS


class PlaybackLink(Link):
    """`open_rows` takes the active tables' label and opens the log in their counts: a stamp and a record a row."""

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
            self.rows = self.open_rows(self.store.read(IMAGE_BYTES, LABEL_BYTES))
            self.estimator.restart(self.estimator.image)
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
                self.port.send(END, stamp, stamp, 0)
                self.credit_bytes = 0

    def _close(self) -> None:
        if self.rows:
            self.rows.close()
        self.rows = None
