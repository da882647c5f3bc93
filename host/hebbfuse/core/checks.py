"""Logs that read well but that nothing can be learned from."""

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.frames import GRAVITY_M_S2
from hebbfuse.core.log import Log
from hebbfuse.core.series import quantiles, squared

MIN_RATE_HZ = 15.0
GAP_STEPS = 10  # a step this many times the usual one is a gap
AVERAGE_S = 0.5
MAX_CHECKED_ROWS = 200_000
_REMOVED = (
    "gravity has been removed from the accelerometer, so it cannot show tilt. Record the raw one, which phone apps "
    'call "uncalibrated", "total acceleration" or "acceleration with g"'
)


def usual_step_s(t_s: Floats) -> float:
    """The mean step between samples, gaps aside; 0 if time never moves."""
    steps = np.diff(t_s)
    if not steps.any():
        return 0.0
    # Samples that are stamped on arrival come in bursts, so the longer steps set the scale.
    moves = steps[steps > 0]
    longer_s = np.partition(moves, rank := int(0.9 * (len(moves) - 1)))[rank]
    return float(steps[steps <= GAP_STEPS * longer_s].mean())


def check_learnable(log: Log) -> None:
    """Refuse a log whose rate is too low, or whose accelerometer is empty or has had gravity taken out."""
    step_s = usual_step_s(log.t_s)
    if step_s > 1 / (MIN_RATE_HZ - 0.5):
        raise HebbfuseError(
            f"the IMU's rate is too low: {1 / step_s:.2g} Hz, and learning needs {MIN_RATE_HZ:g} Hz or more. "
            "Use the on-board log rather than telemetry, or log faster. If the rate is really higher, "
            "state the time's unit, as in the title t (us), or give --rate"
        )
    accel = log.accel[~np.isnan(log.accel[:, 0])]
    if not accel.any():
        raise HebbfuseError("the accelerometer has no samples, or only zeros; turn it on and record again")
    if not log.gyro.any():
        raise HebbfuseError("the gyro reads only zeros; turn it on and record again")
    window = max(round(AVERAGE_S / step_s), 1) if step_s else len(accel)
    if len(accel) >= 6 * window:
        _check_gravity(accel, window, log.units.accel_m_s2)


def _check_gravity(accel: Floats, window: int, unit_m_s2: float | None) -> None:
    """Gravity keeps its size and survives a running mean; the motion of a hand or a vehicle does neither."""
    low, high = quantiles(np.sqrt(squared(accel[:: 1 + len(accel) // MAX_CHECKED_ROWS])), 0.25, 0.75)
    blocks = accel[: len(accel) // window * window].reshape(-1, window, 3)[:: 1 + len(accel) // MAX_CHECKED_ROWS]
    means = blocks.mean(axis=1)
    quiet, strong = quantiles(np.sqrt(squared(means)), 0.25, 0.75)
    is_steady = high < 1.3 * low
    if unit_m_s2:
        in_g = unit_m_s2 / GRAVITY_M_S2
        if is_steady and not 0.4 < low * in_g < 4:
            raise HebbfuseError(
                f"the accelerometer reads {low * in_g:.2g} g where gravity gives 1 g. Either its stated unit is wrong, "
                f"so correct or remove it, or {_REMOVED}"
            )
        is_removed = strong * in_g < 0.4
    else:
        scatter = blocks.var(axis=1).sum(axis=1)  # a wing's load swings through zero too, but not in its calm moments
        calm = np.median(np.linalg.norm(means[scatter <= np.quantile(scatter, 0.1)], axis=1))
        is_removed = high > 1.5 * low and strong > 1.5 * quiet and max(quiet, 2 * calm) < 0.5 * high
    if is_removed and not is_steady:
        raise HebbfuseError(_REMOVED)
