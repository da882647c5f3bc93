"""Logs that read well but that nothing can be learned from."""

import numpy as np

from hebbfuse.errors import HebbfuseError
from hebbfuse.log import Floats, Log
from hebbfuse.logs.units import GRAVITY_M_S2

MIN_RATE_HZ = 15.0
GAP_STEPS = 10  # a step this many times the usual one is a gap
MAX_CHECKED_ROWS = 200_000


def usual_step_s(t_s: Floats) -> float:
    """The mean step between samples, gaps aside; 0 if time never moves."""
    steps = np.diff(t_s)
    if not steps.any():
        return 0.0
    # Samples that are stamped on arrival come in bursts, so the longer steps set the scale.
    return float(steps[steps <= GAP_STEPS * np.quantile(steps[steps > 0], 0.9, method="lower")].mean())


def check_learnable(log: Log) -> None:
    """Refuse a log whose rate is too low, or whose accelerometer is empty or has had gravity taken out."""
    step_s = usual_step_s(log.t_s)
    if step_s > 1 / MIN_RATE_HZ:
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
    if step_s and _lacks_gravity(accel, step_s, log.units.accel_m_s2):
        raise HebbfuseError(
            "gravity has been removed from the accelerometer, so it cannot show tilt. Record the raw one, which phone "
            'apps call "uncalibrated", "total acceleration" or "acceleration with g"'
        )


def _lacks_gravity(accel: Floats, step_s: float, unit_m_s2: float | None) -> bool:
    """Gravity survives a running mean of half a second, and keeps its size; hand or vehicle motion does neither."""
    window = max(round(0.5 / step_s), 1)
    if len(accel) < 6 * window:
        return False
    means = accel[: len(accel) // window * window].reshape(-1, window, 3).mean(axis=1)
    sizes = np.linalg.norm(means, axis=1)
    if unit_m_s2:
        return bool(np.quantile(sizes, 0.75) * unit_m_s2 < 0.4 * GRAVITY_M_S2)
    low, high = np.quantile(np.linalg.norm(accel[:: 1 + len(accel) // MAX_CHECKED_ROWS], axis=1), [0.25, 0.75])
    quiet, strong = np.quantile(sizes, [0.25, 0.75])
    return bool(high > 1.5 * low and strong > 1.5 * quiet and quiet < 0.5 * high)
