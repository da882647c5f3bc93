"""The one thing that motion cannot show: whether a sensor reads a vector or its negative."""

from dataclasses import replace

import numpy as np

from hebbfuse.calibration.result import Calibration, SensorCalibration
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.frames import GRAVITY_M_S2

LEVEL_DIP_DEG = 5.0
STEEP_DIP_DEG = 30.0  # the magnetic and geographic equators part by less than this
ASK = (
    "the compass's axes differ from the gyro's, and no motion tells a field from its negative. "
    "Say where the log was recorded, with --hemisphere north or --hemisphere south"
)
ASK_OF_ACCELEROMETER = (
    "either this log is from the southern hemisphere, or its accelerometer has the reversed sign of an iPhone's. "
    "Say where it was recorded, with --hemisphere north or --hemisphere south"
)


def _scaled(sensor: SensorCalibration, factor: float) -> SensorCalibration:
    matrix, nominal = sensor.matrix * factor, sensor.nominal * factor + 0.0
    return replace(sensor, matrix=matrix, nominal=nominal, noise=sensor.noise * abs(factor))


def rescale_compass(result: Calibration, factor: float) -> Calibration:
    """A negative factor turns the field round: north becomes south, and down up."""
    mag, dip_deg = result.mag and _scaled(result.mag, factor), result.dip_deg * float(np.sign(factor))
    return replace(result, mag=mag, field_ut=result.field_ut * abs(factor), dip_deg=dip_deg)


def settle(result: Calibration, hemisphere: str | None, sign_known: bool) -> Calibration:
    """The fit took both sensors as right-handed. If the dip then contradicts the hemisphere, one of them is not."""
    if result.mag is None:
        return result
    if hemisphere is None:
        if result.hemisphere == "south" and not sign_known and _may_read_gravity(result):
            raise HebbfuseError(ASK_OF_ACCELEROMETER)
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
    if sign_known:
        raise HebbfuseError(
            f"this log's sensors have known signs, and its field lies {result.hemisphere} of the magnetic equator "
            f"(dip {result.dip_deg:.0f}°). Leave out --hemisphere"
        )
    if _may_read_gravity(result):
        return replace(result, accel=_scaled(result.accel, -1.0), dip_deg=-result.dip_deg, z_down=False)
    return rescale_compass(result, -1.0)


def _may_read_gravity(result: Calibration) -> bool:
    """Whether the log looks like an iPhone's, which lies face up and reads -1 g, with all its axes alike."""
    aligned = result.mag is not None and result.mag.axes == result.accel.axes == "x, y, z"
    in_g = abs(result.accel.unit / GRAVITY_M_S2 - 1) < 0.01
    return aligned and in_g and result.z_down and abs(result.dip_deg) > STEEP_DIP_DEG
