"""The board's end of the serial link: streams, table uploads and the self-test."""

import gc
import os
from array import array
from typing import Any

from utime import ticks_diff, ticks_us

from hebbfuse_firmware import framing, kernel
from hebbfuse_firmware.estimator import Estimator
from hebbfuse_firmware.framing import advance, copy, pack
from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.port import Port, is_set
from hebbfuse_firmware.store import IMAGE_BYTES, Store
from hebbfuse_firmware.uploading import activate, write
from hebbfuse_protocol import wire
from hebbfuse_protocol.layout import FRAME
from hebbfuse_protocol.output import OUTPUT_WORDS, STATUS
from hebbfuse_protocol.record import DT_US, RECORD_WORDS
from hebbfuse_protocol.words import FORMAT_VERSION, zeros

FIRMWARE_VERSION = "0.2.0"
AFTER_INPUT_US, AFTER_REPLY_US = 3500, 4900  # more may follow, but a fast loop must first have time to catch up
LONGEST_TRIAL_STEP_US = 20_000  # a longer one could bring a whole cycle's jobs at once
# The words of ABOUT that change, after the stamp and the load. The others follow them.
STATUS_WORD, ERRORS_WORD, OFFSET_WORD, MOUNTING_WORD = range(framing.LOAD + 1, framing.LOAD + 5)
LIVE_WORDS = MOUNTING_WORD + 4


