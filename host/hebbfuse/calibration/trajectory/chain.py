"""Linear least squares over a chain of knots and a few shared constants, in time linear in the chain's length.

Step k holds weighted equations in the columns [knot k, knot k + 1, constants, residual]. The solution is the change
that makes the residuals smallest.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hebbfuse.core.arrays import Floats, Indices
from hebbfuse.core.compiling import cached_jit

Places = NDArray[np.uint64]  # numba checks every signed index for being negative, which stops it from vectorising
compiled = cached_jit(fastmath=True, error_model="numpy", nogil=True)


class SparseRows(NamedTuple):
    """Each step's equations. Their entries are few, and lie in the same places at every step.

    Attributes:
        values: (steps, entries) in any order.
        weights: (steps, rows) what each row is multiplied by.
        starts: (rows + 1,) where each row begins in `entries` and `columns`.
        entries, columns: row by row and from left to right, where each value is kept and its column.
    """

    values: Floats
    weights: Floats
    starts: Places
    entries: Places
    columns: Places

    @classmethod
    def of(cls, values: Floats, weights: Floats, rows: Indices, columns: Indices) -> "SparseRows":
        """From each entry's row and column. Entries that are zero at every step are dropped."""
        order = np.lexsort((columns, rows))
        order = order[np.asarray(values.any(axis=0))[order]]
        starts = np.searchsorted(rows[order], np.arange(weights.shape[1] + 1))
        return cls(values, weights, *(places.astype(np.uint64) for places in (starts, order, columns[order])))


@compiled
def _weigh(equations: SparseRows, step: int, out: Floats) -> None:
    values, weights, starts, entries, _ = equations
    for row in range(len(starts) - 1):
        for a in range(starts[row], starts[row + 1]):
            out[a] = values[step, entries[a]] * weights[step, row]


@compiled
def _factorise(rows: Floats) -> None:
    """Turn the first rows of a symmetric matrix's upper triangle into those of its Cholesky factor."""
    width = np.uint64(rows.shape[1])
    for i in range(np.uint64(len(rows))):
        for m in range(i):
            factor = rows[m, i]
            if factor != 0.0:
                for j in range(i, width):
                    rows[i, j] -= factor * rows[m, j]
        root = np.sqrt(max(rows[i, i], 1e-12))
        for j in range(i, width):
            rows[i, j] *= 1 / root
        rows[i, i] = root


@compiled
def _eliminate(equations: SparseRows, damping: Floats, first: int, end: int, front: Floats, factors: Floats) -> None:
    """Take these steps into `front`, the upper triangle of the cost. What the constants' block loses is left in it."""
    starts, columns = equations.starts, equations.columns
    size, width = np.uint64(factors.shape[1]), np.uint64(factors.shape[2])
    weighted = np.empty(len(columns))
    link, rest, taken = np.empty((size, size)), np.empty((size, width - size)), np.empty((size, width - size))
    for k in range(first, end):
        _weigh(equations, k, weighted)
        for row in range(len(starts) - 1):
            for a in range(starts[row], starts[row + 1]):
                value, column = weighted[a], columns[a]
                for b in range(a, starts[row + 1]):
                    front[column, columns[b]] += value * weighted[b]
        factor = factors[k]
        for i in range(size):
            front[i, i] += damping[i]
            for j in range(width):
                factor[i, j] = front[i, j]
        _factorise(factor)
        for i in range(size):
            for j in range(width - size):
                rest[i, j] = factor[i, size + j]
            for j in range(size):
                link[i, j] = factor[i, size + j]
        np.dot(link.T, rest, taken)
        for i in range(size):  # the next knot becomes the first
            for j in range(size):
                front[i, j] = front[size + i, size + j] - taken[i, j]
                front[i, size + j] = front[size + i, size + j] = 0.0
            for j in range(size + size, width):
                front[i, j] = front[size + i, j] - taken[i, j - size]
                front[size + i, j] = 0.0


