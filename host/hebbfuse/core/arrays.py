"""The types of array that pass between the parts."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Words = NDArray[np.int32]  # what the kernel reads and writes