class Link:
    """Call `publish` after each step of the estimator, and `poll` when there is no sample.

    Only requests about files allocate, and nothing waits for the host.
    `sensors` is the driver, if its remarks and error count are to be shown.
    """

    playback = False
    fusion: Any = None  # whose recorder a host may use

    def __init__(self, estimator: Estimator, store: Store, sensors: Any = None, port: Any = None) -> None:
        self.estimator = estimator
        self.store = store
        self.sensors = sensors
        self.port = port or Port()
        self.schedule = zeros(framing.SCHEDULE_WORDS)
        self.schedule[wire.INDEX] = self.schedule[framing.LOAD] = -1
        self.schedule[wire.SECONDS], self.schedule[wire.MICROS] = divmod(ticks_us(), framing.SECOND_US)
        self.listener = self.grant_bytes = self.credit_bytes = self.request = 0
        self.staged_bytes = 0  # of the upload in the store's room
        self.trial_index = 0  # of the record that the self-test takes next
        self.trial_record = memoryview(self.port.words)[2:]
        self.trial_output = zeros(OUTPUT_WORDS + 1)  # and the step's time
        self.describe(getattr(sensors, "fault", ""))

    def describe(self, fault: str) -> None:
        """Prepare the answers that only a flash changes. Counting the free memory takes many milliseconds."""
        gc.collect()  # first, so that what lasts does not land amid the free space
        is_set(self.port.readable)  # which runs the USB stack: 16 ms without that can kill a port just opened
        store, system, sensors = self.store, os.uname(), self.sensors
        self.fault = fault
        lines = [FIRMWARE_VERSION, system.machine, system.release, store.description or "", fault]
        self.text = "\n".join(lines + list(getattr(sensors, "notes", ()))).encode()
        facts = (
            self.playback,
            getattr(sensors, "mag_sign_known", False),
            FORMAT_VERSION,
            IMAGE_BYTES,
            self.estimator.image[FRAME],
            store.generation,
            store.stored_bytes,
            store.skipped,
            gc.mem_free(),  # type: ignore[attr-defined]
        )
        self.about = array("i", (0,) * LIVE_WORDS + facts + tuple(store.scales))

    def publish(self) -> None:
        """Stamp the sample that was just fused, send what is due, and every few samples serve the host."""
        due = advance(self.schedule, self.estimator.record)
        if due:
            self.attend(due)

    def attend(self, due: int, /) -> None:
        """Do what `advance` found due. What the host has no room for is dropped."""
        if due != framing.POLL:
            if due & wire.SAMPLES and self.heard():
                self._stream(wire.SAMPLE, self.estimator.record, RECORD_WORDS)
            if due & wire.ATTITUDES and self.heard():
                self.estimator.refresh()
                self._stream(wire.ATTITUDE, self.estimator.output, OUTPUT_WORDS)
        if due & framing.POLL:
            self.poll()

    def _stream(self, kind: int, words: array, count: int) -> None:
        end = pack(self.port.body, kind, self.schedule, words, count)
        self.credit_bytes -= self.port.send(end)

    def heard(self) -> bool:
        """Whether a host has room for the next sample."""
        return self.credit_bytes > 0 and self.port.flush()

    def poll(self, wait_ms: int = 0, /) -> None:
        """Serve the host. Tables may change here, which restarts the estimator."""
        if self.port.unsent:
            self.port.flush()
        if self.request:  # reading and answering are done in turns, so that neither adds to the other's stall
            kind, self.request = self.request, 0
            self._serve(kind, self.port.words)
            self.schedule[framing.POLL_US] = AFTER_REPLY_US
        elif is_set(self.port.readable, wait_ms):
            # A loop that sends every sample is slow to catch up, so it then reads one byte a turn.
            hurried = self.credit_bytes > 0 and self.schedule[framing.STREAMS] & wire.SAMPLES != 0
            self.request = self.port.receive(hurried)
            self.schedule[framing.POLL_US] = AFTER_INPUT_US

    def _serve(self, kind: int, words: array) -> None:
        if kind == wire.RENEW:
            self.credit_bytes = self.grant_bytes
        elif kind == wire.LISTEN:
            self.listen(words)
        elif not self.port.flush():  # a host that takes no reply asks again
            pass
        elif kind == wire.ASK:
            self._tell_about(self.about)
        elif kind == wire.READ:
            self.port.send(self._read(self.port.done(wire.OK), words[1], words[2]))
        elif kind == wire.STEP:
            self._step(words[1])
        elif kind == wire.STEPPED:  # `_step` asks for this turn
            self.port.reply(kind, self.trial_output)
        elif wire.WRITE <= kind <= wire.REMOVE:
            self._use_files(kind, words)

    def listen(self, words: array) -> None:
        """Take a host's wishes. Credit is set and not added, so a host that stops reading is soon sent nothing."""
        if words[0] != self.listener:
            self.listener = words[0]
            self.schedule[framing.DUE_US] = 0
        self.schedule[framing.STREAMS] = words[1]
        self.schedule[framing.PERIOD_US] = words[2]
        self.credit_bytes = self.grant_bytes = words[3]

    def _tell_about(self, about: array) -> None:
        state = self.estimator.state
        copy(about, 0, self.schedule, 0, 4 * STATUS_WORD)
        about[STATUS_WORD] = self.estimator.output[STATUS]
        about[ERRORS_WORD] = getattr(self.sensors, "errors", 0)
        about[OFFSET_WORD] = state[at.HEADING_OFFSET]
        copy(about, 4 * MOUNTING_WORD, state, 4 * at.MOUNTING, 4 * at.MOUNTING_TURN)
        self.port.reply(wire.ABOUT, about)

    def _read(self, end: int, source: int, offset: int) -> int:
        """Add a chunk to the reply, and give its new end. The tables are the copy that was read from flash."""
        if source == wire.TEXT:
            return self._add(end, self.text, offset, len(self.text))
        if self.store.stored_bytes:
            end = self._add(end, self.store.image, offset, IMAGE_BYTES)
        return self._add(end, self.store.label, offset - IMAGE_BYTES, len(self.store.label))

    def _add(self, end: int, source: Any, offset: int, size: int) -> int:
        """As much of a chunk as lies within the source."""
        size = min(offset + wire.CHUNK_BYTES, size)
        offset = max(offset, 0)
        return copy(self.port.body, end, source, offset, size)

    def _use_files(self, kind: int, words: array) -> None:
        try:
            if kind >= wire.START:
                from hebbfuse_firmware.recording.serving import serve

                return serve(self, kind, words)
            code = write(self, words[1], words[2]) if kind == wire.WRITE else activate(self, kind, words[1], words[2])
        except (MemoryError, OSError) as error:
            code = wire.STORAGE_FAILED if isinstance(error, OSError) else wire.NO_MEMORY
        self.port.send(self.port.done(code))

    def _step(self, index: int) -> None:
        """Run one of the host's records through a second estimator; the live one is left alone.

        Clearing, stepping and answering each take a turn, since any may fall on the live one's longest step.
        """
        store = self.store
        if not index and (self.trial_index or store.tester is not self):
            _clear(store.room, at.STATE_WORDS)
            _clear(self.trial_output, OUTPUT_WORDS)
            store.room[at.REPORTING], store.tester, self.trial_index, self.request = 1, self, 0, wire.STEP
            return
        if store.tester is not self:
            self.port.send(self.port.done(wire.BAD_REQUEST))
            return
        if index == self.trial_index:
            self.trial_index += 1
            self._try(store.room, self.trial_record, self.trial_output)
        self.request = wire.STEPPED

    def _try(self, state: Any, record: Any, output: array) -> None:
        record[DT_US] = min(record[DT_US], LONGEST_TRIAL_STEP_US)
        start_us = ticks_us()
        kernel.step(state, self.estimator.image, record, output)
        output[OUTPUT_WORDS] = ticks_diff(ticks_us(), start_us)
        kernel.refresh(state, self.estimator.image, record, output)


def _clear(words: Any, count: int) -> None:
    """A loop in bytecode would take milliseconds. The copy overlaps itself, and so spreads the first byte."""
    words[0] = 0
    copy(words, 1, words, 0, 4 * count - 1)
