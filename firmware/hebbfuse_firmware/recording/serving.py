"""The host's requests about recordings."""

from __future__ import annotations

import os
from array import array
from typing import TYPE_CHECKING

from hebbfuse_firmware import framing
from hebbfuse_firmware.framing import copy, pack
from hebbfuse_firmware.recording import shelf
from hebbfuse_firmware.store import ARMED_FILE
from hebbfuse_protocol import pages, wire

if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from hebbfuse_firmware.link import Link
    from hebbfuse_firmware.recording.recorder import Recorder

PIECES_A_TURN = 4
turns = 0  # that this module has had


def serve(link: Link, kind: int, words: array) -> None:
    """Answer with the recorder's state, or with the reason for a refusal."""
    global turns
    port = link.port
    try:
        if not link.fusion:
            raise OSError("only a board that runs a `Fusion` on its sensors can record")
        turns += 1
        recorder: Any = turns > 1 and link.fusion.recorder
        if turns <= 2:  # loading this module, and then the recorder, each take as long as an erase
            link.request = kind
            return
        if kind != wire.LIST and words[0] != recorder.tag:  # a repeat finds its work done
            _obey(link, recorder, kind, words)
            recorder.tag = words[0]
        state, text = _state(recorder, words[1] if kind == wire.LIST else None), recorder.fault
        end = pack(port.body, wire.RECORDER, words, state, len(state))
    except (OSError, ValueError) as error:
        end, text = port.done(wire.REFUSED), str(error)
    tail = text.encode()
    port.send(copy(port.body, end, tail, 0, min(len(tail), wire.CHUNK_BYTES)))


def _obey(link: Link, recorder: Recorder, kind: int, words: array) -> None:
    if kind == wire.START:
        start = recorder.start_at_power_up if words[2] else recorder.start
        start(words[1] / 1000 or None)
    elif kind == wire.STOP:
        recorder.finish(pages.STOPPED)
        if words[1] and ARMED_FILE in os.listdir():
            os.remove(ARMED_FILE)
    elif recorder.running:
        raise OSError("a recording is under way; try again once it has ended")
    else:
        path = shelf.paths().get(words[1])
        if not path or os.stat(path)[6] != words[2]:
            raise OSError("that recording has gone or changed; try again")
        if recorder.steps:
            recorder.steps.close()
        if kind == wire.REMOVE:
            os.remove(path)
        else:
            recorder.steps, recorder.due = _send(link, path, words[3], words[4]), True


def _state(recorder: Recorder, after: int | None) -> array:
    """With the first recording whose number is above `after`. Surveying the store takes long, so only LIST does."""
    number = size_bytes = room_bytes = on_card = 0
    if after is not None:
        paths = shelf.paths()
        number = min([each for each in paths if each > after] or [0])
        if number:
            size_bytes = os.stat(paths[number])[6]
        else:
            on_card = shelf.has_card()
            room_bytes = max(shelf.room_bytes(on_card), 0)
    row_us = recorder.averaged * recorder.fusion.period_us
    return array("i", (recorder.running, ARMED_FILE in os.listdir(), row_us, on_card, room_bytes, number, size_bytes))


def _send(link: Link, path: str, start: int, end: int) -> Iterator[bool]:
    """Stream a stretch of a file while a host listens for it. END is repeated until that host has heard it."""
    port, piece, offset = link.port, bytearray(wire.CHUNK_BYTES), array("i", (start,))
    try:
        with open(path, "rb") as file:
            file.seek(start)
            while offset[0] < end or link.schedule[framing.STREAMS] & wire.PIECES:
                yield True
                for _ in range(PIECES_A_TURN):
                    if not (link.schedule[framing.STREAMS] & wire.PIECES and link.heard()):
                        break
                    if offset[0] < end:
                        size = file.readinto(piece)
                        at = pack(port.body, wire.PIECE, link.schedule, offset, 1)
                        link.credit_bytes -= port.send(copy(port.body, at, piece, 0, size))
                        offset[0] += wire.CHUNK_BYTES
                    else:
                        port.send(pack(port.body, wire.END, link.schedule, offset, 0))
                        link.credit_bytes = 0
    except (OSError, MemoryError) as error:
        link.fusion.recorder.fault = "the recording could not be read (" + repr(error) + "); check the store"
