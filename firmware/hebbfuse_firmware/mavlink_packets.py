"""MAVLink 2 packets of the estimator's output, as machine code. The layouts are those of MAVLink's common.xml."""

from hebbfuse_firmware import mavlink_fields as at
from hebbfuse_firmware.framing import LOAD, TICKS_MASK
from hebbfuse_firmware.kernel.fixed import bit_length
from hebbfuse_firmware.viper import Fields, inline, ptr8, ptr32, unrolled, viper
from hebbfuse_protocol.layout import FRAME
from hebbfuse_protocol.output import NO_IMU, STATUS
from hebbfuse_protocol.wire import INDEX, MICROS, SECONDS

__all__ = ["compose"]

PAYLOAD_HALVES = 16
SENDER = Fields()
FIELDS = SENDER.take(at.FIELD_WORDS)
PAYLOAD = SENDER.take(PAYLOAD_HALVES)  # 16 bits to a word
PERIOD_MS = SENDER.take()
INVERTED = SENDER.take()
SENT_MS = SENDER.take()
SENT_INDEX = SENDER.take()  # of the last attitude's sample
TOLD_MS = SENDER.take()  # when the health was last sent
TOLD = SENDER.take()  # what it was
SEQUENCE = SENDER.take()
SENDER_WORDS = SENDER.size

MAGIC = 0xFD
HEADER_BYTES = 10
VERSION = 3
REAL32 = 9
NAME = int.from_bytes(at.PARAMETER, "little")
NAME_0, NAME_1, NAME_2, NAME_3 = NAME & 0xFFFF, (NAME >> 16) & 0xFFFF, (NAME >> 32) & 0xFFFF, NAME >> 48
HEARTBEAT, SYS_STATUS, PARAM_VALUE, ATTITUDE, ATTITUDE_QUATERNION, MESSAGES = range(6)  # in the order of sending
BURST_BYTES = MESSAGES * (HEADER_BYTES + 2 * PAYLOAD_HALVES + 2)


@viper
def compose(packets: ptr8, s: ptr32, words: ptr32, image: ptr32, schedule: ptr32, now_ms: int) -> int:
    """Once a period, write the health if it is due or has changed, and the attitude if it is new. Gives the length."""
    since_ms, period_ms = (now_ms - s[SENT_MS]) & TICKS_MASK, s[PERIOD_MS]
    if since_ms < period_ms:
        return 0
    s[SENT_MS] = (s[SENT_MS] + period_ms) & TICKS_MASK if since_ms < 2 * period_ms else now_ms
    at.convert(s, words, image[FRAME], s[INVERTED])
    first, last, end = ATTITUDE, ATTITUDE, 0
    health = s[at.HEALTHY] | ((s[at.PRESENT] & at.MAG) << 1) | (s[at.STATE] << 4)
    if health != s[TOLD] or ((now_ms - s[TOLD_MS]) & TICKS_MASK) + (period_ms >> 1) >= at.STATUS_MS:
        first, s[TOLD], s[TOLD_MS] = HEARTBEAT, health, now_ms
    if schedule[INDEX] != s[SENT_INDEX] and words[0] | words[1] | words[2] | words[3] and not words[STATUS] & NO_IMU:
        last, s[SENT_INDEX] = MESSAGES, schedule[INDEX]
    for message in range(first, last):
        number, crc_extra = _fill(s, schedule, message)
        end = _wrap(packets, end, s, number, crc_extra)
    return end


@inline
def _fill(s: ptr32, schedule: ptr32, message: int) -> tuple[int, int]:
    """Write a message's payload, and give its number and its CRC_EXTRA."""
    for i in range(PAYLOAD_HALVES):
        s[PAYLOAD + i] = 0
    if message == HEARTBEAT:  # of a generic autopilot in a generic vehicle
        s[PAYLOAD + 3], s[PAYLOAD + 4] = s[at.STATE] << 8, VERSION
        return 0, 50
    if message == SYS_STATUS:
        for i in range(3):  # present, enabled and healthy
            bits = s[at.HEALTHY] if i == 2 else s[at.PRESENT]
            s[PAYLOAD + 2 * i], s[PAYLOAD + 2 * i + 1] = bits & 0xFFFF, bits >> 16
        s[PAYLOAD + 6] = max(schedule[LOAD], 0)
        s[PAYLOAD + 7], s[PAYLOAD + 8], s[PAYLOAD + 15] = 0xFFFF, 0xFFFF, 0xFF  # nothing is known of a battery
        return 1, 124
    if message == PARAM_VALUE:
        _put_float(s, PAYLOAD, at.ONE)
        s[PAYLOAD + 2], s[PAYLOAD + 12] = 1, REAL32
        s[PAYLOAD + 4], s[PAYLOAD + 5], s[PAYLOAD + 6], s[PAYLOAD + 7] = NAME_0, NAME_1, NAME_2, NAME_3
        return 22, 220
    low_ms = (schedule[SECONDS] & 0xFFFF) * 1000 + schedule[MICROS] // 1000
    s[PAYLOAD], s[PAYLOAD + 1] = low_ms & 0xFFFF, ((schedule[SECONDS] >> 16) * 1000 + (low_ms >> 16)) & 0xFFFF
    start, count = (at.ANGLES, 3) if message == ATTITUDE else (at.QUATERNION, 4)
    for i in range(count + 3):
        _put_float(s, PAYLOAD + 2 + 2 * i, s[start + i] if i < count else s[at.RATES + i - count])
    return (30, 39) if message == ATTITUDE else (31, 246)


@viper
def _put_float(s: ptr32, place: int, value: int) -> None:
    """A value over ONE as a float32, in two halves that were zero. It is exact below 2^24."""
    if value:
        bits = bit_length(abs(value))
        fraction = (abs(value) << (31 - bits)) >> 7
        s[place] = fraction & 0xFFFF
        s[place + 1] = (int(value < 0) << 15) | ((126 - at.ONE_BITS + bits) << 7) | ((fraction >> 16) & 0x7F)


@inline
def _wrap(packets: ptr8, start: int, s: ptr32, number: int, crc_extra: int) -> int:
    """Add the payload as a packet, without its trailing zeros, and give its end."""
    size = 1
    for i in range(2 * PAYLOAD_HALVES):
        byte = (s[PAYLOAD + (i >> 1)] >> (8 * (i & 1))) & 0xFF
        packets[start + HEADER_BYTES + i] = byte
        if byte:
            size = i + 1
    header = (MAGIC, size, 0, 0, s[SEQUENCE], at.SYSTEM_ID, at.COMPONENT_ID, number, 0, 0)
    for i in unrolled(HEADER_BYTES):
        packets[start + i] = header[i]
    s[SEQUENCE] = (s[SEQUENCE] + 1) & 0xFF
    end = start + HEADER_BYTES + size
    packets[end] = crc_extra
    crc = 0xFFFF
    for i in range(start + 1, end + 1):  # CRC-16/MCRF4XX
        low = (packets[i] ^ crc) & 0xFF
        low = (low ^ (low << 4)) & 0xFF
        crc = (crc >> 8) ^ (low << 8) ^ (low << 3) ^ (low >> 4)
    packets[end], packets[end + 1] = crc & 0xFF, crc >> 8
    return end + 2
