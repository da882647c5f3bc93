"""The one driver. It serves any chip whose facts are in catalogue.py."""

from __future__ import annotations

from array import array
from typing import TYPE_CHECKING

from utime import ticks_ms

from hebbfuse_firmware.viper import ptr8, ptr32, viper
from hebbfuse_protocol.record import TEMPERATURE

if TYPE_CHECKING:
    from hebbfuse_firmware.sensors.bus import Port
    from hebbfuse_firmware.sensors.catalogue import Facts

GAIN_BITS = 12
SILENCE_MS = 50  # no chip here is slower than 75 Hz
STRIKES = 3  # failures in a row before a chip is set up again
PAUSE_MS = 20  # each further failure adds this to the pause before the next try,
LONGEST_PAUSE_MS = 1000  # since a transfer on a broken bus can block for 50 ms
TICKS_MASK = 0x3FFFFFFF

# The words that `poll` works from, since an inherited attribute costs it over a thousand instructions.
SINCE_MS, WAIT_MS = 0, 1  # leave the chip alone for this long
UNWRITTEN = 2  # bytes of the script
FAILURES = 3  # in a row; 1 until the first good sample
STATUS, READY, DATA, CHECK, SETTING, WATCHED, TRIGGERED, REST_MS, OVERFLOW, LAST, LAST_OVERFLOW, VOID = range(4, 16)
FIELDS = 16  # then these for each value, and a zero
WORD, HIGH_BYTE, GAIN, OFFSET, PREVIOUS, FIELD_WORDS = range(6)


def parse_steps(text: str) -> list[bytes]:
    """(register, value, milliseconds to wait) for each word such as "6B=80+100" or "1B=18"."""
    return [bytes((int(word[:2], 16), int(word[3:5], 16), int(word[5:] or 0))) for word in text.split()]


class Chip:
    """A chip behind a port. Its set-up runs a step at a time inside `poll`, so a restart never holds up the loop."""

    def __init__(self, facts: Facts, port: Port, extra_steps: str, gains: list[int] | None) -> None:
        self.port = port
        self.script = b"".join(parse_steps(facts.setup + extra_steps))
        size = 2 * len(facts.layout) + facts.trailer
        self.handles = (port.read, port.address, bytearray(1), bytearray(size))
        watched = facts.wakes_itself or facts.triggered or not port.acknowledges
        words = [0, 0, len(self.script), 1, facts.status[0], facts.status[1] * port.shows_ready, facts.data]
        words.extend(facts.check)
        words += [watched, facts.triggered, facts.rest_ms, facts.overflow, size - 1, facts.last_overflow, facts.void]
        for index, word in enumerate(facts.layout):
            gain, offset = facts.temperature if word == TEMPERATURE else (gains[index] if gains else 1 << GAIN_BITS, 0)
            words += [abs(word), 2 * index + (not facts.big_endian), gain if word > 0 else -gain, offset, 0]
        words.append(0)
        self.words = array("i", words)

    @viper
    def poll(self, record: array, now_ms: int) -> int:
        """Put a new sample into `record` and give 1, or give 0. After an OSError, call `fail`."""
        w = ptr32(self.words)
        overdue_ms = ((now_ms - w[SINCE_MS]) & TICKS_MASK) - w[WAIT_MS]
        if overdue_ms < 0:
            return 0
        if w[UNWRITTEN]:
            self._advance()
            return 0
        read, address, byte_buffer, sample_buffer = self.handles
        byte = ptr8(byte_buffer)
        status = 0
        if w[READY]:
            read(address, w[STATUS], byte_buffer)
            status = byte[0]
            if not status & w[READY]:
                if overdue_ms > SILENCE_MS:
                    raise OSError("no samples")
                return 0
        read(address, w[DATA], sample_buffer)
        if w[WATCHED] | w[FAILURES]:
            read(address, w[CHECK], byte_buffer)
            if byte[0] != w[SETTING]:
                raise OSError("settings lost")
        w[FAILURES] = 0
        w[SINCE_MS] = now_ms
        w[WAIT_MS] = w[REST_MS]
        if w[TRIGGERED]:
            w[UNWRITTEN] = 3
            self._advance()
        sample = ptr8(sample_buffer)
        if (status & w[OVERFLOW]) | (sample[w[LAST]] & w[LAST_OVERFLOW]):
            return 0
        record_words = ptr32(record)
        changed = 0
        at = FIELDS
        while w[at + WORD]:
            high = w[at + HIGH_BYTE]
            value = (((sample[high] << 8) | sample[high ^ 1]) ^ 0x8000) - 0x8000
            if value == w[VOID]:
                return 0
            changed |= value ^ w[at + PREVIOUS]
            w[at + PREVIOUS] = value
            value = ((value * w[at + GAIN] + (1 << (GAIN_BITS - 1))) >> GAIN_BITS) + w[at + OFFSET]
            if value > 32767:
                value = 32767
            if value < -32767:
                value = -32767
            record_words[w[at + WORD]] = value
            at += FIELD_WORDS
        if changed or not w[REST_MS]:
            return 1
        return 0

    def fail(self) -> None:
        """Ride out a glitch; after several in a row, start again from the reset."""
        w = self.words
        w[FAILURES] += 1
        if w[FAILURES] >= STRIKES:
            w[UNWRITTEN] = len(self.script)
            w[SINCE_MS], w[WAIT_MS] = ticks_ms(), min(PAUSE_MS * (w[FAILURES] - STRIKES), LONGEST_PAUSE_MS)

    def _advance(self) -> None:
        """Write steps, up to one that has a wait."""
        w, script = self.words, self.script
        wait_ms = 0
        while w[UNWRITTEN] and not wait_ms:
            step = -w[UNWRITTEN]
            self.port.write(script[step], script[step + 1])
            wait_ms = script[step + 2]
            w[UNWRITTEN] -= 3
        w[SINCE_MS], w[WAIT_MS] = ticks_ms(), wait_ms + 1  # the next tick may be about to come
