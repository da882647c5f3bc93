"""Starting and stopping the recordings that a board makes in its own store."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hebbfuse.board.connection import Connection
from hebbfuse.board.messages import Message
from hebbfuse.core.errors import HebbfuseError
from hebbfuse_protocol import wire
from hebbfuse_protocol.pages import LONGEST_S

HEAVY_ROW_BYTES = 18.5  # two for each axis, as under heavy vibration, with a compass and a throttle
LOOK_S = 0.05
PATIENCE_S = 60.0


@dataclass(frozen=True)
class RecorderState:
    """A board's recorder.

    Attributes:
        running: the number of the recording under way, or 0.
        armed: a recording will start at the next power-up.
        rate_hz: of a recording's rows.
        on_card: the next recording goes to an SD card, and not to flash.
        room_bytes: what it may take.
        recordings: the size in bytes of each that the board holds, by its number. The newest has the highest.
        fault: why the last recording failed or could not start, or "".
    """

    running: int
    armed: bool
    rate_hz: float
    on_card: bool
    room_bytes: int
    recordings: dict[int, int]
    fault: str

    @property
    def room_s(self) -> float:
        """How long a recording fits under heavy vibration. Calm samples take half the room."""
        return self.room_bytes / (HEAVY_ROW_BYTES * self.rate_hz)


def ask(connection: Connection, kind: int, **words: Any) -> Message:
    """One request to the recorder. A refusal raises its reason."""
    reply = connection.request(kind, **words)
    if reply.kind == wire.RECORDER:
        return reply
    if reply.code == wire.NO_MEMORY:
        raise HebbfuseError("the board has too little free memory for its recorder; reset it and try again")
    raise HebbfuseError(f"the board refuses: {reply.tail.decode(errors='replace') or 'it cannot read its store'}")


def read_state(connection: Connection) -> RecorderState:
    recordings: dict[int, int] = {}
    while (reply := ask(connection, wire.LIST, after=max(recordings, default=0))).number:
        recordings[reply.number] = reply.size_bytes
    return RecorderState(
        running=reply.running,
        armed=bool(reply.armed),
        rate_hz=1e6 / reply.row_us,
        on_card=bool(reply.on_card),
        room_bytes=reply.room_bytes,
        recordings=recordings,
        fault=reply.tail.decode(errors="replace"),
    )


def start(connection: Connection, seconds: float, at_power_up: bool) -> RecorderState:
    """Returns once the recording's first page is in the store, or the request for one is."""
    if not seconds > 0:
        raise HebbfuseError("the length of a recording must be more than 0 seconds")
    duration_ms = max(round(1000 * seconds), 1) if seconds < LONGEST_S else 0
    number = ask(connection, wire.START, duration_ms=duration_ms, at_power_up=at_power_up).running
    if at_power_up:
        return read_state(connection)
    state = _wait(connection, lambda state: not state.running or bool(state.recordings.get(number)))
    if state.fault:
        raise HebbfuseError(f"on the board, {state.fault}")
    return state


def stop(connection: Connection, disarm: bool) -> RecorderState:
    """Returns once the recording is closed."""
    number = ask(connection, wire.STOP, disarm=disarm).running
    return _wait(connection, lambda state: not number or state.running != number)


def _wait(connection: Connection, is_done: Callable[[RecorderState], bool]) -> RecorderState:
    """A state takes several requests, so only one that was read after the wait is sure to be whole."""
    deadline = time.monotonic() + PATIENCE_S
    while not is_done(read_state(connection)):
        if time.monotonic() > deadline:
            raise HebbfuseError("the board's store does not respond; reset the board, which loses at most two seconds")
        time.sleep(LOOK_S)
    return read_state(connection)
