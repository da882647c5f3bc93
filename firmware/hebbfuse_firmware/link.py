"""The board's end of the serial link: streams, table uploads and the self-test."""

import gc
import os
from array import array
from typing import Any

from utime import ticks_diff, ticks_us

from hebbfuse_firmware.estimator import Estimator
from hebbfuse_firmware.framing import (
    DUE_US,
    PERIOD_US,
    POLL,
    POLL_IN,
    SCHEDULE_WORDS,
    SECOND_US,
    STREAMS,
    advance,
    copy,
)
from hebbfuse_firmware.port import Port
from hebbfuse_firmware.store import IMAGE_BYTES, Store, checksum
from hebbfuse_protocol.image import FORMAT_VERSION, FRAME
from hebbfuse_protocol.output import OUTPUT_WORDS
from hebbfuse_protocol.record import RECORD_WORDS
from hebbfuse_protocol.wire import (
    ABOUT,
    ASK,
    ATTITUDE,
    ATTITUDES,
    BAD_REQUEST,
    CHUNK_BYTES,
    COMMIT,
    DAMAGED,
    DONE,
    INDEX,
    LABEL_BYTES,
    LISTEN,
    MICROS,
    NO_MEMORY,
    OK,
    READ,
    RENEW,
    REQUEST_WORDS,
    ROLLBACK,
    SAMPLE,
    SAMPLES,
    SECONDS,
    STAMP_WORDS,
    STEP,
    STEPPED,
    STORAGE_FAILED,
    TABLES,
    WRITE,
)

FIRMWARE_VERSION = "0.1.0"


