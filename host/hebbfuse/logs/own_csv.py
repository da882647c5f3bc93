"""hebbfuse's own CSV: a few lines that start with #, then titles and rows."""

import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import IO, Self
from urllib.parse import quote, unquote

import numpy as np
import polars as pl

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log, Place, Units
from hebbfuse.io.files import PathLike, atomic_path, check_table_output, naming_when_full
from hebbfuse.io.tabular import csv_header, csv_rows, open_output
from hebbfuse.logs import units
from hebbfuse.logs.titles import SENSORS

VERSION = 1
ROWS_A_WRITE = 100_000
_FORMAT = "hebbfuse_log"
_RANGES = {each.name: (1e-12, 1e12) for each in fields(Units)}
_RANGES |= {"latitude_deg": (-90, 90), "longitude_deg": (-180, 180), "year": (1900, 2200)}
_EXTRA_UNITS = {"current": " (A)", "temperature": " (degC)", "speed": " (m/s)", "airspeed": " (m/s)"}


@dataclass(frozen=True)
class Preamble:
    """What the lines above the titles say."""

    units: Units
    sensors: str
    mag_sign_known: bool
    calibrated: frozenset[str]
    place: Place | None


def is_board_recording(path: PathLike) -> bool:
    """Whether a file starts as one that `record` or `pull` wrote."""
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return bool(re.match(rf"# {_FORMAT}: \d+\s+# sensors: ".encode(), file.read(64)))


def read_preamble(lines: Sequence[str]) -> Preamble | None:
    """None unless the lines are those of hebbfuse's own CSV."""
    entries = dict(re.findall(r'(?m)^"?# (\w+): ([^,;\t"\n]*)', "\n".join(lines)))
    if _FORMAT not in entries:
        return None
    if entries[_FORMAT].strip() != str(VERSION):
        raise HebbfuseError(
            f"it is in log format {entries[_FORMAT]}, and this hebbfuse reads {VERSION}; update hebbfuse"
        )
    numbers = {name: _number(name, text) for name, text in entries.items() if name in _RANGES}
    worths, place = ({each.name: numbers.get(each.name) for each in fields(kind)} for kind in (Units, Place))
    return Preamble(
        Units(**worths),
        unquote(entries.get("sensors", "").strip()),
        "yes" in entries.get("mag_sign_known", ""),
        frozenset(entries.get("calibrated", "").split()).intersection(SENSORS),
        Place(**place) if {"latitude_deg", "longitude_deg"} <= numbers.keys() else None,  # type: ignore[arg-type]
    )


def _number(name: str, text: str) -> float:
    value = pl.Series([text.strip()]).cast(pl.Float64, strict=False)[0]
    least, most = _RANGES[name]
    if value is None or not least <= value <= most:
        raise HebbfuseError(f'its line "# {name}: {text}" must hold a number from {least:g} to {most:g}')
    return value


class LogWriter:
    """Writes a log as its rows arrive. Whatever has been appended is in the file, however the program ends.

    The file is created or replaced by the first `append`, whose Log also sets the channels and units.
    """

    def __init__(self, path: PathLike) -> None:
        check_table_output(path)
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
    places = []
    with atomic_path(path) as scratch:
        with closing(LogWriter(scratch)) as writer:
            for chunk in [log] if isinstance(log, Log) else log:
                writer.append(chunk)
                places.append(chunk.place)
        if not writer.rows:
            raise HebbfuseError("the log has no rows to write")
        if places[-1] and not places[0] and scratch.is_file():  # the first fix came after the first lines were written
            _put_in_front(scratch, _lines(asdict(places[-1])))
    return writer.rows


def _put_in_front(path: PathLike, lines: bytes) -> None:
    """This serves a gzip file too, which may consist of several in a row."""
    with atomic_path(path) as scratch:
        with open_output(scratch) as front:
            front.write(lines)
        with open(scratch, "ab") as whole, open(path, "rb") as rest:
            shutil.copyfileobj(rest, whole)


def _preamble(log: Log) -> bytes:
    entries = {
        _FORMAT: VERSION,
        "sensors": quote(log.sensors, safe=" /:()+=@±°"),
        **asdict(log.units),
        "mag_sign_known": "yes" if log.mag_sign_known else None,
        "calibrated": " ".join(sensor for sensor in SENSORS if sensor in log.calibrated),
    }
    return _lines(entries | (asdict(log.place) if log.place else {}))


def _lines(entries: Mapping[str, object]) -> bytes:
    return "".join(f"# {name}: {value}\n" for name, value in entries.items() if value not in (None, "")).encode()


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
