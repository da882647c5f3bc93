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
from scipy.special import chdtrc

from hebbfuse.log import Floats
from hebbfuse.relations.maps import Indices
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

    def __init__(self, terms: Terms) -> None:
        rows = _complete_rows(terms, MAX_ROWS)
        self.rows = len(rows)
        self._signals = [signal for signal, _ in terms]
        self._neurons = terms[0][0].neurons
        self._entropies: dict[tuple[int, ...], Floats] = {}
        if self.rows < MIN_SAMPLES // 2:
            return
        # One table holds the rows and the rows before them, which are mostly the same.
        both, index = np.unique(np.append(rows, rows - 1), return_inverse=True)
        table = np.hstack(
            [signal.activity(both + offset).dense() for signal, offset in terms]
            + [signal.coordinates(both + offset) for signal, offset in terms]
        )
        table -= table.mean(axis=0)
        now, before = table[index[: self.rows]], table[index[self.rows :]]
        steps = now - before
        self._level, self._step = now.T @ now / self.rows, steps.T @ steps / self.rows

    def reduction(self, target: int, candidate: int, given: Sequence[int] = ()) -> Reduction:
        """H(target | given) - H(target | given, candidate).

        Causes add up in the target's values, while its ranks forgive a poor fit in the tails. Either may flatter an
        idle candidate, so the smaller reduction counts.
        """
        spare = self.rows - self._neurons * (len(given) + 1)
        if spare < MIN_SAMPLES // 2:
            return Reduction(0.0, 1.0)
        both = self._entropy(target, given) - self._entropy(target, [*given, candidate])
        nats = both.mean() if self._signals[target].period else both.min()
        return Reduction(nats - self._neurons / (2 * spare), chdtrc(self._neurons, 2 * spare * max(nats, 0.0)))

    def _entropy(self, target: int, given: Sequence[int]) -> Floats:
        """H(target | given) for both of its coordinates, up to a constant."""
        key = (target, *sorted(given))
        if key not in self._entropies:
            inputs = (self._neurons * np.array(given, int)[:, None] + np.arange(self._neurons)).ravel()
            outputs = self._neurons * len(self._signals) + 2 * target + np.arange(2)
            chosen = [np.ix_(*[np.append(inputs, output)] * 2) for output in outputs]
            self._entropies[key] = 0.5 * np.log([_remainder(self._level[part], self._step[part]) for part in chosen])
        return self._entropies[key]


def unexplained(target: Signal, given: Terms) -> Signal:
    """What is left of a channel after the best sum of smooth functions of others."""
    terms, left = [(target, 0), *given], np.full(len(target), np.nan)
    sample, rows = _complete_rows(terms, MAX_ROWS), _complete_rows(terms, len(target))
    if len(sample) >= MIN_SAMPLES:
        table = np.hstack([signal.activity(sample + offset).dense() for signal, offset in given])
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


def _remainder(level: Floats, step: Floats) -> float:
    """The variance of the last column that neither the others nor its own last error predict.

    The arguments are the covariances of the columns and of their steps. This is Cochrane and Orcutt's iteration.
    """
    ridge, least = 1e-9 * np.eye(len(level) - 1), math.inf
    for carry in (0.0, 0.99):  # from both ends: it has local minima
        for _ in range(2):
            moments = (1 - carry) ** 2 * level + carry * step
            mix = np.append(-np.linalg.solve(moments[:-1, :-1] + ridge, moments[:-1, -1]), 1.0)
            left, moved = mix @ level @ mix, mix @ step @ mix
            carry = min(max(1 - moved / (2 * left), 0.0), 1.0) if left > 0 else 0.0
        least = min(least, (1 - carry) ** 2 * left + carry * moved)
    return max(least, 0.0) + RESOLUTION * step[-1, -1] / 2 + 1e-300
