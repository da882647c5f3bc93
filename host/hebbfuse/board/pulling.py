"""Fetching a recording from a board's store. It leaves the board only once its log is verified and on the disk."""

import os
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from hebbfuse.board import recorder
from hebbfuse.board.connection import LinkLost
from hebbfuse.board.flashing import Progress
from hebbfuse.board.recording import RecordingProgress
from hebbfuse.board.telemetry import SampleBatch
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log
from hebbfuse.io.files import PathLike, check_recording_output, naming_when_full
from hebbfuse.logs import stream_log, write_log
from hebbfuse.logs.formats.recording import StoredRecording, is_sound
from hebbfuse_protocol import wire
from hebbfuse_protocol.pages import PAGE_BYTES
from hebbfuse_protocol.wire import CHUNK_BYTES

if TYPE_CHECKING:
    from hebbfuse.board.client import Board

PATIENCE_S = 30.0  # without a single new piece
PIECES_A_PAGE = PAGE_BYTES // CHUNK_BYTES


@dataclass(frozen=True)
class Pulled:
    """What a pull gave.

    Attributes:
        ending: why the recording ended.
        damaged: pages of under a second each that the store has spoiled. They show as gaps.
        remaining: the numbers of the recordings that are still on the board.
    """

    number: int
    samples: RecordingProgress
    ending: str
    damaged: int
    remaining: tuple[int, ...]


def pull(
    board: "Board", path: PathLike, number: int | None, keep: bool, progress: Progress | None, overwrite: bool
) -> Pulled:
    """A recording under way is stopped first. What has arrived waits beside the log, for a later try to resume."""
    check_recording_output(path, overwrite)
    if Path(path).exists() and not Path(path).is_file():
        raise HebbfuseError(f"{path} is not a file, so the log could not be verified there; give a file's name")
    if number is not None:  # a wrong one must not end a recording
        _choose(recorder.read_state(board.connection), number)
    state = recorder.stop(board.connection, disarm=False)
    number = _choose(state, number)
    remaining, part = dict(state.recordings), Path(f"{path}.hfr.part")
    part.touch()
    with naming_when_full(part), part.open("r+b") as file:
        data = _Transfer(board, number, remaining[number], file, progress).run()
    try:
        samples, recording = _write_log(data, path)
    except HebbfuseError as error:
        part.unlink()
        raise HebbfuseError(f"recording {number} stays on the board, since {error}") from error
    part.unlink()
    if not (keep or (recording and recording.damaged)):
        recorder.ask(board.connection, wire.REMOVE, number=number, size_bytes=remaining.pop(number))
    if not (recording and samples.rows):
        others = remaining.keys() - {number}
        advice = f"pull again with --number {max(others)}" if others else "record again"
        raise HebbfuseError(f"recording {number} holds no samples, since it ended within two seconds; {advice}")
    return Pulled(number, samples, recording.ending, recording.damaged, tuple(remaining))


def _choose(state: recorder.RecorderState, number: int | None) -> int:
    if not state.recordings:
        advice = "one starts at its next power-up" if state.armed else "start one with `hebbfuse record --on-board`"
        raise HebbfuseError(f"the board holds no recording; {state.fault or advice}")
    if number is not None and number not in state.recordings:
        raise HebbfuseError(f"the board has no recording {number}; it holds {', '.join(map(str, state.recordings))}")
    return number or max(state.recordings)


def _write_log(data: bytes, path: PathLike) -> tuple[RecordingProgress, StoredRecording | None]:
    """Write the log if there are samples, wait until the disk has it, and read it back."""
    samples = RecordingProgress()
    if len(data) < PAGE_BYTES:
        return samples, None
    recording = StoredRecording(data)
    for log in recording.logs():
        samples.add(SampleBatch(log, 0))
    if samples.rows:
        write_log(recording.logs(), path)
        _sync(Path(path).resolve())
        if _checksum(stream_log(path)) != _checksum(recording.logs()):
            raise HebbfuseError(f"{path} does not read back whole; choose another disk")
    elif recording.damaged:
        raise HebbfuseError("none of its pages can be read")
    return samples, recording


def _sync(path: Path) -> None:
    """The file was renamed into place, so its name is safe only once the folder is."""
    with open(path, "ab") as file:
        os.fsync(file.fileno())
    with suppress(OSError):  # Windows opens no folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _checksum(logs: Iterable[Log]) -> int:
    """Of the gyro's and the accelerometer's rows, however they are split into chunks."""
    crc = 0
    for log in logs:
        crc = zlib.crc32(np.c_[log.gyro, log.accel].tobytes(), crc)
    return crc


class _Transfer:
    """A recording's whole pages, gathered piece by piece in a file that may hold some from an earlier try."""

    def __init__(
        self, board: "Board", number: int, size_bytes: int, file: IO[bytes], progress: Progress | None
    ) -> None:
        self._board, self._file, self._progress = board, file, progress
        self._named = {"number": number, "size_bytes": size_bytes}
        self._data = bytearray(size_bytes - size_bytes % PAGE_BYTES)
        self._missing = np.zeros((size_bytes // PAGE_BYTES, PIECES_A_PAGE), bool)

    def run(self) -> bytes:
        """Pages that fail their checksum are fetched twice, in case the link was at fault."""
        earlier = self._file.read(len(self._data))
        self._missing[:1] = True
        self._gather(None)
        if earlier[:PAGE_BYTES] == self._data[:PAGE_BYTES]:  # the first page tells each recording from any other
            self._data[: len(earlier)] = earlier
        else:
            self._file.truncate(PAGE_BYTES)
        for _ in range(2):
            self._missing[:] = np.reshape([not is_sound(page) for page in self._pages()], (-1, 1))
            self._gather(self._progress)
        return bytes(self._data)

    def _pages(self) -> Iterator[bytes]:
        return (bytes(self._data[at : at + PAGE_BYTES]) for at in range(0, len(self._data), PAGE_BYTES))

    def _gather(self, progress: Progress | None) -> None:
        missing, heard = self._missing.reshape(-1), time.monotonic()
        left = int(missing.sum())
        while left:
            try:
                for _ in self._fetch(missing):
                    left, heard = left - 1, time.monotonic()
                    if progress:
                        progress(len(self._data) - left * CHUNK_BYTES, len(self._data))
                failure = LinkLost("the board sends no more of the recording; reset it")
            except LinkLost as error:
                failure = error
                with suppress(LinkLost):
                    self._board.reconnect(PATIENCE_S)
            if left and time.monotonic() - heard > PATIENCE_S:
                raise LinkLost(f"{failure}. The recording is still on it, and the same command resumes") from failure

    def _fetch(self, missing: np.ndarray) -> Iterator[None]:
        """Ask for the first stretch that is missing, and yield for each new piece."""
        first = int(missing.argmax())
        end = first + int(np.append(missing[first:], False).argmin())
        connection = self._board.connection
        recorder.ask(connection, wire.FETCH, start=first * CHUNK_BYTES, end=end * CHUNK_BYTES, **self._named)
        with closing(connection.stream(wire.PIECES)) as batches:
            for message in chain.from_iterable(batches):
                index = message.offset // CHUNK_BYTES if message.kind == wire.PIECE else -1
                if first <= index < end and missing[index] and len(message.tail) == CHUNK_BYTES:
                    missing[index] = False
                    self._data[message.offset : message.offset + CHUNK_BYTES] = message.tail
                    self._file.seek(message.offset)
                    self._file.write(message.tail)
                    yield
