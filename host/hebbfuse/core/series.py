"""Sums and filters along the first axis of an array."""

import numpy as np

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


def block_means(values: Floats, starts: Indices) -> Floats:
    """The mean of each block of rows. `starts` rises strictly, and the last block runs to the end."""
    return (np.add.reduceat(values, starts).T / np.diff(starts, append=len(values))).T


def block_starts(t_s: Floats, length_s: float) -> Indices:
    """The first row of each stretch of `length_s` that holds any."""
    return np.flatnonzero(np.diff(np.floor((t_s - t_s[0]) / length_s), prepend=-1))


def squared(vectors: Floats) -> Floats:
    """The squared length of each row."""
    return np.einsum("ni,ni->n", vectors, vectors)


def resample(t_s: Floats, known_t_s: Floats, values: Floats) -> Floats:
    """Linear interpolation of each column."""
    return np.stack([np.interp(t_s, known_t_s, column) for column in values.T], axis=-1)
