"""The board's end of the serial link: streams, table uploads and the self-test."""

import gc
import os
from array import array
from typing import Any

from utime import ticks_diff, ticks_us

from hebbfuse_firmware.estimator import Estimator
from hebbfuse_firmware.framing import copy
from hebbfuse_firmware.port import Port
from hebbfuse_firmware.store import IMAGE_BYTES, Store, allocate, checksum, clear
from hebbfuse_firmware.viper import ptr32, viper
from hebbfuse_protocol.image import FORMAT_VERSION, FRAME
from hebbfuse_protocol.output import OUTPUT_WORDS
from hebbfuse_protocol.record import DT_US, RECORD_WORDS
from hebbfuse_protocol.wire import (
    ABOUT,
    ASK,
    ATTITUDE,
    ATTITUDES,
    BAD_REQUEST,
    CHUNK_BYTES,
    COMMIT,
    COUNT_MASK,
    DAMAGED,
    DONE,
    FRAME_BYTES,
    INDEX,
    LABEL_BYTES,
    LISTEN,
    MICROS,
    NO_MEMORY,
    OK,
    READ,
    REQUEST_WORDS,
    ROLLBACK,
    SAMPLE,
    SAMPLES,
    SECONDS,
    SEQUENCE,
    STAMP_WORDS,
    STEP,
    STEPPED,
    STORAGE_FAILED,
    TABLES,
    WRITE,
)

FIRMWARE_VERSION = "0.1.0"
SECOND_US = 1000000


@viper
def _advance(stamp: ptr32, dt_us: int) -> None:
    """Count a sample and its time. Whole seconds are kept apart, so that no wrap reaches the host."""
    stamp[INDEX] = (stamp[INDEX] + 1) & COUNT_MASK
    micros = stamp[MICROS] + dt_us
    while micros >= SECOND_US:
        micros -= SECOND_US
        stamp[SECONDS] += 1
    stamp[MICROS] = micros


class Link:
    """Call `publish` after each step of the estimator, and `poll` at least as often.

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
        self.stamp = array("i", (0, -1, 0, 0))
        self.started = False
        self.listener = self.streams = self.period_us = self.due_us = self.credit_bytes = 0
        self.staged: array | None = None
        self.trial: Estimator | None = None
        self.trial_index = self.trial_us = 0

    def publish(self) -> None:
        """Stamp the sample that was just fused, and send what is due."""
        _advance(self.stamp, self.estimator.record[DT_US] if self.started else ticks_us())
        self.started = True
        if self.streams:
            self.send_due()

    def send_due(self) -> None:
        """Send what the host listens to. What it has no room for is dropped."""
        estimator, stamp = self.estimator, self.stamp
        if self.streams & SAMPLES and self._has_room():
            self._stream(SAMPLE, estimator.record, RECORD_WORDS)
        if self.streams & ATTITUDES:
            dt_us = estimator.record[DT_US]
            self.due_us -= dt_us
            if self.due_us <= dt_us >> 1:
                self.due_us = max(0, self.due_us + self.period_us)
                if self._has_room():
                    estimator.refresh()
                    self._stream(ATTITUDE, estimator.output, OUTPUT_WORDS)
                stamp[SEQUENCE] = (stamp[SEQUENCE] + 1) & COUNT_MASK

    def heard(self) -> bool:
        """Whether a host has room for all that the next sample may send."""
        return self.credit_bytes > 2 * FRAME_BYTES and self.port.can_write()

    def _has_room(self) -> bool:
        return self.credit_bytes > 0 and self.port.can_write()

    def _stream(self, kind: int, words: array, count: int) -> None:
        self.credit_bytes -= self.port.send(kind, self.stamp, STAMP_WORDS, words, count)

    def poll(self, wait_ms: int = 0) -> None:
        """Serve the host. Tables may change here, which restarts the estimator."""
        kind = self.port.receive(wait_ms)
        if kind == LISTEN:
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
            self.due_us = 0
        self.streams = words[1]
        self.period_us = words[2]
        self.credit_bytes = words[3]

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
        return tuple(self.stamp) + state + tuple(store.scales)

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
            self.staged = None
            self.staged = allocate(total_bytes)
        copy(self.staged, offset, port.inbox, port.tail, port.end)
        return OK

    def _activate(self, kind: int, generation: int, crc: int) -> int:
        store = self.store
        if generation != store.generation + 1:  # a repeat finds its work done
            return OK if generation == store.generation else BAD_REQUEST
        body, self.staged = self.staged, None
        if kind == ROLLBACK:
            body = store.previous()
        elif body is None or checksum(body, generation) != crc:
            return DAMAGED
        code = store.save(body)
        if code:
            return code
        body = None
        tables = store.load()  # what runs is what flash really holds
        if store.generation != generation:
            return STORAGE_FAILED
        self.restart(tables)
        return OK

    def restart(self, tables: array) -> None:
        """Start the estimator afresh on these tables."""
        self.estimator.image = tables
        clear(self.estimator.state)
        clear(self.estimator.output)

    def _step(self, words: array) -> None:
        """Run one of the host's records through a second estimator; the live one is left alone."""
        index = words[1]
        if index <= 0:
            self.trial = None if index else Estimator(self.estimator.image)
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
