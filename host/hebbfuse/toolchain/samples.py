"""Samples as floats, into the kernel's records or right through the kernel."""

import ctypes
import functools
import math
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hebbfuse.core.arrays import Floats, Words
from hebbfuse.core.errors import HebbfuseError
from hebbfuse_protocol import output, record

if TYPE_CHECKING:
    from hebbfuse.toolchain.native import NativeKernel

FULL_SCALE = 32767
LONGEST_STEP_US = (1 << 30) - 1
DEGREES = math.degrees(1 / output.ANGLE_ONE)

_COLUMN = struct.Struct("=Qqd")
_SAMPLE = struct.Struct(f"={record.RECORD_WORDS}d")
_ROWS = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_double]
_UNKNOWN = np.full(1, np.nan)


class Rows(NamedTuple):
    """Where to find a float for each word of some records, and the gain that makes it a count.

    A count is rounded and saturated, and NaN gives that of a missing value. DT_US is made from the times, in seconds.
    FRESH is made from MAG, and its own column is not read.
    """

    table: bytes
    base: bytes | None  # the table's addresses count from here
    length: int
    arrays: Sequence[Floats] = ()  # which must outlive the table

    @classmethod
    def of_columns(cls, columns: Sequence[Floats | None], gains: Sequence[float]) -> "Rows":
        """None is a column of NaN."""
        shape = np.shape(columns[record.DT_US])  # type: ignore[arg-type]
        arrays = [_UNKNOWN if column is None else np.asarray(column, float) for column in columns]
        if len(shape) != 1 or any(array.shape != shape for array in arrays if array is not _UNKNOWN):
            raise HebbfuseError("each channel of a log needs one row for each time; make the log with from_arrays")
        if not shape[0]:
            raise HebbfuseError("the log has no samples")
        table = [
            _COLUMN.pack(array.ctypes.data, 0 if array is _UNKNOWN else array.strides[0], gain)
            for array, gain in zip(arrays, gains, strict=True)
        ]
        return cls(b"".join(table), None, shape[0], arrays)

    @classmethod
    def of_sample(cls, values: Sequence[float], gains: tuple[float, ...]) -> "Rows":
        return cls(_sample_table(gains), _SAMPLE.pack(*values), 1)


@functools.lru_cache(maxsize=16)
def _sample_table(gains: tuple[float, ...]) -> bytes:
    return b"".join(_COLUMN.pack(8 * word, 0, gain) for word, gain in enumerate(gains))


def quantise(rows: Rows, before_s: float) -> Words:
    """One record a row. `before_s` is the time of the row before the first."""
    records, loops = np.empty((rows.length, record.RECORD_WORDS), np.int32), _loops()
    loops.quantise(rows.table, rows.base, rows.length, before_s, records.ctypes.data)
    return records


def track(
    kernel: "NativeKernel", memory: Words, image: bytes, rows: Rows, before_s: float, turn: bytes, motion: bool
) -> tuple[Floats, Floats, Floats, Words, Floats | None, Floats | None]:
    """Step an unchecked kernel through the rows. `memory` holds its state, and then its output words.

    Gives the quaternion, times the (4, 4) matrix `turn` and of unit length; the tilt's and the heading's standard
    deviations in degrees; the status; and, with `motion`, the rates and the acceleration without gravity.
    """
    if memory.nbytes != 4 * (kernel.sizes.state + kernel.sizes.output) or len(image) < 4 * kernel.sizes.image:
        raise ValueError("the state or the table image is too short for the kernel")
    n, state, loops = rows.length, memory.ctypes.data, _loops()
    results, status = np.empty((12 if motion else 6) * n), np.empty(n, np.int32)
    step, refresh = kernel.entries
    buffers = state, image, state + 4 * kernel.sizes.state, turn, results.ctypes.data, status.ctypes.data
    loops.track(rows.table, rows.base, n, before_s, step, refresh if motion else None, *buffers)
    rate, linear = results[6 * n :].reshape(2, n, 3) if motion else (None, None)
    return results[: 4 * n].reshape(n, 4), results[4 * n : 5 * n], results[5 * n : 6 * n], status, rate, linear


class _Loops:
    """The compiled functions of `sample_code.py`. Hold this during a call, which releases the interpreter's lock."""

    def __init__(self) -> None:
        from hebbfuse.toolchain.jit import Jit  # a model is often loaded without being run

        def make(machine: object) -> tuple[bytes, None]:
            from hebbfuse.toolchain.sample_code import compile_loops

            return compile_loops(machine), None

        self._jit = Jit("samples", [Path(module.__file__ or "") for module in (output, record)], make)
        self.quantise = ctypes.CFUNCTYPE(None, *_ROWS, ctypes.c_void_p)(self._jit.address("quantise"))
        self.track = ctypes.CFUNCTYPE(None, *_ROWS, *[ctypes.c_void_p] * 8)(self._jit.address("track"))


_loops = functools.cache(_Loops)
