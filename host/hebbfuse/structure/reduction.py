"""Entropy reduction: equation 12 of Axenie et al. (2016).

Histograms cannot condition on several channels: too few samples fall in each cell, and whatever varies within a cell
passes for a direct link. Here H(Y | X...) is the Gaussian entropy of what is left of Y after the best sum of one
smooth function of each X. The part of that remainder that merely carries on from the sample before, such as drift,
does not count.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import chdtrc

from hebbfuse.core.arrays import Floats, Indices
from hebbfuse.structure.signals import MIN_SAMPLES, Signal, spread_rows

Terms = Sequence[tuple[Signal, int]]  # channels, each read so many samples late

MAX_ROWS, RUN = 5000, 10
RESOLUTION = 1e-5  # of a channel's variance; a smaller remainder is the error of the maps, not of the data


class Reduction(NamedTuple):
    """How far one more channel lowers a target's entropy, in nats, and the chance of as much from an idle one."""

    nats: float
    chance: float


class Remainders:
    """Conditional entropies among a few channels, which are named by their position in `terms`."""

    def __init__(self, terms: Terms, most_rows: int = MAX_ROWS) -> None:
        rows = _complete_rows(terms, most_rows)
        self.rows = len(rows)
        self._signals = [signal for signal, _ in terms]
        self._neurons = terms[0][0].neurons
        self._remainders: dict[tuple[int, ...], Floats] = {}
        if self.rows < MIN_SAMPLES // 2:
            return
        # One table holds the rows and the rows before them, which are mostly the same.
        starts = np.flatnonzero(np.diff(rows, prepend=rows[0] - 2) > 1)
        both, extra = np.insert(rows, starts, rows[starts] - 1), starts + np.arange(len(starts))
        table = np.hstack([signal.features(both + offset) for signal, offset in terms])
        steps = table[1:] - table[:-1]
        steps[extra[1:] - 1] = table[extra] = 0.0
        mean = np.ones(len(table)) @ table / self.rows
        self._level, self._step = table.T @ table / self.rows - np.outer(mean, mean), steps.T @ steps / self.rows

    def reduction(self, target: int, candidate: int, given: Sequence[int] = ()) -> Reduction:
        """H(target | given) - H(target | given, candidate).

        Causes add up in the target's values, while its ranks forgive a poor fit in the tails. Either may flatter an
        idle candidate, so the smaller reduction counts.
        """
        spare = self.rows - self._neurons * (len(given) + 1)
        if spare < MIN_SAMPLES // 2:
            return Reduction(0.0, 1.0)
        before, after = self._left(target, given), self._left(target, [*given, candidate])
        both = 0.5 * np.log(before / after)
        nats = both.mean() if self._signals[target].period else both.min()
        return Reduction(nats - self._neurons / (2 * spare), chdtrc(self._neurons, 2 * spare * max(nats, 0.0)))

    def _left(self, target: int, given: Sequence[int]) -> Floats:
        """The variance that `given` leaves in both of the target's coordinates."""
        key = (target, *sorted(given))
        if key not in self._remainders:
            width = self._neurons + 2
            inputs = (width * np.array(given, np.int64)[:, None] + np.arange(self._neurons)).ravel()
            columns = [np.append(inputs, width * (target + 1) - back) for back in (2, 1)]
            self._remainders[key] = np.array([_remainder(self._level, self._step, part) for part in columns])
        return self._remainders[key]


def unexplained(target: Signal, given: Terms) -> Signal:
    """What is left of a channel after the best sum of smooth functions of others."""
    terms, left = [(target, 0), *given], np.full(len(target), np.nan)
    sample, rows = _complete_rows(terms, MAX_ROWS), _complete_rows(terms, len(target))
    if len(sample) >= MIN_SAMPLES:
        table = np.hstack([signal.features(sample + offset)[:, :-2] for signal, offset in given])
        gram = table.T @ table + 1e-6 * np.eye(table.shape[1])
        curves: Floats = np.linalg.solve(gram, table.T @ target.coordinates(sample)[:, 0]).astype(float)
        left[rows] = target.coordinates(rows)[:, 0]
        for (signal, offset), curve in zip(given, curves.reshape(len(given), -1), strict=True):
            left[rows] -= signal.activity(rows + offset).read(curve)
    return Signal(left)


def _complete_rows(terms: Terms, most: int) -> Indices:
    """Rows at which every term is known and has a sample before it."""
    offsets = [offset for _, offset in terms]
    first = 1 - min(offsets)
    rows = spread_rows(first, len(terms[0][0]) - max(offsets), most, RUN)
    for signal, offset in terms:
        rows = rows[signal.known[rows + offset]]
    return rows


def _remainder(level: Floats, step: Floats, columns: Indices) -> float:
    """The variance of the last column that neither the others nor its own last error predict.

    `level` and `step` are the covariances of all columns and of their steps. This is Cochrane and Orcutt's iteration.
    """
    level, step = level.take(columns, 0).take(columns, 1), step.take(columns, 0).take(columns, 1)
    ridge, least, mix = 1e-9 * np.eye(len(level)), math.inf, np.ones(len(level))
    for carry in (0.0, 0.99):  # from both ends: it has local minima
        for _ in range(2):
            moments = (1 - carry) ** 2 * level + carry * step + ridge
            if len(level) > 1:
                mix[:-1] = -dposv(moments[:-1, :-1], moments[:-1, -1])[1]
            left, moved = float(mix @ level @ mix), float(mix @ step @ mix)
            carry = min(max(1 - moved / (2 * left), 0.0), 1.0) if left > 0 else 0.0
        least = min(least, (1 - carry) ** 2 * left + carry * moved)
    return max(least, 0.0) + RESOLUTION * step[-1, -1] / 2 + 1e-300
