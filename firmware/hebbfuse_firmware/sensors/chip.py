"""The one driver. A chip is a subclass that holds only facts; see catalogue.py."""

from __future__ import annotations

from array import array
from typing import TYPE_CHECKING

from utime import ticks_ms

from hebbfuse_firmware.viper import ptr8, ptr32, viper
from hebbfuse_protocol.record import STANDARD_ACCEL_UM_S2, STANDARD_GYRO_NRAD_S, TEMPERATURE

if TYPE_CHECKING:
    from hebbfuse_firmware.sensors.bus import Port

GAIN_BITS = 12
SILENCE_MS = 50  # no chip here is slower than 75 Hz
STRIKES = 3  # failures in a row before a chip is set up again
PAUSE_MS = 20  # each further failure adds this to the pause before the next try,
LONGEST_PAUSE_MS = 1000  # since a transfer on a broken bus can block for 50 ms
NO_VOID = 0x10000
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

    name: str
    span: str  # its ranges, in words
    scales: tuple[int, ...]  # as in Sensors.scales
    remark = ""  # told to the user when the chip is found

    addresses: tuple[int, ...]
    identity: tuple[tuple[int, int | None], ...]  # (register, value); None reads the register and accepts anything

    setup: str  # steps, as `parse_steps` reads them
    triggered = False  # the last step of `setup` starts one measurement, so it is repeated after each
    check: tuple[int, int]  # the first setting after reset. It is read back after set-up and after any failure,
    wakes_itself = False  # and with every sample if a chip that has browned out would go on giving them

    status: tuple[int, int]  # the register and bits that mean "ready"
    data: int  # the first register of a sample
    layout: tuple[int, ...]  # the record word of each 16-bit value; negative to negate it
    big_endian = False
    trailer = 0  # further bytes that must be read to unlock the next sample

    overflow = 0  # bits of the status register that spoil a sample
    last_overflow = 0  # the same, of the sample's last byte
    void = NO_VOID  # a value that spoils it
    fuse: tuple[str, int] | None = None  # steps that expose the factory's three gains, and their first register
    temperature: tuple[int, int]  # gain, times 2**GAIN_BITS, and offset that give hundredths of a degree
    rest_ms = 8  # no new sample can be ready sooner after the last. If not 0, an exact repeat is also dropped

    def __init__(self, port: Port, extra_steps: str = "", gains: list[int] | None = None) -> None:
        self.port = port
        self.script = b"".join(parse_steps(self.setup + extra_steps))
        sample = bytearray(2 * len(self.layout) + self.trailer)
        self.handles = (port.read, port.address, bytearray(1), sample)
        watched = self.wakes_itself or self.triggered or not port.acknowledges
        words = [0, 0, len(self.script), 1, self.status[0], self.status[1] * port.shows_ready, self.data]
        words.extend(self.check)
        words += [watched, self.triggered, self.rest_ms, self.overflow, len(sample) - 1, self.last_overflow, self.void]
        for index, word in enumerate(self.layout):
            gain, offset = self.temperature if word == TEMPERATURE else (gains[index] if gains else 1 << GAIN_BITS, 0)
            words += [abs(word), 2 * index + (not self.big_endian), gain if word > 0 else -gain, offset, 0]
        words.append(0)
        self.words = array("i", words)

    @viper
    def poll(self, record: ptr32, now_ms: int) -> int:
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
        if status & w[OVERFLOW] | sample[w[LAST]] & w[LAST_OVERFLOW]:
            return 0
        changed = 0
        at = FIELDS
        while w[at + WORD]:
            high = w[at + HIGH_BYTE]
            value = ((sample[high] << 8 | sample[high ^ 1]) ^ 0x8000) - 0x8000
            if value == w[VOID]:
                return 0
            changed |= value ^ w[at + PREVIOUS]
            w[at + PREVIOUS] = value
            value = ((value * w[at + GAIN] + (1 << (GAIN_BITS - 1))) >> GAIN_BITS) + w[at + OFFSET]
            if value > 32767:
                value = 32767
            if value < -32767:
                value = -32767
            record[w[at + WORD]] = value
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


class Imu(Chip):
    span = "2000 deg/s, 16 g"
    scales = (STANDARD_GYRO_NRAD_S, STANDARD_ACCEL_UM_S2)
    rate_hz = 200
    rest_ms = 0  # repeats pass, since the estimator must see a stuck gyro to flag it

    on_i2c = on_spi = ""  # further set-up, by bus
    inside: type[Chip] | None = None  # the compass in the same package
    relay: tuple[int, tuple[int, ...], int, tuple[int, ...]]  # RelayPort's way to it
