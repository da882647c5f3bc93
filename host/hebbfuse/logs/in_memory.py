"""A log from arrays in memory."""

from collections.abc import Mapping
from dataclasses import astuple, replace
from datetime import datetime
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log, Units
from hebbfuse.logs import titles
from hebbfuse.logs.options import check_rate
from hebbfuse.logs.rows import Rows, without_empty_channels
from hebbfuse.logs.speed_titles import find_speeds
from hebbfuse.logs.speeds import HeldSpeed
from hebbfuse.logs.times import LogClock

_UNSTATED = Units()


def from_arrays(
    gyro: ArrayLike,
    accel: ArrayLike,
    mag: ArrayLike | None = None,
    *,
    t_s: ArrayLike | None = None,
    rate_hz: float | None = None,
    extras: Mapping[str, ArrayLike] | None = None,
    units: Units = _UNSTATED,
    mag_sign_known: bool = False,
) -> Log:
    """Make a Log by the rules that files are read by. Arrays that need no change are shared, not copied.

    Args:
        gyro, accel, mag: (n, 3) each, NaN or masked where a sensor has no sample.
        t_s: (n,) times in seconds, or numpy dates or durations; or give `rate_hz`, the samples a second.
        extras: further (n,) channels by name, such as "throttle", "current" or "temperature"; "speed" and
            "airspeed" are in m/s, unless named as in "speed (km/h)".
        units: what one unit of each sensor is worth; `SI` for rad/s, m/s² and µT. Those not given are learned.
        mag_sign_known: the compass is known to read the field and not its negative.
    """
    if (t_s is None) == (rate_hz is None):
        raise HebbfuseError("give either t_s or rate_hz")
    check_rate(rate_hz)
    if not all(unit is None or (isinstance(unit, Real) and 0 < float(unit) < np.inf) for unit in astuple(units)):
        raise HebbfuseError("each unit is a positive number of rad/s, m/s² or µT, such as 0.01745 for deg/s")
    rates = _floats("gyro", gyro, None, 3)
    count = len(rates)
    times = np.arange(count) / rate_hz if rate_hz else _floats("t_s", t_s, count)
    if not np.isfinite(times).all():
        raise HebbfuseError("t_s must hold a finite time for every row")
    given = {name: _floats(name, values, count) for name, values in (extras or {}).items()}
    notes: list[str] = []
    speeds, others = find_speeds(given, notes)
    channels = {name: extra.values(given) for name, extra in titles.find_extras(others).items()}
    rows = Rows(LogClock(1.0))
    field = None if mag is None else _floats("mag", mag, count, 3)
    log = rows.take(times, rates, _floats("accel", accel, count, 3), field, channels)
    if not len(log):
        raise HebbfuseError("gyro has no finite rows")
    held = {name: HeldSpeed().take(speed.values(given), rows.kept, log.t_s) for name, speed in speeds.items()}
    log = replace(log, extras=log.extras | held, units=units, mag_sign_known=mag_sign_known)
    notes += rows.notes()
    if len(channels) < len(others):
        notes.append("left out the extras whose names mark them as a reference, a pose or a count")
    return without_empty_channels(replace(log, notes=tuple(notes)))


def _floats(name: str, values: ArrayLike | None, rows: int | None, *width: int) -> Floats:
    try:
        given = np.asanyarray(values)
        if given.dtype.kind in "mM":
            given = (given - np.zeros((), given.dtype)) / np.timedelta64(1, "s")
        elif given.dtype == object and given.size and isinstance(given.flat[0], datetime):  # dates with a time zone
            given = np.array([date.timestamp() for date in given])
        array = np.ascontiguousarray(np.ma.filled(given.astype(float, copy=False), np.nan))
    except (TypeError, ValueError) as error:
        raise HebbfuseError(f"{name} must be an array of numbers ({error})") from None
    if array.shape[1:] != width or rows not in (None, len(array)):
        shape = ", ".join(map(str, ("n" if rows is None else rows, *width)))
        raise HebbfuseError(f"{name} must have the shape ({shape}), not {array.shape}")
    return array
