"""Scoring an attitude file against a reference file."""

from collections.abc import Callable

import numpy as np

from hebbfuse.core import frames
from hebbfuse.core.accuracy import Errors, at_times, errors
from hebbfuse.core.arrays import Floats, pieces
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.series import squared
from hebbfuse.io.files import PathLike
from hebbfuse.io.tabular import TableStream, TextTable, read_text_table
from hebbfuse.io.tabular.table import match_title
from hebbfuse.logs.time_columns import usual_units_s
from hebbfuse.logs.titles import find_times

UNIT_LENGTH = (0.9, 1.1)
LARGEST = 1e9
PREFIXES = ("ref_q", "q", "quat_")  # in order of choice; the first only in a reference


def evaluate(
    attitude: PathLike,
    reference: PathLike,
    frame: str = "enu",
    reference_frame: str = "enu",
    shift_s: float = 0.0,
    remark: Callable[[str], None] = lambda text: None,
) -> Errors:
    """Compare two files at the reference's times, or row by row if either has no time.

    Args:
        frame, reference_frame: for a file without a `frame` column.
        shift_s: is added to the reference's times.
        remark: is told of rows left out, and of signs that a frame is wrong.
    """
    t_s, estimate = _read(attitude, frame)
    truth_t_s, truth = _read(
        reference, reference_frame, is_reference=True, like_s=None if t_s is None else t_s - shift_s
    )
    wanted = np.isfinite(truth[:, 0])
    if t_s is not None and truth_t_s is not None:
        if shift_s or not np.array_equal(t_s, truth_t_s):
            estimate = at_times(truth_t_s + shift_s, t_s, estimate)
    elif len(estimate) != len(truth):
        raise HebbfuseError(
            f"the files have {len(estimate):,} and {len(truth):,} rows; give each a column of times titled t"
        )
    used = wanted & np.isfinite(estimate[:, 0])
    if not used.any() and (t_s is None or truth_t_s is None):
        raise HebbfuseError("no row has a quaternion in both files; give each a column of times titled t")
    if not used.any():
        raise HebbfuseError(
            'the files share no time. State a unit other than seconds in the title, as in "t (ms)", '
            "and line the clocks up with --shift"
        )
    if missed := int(wanted.sum() - used.sum()):
        remark(f"left out {missed:,} of {wanted.sum():,} reference rows, at times for which there is no attitude")
    found = errors(estimate, truth) if used.all() else errors(estimate[used], truth[used])
    if found.inclination_deg > 120:
        remark("the two disagree on which way is up; if a file is in NED, say so with --frame or --reference-frame")
    return found


def _read(
    path: PathLike, frame: str, is_reference: bool = False, like_s: Floats | None = None
) -> tuple[Floats | None, Floats]:
    """A file's times, if it has any, and its quaternions to east-north-up; NaN in rows with none to score."""
    table = read_text_table(path, _needed)
    quaternions = _quaternions(table, PREFIXES if is_reference else PREFIXES[1:], frame)
    if is_reference and any(title.strip().lower() == "scored" for title in (*table.columns, *table.text)):
        quaternions[np.nan_to_num(_filled(table, "scored")) == 0] = np.nan
    if np.isnan(quaternions[:, 0]).all():
        raise HebbfuseError(f"{table.name} has no {'scored row' if is_reference else 'row'} with a quaternion")
    return _times(table, like_s), quaternions


def _needed(stream: TableStream) -> list[str]:
    """All of a file without times, whose rows must keep their places, or without quaternions, to say what it has."""
    times = {*stream.dates, *find_times(stream.numeric)}
    found = [[match_title([prefix + axis], stream.numeric) for axis in "wxyz"] for prefix in PREFIXES]
    needed = times.union(*found, [match_title(["scored"], stream.numeric)])
    return [title for title in stream.numeric if title in needed or not (times and any(map(all, found)))]


def _filled(table: TextTable, name: str) -> Floats:
    values = table.column(name)
    if np.isnan(values).all():
        raise HebbfuseError(f'{table.name}: column "{table.find(name)}" is empty; write the file again with its values')
    return values


def _quaternions(table: TextTable, prefixes: tuple[str, ...], frame: str) -> Floats:
    prefix = next((prefix for prefix in prefixes if table.find(prefix + "w")), "q")
    columns = [_filled(table, prefix + axis) for axis in "wxyz"]
    stated = next((text for title, text in table.text.items() if title.strip().lower() == "frame"), frame)
    quaternions, surplus = np.empty((len(table), 4)), 0
    for rows in pieces(len(table)):
        values = np.column_stack([column[rows] for column in columns])
        length = np.sqrt(squared(values.clip(-LARGEST, LARGEST)))
        sound = (UNIT_LENGTH[0] < length) & (length < UNIT_LENGTH[1])
        surplus += 2 * int(sound.sum()) - int(np.sum((length > 0) & (length < LARGEST)))
        values[~sound] = np.nan
        quaternions[rows] = frames.to_enu(values, stated.strip().lower())
    if surplus < 0:  # of sound rows over the others that hold numbers
        raise HebbfuseError(f"{table.name}: columns {prefix}w to {prefix}z do not hold unit quaternions")
    return quaternions


def _times(table: TextTable, like_s: Floats | None = None) -> Floats | None:
    """Where the title states no unit: seconds, or whichever unit makes the span most like the other file's."""
    units_s = dict.fromkeys(sorted(table.dates), 1.0) | find_times(table.columns)
    if not units_s:
        return None
    title = next((title for title in units_s if _advances(table.columns[title])), next(iter(units_s)))
    unit_s, written = units_s[title], _filled(table, title)
    if not _advances(written) and (len(table) > 1 or not np.isfinite(written[0])):
        raise HebbfuseError(
            f'{table.name}: the time in column "{title}" never changes; correct it, or remove it to compare row by row'
        )
    if unit_s or like_s is None:
        return written * (unit_s or 1.0)

    def overlap(unit_s: float) -> float:
        starts, ends = ((end(written) * unit_s, end(like_s)) for end in (np.nanmin, np.nanmax))
        return max(min(ends) - max(starts), 0.0) / (max(ends) - min(starts) + 1e-9)

    usual_s = usual_units_s(title)
    return written * next(
        (unit_s for unit_s in usual_s if overlap(unit_s) > max(overlap(usual_s[0]), 0.05)), usual_s[0]
    )


def _advances(times: Floats) -> bool:
    known = times[np.isfinite(times)]
    return bool((known != known[:1]).any())
