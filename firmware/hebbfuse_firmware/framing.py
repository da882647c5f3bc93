"""The wire format's inner loops. Callers keep every length within the buffers."""

from hebbfuse_firmware.viper import ptr8, ptr32, viper
from hebbfuse_protocol.wire import CONSOLE_KEYS, CRC_START, ESCAPE, FLAG, FLIP, HEADER_BYTES


@viper
def pack(body: ptr8, at: int, words: ptr32, count: int) -> int:
    """Write words as zigzag varints from `at` on, and return where they end."""
    for i in range(count):
        rest = words[i]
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
    """Read `count` words of magnitude below 2^30, and return where they end, or 0 if the body is too short."""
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


@viper
def crc16(body: ptr8, end: int) -> int:
    """CRC-16/CCITT, a byte at a time and with no table. It is 0 over a body that ends in its own CRC."""
    crc = CRC_START
    for i in range(end):
        top = (crc >> 8) ^ body[i]
        top ^= top >> 4
        crc = ((crc << 8) ^ (top << 12) ^ (top << 5) ^ top) & 0xFFFF
    return crc


@viper
def escape(frame: ptr8, body: ptr8, end: int) -> int:
    """Write a whole frame around a body, and return its length."""
    frame[0] = FLAG
    at = 1
    for i in range(end):
        byte = body[i]
        if byte < 16:
            special = (CONSOLE_KEYS >> byte) & 1
        else:
            special = int(byte == FLAG) | int(byte == ESCAPE)
        if special:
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
