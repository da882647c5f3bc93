"""How long a speed stays known. Unlike other extras it is not held for good, since a stale speed tilts the horizon."""

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.logs.rows import Mask, sound

FRESH_S = 2.0
INVALID = np.inf  # a sample that says "unknown", where NaN is a row with no sample


class HeldSpeed:
    """Holds one speed through consecutive blocks of a source's rows."""

    def __init__(self) -> None:
        self._value = self._sampled_s = self._first_s = self._latest_s = np.nan

    def take(self, values: Floats, kept: Mask, t_s: Floats) -> Floats:
        """The speed in the `kept` rows, whose times are `t_s`. A sample between them is as old as the one before."""
        present = ~np.isnan(values)
        samples = np.append(self._value, values[present])
        sampled_s = np.append(self._sampled_s, np.append(self._latest_s, t_s)[np.cumsum(kept)[present]])
        self._value, self._sampled_s = samples[-1], sampled_s[-1]
        if len(t_s):
            self._first_s, self._latest_s = np.fmin(self._first_s, t_s[0]), t_s[-1]
        latest = np.cumsum(present)[kept]
        return while_fresh(samples[latest], t_s - np.fmax(sampled_s[latest], self._first_s))


def while_fresh(held: Floats, age_s: Floats) -> Floats:
    """NaN where the latest sample is invalid or too old."""
    return np.where(sound(held) & (age_s <= FRESH_S), held, np.nan)
