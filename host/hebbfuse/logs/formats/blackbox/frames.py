"""The sound frames of one blackbox log, as columns.

A logger that falls behind drops bytes, and what is left can pass for a frame. A P frame builds on those before it, so
each run of them is checked against the key frames at its two ends.
"""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.tabular.reader import MAX_ROWS
from hebbfuse.logs.formats.blackbox import decoder
from hebbfuse.logs.formats.blackbox.decoder import KINDS, Integers, Table
from hebbfuse.logs.formats.blackbox.header import Header
from hebbfuse.logs.rows import Mask

END = b"E\xffEnd of log"
_CLOCKS = ["loopIteration", "time"]
_NEIGHBOURS = 3  # key frames on each side, of which one must agree
_COPY_AGAIN = "copy it from the device again, or choose another flight with --flight"


@dataclass(frozen=True)
class Frames:
    """The frames of one kind. One that is not a main frame is timed just after the main frame before it."""

    t_s: Floats
    fields: dict[str, NDArray[np.int32]]


def read_frames(log: bytes, header: Header, wanted: str, notes: list[str]) -> dict[str, Frames]:
    """By kind, with P frames among the I frames, and only the fields whose names match the pattern `wanted`."""
    end = log.find(END, header.size_bytes)
    names, tables, losses = _decode(log, end if end >= 0 else len(log), header, wanted)
    main = tables["I"]
    sound = _sound(*main[:, :3].T.copy())
    if not sound.any():
        raise HebbfuseError(f"this flight has no intact frame; {_COPY_AGAIN}")
    if end < 0:
        notes.append("the log has no end marker, so it was cut short; used its whole frames")
    if losses > (end < 0) or not sound.all():
        notes.append("skipped damaged parts of the log, each up to the next key frame")

    time_us = main[:, 1 + decoder.TIME][sound]
    t_s = (int(time_us[:1].view(np.uint32)[0]) + np.cumsum(np.diff(time_us, prepend=time_us[:1]), dtype=float)) / 1e6
    frames = {"I": Frames(t_s, dict(zip(names["I"], _columns(main, sound), strict=True)))}
    for kind in "SGH":
        previous = np.maximum(tables[kind][:, 0] - 1, 0)
        kept = sound[previous]
        after_s = t_s[np.searchsorted(np.flatnonzero(sound), previous[kept])] + 1e-6
        frames[kind] = Frames(after_s, dict(zip(names[kind], _columns(tables[kind], kept), strict=True)))
    return frames


def _columns(table: Table, rows: Mask) -> Table:
    return np.ascontiguousarray((table if rows.all() else table[rows])[:, 1:].T)


def _decode(log: bytes, end: int, header: Header, wanted: str) -> tuple[dict[str, list[str]], dict[str, Table], int]:
    definitions = [_layout(header, kind) for kind in KINDS]
    counts = np.array([layout.shape[1] for layout in definitions])
    layouts = np.zeros((len(KINDS), 3, counts.max()), np.int64)
    columns = np.zeros((len(KINDS), counts.max()), np.int64)
    data = np.frombuffer(log, np.uint8)[header.size_bytes : end]
    names, tables = {}, []
    for index, (kind, layout) in enumerate(zip(KINDS, definitions, strict=True)):
        fields = header.names(kind)[: counts[index]]
        picked = {name: fields.index(name) for name in fields if name in _CLOCKS or re.fullmatch(wanted, name)}
        names[kind] = list(picked)
        layouts[index, :, : counts[index]] = layout
        columns[index, : len(picked)] = list(picked.values())
        letters = {"I": b"IP", "P": b""}.get(kind, kind.encode())
        most = sum(np.count_nonzero(data == letter) for letter in letters)
        tables.append(np.empty((min(most, MAX_ROWS + 1), 1 + len(picked)), np.int32))
    rows, losses = decoder.decode(data, layouts, counts, np.array(header.intervals), columns, tuple(tables))
    if rows.max() > MAX_ROWS:
        raise HebbfuseError(f"it is over the limit of {MAX_ROWS:,} samples; use a shorter log")
    return names, {kind: table[:count] for kind, table, count in zip(KINDS, tables, rows, strict=True)}, losses


