"""What a board says of itself."""

import json
import math
from dataclasses import dataclass
from itertools import count
from typing import Any

from hebbfuse.board.connection import Connection
from hebbfuse.board.messages import Message
from hebbfuse.core.alignment import Alignment
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.frames import FRAMES
from hebbfuse_protocol import output, wire

SKIPPED = {
    wire.DAMAGED: "one of the two stored sets of tables is damaged and is ignored",
    wire.OTHER_FORMAT: "tables of another format version are ignored; learn and flash them again",
    wire.OTHER_SENSORS: "tables learned for other sensors are ignored",
}


@dataclass(frozen=True)
class Info:
    """A board's state.

    Attributes:
        sensors: the chips and their ranges; "" when there are none, or the user's program supplies the samples.
        fault: why no sensors were found, or why the log to be played does not suit the model; else "".
        notes: where the chips were found, and other remarks.
        model: the name that the active tables were flashed under; "" for the blank model.
        label: all that was stored beside those tables.
        frame: the earth frame that they ask for.
        generation: rises by one at each flash or rollback.
        scales: nrad/s, µm/s² and pT in one count of the sensors.
        free_bytes: of the heap, when the link started or the tables last changed.
        playback: this is a virtual board that plays a log.
        mag_sign_known: the driver vouches that the compass's field is not reversed.
        flags: the names of the estimator's status bits that are set.
        load: the share of the last quarter second for which the loop was busy; None if the board does not measure it.
        alignment: the vehicle's axes, in which the board gives its outputs; None for the gyro's.
        declination_deg: what the board allows for, be it a declination or a zero of the heading.
    """

    firmware: str
    board: str
    micropython: str
    sensors: str
    fault: str
    notes: tuple[str, ...]
    model: str
    label: dict[str, Any]
    frame: str
    generation: int
    image_version: int
    image_bytes: int
    scales: tuple[int, int, int]
    free_bytes: int
    bus_errors: int
    playback: bool
    mag_sign_known: bool = False
    flags: tuple[str, ...] = ()
    load: float | None = None
    alignment: Alignment | None = None
    declination_deg: float = 0.0


def read_info(connection: Connection) -> Info:
    """Ask a board."""
    about = connection.request(wire.ASK)
    text = read_bytes(connection, wire.TEXT).decode(errors="replace")
    firmware, board, micropython, sensors, fault, *notes = text.split("\n")
    label = parse_label(read_bytes(connection, wire.TABLES, about.image_bytes))
    if about.skipped in SKIPPED:
        notes.append(SKIPPED[about.skipped])
    frame = FRAMES[about.frame % len(FRAMES)]
    return Info(
        firmware=firmware,
        board=board,
        micropython=micropython,
        sensors=sensors,
        fault=fault,
        notes=tuple(notes),
        model=str(label.get("name", "unnamed")) if about.stored_bytes else "",
        label=label,
        frame=frame,
        generation=about.generation,
        image_version=about.image_version,
        image_bytes=about.image_bytes,
        scales=tuple(about.scales),
        free_bytes=about.free_bytes,
        bus_errors=about.bus_errors,
        playback=bool(about.playback),
        mag_sign_known=bool(about.mag_sign_known),
        flags=tuple(output.status_names(about.status)),
        load=about.load / 1000 if about.load >= 0 else None,
        alignment=Alignment.of_mounting(list(about.mounting), frame) if any(about.mounting) else None,
        declination_deg=round((180 - math.degrees(about.heading_offset / output.ANGLE_ONE)) % 360 - 180, 2),
    )


def parse_label(text: bytes) -> dict[str, Any]:
    """The JSON object that follows a table image; empty if another program put something else there."""
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        return {}


def read_bytes(connection: Connection, source: int, start: int = 0) -> bytes:
    """All of one of READ's sources, from `start` on."""
    data = b""
    for offset in count(start, wire.CHUNK_BYTES):
        reply = connection.request(wire.READ, source=source, offset=offset)
        if reply.code != wire.OK:
            raise HebbfuseError("the board cannot read its own flash; reset it, or run `hebbfuse install` again")
        data += reply.tail
        if len(reply.tail) < wire.CHUNK_BYTES:
            break
    return data


def time_s(message: Message) -> float:
    """The time of a stamped message: since the board started, or in playback the log's own."""
    return (message.seconds * 1_000_000 + message.micros) / 1e6
