"""A log in a few lines, for `hebbfuse inspect`."""

from dataclasses import astuple

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.checks import GAP_STEPS, check_learnable, usual_step_s
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import SPEEDS, Log
from hebbfuse.logs import units
from hebbfuse.logs.titles import SENSORS

_BASE_UNITS = {"gyro": "rad/s", "accel": "m/s^2", "mag": "uT", "current": "A", "temperature": "degC"}
_BASE_UNITS |= dict.fromkeys(SPEEDS, "m/s")
_CLIPPED_SAMPLES = 3


def describe(log: Log) -> list[str]:
    """Lines on a log's length, channels, units, rates, gaps and clipping, and on what its reader chose or dropped."""
    duration_s, step_s = log.t_s[-1] - log.t_s[0], usual_step_s(log.t_s)
    entries = [("samples", f"{len(log):,} in {duration_s:.1f} s")]
    if log.sensors:
        entries.append(("sensors", log.sensors))
    for (sensor, label), worth in zip(SENSORS.items(), astuple(log.units), strict=True):
        entries.append((label, _sensor(sensor, getattr(log, sensor), worth, step_s)))
    entries += [(name, _extra(name, values)) for name, values in log.extras.items()]
    entries.append(("gaps", _gaps(log.t_s, step_s)))
    entries += [("note", note) for note in log.notes]
    try:
        check_learnable(log)
    except HebbfuseError as error:
        entries.append(("cannot learn", str(error)))
    return [f"{label:<14} {text}" for label, text in entries]


def _sensor(sensor: str, values: Floats | None, worth: float | None, step_s: float) -> str:
    if values is None or np.isnan(values[:, 0]).all():
        return "none"
    samples = values[~np.isnan(values[:, 0])]
    if sensor == "accel":  # held between samples
        samples = samples[np.append(True, np.diff(samples, axis=0).any(axis=1))]
    unit = (
        (units.name_of(sensor, worth) or f"counts of {worth:.4g} {_BASE_UNITS[sensor]}") if worth else "unit not stated"
    )
    sizes = np.linalg.norm(samples, axis=1)
    parts = [
        f"{len(samples) / len(values) / step_s:.4g} Hz" if step_s else "no rate",
        unit,
        f"median size {np.median(sizes):.4g}",
        f"largest axis value {np.abs(samples).max():.5g}",
    ]
    if len(samples) == 1 < len(values):
        parts.append("never changes")
    clipped = _clipped(samples)
    return ", ".join([*parts, f"clipped in {clipped} samples" if clipped else "no clipping"])


def _clipped(samples: Floats) -> int:
    """How many samples pile up at the end of the range: more there than in the tenth of the range below it."""
    sizes = np.abs(samples)
    limit = sizes.max()
    at_limit = sizes >= 0.998 * limit
    below = np.count_nonzero(sizes >= 0.9 * limit) - np.count_nonzero(at_limit)
    piled_up = np.count_nonzero(at_limit) >= max(_CLIPPED_SAMPLES, below / 4)
    varies = np.median(sizes.max(axis=1)) < 0.8 * limit and len(np.unique(sizes[:5000])) > 50
    return int(np.count_nonzero(at_limit.any(axis=1))) if piled_up and varies else 0


def _extra(name: str, values: Floats) -> str:
    if np.isnan(values).all():
        return "none"
    span = f"{np.nanmin(values):.5g} to {np.nanmax(values):.5g} {_BASE_UNITS.get(name, '')}".rstrip()
    return f"{span}, known in {100 * np.isfinite(values).mean():.3g} % of the rows" if name in SPEEDS else span


def _gaps(t_s: Floats, step_s: float) -> str:
    steps = np.diff(t_s)
    gaps = steps[steps > max(GAP_STEPS * step_s, 0.05)]
    if not len(gaps):
        return "none"
    at_s = t_s[steps.argmax()] - t_s[0]
    return f"{len(gaps)}, {gaps.sum():.2f} s in all; the longest is {gaps.max():.2f} s, at {at_s:.1f} s"
