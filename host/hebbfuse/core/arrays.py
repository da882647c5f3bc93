"""The types of array that pass between the parts."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]
Vector = tuple[float, float, float]
Words = NDArray[np.int32]  # what the kernel reads and writes
