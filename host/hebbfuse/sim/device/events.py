"""Lines from the board's process to the one that supervises it."""

import sys
import time
from binascii import crc32

MARK = "\x1e"
INTERRUPT = "interrupt"  # 1 or 0: whether Ctrl-C stops the running program
RESET = "reset"  # into which of the modes below
ROWS = "rows"  # a table label in hex, for which the log is to be quantised
FAULT = "fault"  # such a label, against which the log is to be checked

BOOT = "boot"
FRIENDLY = "friendly"
RAW = "raw"

_stderr = sys.stderr


def tell(event: str, value: object) -> None:
    """Send one event."""
    _stderr.write(f"{MARK}{event} {value}\n")


def answer_name(event: str, label: bytes) -> str:
    """The file in the scratch folder that answers ROWS or FAULT."""
    return f"{event}-{crc32(label)}"


def reset(mode: str = BOOT) -> None:
    """Ask for a new process, and wait to be ended."""
    tell(RESET, mode)
    time.sleep(10)
    sys.exit()
