"""Sharing out an error that shows only in sums, such as a gyro's, among the samples that made it.

Each basis is (sums, ..., coefficients), scaled so that its coefficients are expected to be about 1 in size.
"""

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.learning.fitting import FOLDS


def solve(basis: Floats, sums: Floats) -> Floats:
    """The coefficients, by ridge regression. What a fit leaves is taken as the noise for the next."""
    rows, left = basis.reshape(sums.size, -1), sums.ravel()
    for _ in range(3):
        coefficients = np.linalg.solve(
            rows.T @ rows + (left.var() + 1e-12) * np.eye(rows.shape[1]), rows.T @ sums.ravel()
        )
        left = sums.ravel() - rows @ coefficients
    return coefficients


def held_out_gain(basis: Floats, simpler: Floats, sums: Floats, stretch: Floats) -> float:
    """The share of a simpler basis's squared error that `basis` removes on unseen stretches, in the median fold."""
    gains = []
    for held in (stretch % FOLDS == fold for fold in range(FOLDS)):
        if held.any() and not held.all():
            ours, theirs = (
                (
                    (sums[held].ravel() - one[held].reshape(sums[held].size, -1) @ solve(one[~held], sums[~held])) ** 2
                ).sum()
                for one in (basis, simpler)
            )
            gains.append(1 - ours / max(theirs, 1e-12))
    return float(np.median(gains)) if gains else 0.0
