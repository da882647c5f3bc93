"""Which hard iron holds at the log's start, when a magnet comes or goes later."""

import numpy as np

from hebbfuse.calibration.trajectory.fit import Fit
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats
from hebbfuse.core.series import squared

START_STEPS = 7
UNSURE_SHARE = 0.35  # of a change of iron
LEAST_STEPS = 10
SAME_IRON = 0.05  # of the field's strength


def starting_iron_ut(fit: Fit) -> Floats:
    """The start's hard iron less the fitted one, which is that of most of the log.

    Until the body turns, iron cannot be told from a disturbed field. So the start counts as having other iron only
    if a stretch of turning by hand shows iron that would explain the start's readings.
    """
    steps, iron_ut = fit.steps, fit.tracks["iron"][:-1]
    start = slice(min(START_STEPS, len(steps)))
    off_ut = np.median(iron_ut[start] + rotations.unrotate(fit.attitude[start], fit.tracks["field"][start]), axis=0)
    same_ut2 = SAME_IRON**2 * np.sum(fit.constants.field_ut**2)
    seen_ut = iron_ut[(steps.gyro.size > 0.2) & fit.in_hand]
    explaining_ut = seen_ut[squared(seen_ut - off_ut) < 0.3 * (off_ut @ off_ut)]
    other = off_ut @ off_ut >= same_ut2 and len(explaining_ut) >= LEAST_STEPS
    start_ut, mag = np.median(explaining_ut, axis=0) if other else np.zeros(3), fit.constants.sensor("mag")
    none_ut = -mag.matrix @ mag.offset
    # Beside a magnet that comes to a calibrated compass, the rest of the fitted iron is the fit's own error.
    changed = (UNSURE_SHARE**2 * squared(seen_ut - start_ut) > np.sum((start_ut - none_ut) ** 2)).sum() >= LEAST_STEPS
    return none_ut if changed else start_ut
