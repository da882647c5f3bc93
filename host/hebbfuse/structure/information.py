"""Entropy, mutual information and the EMC distance: equations 9 to 11 of Axenie et al. (2016), in nats."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hebbfuse.core.arrays import Indices
from hebbfuse.core.compiling import cached_jit
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.structure.signals import Signal, spread_rows

MAX_ROWS = 10_000  # counted at each lag


def entropy(*channels: ArrayLike) -> float:
    """Equation 10 for one channel, or the joint entropy of several, on bins that hold equal shares of each."""
    cells = np.stack([_symbols(signal) for signal in _signals(channels)])
    counts = np.unique(cells[:, (cells >= 0).all(axis=0)], axis=1, return_counts=True)[1]
    return float(_entropies(counts[None])[0])


def mutual_information(x: ArrayLike, y: ArrayLike) -> float:
    """Equation 9, less the bias that finite counts give it."""
    first, second = _signals((x, y))
    return shared_information(first, second, np.array([0]))[0]


def emc_distance(x: ArrayLike, y: ArrayLike, max_lag: int, *, min_lag: int | None = None) -> tuple[float, int]:
    """Equation 11: the least exp(-I) over the lags, and by how many samples y then follows x.

    Lags run from min_lag, by default -max_lag, to max_lag, and reach no further than a quarter of the record.
    """
    first, second = _signals((x, y))
    least, most = np.clip([-max_lag if min_lag is None else min_lag, max_lag], -(len(first) // 4), len(first) // 4)
    if least > most:
        raise HebbfuseError("there is no lag from min_lag to max_lag")
    information, lag = shared_information(first, second, np.arange(least, most + 1))
    return math.exp(-information), lag


def shared_information(a: Signal, b: Signal, lags: Indices) -> tuple[float, int]:
    """The most mutual information between a(t) and b(t + lag) over the lags, and the lag that gives it."""
    rows = spread_rows(max(0, -lags.min()), len(a) - max(0, lags.max()), MAX_ROWS)
    counts = _count(_symbols(a), _symbols(b), rows, lags, _bins(len(a)))
    scores = _entropies(counts.sum(axis=2)) + _entropies(counts.sum(axis=1)) - _entropies(counts.reshape(len(lags), -1))
    best = int(np.argmax(scores))
    return max(float(scores[best]), 0.0), int(lags[best])


def _signals(channels: tuple[ArrayLike, ...]) -> list[Signal]:
    if len({np.shape(channel) for channel in channels}) != 1 or np.ndim(channels[0]) != 1:
        raise HebbfuseError("channels must be one-dimensional and equally long")
    return [Signal(channel) for channel in channels]


def _bins(samples: int) -> int:
    return max(round(min(samples, MAX_ROWS) ** (1 / 3)), 2)


def _symbols(signal: Signal) -> Indices:
    """Each sample's bin; -1 where it is missing."""
    return np.where(signal.known, (signal.ranks * _bins(len(signal))).astype(np.int64), -1)


def _entropies(counts: Indices) -> NDArray[np.float64]:
    """Equation 10 along the last axis, with Miller and Madow's correction for finite counts."""
    totals = np.maximum(counts.sum(axis=-1), 1)
    shares = counts / totals[:, None]
    plain = -(shares * np.log(np.where(counts > 0, shares, 1.0))).sum(axis=-1)
    return plain + np.maximum(np.count_nonzero(counts, axis=-1) - 1, 0) / (2 * totals)


@cached_jit()
def _count(a: Indices, b: Indices, rows: Indices, lags: Indices, bins: int) -> Indices:
    counts = np.zeros((len(lags), bins, bins), np.int64)
    for k, lag in enumerate(lags):
        for row in rows:
            if a[row] >= 0 and b[row + lag] >= 0:
                counts[k, a[row], b[row + lag]] += 1
    return counts
