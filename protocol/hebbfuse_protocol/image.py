"""The table image: all that the kernel knows of one vehicle, as a fixed number of little-endian 32-bit words."""

from array import array
from binascii import crc32

from hebbfuse_protocol.record import STANDARD_GYRO_NRAD_S

__all__ = ["CRC", "FRAME", "IMAGE_WORDS", "SENSORS", "VERSION", "blank", "fault", "seal", "sensors_id"]

MAGIC_WORD = 0x31544648  # "HFT1"
FORMAT_VERSION = 1

MAGIC = 0
VERSION = 1
CRC = 2  # of every later word
SENSORS = 3  # sensors_id() of the chips and ranges; 0 when learned on samples from another system
FRAME = 4  # the earth frame that the host shows by default: 0 ENU, 1 NED
GYRO_GAIN = 5
IMAGE_WORDS = 1000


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


def blank(gyro_nrad_s: int, accel_um_s2: int, mag_pt: int) -> array:
    """Plain geometry for sensors whose counts are worth this much."""
    image = array("i", bytes(4 * IMAGE_WORDS))
    image[GYRO_GAIN] = gyro_nrad_s * 64 // STANDARD_GYRO_NRAD_S
    return seal(image)
