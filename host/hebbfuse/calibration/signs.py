"""The one thing that motion cannot show: whether a sensor reads a vector or its negative."""

from dataclasses import replace

import numpy as np

from hebbfuse.calibration.result import Calibration, SensorCalibration
from hebbfuse.errors import HebbfuseError

LEVEL_DIP_DEG = 5.0
STEEP_DIP_DEG = 30.0  # the magnetic and geographic equators part by less than this
ASK = (
    "the compass's axes differ from the gyro's, and no motion tells a field from its negative. "
    "Say where the log was recorded, with --hemisphere north or --hemisphere south"
)


def _scaled(sensor: SensorCalibration, factor: float) -> SensorCalibration:
    matrix, nominal = sensor.matrix * factor, sensor.nominal * factor + 0.0
    return replace(sensor, matrix=matrix, nominal=nominal, noise=sensor.noise * abs(factor))


def rescale_compass(result: Calibration, factor: float) -> Calibration:
    """A negative factor turns the field round: north becomes south, and down up."""
    mag, dip_deg = result.mag and _scaled(result.mag, factor), result.dip_deg * float(np.sign(factor))
    return replace(result, mag=mag, field_ut=result.field_ut * abs(factor), dip_deg=dip_deg)


def settle(result: Calibration, hemisphere: str | None, sign_known: bool, from_board: bool) -> Calibration:
    """The fit took both sensors as right-handed. If the dip then contradicts the hemisphere, one of them is not."""
    if result.mag is None or hemisphere is None:
        return result
    if abs(result.dip_deg) < LEVEL_DIP_DEG:
        if sign_known or result.mag.axes == "x, y, z":
            return result
        raise HebbfuseError(
            f"the field is within {LEVEL_DIP_DEG:.0f}° of level here, so the hemisphere cannot settle the compass's "
            f"sign. Its axes are either {result.mag.axes} or their negatives: reorder its columns to match the gyro's"
        )
    if result.hemisphere == hemisphere:
        return result
    if not sign_known:
        return rescale_compass(result, -1.0)
    if from_board or abs(result.dip_deg) < STEEP_DIP_DEG:
        raise HebbfuseError(
            f"this log's compass has a known sign, and its field lies {result.hemisphere} of the magnetic equator "
            f"(dip {result.dip_deg:.0f}°). Leave out --hemisphere"
        )
    return replace(result, accel=_scaled(result.accel, -1.0), dip_deg=-result.dip_deg, z_down=not result.z_down)
