"""Telling a log's format from its content, and handing it to that format's reader."""

from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

from hebbfuse.errors import HebbfuseError
from hebbfuse.files import PathLike
from hebbfuse.log import Log
from hebbfuse.logs.options import Keywords, Options
from hebbfuse.logs.rows import join, without_empty_channels
from hebbfuse.logs.text import stream_table
from hebbfuse.logs.titles import expand_columns
from hebbfuse.tabular import open_table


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


def _chunks(path: Path, options: Options, limited: bool) -> Iterator[Log]:
    rows = 0
    try:
        with open_table(path, expand_columns(options.columns) if options.columns else None) as table:
            for chunk in stream_table(table, options, limited):
                rows += len(chunk)
                if len(chunk):
                    yield chunk
        if not rows:
            raise HebbfuseError("it has no row with both a time and a gyro sample")
    except HebbfuseError as error:
        raise error if str(error).startswith(str(path)) else HebbfuseError(f"{path}: {error}") from None
