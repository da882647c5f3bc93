"""Where recordings are kept: on a card if there is one, or else in flash that a power cut cannot harm."""

import os
import sys

CARD = "/sd"
FOLDER = "hebbfuse_recordings"  # of its own, so that the directory of the firmware and the tables is never rewritten
SUFFIX = ".hfr"
SPARE_BYTES = 32 * 1024  # stay free for the tables, the settings and the blocks that littlefs copies
ENOENT, ENODEV, ENOTDIR, EINVAL = 2, 19, 20, 22


def has_card() -> bool:
    """Whether another filesystem is mounted at CARD."""
    try:
        os.stat(CARD)
        return os.statvfs(CARD)[:3] != os.statvfs("/")[:3]
    except OSError:
        return False


def flash_is_safe() -> bool:
    """An STM32 rewrites a whole sector for any block in it. FAT, which alone refuses this name, rewrites its tables."""
    try:
        os.stat("\x7f")
    except OSError as error:
        if error.args[0] == EINVAL:
            return False
    return sys.platform != "pyboard"


def folder(on_card: bool) -> str:
    return CARD + "/" + FOLDER if on_card else FOLDER


def room_bytes(on_card: bool) -> int:
    """What a new recording may take. A hundredth goes to the filesystem, and a gigabyte is the most."""
    _, block_bytes, _, _, free_blocks = os.statvfs(CARD if on_card else ".")[:5]
    return min(block_bytes * free_blocks // 100 * 99 - SPARE_BYTES, 1_000_000_000)


def paths() -> dict[int, str]:
    """Every recording, by its number. One on a card hides one in flash with the same number, until it is removed."""
    found = {}
    for place in (folder(False), folder(True)):
        try:
            names = os.listdir(place)
        except OSError as error:
            if error.args[0] in (ENOENT, ENODEV, ENOTDIR):
                continue
            raise  # a store that seemed empty would have its first recording overwritten
        for name in names:
            if name.endswith(SUFFIX) and name[:-4].isdigit() and 0 < int(name[:-4]) < 1_000_000:
                found[int(name[:-4])] = place + "/" + name
    return found
