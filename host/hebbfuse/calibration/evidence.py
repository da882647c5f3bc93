"""Learn only what the motion supports.

The fit's own error bars assume independent errors, but a hand that tilts as it moves, or a room whose field varies,
errs the same way all through a log. So each group of constants stays near its nominal value unless the log pins it
down well, the stretches of the log agree, and it improves the prediction of stretches that it was not fitted to.
"""

from dataclasses import dataclass

import numpy as np

from hebbfuse.log import Floats
from hebbfuse.trajectory.fit import best_change
from hebbfuse.trajectory.noise import T
from hebbfuse.trajectory.unknowns import Constants


@dataclass(frozen=True)
class Prior:
    """What to expect of a group of constants, in its own units.

    Attributes:
        wide: its spread among badly built boards.
        usual: its spread among good or already calibrated ones.
        resolution: a formal error bar much above this is mostly systematic error, and counts for little.
    """

    wide: float
    usual: float
    resolution: float


PRIORS = {
    "gyro scale": Prior(0.03, 0.003, 0.003),
    "gyro gains": Prior(0.025, 0.002, 0.003),
    "gyro shear": Prior(0.01, 0.0015, 0.002),
    "accel scale": Prior(0.03, 0.01, 0.01),
    "accel gains": Prior(0.02, 0.003, 0.003),
    "accel shear": Prior(0.01, 0.001, 0.002),
    "accel turn": Prior(0.5, 0.004, 0.003),
    "accel offset": Prior(0.5, 0.05, 0.04),
    "accel delay": Prior(0.02, 0.002, 0.002),
    "mag gains": Prior(0.12, 0.01, 0.015),
    "mag shear": Prior(0.08, 0.007, 0.01),
    "mag turn": Prior(0.5, 0.007, 0.01),
    "mag offset": Prior(500.0, 0.5, 2.0),
    "mag delay": Prior(0.1, 0.02, 0.02),
}
CLEAR_VARIANCES = 4.0  # a group leaves its usual spread when its square is this many variances from zero


class Judge:
    """Chooses the spreads of the constants in each round of the fit.

    Attributes:
        held_out: by group, how much it lowered the squared error of stretches left out of its fit.
    """

    def __init__(self, priors: dict[str, Prior]) -> None:
        self._priors = priors
        self.held_out: dict[str, float] = {}

    def __call__(self, folds: Floats, constants: Constants) -> Floats:
        current, wide, total = constants.vector(), constants.spread_vector(), folds.sum(axis=0)
        estimate = current + best_change(total, current, wide)
        scaled = wide[:, None] * total[:-1, :-1] * wide + np.eye(len(wide))
        formal = np.maximum(np.diag(np.linalg.inv(scaled)), 1e-16) * wide**2
        left_out = np.array([best_change(total - fold, current, wide) for fold in folds])
        jackknife = left_out.var(axis=0) * (len(folds) - 1)
        spreads = wide.copy()
        groups = {name: columns for name, columns in constants.columns.items() if name in self._priors}
        for name, columns in groups.items():
            prior = self._priors[name]
            real = np.maximum(formal[columns], jackknife[columns]) + formal[columns] ** 2 / prior.resolution**2
            clear = np.average(estimate[columns] ** 2 - CLEAR_VARIANCES * real, weights=1 / (real + prior.usual**2))
            own = estimate[columns] ** 2 - CLEAR_VARIANCES * real
            expected = prior.usual**2 + np.maximum(np.maximum(clear, own), 0) * 4
            spreads[columns] = np.sqrt(np.minimum(expected, prior.wide**2) * formal[columns] / real)
        error = _held_out_error(folds, current, spreads)
        for name, columns in groups.items():
            without = spreads.copy()
            without[columns] = 0
            other = _held_out_error(folds, current, without)
            self.held_out[name] = round(other - error, 2)
            if other <= error and T.get("cv", 1):
                spreads, error = without, other
        return spreads


def _held_out_error(folds: Floats, current: Floats, spreads: Floats) -> float:
    total = folds.sum(axis=0)
    changes = np.array([np.append(best_change(total - fold, current, spreads), 1.0) for fold in folds])
    return float(np.einsum("fi,fij,fj->", changes, folds, changes))
