"""The types of array that pass between the parts."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]
Vector = tuple[float, float, float]
Words = NDArray[np.int32]  # what the kernel reads and writes

PIECE_ROWS = 8192  # keeps every scratch array in the processor's cache


def pieces(count: int, rows: int = PIECE_ROWS) -> Iterator[slice]:
    """Consecutive slices that cover so many rows."""
    return (slice(start, start + rows) for start in range(0, count, rows))
