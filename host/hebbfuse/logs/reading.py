"""Telling a log's format from its content, and handing it to that format's reader."""

import gzip
import importlib
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

import numpy as np

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log
from hebbfuse.io.files import PathLike
from hebbfuse.io.model_mark import starts_as_model
from hebbfuse.io.tabular import open_table
from hebbfuse.logs.options import Keywords, Options
from hebbfuse.logs.rows import join, without_empty_channels
from hebbfuse.logs.sensor_columns import imu_titles
from hebbfuse.logs.text import stream_table
from hebbfuse_protocol.pages import TITLE

_HEAD_BYTES = 4096
# The module under formats/, by how a file starts.
_FORMATS = {
    "recording": TITLE.encode() + rb"\d+\n",
    "px4": rb"ULog\x01\x12\x35",
    "ardupilot": rb"\xa3\x95\x80|FMT, ?128,",
    "ros": rb"#ROSBAG V|\x89MCAP|SQLite format 3\0",
    "folder": rb"PK(\x03\x04|\x05\x06)",
    "blackbox": rb".*H Product:Blackbox flight data recorder by Nicholas Sherlock",
    "tlog": rb"\0[\x04-\x0e].{6}[\xfd\xfe]",  # microseconds since 1970, then a MAVLink packet
}


def read_log(path: PathLike, **options: Unpack[Keywords]) -> Log:
    """Read a whole log in any supported format.

    Args:
        path: a file, or a folder or zip with one file a sensor.
        columns: a name for each column of a text file, in place of its titles, such as "t:ms,accel,gyro,skip,mag".
        rate_hz: rows a second, for a text file with no time column.
        imu, compass, flight: which to use where there are several, counted from 1. Compass 0 is none.
    """
    return without_empty_channels(join(_chunks(Path(path), Options(**options), limited=True)))


def stream_log(path: PathLike, **options: Unpack[Keywords]) -> Iterator[Log]:
    """Read a log as consecutive chunks, with the keywords of `read_log`. A text file may be of any length.

    Every chunk has rows, and the same channels, even those that are still all NaN. The last has all the notes.
    """
    return _chunks(Path(path), Options(**options), limited=False)


def files_within(path: PathLike) -> list[Path]:
    """The files that a log is read from, if it is a folder."""
    folder = Path(path)
    if not folder.is_dir():
        return []
    if _format(folder) == "ros":
        return list(folder.iterdir())
    from hebbfuse.logs.formats.folder import tables_in

    return list(tables_in(folder))


def _chunks(path: Path, options: Options, limited: bool) -> Iterator[Log]:
    rows = 0
    try:
        for chunk in _read(path, options, limited):
            rows += len(chunk)
            if len(chunk):
                yield chunk
        if not rows:
            raise HebbfuseError("it has no row with both a time and a gyro sample")
    except HebbfuseError as error:
        raise error if str(error).startswith(str(path)) else HebbfuseError(f"{path}: {error}") from None


def _read(path: Path, options: Options, limited: bool) -> Iterator[Log]:
    name = _format(path)
    if options.flight not in (None, 1) and name != "blackbox":
        raise HebbfuseError("only a blackbox file holds several flights; leave out --flight")
    if not name:
        with open_table(path, options.titles, imu_titles) as table:
            yield from stream_table(table, options, limited)
        return
    if (options.columns or options.rate_hz) and name != "folder":
        raise HebbfuseError("this format names its channels and has times; leave out --columns and --rate")
    with np.errstate(all="ignore"):  # damaged bytes make any float at all
        log = importlib.import_module(f"hebbfuse.logs.formats.{name}").read(path, options)
    yield log


def _format(path: Path) -> str:
    """The name of the format's module; "" for a table of text."""
    if path.is_dir():
        return "ros" if (path / "metadata.yaml").exists() else "folder"
    if not path.is_file():  # a pipe can be read only once
        return ""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if starts_as_model(head):
        raise HebbfuseError("it is a model, and a log is needed here")
    if not head.startswith(b"\x1f\x8b"):
        return _format_of(head) or ("tlog" if head and path.suffix.lower() == ".tlog" else "")
    try:
        with gzip.open(path) as unpacked:
            inner = _format_of(unpacked.read(100))
    except (EOFError, zlib.error, gzip.BadGzipFile):
        return ""  # the table's reader says what is wrong
    if inner:
        raise HebbfuseError("only text is read from a gzip file; unpack it first")
    return ""


def _format_of(head: bytes) -> str:
    return next((name for name, start in _FORMATS.items() if re.match(start, head, re.DOTALL)), "")