class Link:
    """Call `publish` after each step of the estimator, and `poll` when there is no sample.

    Neither waits for the host. Neither allocates, except to answer a request such as `hebbfuse info` makes.
    `sensors` is the driver, if its remarks and error count are to be shown.
    """

    playback = False
    fault = ""  # why there are no sensors

    def __init__(self, estimator: Estimator, store: Store, sensors: Any = None) -> None:
        self.estimator = estimator
        self.store = store
        self.sensors = sensors
        self.port = Port()
        self.schedule = array("i", bytes(4 * SCHEDULE_WORDS))
        self.schedule[INDEX] = -1
        self.schedule[SECONDS], self.schedule[MICROS] = divmod(ticks_us(), SECOND_US)
        self.listener = self.grant_bytes = self.credit_bytes = 0
        self.staged: array | None = None  # this and the trial take turns in the store's spare words
        self.trial: Estimator | None = None
        self.trial_index = self.trial_us = 0

    def publish(self) -> None:
        """Stamp the sample that was just fused, send what is due, and every few samples serve the host."""
        due = advance(self.schedule, self.estimator.record)
        if due:
            self.attend(due)

    def attend(self, due: int) -> None:
        """Do what `advance` found due. What the host has no room for is dropped."""
        if due != POLL and self.heard():
            if due & SAMPLES:
                self.credit_bytes -= self.port.send(SAMPLE, self.schedule, self.estimator.record, RECORD_WORDS)
            if due & ATTITUDES:
                self.estimator.refresh()
                self.credit_bytes -= self.port.send(ATTITUDE, self.schedule, self.estimator.output, OUTPUT_WORDS)
        if due & POLL:
            self.poll()

    def heard(self) -> bool:
        """Whether a host has room for the next sample."""
        return self.credit_bytes > 0 and self.port.can_write()

    def poll(self, wait_ms: int = 0) -> None:
        """Serve the host. Tables may change here, which restarts the estimator."""
        for _event in self.port.readable.ipoll(wait_ms):
            self.schedule[POLL_IN] = 1  # more may follow
            self._serve(self.port.receive())
            return

    def _serve(self, kind: int) -> None:
        if kind == RENEW:
            self.credit_bytes = self.grant_bytes
        elif kind == LISTEN:
            self.listen(self.port.words)
        elif kind:
            try:
                self._answer(kind, self.port.words)
            except (MemoryError, OSError) as error:
                self.staged = self.trial = None
                self.port.reply(DONE, (STORAGE_FAILED if isinstance(error, OSError) else NO_MEMORY,))

    def listen(self, words: array) -> None:
        """Take a host's wishes. Credit is set and not added, so a host that stops reading is soon sent nothing."""
        if words[0] != self.listener:
            self.listener = words[0]
            self.schedule[DUE_US] = 0
        self.schedule[STREAMS] = words[1]
        self.schedule[PERIOD_US] = words[2]
        self.credit_bytes = self.grant_bytes = words[3]

    def _answer(self, kind: int, words: array) -> None:
        port = self.port
        if kind == ASK:
            port.reply(ABOUT, self._about())
        elif kind == READ:
            port.reply(DONE, (OK,), self._read(words[1], words[2]))
        elif kind == WRITE:
            port.reply(DONE, (self._write(words[1], words[2]),))
        elif kind in (COMMIT, ROLLBACK):
            port.reply(DONE, (self._activate(kind, words[1], words[2]),))
        elif kind == STEP:
            self._step(words)

    def _about(self) -> tuple[int, ...]:
        store = self.store
        gc.collect()
        state = (
            self.playback,
            FORMAT_VERSION,
            IMAGE_BYTES,
            self.estimator.image[FRAME],
            store.generation,
            store.stored_bytes,
            store.skipped,
            gc.mem_free(),  # type: ignore[attr-defined]
            getattr(self.sensors, "errors", 0),
        )
        return tuple(self.schedule)[:STAMP_WORDS] + state + tuple(store.scales)

    def _read(self, source: int, offset: int) -> bytes:
        if source == TABLES:
            return self.store.read(offset, CHUNK_BYTES)
        system = os.uname()
        lines = [FIRMWARE_VERSION, system.machine, system.release, self.store.description or "", self.fault]
        lines.extend(getattr(self.sensors, "notes", ()))
        return "\n".join(lines).encode()[offset : offset + CHUNK_BYTES]

    def _write(self, total_bytes: int, offset: int) -> int:
        """Uploads wait in RAM, so that flash is at risk only during the commit."""
        port = self.port
        end = offset + port.end - port.tail
        if total_bytes & 3 or not 0 <= offset < end <= total_bytes <= IMAGE_BYTES + LABEL_BYTES:
            return BAD_REQUEST
        if self.staged is None or 4 * len(self.staged) != total_bytes:
            self.staged, self.trial = self.store.spare[: total_bytes >> 2], None
        copy(self.staged, offset, port.inbox, port.tail, port.end)
        return OK

    def _activate(self, kind: int, generation: int, crc: int) -> int:
        store = self.store
        if generation != store.generation + 1:  # a repeat finds its work done
            return OK if generation == store.generation else BAD_REQUEST
        body, self.staged, self.trial = self.staged, None, None
        if kind == ROLLBACK:
            body = store.previous()
        elif body is None or checksum(body, generation) != crc:
            return DAMAGED
        code = store.save(body)
        if code:
            return code
        self.estimator.restart(store.load())  # what runs is what flash really holds
        return OK if store.generation == generation else STORAGE_FAILED

    def _step(self, words: array) -> None:
        """Run one of the host's records through a second estimator; the live one is left alone."""
        index = words[1]
        if index <= 0:
            self.staged = None
            self.trial = None if index else Estimator(self.estimator.image, self.store.spare)
            self.trial_index = 0
        trial = self.trial
        if trial is None:
            self.port.reply(DONE, (OK if index < 0 else BAD_REQUEST,))
            return
        if index == self.trial_index:
            self.trial_index += 1
            copy(trial.record, 0, words, 8, 4 * REQUEST_WORDS)
            start_us = ticks_us()
            trial.step()
            self.trial_us = ticks_diff(ticks_us(), start_us)
            trial.refresh()
        self.port.reply(STEPPED, (self.trial_us,) + tuple(trial.output))  # noqa: RUF005
