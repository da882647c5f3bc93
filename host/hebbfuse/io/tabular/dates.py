"""Dates and times of day as seconds."""

import re

import polars as pl

from hebbfuse.core.errors import HebbfuseError

_DAY = r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d{4}|[A-Za-z]{3,9} \d\d?,? \d{4})"
_CLOCK = r"\d\d?:\d\d(:\d\d)?([.,:]\d+)?( ?[AaPp][Mm])?( ?(Z|UTC|[-+]\d\d(:?\d\d)?))?"
DATE = re.compile(rf"{_DAY}([T ]+{_CLOCK})?|{_CLOCK}", re.ASCII)

_DAYS = [f"{a}{mark}{b}{mark}{c}" for mark in "-/." for a, b, c in (("%Y", "%m", "%d"), ("%d", "%m", "%Y"))]
_DAYS += ["%m/%d/%Y", "%m-%d-%Y", "%d-%B-%Y", "%d %B %Y", "%B %d, %Y", "%B %d %Y"]
_CLOCKS = ["%H:%M:%S%.f", "%H:%M:%S%.f%#z", "%H:%M:%S%.f %#z", "%H:%M:%S%.f UTC", "%H:%M:%S:%3f", "%H:%M"]
_CLOCKS += ["%I:%M:%S%.f %p", "%I:%M %p"]
_EPOCH = "1970-01-01 "


def to_seconds(cells: pl.Series, spelling: str) -> pl.Series:
    """Seconds since 1970, or since midnight where the spelling has no day; null where a cell does not fit."""
    cells = cells.str.strip_chars()
    if "%d" not in spelling:
        cells, spelling = _EPOCH + cells, "%Y-%m-%d " + spelling
    moments = cells.str.to_datetime(spelling, time_unit="us", time_zone="UTC", strict=False, cache=False)
    return moments.dt.epoch("us") / 1e6


def find_spelling(cells: list[str], title: str) -> str | None:
    """The strftime pattern of a column's first cells, or None."""
    sample = pl.Series(cells)
    shape = _shape(next(cell for cell in cells if DATE.fullmatch(cell)))
    days = [day for day in _DAYS if shape.startswith(_shape(day))]
    spellings = [f"{day}{joint}{clock}" for day in days for joint in " T" for clock in _CLOCKS] + days or _CLOCKS
    readings = {spelling: to_seconds(sample, spelling).drop_nulls() for spelling in spellings}
    most = max(len(seconds) for seconds in readings.values())
    if not most:
        return None
    best = {spelling: seconds for spelling, seconds in readings.items() if len(seconds) == most}
    # Day and month may be in either order so long as the intervals come out the same.
    if len({tuple(seconds.diff().round(3)) for seconds in best.values()}) > 1:
        raise HebbfuseError(
            f'in column "{title}", "{cells[0]}" may have the day or the month first; write dates as 2024-12-31'
        )
    return next(iter(best))


def _shape(text: str) -> str:
    """A date or its pattern with each year as Y, other number as N and month name as B."""
    text = re.sub(r"%B|[A-Za-z]{3,9}", "B", text)
    return re.sub(r"%[dm]|\d\d?", "N", re.sub(r"%Y|\d{4}", "Y", text))
