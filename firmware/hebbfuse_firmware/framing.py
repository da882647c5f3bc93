"""The inner loops of the link and of the main loop. Callers keep every length within the buffers."""

from hebbfuse_firmware.viper import Fields, inline, ptr8, ptr32, viper
from hebbfuse_protocol.record import DT_US, FRESH, GYRO, MAG
from hebbfuse_protocol.wire import (
    ATTITUDES,
    BLOCK_BYTES,
    COUNT_MASK,
    CRC_START,
    ESCAPE,
    FLAG,
    FLIP,
    HEADER_BYTES,
    INDEX,
    MICROS,
    RESERVED,
    SAMPLE,
    SAMPLES,
    SECONDS,
    SEQUENCE,
    STAMP_WORDS,
    WIRE_VERSION,
)

__all__ = ["advance", "copy", "fill", "pack", "pause", "unpack", "wrap"]

SECOND_US = 1000000
TICKS_MASK = 0x3FFFFFFF  # ticks_us wraps here; unlike ticks_diff, masking is right for the whole period
SILENCE_US = 60_000  # beyond two time steps
LOAD_SPAN_US = 250_000
CREEP_US = 30

SCHEDULE = Fields()
STAMP = SCHEDULE.take(STAMP_WORDS)
LOAD = SCHEDULE.take()  # the busy share of the last span, in thousandths
STREAMS = SCHEDULE.take()
PERIOD_US = SCHEDULE.take()
DUE_US = SCHEDULE.take()  # until the next attitude
POLL_US = SCHEDULE.take()  # until the next look for input
CAUGHT_UP = SCHEDULE.take()  # INDEX when the loop last emptied a backlog
STEP_US = SCHEDULE.take()  # the last sample's
SEEN = SCHEDULE.take()  # INDEX at the last pause
HEARD_US = SCHEDULE.take()  # when that last changed
PATIENCE_US = SCHEDULE.take()  # from then until the IMU counts as silent; 0 once it does
WOKE_US = SCHEDULE.take()  # when the last pause ended
WAIT_US = SCHEDULE.take()  # from one look for a sample to the next
MISSED = SCHEDULE.take()  # 1 if a look for this sample came too early
SPAN_START_US = SCHEDULE.take()
BUSY_US = SCHEDULE.take()  # in this span
SCHEDULE_WORDS = SCHEDULE.size

POLL = 4  # what may be due, beside SAMPLES and ATTITUDES
IDLE_POLL_US = 10_000


@viper
def advance(schedule: ptr32, record: ptr32) -> int:
    """Count a sample and its time, and return what is due. Whole seconds are kept apart, so they never wrap."""
    dt_us = schedule[STEP_US] = record[DT_US]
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
    schedule[POLL_US] -= dt_us if dt_us > 0 else IDLE_POLL_US  # a program may publish with no sample
    if schedule[POLL_US] <= 0:
        schedule[POLL_US] = IDLE_POLL_US
        due |= POLL
    return due


