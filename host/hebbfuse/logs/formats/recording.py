"""A recording that a board made in its own store, as `hebbfuse_protocol.pages` lays it out."""

import json
from binascii import crc_hqx
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log
from hebbfuse.core.records import log_of_records, units_of_scales
from hebbfuse.logs.formats.libraries import check_size
from hebbfuse.logs.options import Options
from hebbfuse.logs.rows import join
from hebbfuse_protocol import pages, record, wire
from hebbfuse_protocol.pages import PAGE_BYTES

MAX_FILE_BYTES = 200_000_000  # a day of quiet flight
PAGES_A_CHUNK = 256
ENDINGS = {
    0: "the power was cut, or the board was reset",
    pages.STOPPED: "it was stopped",
    pages.TIME_UP: "its time was up",
    pages.STORE_FULL: "the store was full",
}

_MASKED = [word for word in range(record.RECORD_WORDS) if not pages.ALWAYS >> word & 1]
# Which words a row has a change for, by its mask.
_CHANGED = np.ones((1 << len(_MASKED), record.RECORD_WORDS), bool)
_CHANGED[:, _MASKED] = np.arange(len(_CHANGED))[:, None] >> np.arange(len(_MASKED)) & 1
_CHANGED[:, record.FRESH] = False
_ROW_LENGTHS = dict(enumerate((1 + _CHANGED.sum(axis=1)).tolist()))


def is_sound(page: bytes) -> bool:
    return len(page) == PAGE_BYTES and not crc_hqx(page, wire.CRC_START)


class StoredRecording:
    """The bytes of a recording. A last page that a power cut left unfinished does not count.

    Attributes:
        damaged: how many pages cannot be read, of those that `logs` has passed.
    """

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.pages = len(data) // PAGE_BYTES
        self.damaged = 0
        title, _, text = data[:PAGE_BYTES].partition(b"\n")
        version = title.removeprefix(pages.TITLE.encode())
        if version.isdigit() and len(version) < 5 and int(version) > pages.RECORDING_VERSION:
            raise HebbfuseError(
                f"it has recording format {int(version)}, and this hebbfuse reads {pages.RECORDING_VERSION}; "
                "update hebbfuse"
            )
        try:
            about = json.loads(text.partition(b"\0")[0] if is_sound(self._page(0)) else b"")
            self._facts = units_of_scales(*about["scales"]), str(about["sensors"]), bool(about["mag_sign_known"])
        except (ValueError, KeyError, TypeError) as error:
            raise HebbfuseError("its first page, which names the sensors, is cut short or damaged") from error

    @property
    def ending(self) -> str:
        """Why the recording ended."""
        last = self._page(self.pages - 1)
        return ENDINGS.get(last[pages.ENDING] if is_sound(last) else -1, "its last page is damaged")

    def logs(self) -> Iterator[Log]:
        """Consecutive chunks, none of them empty."""
        self.damaged, latest_us = 0, 0
        for first in range(1, self.pages, PAGES_A_CHUNK):
            parts = []
            for index in range(first, min(first + PAGES_A_CHUNK, self.pages)):
                try:
                    t_us, records = _rows(self._page(index), latest_us)
                except ValueError:
                    self.damaged += 1
                    continue
                if len(t_us):
                    parts.append((t_us, records))
                    latest_us = t_us[-1]
            if parts:
                t_us, records = map(np.concatenate, zip(*parts, strict=True))
                yield log_of_records(t_us / 1e6, records, *self._facts)

    def _page(self, index: int) -> bytes:
        return self._data[index * PAGE_BYTES : (index + 1) * PAGE_BYTES]


def read(path: Path, options: Options) -> Log:
    """A file that was copied from a board or its card."""
    check_size(path, MAX_FILE_BYTES)
    if options.imu not in (None, 1) or options.compass not in (None, 0, 1):
        raise HebbfuseError("it has one IMU and at most one compass; leave out --imu and --compass")
    recording = StoredRecording(path.read_bytes())
    if not (chunks := list(recording.logs())):
        raise HebbfuseError("it holds no samples")
    log = join(chunks)
    notes = (f"left out {recording.damaged} damaged pages, of under a second each",) if recording.damaged else ()
    return replace(log, mag=None if options.compass == 0 else log.mag, notes=notes)


def _rows(page: bytes, earliest_us: int) -> tuple[np.ndarray, np.ndarray]:
    """Times in microseconds, and records. Raises ValueError for a damaged page."""
    if not is_sound(page):
        raise ValueError
    values = _varints(page[: int.from_bytes(page[pages.USED : pages.ENDING])])
    if not len(values):
        return values, values
    numbers, starts, at = values.tolist(), [], 2
    while at < len(numbers) and numbers[at] in _ROW_LENGTHS:
        starts.append(at)
        at += _ROW_LENGTHS[numbers[at]]
    if at != len(numbers) or not starts:
        raise ValueError
    masks = values[starts]
    changes = np.zeros((len(starts), record.RECORD_WORDS), np.int64)
    changes[_CHANGED[masks]] = np.delete(values, [0, 1, *starts])
    records = changes.cumsum(axis=0)
    records[:, record.FRESH] = masks & pages.FRESH_BIT != 0
    t_us = numbers[0] * 1_000_000 + numbers[1] + records[:, record.DT_US].cumsum()
    if (np.diff(t_us, prepend=earliest_us) < 0).any():
        raise ValueError
    return t_us, records


def _varints(data: bytes) -> np.ndarray:
    octets = np.frombuffer(data, np.uint8).astype(np.int64)
    if not len(octets):
        return octets
    starts = np.flatnonzero(np.r_[True, octets[:-1] < 0x80])
    places = np.arange(len(octets)) - np.repeat(starts, np.diff(starts, append=len(octets)))
    if places.max() > 4:
        raise ValueError
    zigzag = np.add.reduceat((octets & 0x7F) << (7 * places), starts)
    return (zigzag >> 1) ^ -(zigzag & 1)
