"""The table image: all that the kernel knows of one vehicle, as a fixed number of little-endian 32-bit words."""

from array import array
from binascii import crc32
from typing import Any

from hebbfuse_protocol import defaults, layout
from hebbfuse_protocol.layout import CRC, FRAME, IMAGE_WORDS, MAGIC, SENSORS, VERSION

__all__ = ["CRC", "FRAME", "IMAGE_WORDS", "SENSORS", "VERSION", "blank", "fault", "seal", "sensors_id", "zeros"]

MAGIC_WORD = 0x31544648  # "HFT1"
FORMAT_VERSION = 2
CLIP_COUNTS = 32000


def zeros(count: int, room: Any = ()) -> array:
    """So many words, in `room` if they fit. Unlike zeros from `bytes`, they are never on a board's heap twice."""
    words: Any = memoryview(room)[:count] if len(room) >= count else array("i", range(count))
    for i in range(count):
        words[i] = 0
    return words


def sensors_id(description: str) -> int:
    """A word that stands for a set of chips and their ranges."""
    return crc32(description.encode()) & 0x3FFFFFFF


def _checksum(image: array) -> int:
    return crc32(memoryview(image)[CRC + 1 :]) & 0x3FFFFFFF  # 30 bits stay a small integer on the board


def seal(image: array) -> array:
    """Write the header's fixed words and the checksum."""
    image[MAGIC] = MAGIC_WORD
    image[VERSION] = FORMAT_VERSION
    image[CRC] = _checksum(image)
    return image


def fault(image: array) -> str:
    """Why the kernel must not run this image, or "" when it may."""
    if len(image) <= CRC or image[MAGIC] != MAGIC_WORD:
        return "not a table image"
    if image[VERSION] != FORMAT_VERSION:
        return "another format version"
    if len(image) != IMAGE_WORDS or image[CRC] != _checksum(image):
        return "damaged"
    return ""


def blank(gyro_nrad_s: int, accel_um_s2: int, mag_pt: int, room: Any = ()) -> array:
    """Plain geometry for aligned sensors whose counts are worth this much. `mag_pt` is 0 without a compass."""
    image = zeros(IMAGE_WORDS, room)
    image[layout.HAS_COMPASS] = int(mag_pt > 0)
    _scale(image, layout.GYRO_TRIAD, gyro_nrad_s * layout.RATE_UNIT, 10**9)
    _scale(image, layout.ACCEL_TRIAD, accel_um_s2 * layout.FORCE_UNIT, 10**6)
    _scale(image, layout.MAG_TRIAD, mag_pt * layout.FIELD_UNIT, 10**6)
    image[layout.GYRO_TRIAD + layout.DELAY] = defaults.LOOK_AHEAD
    for axis in range(3):
        image[layout.AXES + 4 * axis] = layout.ONE >> 1
    for word, gain in defaults.BLANK_GAINS.items():
        image[word] = gain
    _line(image, layout.NEAR_TRUST, layout.ACTIVITY, defaults.FULL_ACTIVITY, defaults.NO_SPEED_SD, defaults.NO_SPEED_SD)
    _line(
        image, layout.GYRO_TRUST, layout.ROTATION, defaults.FULL_ROTATION, defaults.GYRO_STILL_SD, defaults.GYRO_FAST_SD
    )
    _line(image, layout.MAG_TRUST, layout.ROTATION, defaults.FULL_ROTATION, defaults.MAG_STILL_SD, defaults.MAG_FAST_SD)
    _line(image, layout.FIELD_TRUST, layout.STRENGTH, defaults.FULL_STRENGTH, defaults.NORTH_SD, defaults.NORTH_SD)
    return seal(image)


def _line(image: array, socket: int, channel: int, high: int, first: int, last: int) -> None:
    """A table whose spread goes from `first` at an input of 0 to `last` at `high`."""
    table = layout.TABLES + socket * layout.TABLE_WORDS
    image[table + layout.SOURCE] = channel
    image[table + layout.HIGH] = high
    image[table + layout.SCALE] = ((layout.CELLS << 24) - 1) // high
    image[table + layout.FALLBACK] = first
    for knot in range(layout.CELLS + 1):
        image[table + layout.KNOTS + knot] = first + (last - first) * knot // layout.CELLS


def _scale(image: array, triad: int, numerator: int, denominator: int) -> None:
    """Make a count worth numerator / denominator. Integers, so that every board gets the same words."""
    shift = 24
    while shift and (numerator << (shift + 2)) // denominator >= layout.ONE:
        shift -= 1
    for axis in range(3):
        image[triad + layout.MATRIX + 4 * axis] = min((numerator << (shift + 2)) // denominator, layout.ONE - 1)
    image[triad + layout.SHIFT] = shift
    image[triad + layout.CLIP] = CLIP_COUNTS
