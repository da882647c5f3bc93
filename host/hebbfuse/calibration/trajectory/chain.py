"""Linear least squares over a chain of knots and a few shared constants, in time linear in the chain's length.

Step k holds weighted equations in the columns [knot k, knot k + 1, constants, residual]. The solution is the change
that makes the residuals smallest.
"""

from dataclasses import dataclass

import numpy as np

from hebbfuse.core.arrays import Floats, Indices
from hebbfuse.core.compiling import cached_jit


@cached_jit(fastmath=True, error_model="numpy")
def _pivot(front: Floats, first: int, count: int) -> None:
    """Eliminate `count` unknowns from the upper triangle, leaving their rows of the Cholesky factor."""
    for i in range(first, first + count):
        row = front[i, i:]
        scale = 1.0 / np.sqrt(max(row[0], 1e-12))
        for j in range(len(row)):
            row[j] *= scale
        row[0] = 1.0 / scale
        for j in range(1, len(row)):
            factor = row[j]
            if factor != 0.0:
                target, source = front[i + j, i + j :], row[j:]
                for column in range(len(source)):
                    target[column] -= factor * source[column]


@cached_jit(fastmath=True, error_model="numpy")
def _eliminate(equations: Floats, damping: Floats, fold_ends: Indices, factors: Floats, totals: Floats) -> None:
    steps, size, width = len(equations), factors.shape[1], factors.shape[2]
    carried = np.zeros((width, width))
    front = np.zeros((width, width))
    fold = 0
    for k in range(steps):
        np.dot(equations[k].T, equations[k], front)
        for i in range(size):
            front[i, i] += damping[i]
            for j in range(i, size):
                front[i, j] += carried[size + i, size + j]
            for j in range(2 * size, width):
                front[i, j] += carried[size + i, j]
        for i in range(2 * size, width):
            for j in range(i, width):
                front[i, j] += carried[i, j]
        _pivot(front, 0, size)
        for i in range(size):
            for j in range(i, width):
                factors[k, i, j] = front[i, j]
        front, carried = carried, front
        if k + 1 == fold_ends[fold]:  # close the chain here, to see what the steps so far say of the constants
            closed = carried.copy()
            for i in range(size):
                closed[size + i, size + i] += damping[i]
            _pivot(closed, size, size)
            for i in range(size):
                for j in range(i, width - size):
                    factors[steps, i, j if j < size else j + size] = closed[size + i, size + j]
            for i in range(width - 2 * size):
                for j in range(i, width - 2 * size):
                    totals[fold, i, j] = totals[fold, j, i] = closed[2 * size + i, 2 * size + j]
            fold += 1


@cached_jit(fastmath=True, error_model="numpy")
def _substitute(
    equations: Floats, factors: Floats, tail: Floats, change: Floats, variance: Floats, after: Floats, leverage: Floats
) -> None:
    size, rows = factors.shape[1], equations.shape[1]
    root = np.zeros((size, size))  # inverse of the knot's own factor
    link = np.zeros((size, size))
    later = np.zeros((size, size))  # covariance of the next knot
    pair = np.zeros((2 * size, 2 * size))
    local = np.zeros((rows, 2 * size))
    known = np.zeros(factors.shape[2])
    for j in range(len(tail)):
        known[2 * size + j] = tail[j]
    for k in range(len(factors) - 1, -1, -1):
        factor = factors[k]
        for i in range(size - 1, -1, -1):
            total = 0.0
            for j in range(i + 1, len(known)):
                total += factor[i, j] * known[j]
            known[i] = change[k, i] = -total / factor[i, i]
            for j in range(size):
                root[i, j] = 1.0 if i == j else 0.0
                link[i, j] = -factor[i, size + j]
            for m in range(i + 1, size):
                weight = factor[i, m]
                for j in range(size):
                    root[i, j] -= weight * root[m, j]
                    link[i, j] -= weight * link[m, j]
            for j in range(size):
                root[i, j] /= factor[i, i]
                link[i, j] /= factor[i, i]
        cross = np.dot(link, later)
        own, inherited = np.dot(root, root.T), np.dot(cross, link.T)
        for i in range(size):
            for j in range(size):
                pair[size + i, size + j] = later[i, j]
                pair[i, size + j] = pair[size + j, i] = cross[i, j]
                pair[i, j] = later[i, j] = own[i, j] + inherited[i, j]
            variance[k, i] = later[i, i]
        if k < len(equations):
            for i in range(rows):
                total = 0.0
                for j in range(len(known)):
                    total += equations[k, i, j] * known[j]
                after[k, i] = total
                for j in range(2 * size):
                    local[i, j] = equations[k, i, j]
            spread = np.dot(local, pair)
            for i in range(rows):
                total = 0.0
                for j in range(2 * size):
                    total += spread[i, j] * local[i, j]
                leverage[k, i] = total
        for i in range(size):
            known[size + i] = known[i]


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

    def __init__(self, equations: Floats, damping: Floats, fold_ends: Indices) -> None:
        """`damping` (size,) is a slight pull of each knot towards no change; the last fold ends at the last step."""
        steps, _, width = equations.shape
        size = len(damping)
        self._equations = equations
        self._factors = np.zeros((steps + 1, size, width))
        totals = np.zeros((len(fold_ends), width - 2 * size, width - 2 * size))
        _eliminate(equations, damping, fold_ends, self._factors, totals)
        self.folds = np.diff(totals, axis=0, prepend=0.0)

    def solve(self, constants_change: Floats) -> Solution:
        change, variance = np.empty((2, *self._factors.shape[:2]))
        residual, leverage = np.empty((2, *self._equations.shape[:2]))
        tail = np.append(constants_change, 1.0)
        _substitute(self._equations, self._factors, tail, change, variance, residual, leverage)
        return Solution(change, variance, residual, np.clip(1 - leverage, 0, 1))
