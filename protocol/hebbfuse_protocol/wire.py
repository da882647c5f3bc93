"""The serial protocol. `fields` lays out each message, and docs/protocol.md describes it all.

A frame is FLAG, an escaped body, FLAG. A body is the version, the kind, a count of words, those words as zigzag
varints, a tail of plain bytes, and a big-endian CRC-16 of all that.
"""

from hebbfuse_protocol.output import OUTPUT_WORDS
from hebbfuse_protocol.record import RECORD_WORDS

WIRE_VERSION = 2

FLAG = 0x7E
ESCAPE = 0x7D  # is followed by the escaped byte, exclusive-or FLIP
FLIP = 0x20
RENEW = 0x06  # alone, outside any frame: gives the last LISTEN's credit again
RESERVED = 0x207E  # bit n: byte n is escaped. These are RENEW, and Ctrl-A to Ctrl-E and CR, which drive the REPL
CRC_START = 0xFFFF  # of CRC-16/CCITT, polynomial 0x1021

HEADER_BYTES = 3
CHUNK_BYTES = 128  # the longest tail: one unacknowledged chunk fits every port's receive buffer
STAMP_WORDS = 4
REQUEST_WORDS = 2 + RECORD_WORDS
REQUEST_BYTES = HEADER_BYTES + max(5 * REQUEST_WORDS, 5 * 3 + CHUNK_BYTES) + 2  # a record, or a chunk
BODY_BYTES = max(HEADER_BYTES + 5 * (STAMP_WORDS + OUTPUT_WORDS) + 2, REQUEST_BYTES)  # an attitude is the longest
FRAME_BYTES = 2 * BODY_BYTES + 2
BLOCK_BYTES = 64  # a board writes only whole blocks, which it fills up with FLAG
LABEL_BYTES = 1024  # the most JSON that may follow a table image

# Requests. Each may be repeated without harm.
LISTEN = 0x40
ASK = 0x41
READ = 0x42
WRITE = 0x43
COMMIT = 0x44
ROLLBACK = 0x45
STEP = 0x46
START = 0x47  # this and those that follow are about recordings
STOP = 0x48
LIST = 0x49
FETCH = 0x4A
REMOVE = 0x4B

# Replies, which repeat the request's tag.
DONE = 0x60
ABOUT = 0x61
STEPPED = 0x62
RECORDER = 0x63

# Streams.
SAMPLE = 0x70
ATTITUDE = 0x71
END = 0x72
PIECE = 0x73

# Words of the stamp that opens a streamed message.
SEQUENCE = 0
INDEX = 1
SECONDS = 2
MICROS = 3
COUNT_MASK = 0x3FFFFFFF  # counters and checksums stay small integers on the board

# Bits of LISTEN's streams.
SAMPLES = 1
ATTITUDES = 2
PIECES = 8  # of the stretch of a recording that the last FETCH named

# Sources of READ.
TABLES = 0  # the active slot's image and label, as they were read from flash
TEXT = 1  # lines: firmware version, board, MicroPython's version, sensors, fault, then remarks

# Codes of DONE.
OK = 0
BAD_REQUEST = 1
DAMAGED = 2
OTHER_FORMAT = 3
OTHER_SENSORS = 4
STORAGE_FAILED = 5
NO_MEMORY = 6
REFUSED = 7  # the tail says why
