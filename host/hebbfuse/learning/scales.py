"""Choosing the quantiser's fixed scales for a set of sensors."""

from collections.abc import Sequence

import numpy as np

from hebbfuse.calibration import Calibration
from hebbfuse.log import Floats, Log
from hebbfuse.quantiser import FULL_SCALE, STANDARD_COUNT_SI, Quantiser

COARSEST_COUNT = (2.2, 2.2, 40.0)  # times the standard one: beyond any common chip's range


def choose_scales(logs: Sequence[Log], calibration: Calibration) -> Quantiser:
    """Raw counts pass as they are, so that a driver can supply them. Other values get the standard counts."""
    first = logs[0]
    stated = (first.units.gyro_rad_s, first.units.accel_m_s2, first.units.mag_ut)
    value_si, count_si = [], []
    for index, name in enumerate(("gyro", "accel", "mag")):
        sensor, values, standard = getattr(calibration, name), getattr(first, name), STANDARD_COUNT_SI[index]
        unit = stated[index] or (sensor.unit if sensor else 1.0)
        count = standard
        if first.sensors or (sensor and unit < COARSEST_COUNT[index] * standard and _are_counts(values)):
            count = unit
        elif name == "mag" and sensor:  # room for an offset far beyond the earth's field
            count = max(standard, 1.5 * float(np.nanmax(np.abs(values))) * unit / FULL_SCALE)
        value_si.append(unit)
        count_si.append(count)
    return Quantiser(tuple(value_si), tuple(count_si))


def _are_counts(values: Floats) -> bool:
    values = values[np.isfinite(values)]
    return bool(np.abs(values).max() <= FULL_SCALE + 1 and (values == np.rint(values)).all())
