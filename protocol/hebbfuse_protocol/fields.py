"""The words of each message, in order, with their counts. The firmware addresses the same words by position."""

from hebbfuse_protocol import wire
from hebbfuse_protocol.output import OUTPUT_WORDS
from hebbfuse_protocol.record import RECORD_WORDS

_STAMP = {"sequence": 1, "index": 1, "seconds": 1, "micros": 1}

FIELDS = {
    wire.LISTEN: {"tag": 1, "streams": 1, "period_us": 1, "credit_bytes": 1},
    wire.ASK: {"tag": 1},
    wire.READ: {"tag": 1, "source": 1, "offset": 1},
    wire.WRITE: {"tag": 1, "total_bytes": 1, "offset": 1},
    wire.COMMIT: {"tag": 1, "generation": 1, "crc": 1},
    wire.ROLLBACK: {"tag": 1, "generation": 1},
    wire.STEP: {"tag": 1, "index": 1, "record": RECORD_WORDS},
    wire.START: {"tag": 1, "duration_ms": 1, "at_power_up": 1},
    wire.STOP: {"tag": 1, "disarm": 1},
    wire.LIST: {"tag": 1, "after": 1},
    wire.FETCH: {"tag": 1, "number": 1, "size_bytes": 1, "start": 1, "end": 1},
    wire.REMOVE: {"tag": 1, "number": 1, "size_bytes": 1},
    wire.DONE: {"tag": 1, "code": 1},
    wire.ABOUT: {"tag": 1}
    | _STAMP
    | {
        "load": 1,
        "status": 1,
        "bus_errors": 1,
        "heading_offset": 1,
        "mounting": 4,
        "playback": 1,
        "mag_sign_known": 1,
        "image_version": 1,
        "image_bytes": 1,
        "frame": 1,
        "generation": 1,
        "stored_bytes": 1,
        "skipped": 1,
        "free_bytes": 1,
        "scales": 3,
    },
    wire.STEPPED: {"tag": 1, "output": OUTPUT_WORDS, "elapsed_us": 1},
    wire.RECORDER: dict.fromkeys(
        ("tag", "running", "armed", "row_us", "on_card", "room_bytes", "number", "size_bytes"), 1
    ),
    wire.SAMPLE: _STAMP | {"record": RECORD_WORDS},
    wire.ATTITUDE: _STAMP | {"output": OUTPUT_WORDS},
    wire.END: _STAMP,
    wire.PIECE: _STAMP | {"offset": 1},
}
