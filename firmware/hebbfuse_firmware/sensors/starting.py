"""From a chip's facts to its running driver. This module is in memory only while probing."""

from __future__ import annotations

from array import array
from typing import TYPE_CHECKING

from utime import sleep_ms, ticks_us

from hebbfuse_firmware.sensors.chip import Chip
from hebbfuse_firmware.sensors.decoding import (
    FAILURES,
    FIFO_WORDS,
    FIRST_WEIGHT,
    GAIN_BITS,
    PERIOD_BITS,
    overdue_us,
)
from hebbfuse_protocol.record import TEMPERATURE

if TYPE_CHECKING:
    from typing import Any

    from hebbfuse_firmware.sensors.bus import Port

I2C_FASTEST_HZ = 1125  # a count and a frame take up to 0.54 ms of a 400 kHz bus
FIRST_FRAME_MS = 25


def choose_rate(imu: Any, port: Port, wanted_hz: float) -> tuple[int, list[str]]:
    """The nearest rate that the chip and its bus can carry, if that is within a quarter, and its settings."""
    settings = dict([word.split("=") for word in imu.rates.split()])
    rates = sorted([hz for hz in map(int, settings) if hz <= I2C_FASTEST_HZ or not port.acknowledges])
    nearest = min([(abs(hz - wanted_hz), hz) for hz in rates])[1]
    if not 4 * abs(nearest - wanted_hz) <= nearest:
        raise ValueError(f"the {imu.name} {port.where} cannot give {wanted_hz} Hz; its rates are {str(rates)[1:-1]} Hz")
    return nearest, settings[str(nearest)].split(",")


def parse_steps(text: str) -> list[bytes]:
    """(register, value, milliseconds to wait) for each word such as "6B=80+100" or "1B=18"."""
    return [bytes((int(word[:2], 16), int(word[3:5], 16), int(word[5:] or 0))) for word in text.split()]


def write_steps(port: Port, text: str) -> None:
    for step in parse_steps(text):
        port.write(step[0], step[1:2])
        sleep_ms(step[2])


def start_chip(facts: Any, port: Port, steps: str, held: array) -> Chip:
    """Raises OSError unless the chip keeps its settings and gives a sample."""
    script = b"".join(parse_steps(steps))
    chip = Chip(port, script, _words(facts, port, script))
    if facts.needs_image:
        from hebbfuse_firmware.sensors.bmi270 import writer

        chip.write = writer(port)  # type: ignore[assignment]
    words: Any = chip.words
    while words[FAILURES]:
        late_us = overdue_us(words, ticks_us())
        sleep_ms(max(1, -late_us // 1000))
        if late_us >= 0:
            chip.poll(held, ticks_us())
    return chip


def start_fifo(imu: Any, port: Port, rate_hz: int) -> tuple[array, bytearray, bytearray]:
    """The FIFO's words, and buffers for its count and for a frame. Raises OSError if it stays empty."""
    count, lead, high = bytearray(port.lead + 2), port.lead, int(not imu.big_endian)
    sleep_ms(FIRST_FRAME_MS)
    for _ in range(imu.count_reads):
        port.read(port.address, imu.count[0], count)
    if not (count[lead + high] << 8 | count[lead + 1 - high]) & imu.count[1]:
        raise OSError("no samples")
    period = int((1_000_000 << PERIOD_BITS) / rate_hz)
    # It starts out broken, so that the first read throws away what has piled up since now.
    words = imu.count + imu.depth + (imu.smallest, imu.newest, imu.count_reads) + imu.frame[1:] + imu.marks
    words += (lead, high, period, FIRST_WEIGHT, 1)
    return array("i", words + (0,) * (FIFO_WORDS - len(words))), count, bytearray(lead + imu.frame[0])


def _words(facts: Any, port: Port, script: bytes) -> array:
    gains = _gains(port, *facts.fuse) if facts.fuse else [1 << GAIN_BITS] * 3
    ready = facts.status[1] if port.shows_ready else 0
    watched = facts.triggered or not port.shows_ready
    last = port.lead + 2 * len(facts.layout) + facts.trailer - 1
    words = [0, 0, len(script), 1, 0, facts.status[0], ready, facts.data, facts.check[0], facts.check[1], watched]
    words += [3 * facts.repeated, facts.triggered, facts.rest_us, facts.overflow, last, facts.last_overflow]
    words += [facts.void, facts.sign]
    for index, word in enumerate(facts.layout):
        gain, offset = facts.temperature if word == TEMPERATURE else (gains[index], 0)
        first, high = port.lead + 2 * index, not facts.big_endian
        words += [abs(word), first + high, first + 1 - high, gain if word > 0 else -gain, offset, 0]
    words.append(0)
    return array("i", words)


def _gains(port: Port, steps: str, first: int) -> list[int]:
    """The factory's, from the chip's fuses."""
    write_steps(port, steps)
    trims = bytearray(port.lead + 3)
    port.read(port.address, first, trims)
    return [(trim + 128) << (GAIN_BITS - 8) for trim in trims[-3:]]
