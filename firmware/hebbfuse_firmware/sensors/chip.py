"""The one driver. A chip is a subclass that holds only facts; see catalogue.py."""

from __future__ import annotations

from array import array
from typing import TYPE_CHECKING

from utime import ticks_diff, ticks_ms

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


@viper
def _unpack(record: ptr32, data: ptr8, fields: ptr32, void: int) -> int:
    """Each field is (record word, index of the high byte, gain, offset); word 0 ends them. Gives 0 at a void value."""
    at = 0
    while fields[at]:
        high = fields[at + 1]
        raw = ((data[high] << 8 | data[high ^ 1]) ^ 0x8000) - 0x8000
        if raw == void:
            return 0
        value = ((raw * fields[at + 2] + (1 << (GAIN_BITS - 1))) >> GAIN_BITS) + fields[at + 3]
        if value > 32767:
            value = 32767
        if value < -32767:
            value = -32767
        record[fields[at]] = value
        at += 4
    return 1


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
    check: tuple[int, int]  # the first setting after reset. It is read back with every sample, to catch a brown-out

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
    drops_repeats = True

    def __init__(self, port: Port, extra_steps: str = "", gains: list[int] | None = None) -> None:
        self.port = port
        self.script = b"".join(parse_steps(self.setup + extra_steps))
        self.step = self.wait_ms = 0
        self.since_ms = ticks_ms()
        self.starting = True
        self.failures = 1  # until the first good sample
        self.byte = bytearray(1)
        self.status_register, self.ready = self.status
        self.sample = bytearray(2 * len(self.layout) + self.trailer)
        self.previous = bytearray(self.sample)
        fields = []
        for index, word in enumerate(self.layout):
            gain, offset = self.temperature if word == TEMPERATURE else (gains[index] if gains else 1 << GAIN_BITS, 0)
            fields += [abs(word), 2 * index + (not self.big_endian), gain if word > 0 else -gain, offset]
        fields.append(0)
        self.fields = array("i", fields)

    def poll(self, record: array, now_ms: int) -> int:
        """Put a new sample into `record` and give 1, or give 0. After an OSError, call `fail`."""
        if self.starting and not self._advance(now_ms):
            return 0
        port, byte = self.port, self.byte
        port.read(self.status_register, byte)
        status = byte[0]
        if status & self.ready != self.ready:
            if ticks_diff(now_ms, self.since_ms) > SILENCE_MS:
                raise OSError("no samples")
            return 0
        sample = self.sample
        port.read(self.data, sample)
        register, setting = self.check
        port.read(register, byte)
        if byte[0] != setting:
            raise OSError("settings lost")
        self.since_ms = now_ms
        self.failures = 0
        if self.triggered:
            self._resume(len(self.script) - 3, 0)
            self._advance(now_ms)
        if self.drops_repeats:
            self.sample, self.previous = self.previous, sample
            if sample == self.sample or status & self.overflow or sample[-1] & self.last_overflow:
                return 0
        return _unpack(record, sample, self.fields, self.void)

    def fail(self) -> None:
        """Ride out a glitch; after several in a row, start again from the reset."""
        self.failures += 1
        if self.failures >= STRIKES:
            self.since_ms = ticks_ms()
            self._resume(0, min(PAUSE_MS * (self.failures - STRIKES), LONGEST_PAUSE_MS))

    def _resume(self, step: int, wait_ms: int) -> None:
        self.step = step
        self.wait_ms = wait_ms
        self.starting = True

    def _advance(self, now_ms: int) -> bool:
        """Write the steps that are due. True once the last has had its wait."""
        script = self.script
        while not self.wait_ms or ticks_diff(now_ms, self.since_ms) > self.wait_ms:
            step = self.step
            if step == len(script):
                self.since_ms = now_ms
                self.starting = False
                return True
            self.port.write(script[step], script[step + 1])
            self.since_ms = now_ms = ticks_ms()
            self.wait_ms = script[step + 2]
            self.step = step + 3
        return False


class Imu(Chip):
    span = "2000 deg/s, 16 g"
    scales = (STANDARD_GYRO_NRAD_S, STANDARD_ACCEL_UM_S2)
    rate_hz = 200
    drops_repeats = False  # the estimator must see a stuck gyro to flag it

    on_i2c = on_spi = ""  # further set-up, by bus
    inside: type[Chip] | None = None  # the compass in the same package
    relay: tuple[int, tuple[int, ...], int, tuple[int, ...]]  # RelayPort's way to it
