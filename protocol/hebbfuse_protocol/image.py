"""The table image: all that the kernel knows of one vehicle, as a fixed number of little-endian 32-bit words."""

from array import array

from hebbfuse_protocol import defaults, layout
from hebbfuse_protocol.layout import CRC, FRAME, IMAGE_WORDS, MAGIC, SENSORS, VERSION
from hebbfuse_protocol.words import FORMAT_VERSION, MAGIC_WORD, checksum, fault, sensors_id, zeros

__all__ = [
    "CRC",
    "FORMAT_VERSION",
    "FRAME",
    "IMAGE_WORDS",
    "SENSORS",
    "VERSION",
    "blank",
    "fault",
    "seal",
    "sensors_id",
]

CLIP_COUNTS = 32000


def seal(image: array) -> array:
    """Write the header's fixed words and the checksum."""
    image[MAGIC] = MAGIC_WORD
    image[VERSION] = FORMAT_VERSION
    image[CRC] = checksum(memoryview(image)[CRC + 1 :])
    return image


def blank(gyro_nrad_s: int, accel_um_s2: int, mag_pt: int, room: array | None = None) -> array:
    """Plain geometry for aligned sensors whose counts are worth this much. `mag_pt` is 0 without a compass.

    It is written over `room`, if that is given.
    """
    image = room or zeros(IMAGE_WORDS)
    for word in range(IMAGE_WORDS):
        image[word] = 0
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
