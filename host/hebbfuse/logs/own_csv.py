"""hebbfuse's own CSV: a few lines that start with #, then titles and rows."""

import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, fields
from typing import IO, Self
from urllib.parse import quote, unquote

import numpy as np
import polars as pl

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log, Units
from hebbfuse.io.files import PathLike, atomic_path, check_output, naming_when_full
from hebbfuse.io.tabular import csv_header, csv_rows, open_output
from hebbfuse.logs import units
from hebbfuse.logs.titles import SENSORS

VERSION = 1
ROWS_A_WRITE = 100_000
_FORMAT = "hebbfuse_log"
_EXTRA_UNITS = {"current": " (A)", "temperature": " (degC)", "speed": " (m/s)", "airspeed": " (m/s)"}


@dataclass(frozen=True)
class Preamble:
    """What the lines above the titles say."""

    units: Units
    sensors: str
    mag_sign_known: bool


def read_preamble(lines: Sequence[str]) -> Preamble | None:
    """None unless the lines are those of hebbfuse's own CSV."""
    entries = dict(re.findall(r'(?m)^"?# (\w+): ([^,;\t"\n]*)', "\n".join(lines)))
    if _FORMAT not in entries:
        return None
    if entries[_FORMAT].strip() != str(VERSION):
        raise HebbfuseError(
            f"it is in log format {entries[_FORMAT]}, and this hebbfuse reads {VERSION}; update hebbfuse"
        )
    worths = {each.name: _positive(each.name, entries[each.name]) for each in fields(Units) if each.name in entries}
    return Preamble(
        Units(**worths), unquote(entries.get("sensors", "").strip()), "yes" in entries.get("mag_sign_known", "")
    )


def _positive(name: str, text: str) -> float:
    value = pl.Series([text.strip()]).cast(pl.Float64, strict=False)[0]
    if value is None or not 1e-12 < value < 1e12:
        raise HebbfuseError(f'its line "# {name}: {text}" must hold a positive number')
    return value


class LogWriter:
    """Writes a log as its rows arrive. Whatever has been appended is in the file, however the program ends.

    The file is created or replaced by the first `append`, whose Log also sets the channels and units.
    """

    def __init__(self, path: PathLike) -> None:
        check_output(path)
        self.rows = 0
        self._path = path
        self._file: IO[bytes] | None = None
        self._titles: list[str] = []

    def append(self, log: Log) -> None:
        with naming_when_full(self._path):
            self._append(log)

    def _append(self, log: Log) -> None:
        columns = _columns(log)
        if self._file is None:
            self._titles = list(columns)
            self._file = open_output(self._path)
            self._file.write(_preamble(log) + csv_header(columns))
        if list(columns) != self._titles:
            raise HebbfuseError("every part of a log must have the same channels and units as the first")
        for start in range(0, len(log), ROWS_A_WRITE):
            self._file.write(csv_rows(_shortest(values[start : start + ROWS_A_WRITE]) for values in columns.values()))
        self._file.flush()
        self.rows += len(log)

    def close(self) -> None:
        if self._file:
            with naming_when_full(self._path):
                self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def write_log(log: Log | Iterable[Log], path: PathLike) -> int:
    """Write a log, or its consecutive chunks, as hebbfuse's CSV, atomically. Returns the count of rows."""
    with atomic_path(path) as scratch, closing(LogWriter(scratch)) as writer:
        for chunk in [log] if isinstance(log, Log) else log:
            writer.append(chunk)
        if not writer.rows:
            raise HebbfuseError("the log has no rows to write")
    return writer.rows


def _preamble(log: Log) -> bytes:
    entries = {
        _FORMAT: VERSION,
        "sensors": quote(log.sensors, safe=" /:()+=@±°"),
        **asdict(log.units),
        "mag_sign_known": "yes" if log.mag_sign_known else None,
    }
    return "".join(f"# {name}: {value}\n" for name, value in entries.items() if value).encode()


def _columns(log: Log) -> dict[str, Floats]:
    columns = {"t (s)": log.t_s}
    for sensor, worth in zip(SENSORS, asdict(log.units).values(), strict=True):
        if (values := getattr(log, sensor)) is not None:
            unit = f" ({units.name_of(sensor, worth) or 'counts'})" if worth else ""
            columns |= {f"{sensor[0]}{axis}{unit}": values[:, index] for index, axis in enumerate("xyz")}
    return columns | {name + _EXTRA_UNITS.get(name, ""): values for name, values in log.extras.items()}


def _shortest(values: Floats) -> pl.Series:
    """Counts are written without a decimal point."""
    series = pl.Series(np.asarray(values, float), nan_to_null=True)
    whole = series.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.Float64).equals(series) else series