@viper
def pause(schedule: ptr32, now_us: int, period_us: int) -> int:
    """Note the time since WOKE_US as busy, and give the sleep until the next look. A loop that never sleeps gives 0.

    The wait settles a little under the chip's true period: one that proves too short grows, and every other shrinks.
    So about one look in CREEP_US comes too early, and none much more than a sixteenth of the period late.
    """
    busy_us = (now_us - schedule[WOKE_US]) & TICKS_MASK
    if schedule[SEEN] < -1:
        busy_us = 0
        schedule[SPAN_START_US] = now_us
    rest_us = period_us >> 4
    if schedule[SEEN] != schedule[INDEX]:
        schedule[SEEN], schedule[HEARD_US] = schedule[INDEX], now_us
        schedule[PATIENCE_US] = SILENCE_US + 2 * max(period_us, min(schedule[STEP_US], SILENCE_US))
        wait_us = schedule[WAIT_US] + schedule[MISSED] * CREEP_US - 1
        wait_us = schedule[WAIT_US] = max(period_us - rest_us, min(wait_us, period_us + rest_us))
        schedule[MISSED] = 0
        rest_us = max(wait_us - busy_us, 0)
    else:
        schedule[MISSED] = 1
        if not period_us:  # such a loop may spin, which is no load
            busy_us = 0
        if ((now_us - schedule[HEARD_US]) & TICKS_MASK) >= schedule[PATIENCE_US]:
            schedule[PATIENCE_US] = 0
            rest_us = period_us
    schedule[WOKE_US] = (now_us + rest_us) & TICKS_MASK
    schedule[BUSY_US] += busy_us
    span_us = (now_us - schedule[SPAN_START_US]) & TICKS_MASK
    if span_us >= LOAD_SPAN_US:
        schedule[LOAD] = min(schedule[BUSY_US] // (span_us // 1000), 1000)
        schedule[SPAN_START_US], schedule[BUSY_US] = now_us, 0
    return rest_us


@viper
def fill(
    record: ptr32, dt_us: int, gx: int, gy: int, gz: int, ax: int, ay: int, az: int, mx: int, my: int, mz: int
) -> None:
    """Put counts into a record. The compass's are fresh if they are new, and not all zero."""
    record[DT_US], record[FRESH] = dt_us, 0
    record[GYRO], record[GYRO + 1], record[GYRO + 2] = gx, gy, gz
    record[GYRO + 3], record[GYRO + 4], record[GYRO + 5] = ax, ay, az
    if (mx | my | mz) and (mx ^ record[MAG]) | (my ^ record[MAG + 1]) | (mz ^ record[MAG + 2]):
        record[MAG], record[MAG + 1], record[MAG + 2], record[FRESH] = mx, my, mz, 1


@viper
def pack(body: ptr8, kind: int, head: ptr32, words: ptr32, count: int) -> int:
    """Start a body with a stream's stamp or a reply's tag, then the words, as zigzag varints. Gives its length."""
    heads = STAMP_WORDS if kind >= SAMPLE else 1
    body[0] = WIRE_VERSION
    body[1] = kind
    body[2] = heads + count
    at = HEADER_BYTES
    for i in range(heads + count):
        if i < heads:
            value = head[i]
        else:
            value = words[i - heads]
        at = put_varint(body, at, value)
    return at


@inline
def put_varint(body: ptr8, at: int, value: int) -> int:
    """Write a zigzag varint, and give where it ends."""
    rest = (value << 1) ^ (value >> 31)
    while rest >> 7:
        body[at] = rest | 0x80
        at += 1
        rest = (rest >> 7) & 0x1FFFFFF
    body[at] = rest
    return at + 1


@viper
def unpack(body: ptr8, end: int, words: ptr32, count: int) -> int:
    """Read `count` words of magnitude below 2^30, and return where they end, or 0 if the body is damaged or short."""
    crc = CRC_START
    for i in range(end + 2):
        crc = crc16(crc, body[i])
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
def crc16(crc: int, byte: int) -> int:
    """One byte's step of CRC-16/CCITT, with no table."""
    top = (crc >> 8) ^ byte
    top ^= top >> 4
    return (((((crc ^ (top << 4)) << 3) ^ top) << 5) ^ top) & 0xFFFF  # crc << 8, and top times the polynomial


@viper
def wrap(frame: ptr8, at: int, body: ptr8, end: int) -> int:
    """Checksum, escape and delimit a body, and return where it ends. Only a sample leaves its last block unfilled."""
    unfilled = 0 if body[1] == SAMPLE else BLOCK_BYTES - 1
    frame[at] = FLAG
    at += 1
    crc = CRC_START
    for i in range(end + 2):
        if i < end:
            byte = body[i]
        else:
            byte = crc >> 8  # feeding a CRC its own high byte brings the low one up
        crc = crc16(crc, byte)
        if byte == FLAG or byte == ESCAPE or (byte < 16 and (RESERVED >> byte) & 1):  # noqa: SIM109
            frame[at] = ESCAPE
            at += 1
            byte ^= FLIP
        frame[at] = byte
        at += 1
    while True:
        frame[at] = FLAG
        at += 1
        if not at & unfilled:
            break
    return at


@viper
def copy(target: ptr8, at: int, source: ptr8, start: int, end: int) -> int:
    """Copy bytes between buffers of any type, and return where they end in the target."""
    while start < end:
        target[at] = source[start]
        at += 1
        start += 1
    return at