@compiled
def _substitute(
    equations: SparseRows,
    factors: Floats,
    known: Floats,
    change: Floats,
    variance: Floats,
    after: Floats,
    leverage: Floats,
) -> None:
    """Solve from the last knot to the first. `known` starts as [zeros for two knots, constants' change, 1]."""
    starts, columns = equations.starts, equations.columns
    size, width = np.uint64(factors.shape[1]), np.uint64(factors.shape[2])
    both = size + size
    weighted = np.empty(len(columns))
    ways = np.empty((size, both))  # how the knot follows its own white errors, and the next knot
    mixed = np.empty((size, both))  # that, times the covariance of those
    link, cross, own = np.empty((size, size)), np.empty((size, size)), np.zeros((size, size))
    pair = np.empty((both, both))  # the upper triangle of both knots' covariance
    for k in range(len(factors) - 1, -1, -1):
        factor = factors[k]
        for back in range(len(factor) - 1, -1, -1):
            n = np.uint64(back)
            after_n, scale, total = np.uint64(back + 1), 1 / factor[n, n], 0.0
            for j in range(after_n, width):
                total += factor[n, j] * known[j]
            known[n] = change[k, n] = -total * scale
            for j in range(size):
                ways[n, j], ways[n, size + j] = 0.0, -factor[n, size + j] * scale
            ways[n, n] = scale
            for m in range(after_n, size):
                share = factor[n, m] * scale
                if share != 0.0:
                    for j in range(both):
                        ways[n, j] -= share * ways[m, j]
            for j in range(size):
                link[n, j] = ways[n, size + j]
        np.dot(link, own, cross)
        for i in range(size):
            for j in range(size):
                mixed[i, j], mixed[i, size + j] = ways[i, j], cross[i, j]
                pair[i, size + j], pair[size + i, size + j] = cross[i, j], own[i, j]
        np.dot(mixed, ways.T, own)
        for i in range(size):
            for j in range(size):
                pair[i, j] = own[i, j]
            variance[k, i] = own[i, i]
        if k < len(after):
            _weigh(equations, k, weighted)
            for row in range(len(starts) - 1):
                total = square = 0.0
                for a in range(starts[row], starts[row + 1]):
                    total += weighted[a] * known[columns[a]]
                    if columns[a] < both:
                        square += weighted[a] ** 2 * pair[columns[a], columns[a]]
                        for b in range(starts[row], a):
                            square += 2 * weighted[a] * weighted[b] * pair[columns[b], columns[a]]
                after[k, row], leverage[k, row] = total, square
        for i in range(size):
            known[size + i] = known[i]


def _squares(rows: Floats) -> Floats:
    return rows.T @ rows


@dataclass(frozen=True)
class Solution:
    """The knots' answer, for given constants.

    Attributes:
        change: (knots, size) what to add to each knot.
        variance: (knots, size) its variance.
        residual: (steps, rows) each weighted equation's residual after the change.
        redundancy: (steps, rows) the expected square of that residual, from 0 to 1.
    """

    change: Floats
    variance: Floats
    residual: Floats
    redundancy: Floats


class Chain:
    """Equations with the knots eliminated.

    Attributes:
        folds: (folds, constants + 1, constants + 1). With x = [change of the constants, 1], `x @ folds[f] @ x` is the
            squared error in predicting stretch f from the stretches before it.
    """

    def __init__(self, equations: SparseRows, constants: int, damping: Floats, fold_ends: Indices) -> None:
        """`damping` (size,) is a slight pull of each knot towards no change; the last fold ends at the last step."""
        size = len(damping)
        front = np.zeros((2 * size + constants + 1,) * 2)
        self._equations, self._factors = equations, np.empty((fold_ends[-1] + 1, size, len(front)))
        totals, last = [], self._factors[-1]
        for first, end in itertools.pairwise([0, *fold_ends.tolist()]):
            _eliminate(equations, damping, first, end, front, self._factors)
            front[2 * size :, 2 * size :] -= _squares(self._factors[first:end].reshape(-1, len(front))[:, 2 * size :])
            # Close the chain here, to see what the steps so far say of the constants.
            last[:] = front[:size] + damping[:, None] * np.eye(size, len(front))
            _factorise(last)
            upper = np.triu(front[2 * size :, 2 * size :] - _squares(last[:, 2 * size :]))
            totals.append(upper + np.triu(upper, 1).T)
        self.folds = np.diff(totals, axis=0, prepend=0.0)

    def solve(self, constants_change: Floats) -> Solution:
        change, variance = np.empty((2, *self._factors.shape[:2]))
        residual, leverage = np.empty((2, *self._equations.weights.shape))
        known = np.concatenate([np.zeros(2 * change.shape[1]), constants_change, [1.0]])
        _substitute(self._equations, self._factors, known, change, variance, residual, leverage)
        return Solution(change, variance, residual, np.clip(1 - leverage, 0, 1))
