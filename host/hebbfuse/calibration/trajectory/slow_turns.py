"""A slow, steady turn looks like rest to the gyro alone. The compass or the accelerometer can show it."""

import numpy as np

from hebbfuse.core.arrays import Flags, Floats
from hebbfuse.core.series import moving_sum, squared, widen

REACHES = (8, 25, 100)  # in steps; a slower turn takes longer to show
SLOWEST_RAD_S = 0.001
CLEAR_SIGMAS = 6.0
AGREEMENT = 0.6  # the gyro's account of the change may be off by this share of it
FIRST_STEPS = 10


def slow_turns(t_s: Floats, rate_rad_s: Floats, vectors: Floats, steady: Flags) -> Flags:
    """The steady steps in which a sensor's vector turns as the gyro says that it should.

    Args:
        t_s, rate_rad_s, vectors: each step's time and means, in the gyro's axes. NaN marks a step with no vector.
    """
    turning = np.zeros(len(steady), dtype=bool)
    if not steady.any():
        return turning
    biases = (np.zeros(3), np.median(rate_rad_s[steady][:FIRST_STEPS], axis=0))  # as calibrated, or as at first
    for start, end in np.flatnonzero(np.diff(steady, prepend=False, append=False)).reshape(-1, 2):
        run = slice(start, end)
        for reach in (reach for reach in REACHES if reach <= end - start):
            mean, slope, doubt = _trend(t_s[run] - t_s[start], vectors[run], reach)
            clear = squared(slope) > CLEAR_SIGMAS**2 * doubt + SLOWEST_RAD_S**2 * squared(mean)
            rate = moving_sum(rate_rad_s[run], 2) / moving_sum(np.ones((end - start, 1)), 2)
            missed = np.min([squared(slope + np.cross(rate - bias, mean)) for bias in biases], axis=0)
            turning[run] |= widen(clear & (missed < AGREEMENT**2 * squared(slope)), 4)
    return turning


def _trend(t_s: Floats, vectors: Floats, reach: int) -> tuple[Floats, Floats, Floats]:
    """The mean and slope of the straight line through the vectors around each step, and the slope's variance."""
    seen = np.isfinite(vectors[:, :1])
    count = np.maximum(moving_sum(seen.astype(float), reach), 1)

    def mean(values: Floats) -> Floats:
        return moving_sum(np.where(seen, values, 0.0), reach) / count

    t_s = t_s[:, None]
    middle_s, middle = mean(t_s), mean(vectors)
    spread_s2 = np.maximum(mean(t_s**2) - middle_s**2, 1e-6)
    slope = (mean(t_s * vectors) - middle_s * middle) / spread_s2
    scatter = np.maximum(mean(vectors**2) - middle**2 - slope**2 * spread_s2, 0).mean(axis=1)
    return middle, slope, np.where(count[:, 0] > 4, scatter / (count * spread_s2)[:, 0], np.inf)
