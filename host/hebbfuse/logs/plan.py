"""Which columns of a table to read, and as what."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.tabular import TableStream
from hebbfuse.io.tabular.table import listed
from hebbfuse.logs import titles
from hebbfuse.logs.options import Options, choose, choose_compass
from hebbfuse.logs.rows import sound
from hebbfuse.logs.titles import SENSORS, Triple

_LATEST_TIME = 1e19  # beyond nanoseconds since 1970
_STATED_RATE = re.compile(r"(?i)(?:sample|sampling|update)[ _]?(?:rate|freq\w*)\W*(?:hz\W*)?(\d+(?:[.,]\d+)?)\s*(k?)")
_HOW_TO_NAME = (
    "Name the columns in order, as in --columns t:ms,accel,gyro,mag,skip (accel, gyro and mag each stand for x, y "
    "and z, and may take a unit, as in gyro:deg/s). With no time column, add the rate, as in --rate 100"
)


@dataclass(frozen=True)
class Time:
    """Where a table's time comes from: a column, perhaps with a second of nanoseconds, or with no column, the rows."""

    columns: tuple[str, ...]
    unit_s: float | None

    def timed(self, block: Mapping[str, Floats]) -> Mapping[str, Floats]:
        """The rows that have a time."""
        if not self.columns or (rows := sound(self.written(block), _LATEST_TIME)).all():
            return block
        return {title: values[rows] for title, values in block.items()}

    def written(self, block: Mapping[str, Floats]) -> Floats:
        whole = block[self.columns[0]]
        return whole + block[self.columns[1]] * 1e-9 if len(self.columns) > 1 else whole


def stack(block: Mapping[str, Floats], triple: Triple) -> Floats:
    return np.column_stack([block[title] for title in triple.titles])


def find_time(table: TableStream, rate_hz: float | None, notes: list[str]) -> Time:
    """The table's best source of time."""
    if rate_hz:
        return Time((), 1 / rate_hz)
    clocks = [table.layout.titles[index] for index, spelling in table.layout.dates.items() if "%M" in spelling]
    named = titles.find_times(title for title in table.numeric if title not in table.dates)
    candidates = named | dict.fromkeys(clocks, 1.0) or titles.find_times(table.text)
    for title, unit_s in candidates.items():
        if fraction := titles.find_nanoseconds(table.numeric, title):
            return Time((title, fraction), 1.0)
        if len(candidates) > 1:
            notes.append(f'took the time from "{title}"')
        return Time((title,), unit_s)
    stated = _STATED_RATE.search("\n".join(table.layout.preamble))
    if stated and (rate_hz := float(stated[1].replace(",", ".")) * (1000 if stated[2] else 1)):
        notes.append(f"took the rate of {rate_hz:g} Hz from the lines above the titles")
        counter = titles.find_counter(table.numeric)
        return Time((counter,) if counter else (), 1 / rate_hz)
    raise HebbfuseError(
        f"it has no time column among {listed(table.layout.titles)}. "
        "Give the rate, as in --rate 100, or name the columns in order, as in --columns t:ms,gyro,accel,mag"
    )


def find_sensors(table: TableStream, options: Options, notes: list[str]) -> tuple[Triple, Triple, Triple | None]:
    """The columns of the chosen gyro, accelerometer and compass."""
    if not table.layout.titled:
        raise HebbfuseError(
            f"its columns have no titles; the first row is {listed(table.layout.first_row)}. {_HOW_TO_NAME}"
        )
    triples = titles.find_triples(table.layout.titles)
    gyros, accels, mags = ({each.titles[0]: each for each in triples if each.sensor == sensor} for sensor in SENSORS)
    for sensor, found in (("gyro", gyros), ("accel", accels)):
        if not found:
            raise HebbfuseError(
                f"found no {SENSORS[sensor]} with x, y and z among {listed(table.layout.titles)}. {_HOW_TO_NAME}"
            )
    imus = {}
    for index in range(max(len(gyros), len(accels))):
        gyro, accel = (list(found.values())[index if index < len(found) else 0] for found in (gyros, accels))
        imus[f"{gyro.titles[0]} with {accel.titles[0]}"] = gyro, accel
    if not mags and (part := titles.find_partial_compass(table.layout.titles)):
        notes.append(f"left out the compass, which needs x, y and z but has only {listed(part)}")
    return *choose("IMU", imus, options.imu, notes), choose_compass(mags, options.compass, notes)
