"""One channel, prepared once for all the tests in which it takes part."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hebbfuse.core.arrays import Floats, Indices
from hebbfuse.relations.maps import Activity, SelfOrganisingMap, coordinates, difference

MIN_SAMPLES = 50
NEURONS = (8, 20)  # least and most in the map whose activity stands for any smooth function of the channel
KEPT_ROWS = 40_000  # up to this length, the map's activity is worked out once and kept
FAR = 3.0  # values this many times the bulk's range beyond the bulk are glitches


class Signal:
    """Evenly spaced samples, with gaps bridged and remembered.

    Attributes:
        known: (n,) where there was a finite value.
        usable: whether there are enough values, and they vary.
        values: (n,) finite; on a line, shifted and scaled so that units cannot matter.
    """

    def __init__(self, samples: ArrayLike, period: float = 0.0) -> None:
        given = np.asarray(samples, float)
        self.period = period
        self.known = np.isfinite(given)
        present = given[self.known]
        self.usable = len(present) >= MIN_SAMPLES and bool(present.min() < present.max())
        self.neurons = min(max(len(given) // 50, NEURONS[0]), NEURONS[1])
        self.values = np.zeros(len(given))
        if not self.usable:
            return
        if period:
            present = np.unwrap(present, period=period)
        else:
            low, high = np.quantile(present, [0.01, 0.99])
            extent = high - low or np.ptp(present)
            present = np.clip((present - low) / extent, -FAR, 1 + FAR)
        self.values = difference(np.interp(np.arange(len(given)), np.flatnonzero(self.known), present), 0.0, period)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def ranks(self) -> Floats:
        """Each value's place among the others, from 0 to 1. Equal values share one."""
        _, index, counts = np.unique(self.values, return_inverse=True, return_counts=True)
        return ((np.cumsum(counts) - counts / 2) / len(self))[index]

    @cached_property
    def _map(self) -> SelfOrganisingMap:
        return SelfOrganisingMap.learn(self.values[self.known], self.neurons, self.period)

    def activity(self, rows: Indices) -> Activity:
        """What the channel offers as a predictor."""
        return self._map.encode(self.values[rows])

    def features(self, rows: Indices) -> Floats:
        """(rows, neurons + 2) the activity of every neuron, then the coordinates."""
        return self._describe(rows) if len(self) > KEPT_ROWS else self._features.take(rows, axis=0)

    @cached_property
    def _features(self) -> Floats:
        return self._describe(np.arange(len(self)))

    def _describe(self, rows: Indices) -> Floats:
        return np.hstack([self.activity(rows).dense(), self.coordinates(rows)])

    def coordinates(self, rows: Indices) -> Floats:
        """(rows, 2) what is predicted of the channel: its value and its rank, or its cosine and sine."""
        values = self.values[rows]
        return coordinates(values, self.period) if self.period else np.column_stack([values, self.ranks[rows]])


def spread_rows(first: int, end: int, most: int, run: int = 1) -> Indices:
    """The rows from first to before end; if there are more than `most`, evenly spread runs of them."""
    if end - first <= most:
        return np.arange(first, end)
    return (np.linspace(first, end - run, most // run).astype(np.int64)[:, None] + np.arange(run)).ravel()
