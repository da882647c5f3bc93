"""Putting tables on a board, and taking them back."""

import json
from binascii import crc32
from collections.abc import Callable
from dataclasses import asdict

from hebbfuse.board.connection import Connection, LinkLost
from hebbfuse.board.info import Info, read_bytes, read_info
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.model import Model
from hebbfuse_firmware.store import SLOTS
from hebbfuse_protocol import image, layout, wire

Progress = Callable[[int, int], object]  # bytes done, bytes in all
NAME_CHARS = 40
KEPT = "The old tables are still running"
REFUSALS = {
    wire.BAD_REQUEST: "the board did not accept the upload; run `hebbfuse install`, then flash again",
    wire.DAMAGED: "the tables arrived damaged; check the cable and flash again",
    wire.OTHER_FORMAT: "the tables are of another format version than the firmware; run `hebbfuse install`",
    wire.OTHER_SENSORS: "the tables were learned for other sensors or ranges; `hebbfuse record` and learn again",
    wire.STORAGE_FAILED: f"the board could not write {' or '.join(SLOTS)}; free some of its filesystem and flash again",
    wire.NO_MEMORY: "the board has too little free memory for an upload; reset it and flash again",
}


def slot_body(model: Model, name: str, playback: bool = False) -> bytes:
    """The image, and a label that says how values become its counts and, for playback, which logs it suits."""
    label: dict[str, object] = {"name": name[:NAME_CHARS], "quantiser": asdict(model.quantiser)}
    if model.up_axis == ("z" if model.frame == "ned" else "-z"):  # MAVLink needs to know which way is up
        label["inverted"] = True
    if playback:
        label |= {"sensors": model.sensors, "compass": bool(model.image[layout.HAS_COMPASS])}
    text = json.dumps(label, separators=(",", ":")).encode()
    if len(text) > wire.LABEL_BYTES:
        raise HebbfuseError("the model's name and column titles are too long for the board; shorten them")
    return model.image.astype("<i4").tobytes() + text + b" " * (-len(text) % 4)


def check_fit(model: Model, info: Info) -> None:
    """Refuse, with the reason, tables that the board would refuse."""
    version = int(model.image[image.VERSION])
    if (version, model.image.nbytes) != (info.image_version, info.image_bytes):
        raise HebbfuseError(
            f"the model's tables have format {version} ({model.image.nbytes} bytes) and the firmware runs format "
            f"{info.image_version} ({info.image_bytes} bytes); run `hebbfuse install`, which keeps its tables"
        )
    if info.playback or model.sensors == info.sensors:
        return
    if not model.sensors:
        raise HebbfuseError(
            "this model was learned from another system's log, whose values were already scaled and rotated, so it "
            f"does not suit the raw counts of this board's {info.sensors}. Run `hebbfuse record` and learn from that. "
            "The model still serves `hebbfuse sim --log`, and samples that your own program supplies"
        )
    found = info.sensors or f"none ({info.fault or 'its program supplies the samples'})"
    raise HebbfuseError(
        f"this model was learned for other sensors or ranges: {model.sensors}. The board has {found}. "
        "Run `hebbfuse record` on this board and learn from that"
    )


def frame_for(model: Model, info: Info, asked: str | None) -> str:
    """A controller's signs depend on the earth frame, so a board keeps its own unless the user chose another."""
    in_use = info.model or info.alignment
    return asked or (info.frame if in_use and not model.frame_chosen else model.frame)


def flash(
    connection: Connection, model: Model, name: str, progress: Progress | None = None, frame: str | None = None
) -> bool:
    """Upload, activate and read back a model's tables. False if the board already ran them."""
    info = read_info(connection)
    check_fit(model, info)
    if (frame := frame_for(model, info, frame)) != model.frame:
        model = model.in_frame(frame)
    body = slot_body(model, name, info.playback)
    if info.label == json.loads(body[info.image_bytes :]) and read_bytes(connection, wire.TABLES) == body:
        return False  # writing them again would cost the tables that a rollback returns to
    try:
        for offset in range(0, len(body), wire.CHUNK_BYTES):
            chunk = body[offset : offset + wire.CHUNK_BYTES]
            _accept(connection.request(wire.WRITE, chunk, total_bytes=len(body), offset=offset).code)
            if progress:
                progress(offset + len(chunk), len(body))
    except LinkLost as error:
        raise LinkLost(f"{error}. Nothing was stored, and the old tables are untouched") from error
    generation = info.generation + 1
    try:
        crc = crc32(body, generation) & wire.COUNT_MASK
        _accept(connection.request(wire.COMMIT, generation=generation, crc=crc).code)
        if any(read_bytes(connection, wire.TABLES) == body for _attempt in range(2)):
            return True
    except LinkLost as error:
        raise LinkLost(f"{error}. It holds the old tables or the new; `hebbfuse info` says which") from error
    raise HebbfuseError("the tables read back differently from how they were sent; flash again")


def rollback(connection: Connection) -> None:
    """Return to the tables that ran before the last flash or rollback."""
    generation = connection.request(wire.ASK).generation
    if not generation:
        raise HebbfuseError("there is nothing to roll back: this board has only the blank model")
    _accept(connection.request(wire.ROLLBACK, generation=generation + 1).code)


def _accept(code: int) -> None:
    if code != wire.OK:
        raise HebbfuseError(f"{REFUSALS.get(code, REFUSALS[wire.BAD_REQUEST])}. {KEPT}")
