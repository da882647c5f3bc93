"""Telemetry that outlasts a pulled cable, and its forms as text."""

import json
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing

from hebbfuse.board.client import Board
from hebbfuse.board.connection import LinkLost
from hebbfuse.board.info import Info
from hebbfuse.board.telemetry import Telemetry

LONGEST_PAUSE_S = 1.0


def follow(
    board: Board,
    rate_hz: float | None = None,
    frame: str | None = None,
    *,
    patience_s: float = float("inf"),
    on_loss: Callable[[LinkLost], object] = lambda _error: None,
    on_return: Callable[[Info], object] = lambda _info: None,
) -> Generator[Telemetry, None, None]:
    """`board.telemetry`, reconnecting whenever the board comes back within `patience_s`."""
    returned, heard = False, time.monotonic()
    while True:
        try:
            if returned:
                on_return(board.info())
            with closing(board.telemetry(rate_hz, frame)) as attitudes:
                for attitude in attitudes:
                    yield attitude
                    heard = time.monotonic()
            return
        except LinkLost as error:
            if time.monotonic() - heard > patience_s:
                raise
            on_loss(error)
            board.reconnect(patience_s)
            returned = True


def paced(attitudes: Iterable[Telemetry]) -> Iterator[Telemetry]:
    """Playback, slowed to the log's own speed. Long gaps are skipped."""
    offset_s = -float("inf")
    for attitude in attitudes:
        wait_s = attitude.t_s + offset_s - time.monotonic()
        if abs(wait_s) > LONGEST_PAUSE_S:
            offset_s = time.monotonic() - attitude.t_s
        elif wait_s > 0:
            time.sleep(wait_s)
        yield attitude


def source_of(info: Info) -> str:
    """Where a board's samples come from."""
    return info.sensors or ("playback" if info.playback else "the board's own program")


def as_json(attitude: Telemetry) -> str:
    """One JSON object, with the digits that `replay` writes."""
    return json.dumps(
        {
            "t": attitude.t_s,
            **dict(zip(("qw", "qx", "qy", "qz"), _short(attitude.quaternion, 7), strict=True)),
            **dict(zip(("roll", "pitch", "yaw"), _short(attitude.euler_deg, 3), strict=True)),
            "tilt_sd_deg": round(attitude.tilt_sd_deg, 2),
            "heading_sd_deg": round(attitude.heading_sd_deg, 2),
            "status": attitude.status,
            "flags": attitude.flags,
            "frame": attitude.frame,
            "index": attitude.index,
            "rate_rad_s": _short(attitude.rate_rad_s, 5),
            "linear_m_s2": _short(attitude.linear_m_s2, 3),
            "cue_deg": _short(attitude.cue_deg, 2),
            "hypotheses": [_short(hypothesis, 2) for hypothesis in attitude.hypotheses],
            "motion": attitude.motion,
            "motion_weights": _short(attitude.motion_weights, 2),
            "lost": attitude.lost,
        }
    )


def _short(values: Iterable[float], decimals: int) -> list[float]:
    return [round(value, decimals) + 0.0 for value in values]


def as_line(attitude: Telemetry) -> str:
    """One line for a person or for grep."""
    roll, pitch, yaw = attitude.euler_deg
    return (
        f"t {attitude.t_s:9.3f}  roll {roll:7.2f}  pitch {pitch:6.2f}  yaw {yaw:7.2f}  {attitude.frame}  "
        f"lost {attitude.lost}  {attitude.motion:10}  {' '.join(attitude.flags) or 'ok'}"
    )
