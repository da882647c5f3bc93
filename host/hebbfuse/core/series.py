"""Sums, filters and trends along the first axis of an array."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hebbfuse.core.arrays import Flags, Floats, Indices


def moving_sum(values: Floats, reach: int) -> Floats:
    """The sum over `reach` rows to either side, of the rows that exist."""
    running = np.concatenate([np.zeros((1, *values.shape[1:])), np.cumsum(values, axis=0)])
    rows = np.arange(len(values))
    return running[np.minimum(rows + reach + 1, len(values))] - running[np.maximum(rows - reach, 0)]


def moving_mean(values: Floats, reach: int) -> Floats:
    """The mean over `reach` rows to either side."""
    return (moving_sum(values, reach).T / moving_sum(np.ones(len(values)), reach)).T


def blur(values: Floats, reach: int) -> Floats:
    """A triangular mean, which leaks much less of an oscillation than a flat one."""
    return moving_mean(moving_mean(values, (reach + 1) // 2), reach // 2)


def widen(flags: Flags, reach: int) -> Flags:
    """Set also the `reach` rows to either side of each one that is set."""
    return moving_sum(flags.astype(float), reach) > 0


def block_means(values: ArrayLike, starts: Indices) -> Floats:
    """The mean of each block's finite values, or NaN. `starts` rises strictly, and the last block runs to the end."""
    rows = np.asarray(values, float)
    totals = np.add.reduceat(rows, starts)
    if np.isfinite(totals).all():
        return (totals.T / np.diff(starts, append=len(rows))).T
    known = np.isfinite(rows)
    counts = np.add.reduceat(known, starts, dtype=float)
    return np.add.reduceat(np.where(known, rows, 0), starts) / np.where(counts, counts, np.nan)


def means_between(values: NDArray[np.generic], edges: Indices) -> Floats:
    """`block_means` from each edge up to the next."""
    return block_means(values[: edges[-1]], edges[:-1])


def block_starts(t_s: Floats, length_s: float) -> Indices:
    """The first row of each stretch of `length_s` that holds any."""
    return np.flatnonzero(np.diff(np.floor((t_s - t_s[0]) / length_s), prepend=-1))


def squared(vectors: Floats) -> Floats:
    """The squared length of each row."""
    return np.einsum("ni,ni->n", vectors, vectors)


def quantiles(values: Floats, *shares: float) -> Floats:
    """As `np.quantile` for values without NaN, but quicker for a few thousand, and without loading `numpy.ma`."""
    return np.interp(np.multiply(shares, len(values) - 1), np.arange(len(values)), np.sort(values))


def resample(t_s: Floats, known_t_s: Floats, values: Floats) -> Floats:
    """Linear interpolation of each column."""
    return np.stack([np.interp(t_s, known_t_s, column) for column in values.T], axis=-1)


def is_sorted(values: Floats) -> bool:
    """Whether the finite values rise and never fall."""
    steps = np.diff(values[np.isfinite(values)])
    return bool((steps >= 0).all() and steps.any())


def evident_period(values: Floats) -> float:
    """2π or 360 if the values fill that range and mostly take small steps, but some jump from end to end; else 0."""
    present = values[np.isfinite(values)]
    steps = np.abs(np.diff(present))
    for period in (math.tau, 360.0):
        jumps, strides = (steps > 0.8 * period).sum(), (np.abs(steps - period / 2) < 0.3 * period).sum()
        if 0.95 * period < np.ptp(present) < 1.001 * period and np.abs(present).max() < 1.001 * period:
            return period if jumps > 2 * strides else 0.0
    return 0.0
