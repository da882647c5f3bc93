"""A recording on a board: a file of pages, each of which stands alone. docs/recording.md describes it.

A page is its contents, zeros, and a trailer. The first page's contents are the title, the version and a line of JSON.
Every other's are zigzag varints: the time before its first row, in seconds and microseconds, and then the rows.
A row is a mask, and then for each of its record's words the change from the row before, or from 0.
"""

from hebbfuse_protocol.record import ACCEL, FRESH, GYRO

TITLE = "hfr recording "  # a file that starts with "hebbfuse" is a model
RECORDING_VERSION = 1
PAGE_BYTES = 1024
LONGEST_S = 1_000_000

# The trailer. Its numbers are big-endian, and the CRC is that of the serial protocol.
USED = PAGE_BYTES - 5  # two bytes: the length of the contents
ENDING = USED + 2
PAGE_CRC = ENDING + 1

# The gyro's and the accelerometer's words are in every row. Each other word has a bit of the mask, in order from bit
# 0, which says that it has changed. That of FRESH is the word itself.
ALWAYS = (7 << GYRO) | (7 << ACCEL)
FRESH_BIT = 1 << (FRESH - 6)

# Values of ENDING, which is 0 on every page but the last of a recording that was closed.
STOPPED = 1
TIME_UP = 2
STORE_FULL = 3
