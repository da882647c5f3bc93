"""Samples into the pages of a recording, in the kernel's dialect."""

from hebbfuse_firmware.framing import SECOND_US, crc16, put_varint
from hebbfuse_firmware.viper import Fields, inline, ptr8, ptr32, viper
from hebbfuse_protocol.pages import ALWAYS, ENDING, FRESH_BIT, PAGE_CRC, USED
from hebbfuse_protocol.record import DT_US, FRESH, GYRO, MAG, RECORD_WORDS
from hebbfuse_protocol.wire import CRC_START

__all__ = ["add", "seal"]

LONGEST_PAGE_US = 600_000
LONGEST_ROW_BYTES = 2 + 5 + 3 * (RECORD_WORDS - 2)

PACKER = Fields()
AVERAGED = PACKER.take()  # samples in a row
SECONDS = PACKER.take()  # the time of the last row written
MICROS = PACKER.take()
LEFT_S = PACKER.take()  # the time still to be recorded
LEFT_US = PACKER.take()
FILL = PACKER.take()  # bytes in the page
SPAN_US = PACKER.take()  # in the page
COUNT = PACKER.take()  # samples in SUMS
HELD = PACKER.take()  # ROW's means are not yet written
SUMS = PACKER.take(MAG)  # of the time step, the gyro and the accelerometer
ROW = PACKER.take(RECORD_WORDS)
LAST = PACKER.take(RECORD_WORDS)  # the row before, in this page
PACKER_WORDS = PACKER.size


@viper
def add(w: ptr32, page: ptr8, record: ptr32) -> int:
    """Take a sample. Gives 1 if the page must now be sealed, as it must once LEFT_S is negative."""
    w[SUMS + DT_US] += record[DT_US]
    for i in range(GYRO, RECORD_WORDS):
        value = max(-32768, min(record[i], 32767))
        if i < MAG:
            w[SUMS + i] += value
        elif i > FRESH or record[FRESH]:
            w[ROW + i] = value
    w[COUNT] += 1
    if w[COUNT] == w[AVERAGED]:
        _average(w)
    # A row waits for half of the next, so that each compass sample goes to the row nearest in time.
    if not w[HELD] or w[COUNT] != w[AVERAGED] >> 1:
        return 0
    _write_row(w, page)
    _pass_time(w, w[ROW + DT_US])
    w[HELD] = w[ROW + FRESH] = 0
    return int(w[FILL] > USED - LONGEST_ROW_BYTES or w[SPAN_US] >= LONGEST_PAGE_US or w[LEFT_S] < 0)


@inline
def _average(w: ptr32) -> None:
    """What rounding leaves over goes to the next row, so that the rows add up to the same rotation as the samples."""
    count = w[COUNT]
    for i in range(GYRO, MAG):
        w[ROW + i] = (w[SUMS + i] + (count << 15) + (count >> 1)) // count - 32768
        w[SUMS + i] -= w[ROW + i] * count
    w[ROW + DT_US] = w[SUMS + DT_US]
    w[SUMS + DT_US], w[COUNT], w[HELD] = 0, 0, 1


@inline
def _write_row(w: ptr32, page: ptr8) -> None:
    at = w[FILL]
    if not at:
        for i in range(2):
            at = put_varint(page, at, w[SECONDS + i])
        for i in range(RECORD_WORDS):
            w[LAST + i] = 0
    w[LAST + FRESH] = w[ROW + FRESH]
    mask = FRESH_BIT if w[ROW + FRESH] else 0
    bit = 1
    for i in range(RECORD_WORDS):
        if not (ALWAYS >> i) & 1:
            if w[ROW + i] != w[LAST + i]:
                mask |= bit
            bit <<= 1
    at = put_varint(page, at, mask)
    for i in range(RECORD_WORDS):
        change = w[ROW + i] - w[LAST + i]
        w[LAST + i] = w[ROW + i]
        if change or (ALWAYS >> i) & 1:
            at = put_varint(page, at, change)
    w[FILL] = at


@inline
def _pass_time(w: ptr32, dt_us: int) -> None:
    w[SPAN_US] += dt_us
    w[MICROS] += dt_us
    w[LEFT_US] -= dt_us
    if w[MICROS] >= SECOND_US:
        w[SECONDS] += w[MICROS] // SECOND_US
        w[MICROS] %= SECOND_US
    if w[LEFT_US] < 0:
        seconds = (SECOND_US - 1 - w[LEFT_US]) // SECOND_US
        w[LEFT_S] -= seconds
        w[LEFT_US] += seconds * SECOND_US


@viper
def seal(w: ptr32, page: ptr8, sealed: ptr8, ending: int) -> int:
    """Copy the page with its trailer, and empty it. Gives the time that it spans."""
    for i in range(USED):
        sealed[i] = page[i] if i < w[FILL] else 0
    sealed[USED], sealed[USED + 1], sealed[ENDING] = w[FILL] >> 8, w[FILL], ending
    crc = CRC_START
    for i in range(PAGE_CRC):
        crc = crc16(crc, sealed[i])
    sealed[PAGE_CRC], sealed[PAGE_CRC + 1] = crc >> 8, crc
    span_us = min(w[SPAN_US], 100 * SECOND_US)
    w[FILL] = w[SPAN_US] = 0
    return span_us
