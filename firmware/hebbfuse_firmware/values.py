"""From values in the form of a model's learning log to its counts. A program that gives counts never loads this."""

import struct
from array import array

from hebbfuse_protocol import layout


def to_counts(image: array, values: tuple[float, ...]) -> list[int]:
    """For the gyro's values, then the accelerometer's, and the compass's if they are given."""
    counts = []
    for i, value in enumerate(values):
        word = image[layout.GYRO_TRIAD + layout.COUNTS_PER_VALUE + i // 3 * layout.TRIAD_WORDS]
        if not word:
            raise ValueError("these tables take counts; call update, or flash a model")
        counts.append(round(min(max(value * struct.unpack("<f", struct.pack("<i", word))[0], -32767), 32767)))
    return counts
