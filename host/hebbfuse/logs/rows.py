"""From rows as a source has them to the rows of a Log, using nothing that comes later."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hebbfuse.core.arrays import Floats
from hebbfuse.core.log import Log

LARGEST = 1e12  # no sensor reads this in any unit, and its square is still safe to work with

Mask = NDArray[np.bool_]


def sound(values: Floats, limit: float = LARGEST) -> Mask:
    """Which rows hold numbers that a sensor can have given."""
    if not values.size or (values.max() < limit and values.min() > -limit):
        return np.ones(len(values), bool)
    return _all_axes(np.abs(values) < limit)


def nonzero(triples: Floats) -> Mask:
    return ~_all_axes(triples == 0)


def _all_axes(mask: Mask) -> Mask:
    return mask if mask.ndim == 1 else mask[:, 0] & mask[:, 1] & mask[:, 2]  # much quicker than all(axis=1)


class Rows:
    """Turns consecutive blocks of a source's rows into Logs. Any cell may be NaN."""

    def __init__(self, *, repeats_are_fresh: bool = False) -> None:
        """`repeats_are_fresh` is for a source that leaves the compass empty whenever it has no new sample."""
        self._repeats_are_fresh = repeats_are_fresh
        self._last: dict[tuple[str, str], Floats] = {}
        self._without_gyro = self._zeros = 0

    def take(self, t_s: Floats, gyro: Floats, accel: Floats, mag: Floats | None, extras: Mapping[str, Floats]) -> Log:
        """One row for each sound gyro sample. Other sensors' samples in the rows between are carried forward."""
        keep = sound(gyro)
        rows = slice(None) if keep.all() else keep
        has_other = has_accel = sound(accel)
        if mag is not None:
            has_mag, some_field = sound(mag), nonzero(mag)
            self._zeros += int(np.count_nonzero(~some_field))
            has_other = has_accel | has_mag
            mag = self._fresh(mag, has_mag & some_field, keep)
        self._without_gyro += int(np.count_nonzero(~keep & (has_accel | ~has_other)))
        held = {name: self._hold(("extra", name), values, sound(values))[rows] for name, values in extras.items()}
        return Log(t_s[rows], gyro[rows], self._hold(("sensor", "accel"), accel, has_accel)[rows], mag, held)

    def notes(self) -> list[str]:
        notes = [f"left out {self._without_gyro} row(s) with no gyro sample"] if self._without_gyro else []
        return notes + ([f"left out {self._zeros} compass reading(s) of all zeros"] if self._zeros else [])

    def _hold(self, key: tuple[str, str], values: Floats, present: Mask) -> Floats:
        if not present.all():
            before = self._last.get(key, np.full((1, *values.shape[1:]), np.nan))
            values = np.concatenate([before, values.compress(present, axis=0)]).take(np.cumsum(present), axis=0)
        if len(values):
            self._last[key] = values[-1:].copy()
        return values

    def _fresh(self, mag: Floats, present: Mask, keep: Mask) -> Floats:
        """The field in the kept rows, NaN where it has not changed since the kept row before."""
        if self._repeats_are_fresh:
            return np.where(present[:, None], mag, np.nan)[keep]
        held = self._hold(("sensor", "mag"), mag, present).compress(keep, axis=0)
        before = np.concatenate([self._last.get(("kept", "mag"), np.full((1, 3), np.nan)), held])
        self._last["kept", "mag"] = before[-1:].copy()
        held[_all_axes(held == before[:-1])] = np.nan
        return held


def join(chunks: Iterable[Log]) -> Log:
    """One Log from its consecutive chunks. Each channel grows in place, so memory is not needed twice."""
    sensors: dict[str, bytearray] = defaultdict(bytearray)
    extras: dict[str, bytearray] = defaultdict(bytearray)
    for last in chunks:
        for name in ("t_s", "gyro", "accel", "mag"):
            if (values := getattr(last, name)) is not None:
                sensors[name] += np.ascontiguousarray(values).data
        for name, values in last.extras.items():
            extras[name] += np.ascontiguousarray(values).data
    t_s, gyro, accel, *mag = map(np.frombuffer, sensors.values())
    return replace(
        last,
        t_s=t_s,
        gyro=gyro.reshape(-1, 3),
        accel=accel.reshape(-1, 3),
        mag=mag[0].reshape(-1, 3) if mag else None,
        extras={name: np.frombuffer(values) for name, values in extras.items()},
    )


def without_empty_channels(log: Log) -> Log:
    """A whole log without the compass and extras that never had a sample."""
    log = replace(log, extras={name: values for name, values in log.extras.items() if not np.isnan(values).all()})
    if log.mag is not None and np.isnan(log.mag[:, 0]).all():
        return replace(log, mag=None, notes=(*log.notes, "the compass has no samples, so this is a six-axis log"))
    return log
