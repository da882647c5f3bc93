"""Choosing the quantiser's fixed scales for a set of sensors."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from hebbfuse.calibration import Calibration
from hebbfuse.core.arrays import Floats, Words
from hebbfuse.core.log import Log
from hebbfuse.core.units import ACCEL_UNITS, GYRO_UNITS
from hebbfuse.model.quantiser import FULL_SCALE, STANDARD_COUNT_SI, Channel, Quantiser
from hebbfuse_protocol import layout, record

COARSEST_COUNT = (2.2, 2.2, 40.0)  # times the standard one: beyond any common chip's range
USUAL_UNITS: tuple[list[float], ...] = (list(GYRO_UNITS.values()), list(ACCEL_UNITS.values()), [])
SMALLEST_RANGE = (4.0, 19.0)  # just under 250 °/s and 2 g


def choose_scales(logs: Sequence[Log], calibration: Calibration) -> Quantiser:
    """Raw counts pass as they are, so that a driver can supply them. Other values get the standard counts."""
    value_si, count_si, misstated_si, measured = [], [], [], []
    for index, name in enumerate(("gyro", "accel", "mag")):
        sensor, standard = getattr(calibration, name), STANDARD_COUNT_SI[index]
        having = [log for log in logs if getattr(log, name) is not None]
        stated = astuple((having or logs)[0].units)[index]
        unit, count = stated or 1.0, standard
        if logs[0].sensors:
            count = unit
        elif sensor:
            unit = stated if stated and np.isclose(sensor.unit, stated, atol=0) else sensor.unit
            values = [getattr(log, name) for log in having]
            if unit < COARSEST_COUNT[index] * standard and all(map(_are_counts, values)):
                count = unit
            elif name == "mag":  # room for an offset far beyond the earth's field
                count = max(standard, 1.5 * (np.abs(sensor.offset).max() * unit + calibration.field_ut) / FULL_SCALE)
        value_si.append(unit)
        count_si.append(float(count))
        misstated_si.append(stated if stated and stated != unit else 0.0)
        measured.append(bool(sensor) and unit != stated and not np.isclose(unit, USUAL_UNITS[index], atol=0).any())
    return Quantiser(tuple(value_si), tuple(count_si), misstated_si=tuple(misstated_si), measured=tuple(measured))


def power_channel(logs: Sequence[Log], channel: Channel) -> Channel:
    """Scale throttle or current to half the record's range. A board's log has it as a share of the whole range."""
    if logs[0].sensors:
        return Channel(channel.columns, FULL_SCALE)
    largest = max(np.nanmax(np.abs(channel.values(log)), initial=0.0) for log in logs)
    return Channel(channel.columns, float(FULL_SCALE / 2 / largest) if largest else 1.0)


def clip_levels(records: Sequence[Words], quantiser: Quantiser, calibration: Calibration) -> dict[int, float]:
    """The image's CLIP words for a sensor that saturates below the record's range. A steady turn keeps its noise."""
    levels: dict[int, float] = {}
    for index, (word, triad) in enumerate(((record.GYRO, layout.GYRO_TRIAD), (record.ACCEL, layout.ACCEL_TRIAD))):
        sizes = np.concatenate([np.abs(words[:, word : word + 3]) for words in records])
        top = sizes.max()
        noise = (calibration.gyro, calibration.accel)[index].noise / quantiser.count_si[index]
        pinned, near = (sizes >= top - min(noise / 2, 0.001 * top)).sum(), (sizes >= 0.97 * top).sum()
        if top * quantiser.count_si[index] > SMALLEST_RANGE[index] and pinned >= 5 and 2 * pinned > near:
            levels[triad + layout.CLIP] = 0.98 * top
    return levels


def _are_counts(values: Floats) -> bool:
    values = values[np.isfinite(values)]
    return bool(np.abs(values).max(initial=0) <= FULL_SCALE + 1 and (values == np.rint(values)).all())
