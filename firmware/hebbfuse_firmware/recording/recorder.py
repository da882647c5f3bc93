"""Writing the samples to a file while the estimator runs."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING

from utime import ticks_us

from hebbfuse_firmware import framing
from hebbfuse_firmware.kernel.state import BOARD_FLAGS
from hebbfuse_firmware.recording import packing, shelf
from hebbfuse_firmware.recording.packing import add, seal
from hebbfuse_firmware.sensors.decoding import FULL, SMALLEST, UNITS
from hebbfuse_firmware.store import ARMED_FILE
from hebbfuse_protocol import pages, wire
from hebbfuse_protocol.output import RECORDING, STATUS
from hebbfuse_protocol.words import zeros

if TYPE_CHECKING:
    from array import array
    from collections.abc import Iterator
    from typing import Any

    from hebbfuse_firmware.fusion import Fusion

FASTEST_HZ = 210  # faster samples are averaged down
SYNC_US = 1_000_000  # with the longest page and the writing itself, a power cut loses under two seconds
STALL_US = 70_000  # an erase of flash and what goes with it, which the IMU's FIFO must cover
LEAST_ROOM_BYTES = 16 * 1024
UNSAFE = "a power cut while this board writes its flash could destroy other files; "


class Recorder:
    """A `Fusion`'s recorder. It works inside `wait` and `update`, and allocates only at a recording's ends.

    Attributes:
        running: the number of the recording under way, or 0.
        fault: why the last recording could not be written, or "".
    """

    def __init__(self, fusion: Fusion) -> None:
        self.fusion = fusion
        self.averaged = -(-framing.SECOND_US // (fusion.period_us * FASTEST_HZ))
        self.running = self.pages_left = self.ending = self.unsynced_us = self.tag = 0
        self.fault = ""
        self.packer: Any = None  # while samples are taken
        self.steps: Any = None  # work on the filesystem; each step gives whether the next is due
        self.due = False
        self.sample, fusion.read = fusion.read, self._read

    def start(self, seconds: float | None = None) -> None:
        """Record for so long, or until `stop`, a full store or a power cut. Raises OSError, with why it cannot."""
        self._start(seconds, False)

    def start_at_power_up(self, seconds: float | None = None) -> None:
        """Have the next `Fusion` start a recording, once."""
        _checked(seconds)
        self._place()
        if not (shelf.flash_is_safe() or os.getcwd() == shelf.CARD):  # the request is removed just after power-up
            raise OSError(UNSAFE + "start the recording now, or install on the card")
        with open(ARMED_FILE, "w") as file:
            json.dump({"version": pages.RECORDING_VERSION, "seconds": seconds}, file)

    def stop(self) -> None:
        """End the recording, and return once it is safely stored."""
        self.finish(pages.STOPPED)
        while self.running:
            self.fusion.update()

    def power_up(self) -> None:
        """Whatever hinders the recording, the estimator must start. The next power-up tries again."""
        try:
            with open(ARMED_FILE) as file:
                self._start(json.load(file)["seconds"], True)
        except Exception as error:
            self.fault = str(error)

    def _place(self) -> tuple[bool, int]:
        """Whether to use the card, and its room in bytes."""
        sensors, on_card = self.fusion.sensors, shelf.has_card()
        if not (on_card or shelf.flash_is_safe()):
            raise OSError(UNSAFE + "add an SD card")
        if _fifo_samples(sensors) * self.fusion.period_us < STALL_US:
            raise OSError("the IMU's FIFO is too short to cover a write to flash at this rate; install a lower --rate")
        room_bytes = shelf.room_bytes(on_card)
        if room_bytes < LEAST_ROOM_BYTES:
            raise OSError("the store is full; fetch its recordings with `hebbfuse pull`, or remove other files")
        return on_card, room_bytes

    def _start(self, seconds: float | None, armed: bool) -> None:
        left_ms = _checked(seconds)
        if self.running:
            raise OSError("a recording is under way; `hebbfuse record --stop` ends it")
        on_card, room_bytes = self._place()
        sensors, schedule = self.fusion.sensors, self.fusion.schedule
        about = {"sensors": sensors.description, "scales": sensors.scales, "averaged": self.averaged, "id": ticks_us()}
        about["mag_sign_known"] = getattr(sensors, "mag_sign_known", False)
        text = (pages.TITLE + str(pages.RECORDING_VERSION) + "\n" + json.dumps(about)).encode()
        if len(text) > pages.USED:
            raise OSError("the driver's description is too long for a recording")
        w, self.page, self.sealed = zeros(packing.PACKER_WORDS), bytearray(pages.USED), bytearray(pages.PAGE_BYTES)
        w[packing.AVERAGED], w[packing.FILL] = self.averaged, len(text)
        w[packing.SECONDS], w[packing.MICROS] = schedule[wire.SECONDS], schedule[wire.MICROS]
        w[packing.LEFT_S], w[packing.LEFT_US] = left_ms // 1000, left_ms % 1000 * 1000
        seal(w, text, self.sealed, 0)
        number = max(list(shelf.paths()) or [0]) + 1
        self.steps = self._write(shelf.folder(on_card), number, armed)
        self.running, self.pages_left, self.ending, self.fault = number, room_bytes // pages.PAGE_BYTES - 1, 0, ""
        self.packer, self.unsynced_us, self.due = w, SYNC_US, True
        self._show(RECORDING)

    def _show(self, flag: int) -> None:
        estimator = self.fusion.estimator
        estimator.state[BOARD_FLAGS] = estimator.state[BOARD_FLAGS] & ~RECORDING | flag
        estimator.output[STATUS] = estimator.output[STATUS] & ~RECORDING | flag

    def _read(self, record: array) -> bool:
        """Stands in for the driver's. The filesystem gets its turn only while the FIFO is empty."""
        if self.due and not self.fusion.source.waiting:
            self._take_turn()
        if self.sample(record):
            if self.packer and add(self.packer, self.page, record):
                self.finish(pages.TIME_UP if self.packer[packing.LEFT_S] < 0 else 0)
            return True
        if self.packer and not self.fusion.schedule[framing.PATIENCE_US] and self._unsaved():  # the IMU is silent
            self.unsynced_us += SYNC_US
            self.finish(0)
        return False

    def _take_turn(self) -> None:
        """Before MicroPython 1.25, `next` takes no default."""
        for due in self.steps:
            self.due = due
            return
        self.due = False

    def _unsaved(self) -> bool:
        return not self.due and self.packer[packing.FILL] + self.unsynced_us > 0

    def finish(self, ending: int) -> None:
        """Finish the page, and with an ending the recording. The writing follows in later turns."""
        while self.due and self.packer:  # the loop has left no turn for the page before
            self._take_turn()
        if self.packer:
            self.pages_left -= 1
            self.ending = ending or (0 if self.pages_left else pages.STORE_FULL)
            self.unsynced_us += seal(self.packer, self.page, self.sealed, self.ending)
            self.due = True
            if self.ending:
                self.packer = None

    def _write(self, folder: str, number: int, armed: bool) -> Iterator[bool]:
        """Each step erases at most one block of littlefs. After a sync, the first byte written moves the last block."""
        first, rest = memoryview(self.sealed)[:1], memoryview(self.sealed)[1:]
        try:
            try:
                os.stat(folder)
            except OSError:
                os.mkdir(folder)
            yield True
            with open("%s/%04d%s" % (folder, number, shelf.SUFFIX), "wb") as file:  # noqa: UP031
                while True:
                    yield True
                    file.write(first)
                    yield True
                    file.write(rest)
                    if self.unsynced_us >= SYNC_US or self.ending:
                        yield True
                        file.flush()
                        self.unsynced_us = 0
                    if armed:
                        armed = False
                        yield True
                        os.remove(ARMED_FILE)
                    if self.ending:
                        break
                    yield False
        except (OSError, MemoryError) as error:
            self.fault = "the recording could not be written (" + repr(error) + "); check the store and its room"
        self.running, self.packer = 0, None
        self._show(0)


def _checked(seconds: float | None) -> int:
    """In milliseconds."""
    if seconds is not None and not seconds > 0:
        raise ValueError("the length of a recording must be more than 0 seconds")
    return round(1000 * min(seconds or pages.LONGEST_S, pages.LONGEST_S))


def _fifo_samples(sensors: Any) -> int:
    if hasattr(sensors, "handles"):
        fifo = sensors.handles[0]
        return (fifo[SMALLEST] if fifo[SMALLEST] > 0 else fifo[FULL]) // fifo[UNITS] - 1
    for name in ("timed", "rate_hz", "fifo_samples"):
        if not getattr(sensors, name, 0):
            raise OSError(getattr(sensors, "fault", "") or "to record, a driver with a FIFO must state `" + name + "`")
    return sensors.fifo_samples
