"""Recordings made by the firmware's own packer, without a board."""

import json
from array import array

from hebbfuse_firmware.recording import packing
from hebbfuse_protocol import pages
from hebbfuse_protocol.record import STANDARD_ACCEL_UM_S2, STANDARD_GYRO_NRAD_S, STANDARD_MAG_PT

SCALES = (STANDARD_GYRO_NRAD_S, STANDARD_ACCEL_UM_S2, STANDARD_MAG_PT)


def page_of(contents, ending=0):
    words, sealed = array("i", [0] * packing.PACKER_WORDS), bytearray(pages.PAGE_BYTES)
    words[packing.FILL] = len(contents)
    packing.seal(words, contents + b" ", sealed, ending)
    return bytes(sealed)


def first_page(version=pages.RECORDING_VERSION, sensors="a test's", scales=SCALES):
    about = {"sensors": sensors, "scales": scales, "mag_sign_known": True}
    return page_of(f"{pages.TITLE}{version}\n{json.dumps(about)}".encode())


def packed(records, averaged=1, **about):
    """The file that a board would write for these records."""
    words, page, sealed = array("i", [0] * packing.PACKER_WORDS), bytearray(pages.USED), bytearray(pages.PAGE_BYTES)
    words[packing.AVERAGED], words[packing.LEFT_S] = averaged, 10**6
    data = first_page(**about)
    for record in records:
        if packing.add(words, page, array("i", record)):
            packing.seal(words, page, sealed, 0)
            data += sealed
    packing.seal(words, page, sealed, pages.STOPPED)
    return data + sealed
