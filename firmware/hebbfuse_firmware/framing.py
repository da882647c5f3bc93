"""The link's inner loops. Callers keep every length within the buffers."""

from hebbfuse_firmware.viper import inline, ptr8, ptr32, viper
from hebbfuse_protocol.record import DT_US
from hebbfuse_protocol.wire import (
    ATTITUDES,
    COUNT_MASK,
    CRC_START,
    ESCAPE,
    FLAG,
    FLIP,
    HEADER_BYTES,
    INDEX,
    MICROS,
    RESERVED,
    SAMPLES,
    SECONDS,
    SEQUENCE,
    STAMP_WORDS,
    WIRE_VERSION,
)

__all__ = ["advance", "copy", "pack", "unpack", "wrap"]

SECOND_US = 1000000

# A schedule is a stamp, then these words.
STREAMS = STAMP_WORDS
PERIOD_US = STREAMS + 1
DUE_US = STREAMS + 2  # until the next attitude
POLL_IN = STREAMS + 3  # samples until the next look for input
SCHEDULE_WORDS = STREAMS + 4

POLL = 4  # what may be due, beside SAMPLES and ATTITUDES
POLL_EVERY = 8


@viper
def advance(schedule: ptr32, record: ptr32) -> int:
    """Count a sample and its time, and return what is due. Whole seconds are kept apart, so they never wrap."""
    dt_us = record[DT_US]
    schedule[INDEX] = (schedule[INDEX] + 1) & COUNT_MASK
    micros = schedule[MICROS] + dt_us
    if micros >= SECOND_US:
        schedule[SECONDS] += micros // SECOND_US
        micros %= SECOND_US
    schedule[MICROS] = micros
    due = schedule[STREAMS] & SAMPLES
    if schedule[STREAMS] & ATTITUDES:
        due_us = schedule[DUE_US] - dt_us
        if due_us <= (dt_us >> 1):
            due |= ATTITUDES
            schedule[SEQUENCE] = (schedule[SEQUENCE] + 1) & COUNT_MASK
            due_us += schedule[PERIOD_US]
            if due_us < 0:
                due_us = 0
        schedule[DUE_US] = due_us
    schedule[POLL_IN] -= 1
    if schedule[POLL_IN] <= 0:
        schedule[POLL_IN] = POLL_EVERY
        due |= POLL
    return due


@viper
def pack(body: ptr8, kind: int, head: ptr32, heads: int, words: ptr32, count: int) -> int:
    """Start a body with the words of two arrays, as zigzag varints, and return its length."""
    body[0] = WIRE_VERSION
    body[1] = kind
    body[2] = heads + count
    at = HEADER_BYTES
    for i in range(heads + count):
        if i < heads:
            rest = head[i]
        else:
            rest = words[i - heads]
        rest = (rest << 1) ^ (rest >> 31)
        while rest >> 7:
            body[at] = rest | 0x80
            at += 1
            rest = (rest >> 7) & 0x1FFFFFF
        body[at] = rest
        at += 1
    return at


@viper
def unpack(body: ptr8, end: int, words: ptr32, count: int) -> int:
    """Read `count` words of magnitude below 2^30, and return where they end, or 0 if the body is damaged or short."""
    crc = CRC_START
    for i in range(end + 2):
        crc = _crc16(crc, body[i])
    if crc:  # over a body and its own CRC, that is 0
        return 0
    at = HEADER_BYTES
    for i in range(count):
        value = 0
        shift = 0
        byte = 0x80
        while byte >> 7:
            if at >= end:
                return 0
            byte = body[at]
            value |= (byte & 0x7F) << shift
            shift += 7
            at += 1
        words[i] = (value >> 1) ^ (0 - (value & 1))
    return at


@inline
def _crc16(crc: int, byte: int) -> int:
    """One byte's step of CRC-16/CCITT, with no table."""
    top = (crc >> 8) ^ byte
    top ^= top >> 4
    return (((((crc ^ (top << 4)) << 3) ^ top) << 5) ^ top) & 0xFFFF  # crc << 8, and top times the polynomial


@viper
def wrap(frame: ptr8, body: ptr8, end: int) -> int:
    """Checksum, escape and delimit a body, and return the frame's length."""
    frame[0] = FLAG
    at = 1
    crc = CRC_START
    for i in range(end + 2):
        if i < end:
            byte = body[i]
        else:
            byte = crc >> 8  # feeding a CRC its own high byte brings the low one up
        crc = _crc16(crc, byte)
        if byte == FLAG or byte == ESCAPE or (byte < 16 and (RESERVED >> byte) & 1):  # noqa: SIM109
            frame[at] = ESCAPE
            at += 1
            byte ^= FLIP
        frame[at] = byte
        at += 1
    frame[at] = FLAG
    return at + 1


@viper
def copy(target: ptr8, at: int, source: ptr8, start: int, end: int) -> int:
    """Copy bytes between buffers of any type, and return where they end in the target."""
    while start < end:
        target[at] = source[start]
        at += 1
        start += 1
    return at
