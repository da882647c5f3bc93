"""ArduPilot DataFlash records, binary or text, as columns.

pymavlink says what each record's fields are. Its reader would also find the records, but it gives up at the first
damaged one and can end the process, so they are found here, all at once.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hebbfuse.core.errors import require
from hebbfuse.logs.merge import MessageFields

_HEAD = (0xA3, 0x95)
_HEADER_BYTES = 3
_SCAN_BYTES = 1 << 24
_FMT_TYPE, _FMT_BYTES = 0x80, 89
_FMT = re.compile(rb"(?s)\xa3\x95\x80(.)(.)([\w\0]{4})([a-zA-Z\0]{16})([ -~\0]{64})")
_TEXT_FMT = re.compile(rb"(?m)^FMT, ?\d+, ?\d+, ?(\w+), ?([a-zA-Z]+), ?([\w, ]+)")
_TEXT_CELL = rb"[ -+\--~]*"  # printable, but no comma


def read_records(path: Path, names: str, notes: list[str]) -> dict[str, MessageFields]:
    """The fields of every kind of record whose name matches the pattern `names`."""
    library = require("pymavlink.DFReader", "ardupilot")
    content = path.read_bytes()
    if content.startswith(b"FMT,"):
        return dict(_text_records(content, names))
    data = np.frombuffer(content, np.uint8)
    starts = _headers(data)
    lengths = np.zeros(256, np.uint8)
    lengths[_FMT_TYPE] = _FMT_BYTES
    formats = {}
    for start in starts[data[starts + 2] == _FMT_TYPE][::-1].tolist():  # the first definition counts
        if (found := _FMT.match(content, start)) and ord(found[1]) != _FMT_TYPE:
            kind, length = ord(found[1]), ord(found[2])
            name, codes, columns = (text.split(b"\0")[0].decode() for text in found.groups()[2:])
            lengths[kind] = length
            if re.fullmatch(names, name) and set(codes) <= set(library.FORMAT_TO_STRUCT):
                formats[kind] = library.DFFormat(kind, name, length, codes, columns)
    starts, ends = _whole(data, starts, lengths)
    if skipped := np.count_nonzero(starts[1:] != ends[:-1]):
        notes.append(f"skipped {skipped} damaged part(s) of the file")
    kinds = data[starts + 2]
    records = {each.name: _fields(data, starts[kinds == kind], each) for kind, each in formats.items()}
    return {name: fields for name, fields in records.items() if fields}


def _headers(data: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Every place that looks like the start of a record."""
    found = [
        np.flatnonzero(data[:-2][at : at + _SCAN_BYTES] == _HEAD[0]) + at for at in range(0, len(data), _SCAN_BYTES)
    ]
    return np.concatenate([starts[data[starts + 1] == _HEAD[1]] for starts in found])


def _whole(data: NDArray, starts: NDArray, lengths: NDArray) -> tuple[NDArray, NDArray]:
    """The starts and ends of the records that are followed by another header, and lie inside no earlier one."""
    ends = starts + lengths[data[starts + 2]]
    followed = (data.take(ends, mode="clip") == _HEAD[0]) & (data.take(ends + 1, mode="clip") == _HEAD[1])
    whole = (ends >= starts + _HEADER_BYTES) & (ends <= len(data)) & (followed | (ends + 1 >= len(data)))
    starts, ends = starts[whole], ends[whole]
    keep = np.ones(len(starts), bool)
    last = 0
    for index in (np.flatnonzero(starts[1:] < np.maximum.accumulate(ends)[:-1]) + 1).tolist():
        last = index - 1 if keep[index - 1] else last
        keep[index] = starts[index] >= ends[last]
    return starts[keep], ends[keep]


def _fields(data: NDArray[np.uint8], starts: NDArray[np.int64], layout: Any) -> MessageFields:
    codes = re.findall(r"(\d*)(\D)", layout.msg_struct.removeprefix("<"))
    record = np.dtype([("", f"S{count}" if count else f"<{code}") for count, code in codes])
    if not len(starts) or record.itemsize != layout.len - _HEADER_BYTES or len(codes) != len(layout.columns):
        return {}
    rows = np.lib.stride_tricks.sliding_window_view(data, record.itemsize)[starts + _HEADER_BYTES].view(record)[:, 0]
    return {
        column: rows[f"f{index}"] * scale if scale else rows[f"f{index}"]
        for index, (column, scale) in enumerate(zip(layout.columns, layout.msg_mults, strict=True))
    }


def _text_records(content: bytes, names: str) -> Iterator[tuple[str, MessageFields]]:
    """Mission Planner's .log has a line a record, already scaled. A line that is not whole is left out."""
    for name, codes, titles in (
        [part.decode() for part in found] for found in dict.fromkeys(_TEXT_FMT.findall(content))
    ):
        columns = titles.replace(" ", "").split(",")
        if not (re.fullmatch(names, name) and len(set(columns)) == len(codes)):
            continue
        pattern = rb"\n%b,(%b(?:,%b){%d})(?=[\r\n])" % (name.encode(), _TEXT_CELL, _TEXT_CELL, len(codes) - 1)
        if lines := b"\n".join(re.findall(pattern, content)).replace(b" ", b""):
            schema = {
                column: pl.String if code in "nNZ" else pl.Float64 for column, code in zip(columns, codes, strict=True)
            }
            frame = pl.read_csv(lines, has_header=False, schema=schema, ignore_errors=True, quote_char=None)
            frame = frame.drop_nulls(columns[0]).cast({pl.String: pl.Binary})
            yield name, {values.name: values.to_numpy() for values in frame}