def _layout(header: Header, kind: str) -> Integers:
    """The encoding, predictor and operand of each field. A kind that is not of main frames may have none."""
    names = header.names(kind)
    encodings, predictors = (header.numbers(f"Field {kind} {part}") for part in ("encoding", "predictor"))
    is_whole = len(names) == len(encodings) == len(predictors) and (kind not in "IP" or names[:2] == _CLOCKS)
    is_known = set(encodings) <= set(decoder.ENCODINGS) and set(predictors) <= set(decoder.PREDICTORS)
    if not (is_whole and is_known):
        if kind in "IP":
            fault = "are of an unknown kind" if is_whole else "are cut or damaged"
            raise HebbfuseError(f"the definitions of this flight's {kind} frames {fault}; {_COPY_AGAIN}")
        return np.zeros((3, 0), np.int64)
    if decoder.TAG8_4S16 in encodings and header.number("Data version") == 1:
        raise HebbfuseError("it is a blackbox log of data version 1; turn it into CSV with blackbox_decode")
    operands = {
        decoder.MIN_THROTTLE: header.number("minthrottle"),
        decoder.MOTOR_0: names.index("motor[0]") if "motor[0]" in names else 0,
        decoder.SERVO_CENTRE: 1500,
        decoder.VBAT_REFERENCE: header.number("vbatref"),
        decoder.MIN_MOTOR: header.number("motorOutput"),
    }
    layout = np.array([encodings, predictors, [operands.get(each, 0) for each in predictors]], np.int64)
    from_home = layout[decoder.PREDICTOR] == decoder.HOME_COORDINATE
    layout[decoder.OPERAND, from_home] = np.arange(np.count_nonzero(from_home))
    return layout


def _sound(marks: NDArray[np.int32], iteration: NDArray[np.int32], time_us: NDArray[np.int32]) -> Mask:
    """Which main frames to believe. Differences of 32-bit integers wrap as the firmware's counters do."""
    keys = np.flatnonzero(marks & decoder.IS_KEY)
    sound = marks & decoder.BEFORE_DAMAGE == 0  # such a frame may have ended on a letter by chance
    if len(keys) < 2:
        return sound
    is_true = _agreeing(iteration[keys], time_us[keys])
    # Where no break was seen, a run that does not lead up to the next key frame has lost frames somewhere.
    lasts, nexts = keys[1:] - 1, keys[1:]
    unbroken = marks[lasts] & (decoder.BEFORE_DAMAGE | decoder.BEFORE_PAUSE) == 0
    loops = iteration[nexts] - iteration[lasts]
    is_whole = ~unbroken | (loops == _usual(loops[unbroken]))
    is_whole &= ~is_true[1:] | (time_us[nexts] - time_us[lasts] >= 0)
    return sound & np.repeat(is_true & np.append(is_whole, True), np.diff(keys, append=len(marks)))


def _agreeing(iteration: NDArray[np.int32], time_us: NDArray[np.int32]) -> Mask:
    """The key frames that lie a whole number of intervals from a neighbour, and about as far in time."""
    loops, steps_us = np.diff(iteration), np.diff(time_us)
    interval = max(_usual(loops[loops > 0]), 1)
    loop_us = _usual(steps_us[loops == interval]) / interval
    agrees = np.zeros(len(iteration), bool)
    for apart in range(1, _NEIGHBOURS + 1):
        loops, steps_us = (values[apart:] - values[:-apart] for values in (iteration, time_us))
        pairs = (loops % interval == 0) & (steps_us > loops * loop_us / 2) & (steps_us < loops * loop_us * 2)
        agrees[apart:] |= pairs
        agrees[:-apart] |= pairs
    return agrees


def _usual(values: NDArray[np.int32]) -> int:
    return int(np.quantile(values, 0.5, method="lower")) if len(values) else 0
