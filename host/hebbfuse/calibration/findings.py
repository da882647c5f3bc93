"""A calibration in plain words."""

from collections.abc import Iterator

import numpy as np

from hebbfuse.calibration.known import Known
from hebbfuse.calibration.magnet import starting_iron_ut
from hebbfuse.calibration.result import Calibration, SensorCalibration
from hebbfuse.calibration.survey import Survey
from hebbfuse.calibration.trajectory.fit import Fit
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats
from hebbfuse.core.series import squared
from hebbfuse.core.units import ACCEL_UNITS, GYRO_UNITS

NOTABLE_DELAY_S = 0.003
NOTABLE_ANGLE_DEG = 1.0
NOTABLE_DOUBT_DEG_S = 0.2
NOTABLE_GAIN = 0.001
NOTABLE_CHANGE = 0.1  # of the field's strength


def describe(result: Calibration, fit: Fit, first: Survey, known: Known, starts_s: Floats) -> Iterator[str]:
    """One line for each sensor, then for the field, the vehicle and the motion. The logs begin at `starts_s`."""
    gyro, accel, mag, stated = result.gyro, result.accel, result.mag, known.stated
    bias = f"bias {_triple(np.degrees(gyro.matrix @ gyro.offset), '.2f')} °/s"
    if (doubt_deg_s := np.degrees(result.doubt.bias_rad_s.max())) > NOTABLE_DOUBT_DEG_S:
        bias += f", uncertain by {doubt_deg_s:.1f} °/s, which a few seconds of rest would settle"
    unit = _unit(gyro, stated.gyro_rad_s, GYRO_UNITS, "deg/s")
    if unit and known.usual_gyro_rad_s and not first.gyro_unit_measured:
        unit = f"assumed to be {unit}, as is usual for its titles"
    yield _line("gyro", unit, bias, _gains(gyro, "gain errors"))
    offset = (
        f"offset {_triple(accel.matrix @ accel.offset, '.2f')} m/s²"
        if np.abs(accel.matrix @ accel.offset).max() >= 0.005
        else ""
    )
    unit = _unit(accel, stated.accel_m_s2, ACCEL_UNITS, "g")
    yield _line("accelerometer", _mounted(accel), _delay(accel), unit, offset, _gains(accel, "gain errors"))
    if mag and first.compass:
        iron = (
            f"hard iron {_triple(mag.matrix @ mag.offset, '.1f')} µT"
            if np.abs(mag.matrix @ mag.offset).max() >= 0.05
            else ""
        )
        yield _line("compass", _mounted(mag), _delay(mag), iron, _gains(mag, "soft iron"))
        yield _field(result, first.compass.unit_known, known)
        yield from _changes(fit, starts_s)
    elif result.compass_fault:
        yield f"compass left out, so heading is relative: {result.compass_fault}"
    if result.rotor:
        yield f"flies like a multirotor, with a drag of {result.rotor.drag_per_s:.2f} /s"
    steps = fit.steps
    if steps.gyro.clipped.any():
        yield f"gyro at the end of its range for about {steps.dt_s[steps.gyro.clipped].sum():.1f} s; widen the range"
    for name, out in (("gyro", steps.gyro_out), ("accelerometer", steps.accel_out)):
        if out.any():
            yield f"{name} dead or stuck for about {steps.dt_s[out].sum():.0f} s, which was not learned from"
    yield result.coverage.describe(result.vehicle)


def _field(result: Calibration, unit_known: bool, known: Known) -> str:
    strength = f"{result.field_ut:.1f} µT"
    if not unit_known:
        strength = (
            f"{'not in the stated' if known.stated.mag_ut else 'of unknown'} unit, taken as {result.field_ut:.0f} µT"
        )
    text = f"field {strength}, dip {result.dip_deg:z.0f}°"
    if known.earth_ut:
        horizontal, up = known.earth_ut
        expected = f"{np.hypot(horizontal, up):.1f} µT and {np.degrees(np.arctan2(-up, horizontal)):z.0f}°"
        return f"{text}; the World Magnetic Model gives {expected} there"
    return f"{text}, which implies the {result.hemisphere}ern hemisphere" if result.hemisphere else text


def _when(t_s: float, starts_s: Floats) -> str:
    number = np.searchsorted(starts_s, t_s + 1e-6)
    return f"{t_s - starts_s[number - 1]:.0f} s" + (f" of log {number}" if len(starts_s) > 1 else "")


def _line(name: str, *parts: str) -> str:
    return f"{name} {'; '.join(filter(None, parts))}"


def _triple(values: Floats, form: str) -> str:
    return ", ".join(format(value, "z" + form) for value in values)


def _unit(sensor: SensorCalibration, stated: float | None, usual: dict[str, float], reference: str) -> str:
    if stated and np.isclose(sensor.unit, stated):
        return ""
    name = next((name for name, unit in usual.items() if np.isclose(sensor.unit, unit)), None)
    found = f"in {name}" if name else f"at {usual[reference] / sensor.unit:.5g} counts per {reference}"
    return f"{found}, not in the unit that the log states" if stated else found


def _gains(sensor: SensorCalibration, name: str) -> str:
    return f"{name} up to {100 * sensor.stretch:.1f} %" if sensor.stretch >= NOTABLE_GAIN else ""


def _mounted(sensor: SensorCalibration) -> str:
    angle_deg = np.degrees(rotations.angle(sensor.twist))
    turned = f", turned a further {angle_deg:.0f}°" if angle_deg >= NOTABLE_ANGLE_DEG else ""
    mirrored = " (mirrored or of opposite sign)" if np.linalg.det(sensor.nominal) < 0 else ""
    if sensor.margin is None:
        return f"taken as mounted {sensor.axes}{mirrored}{turned}, which this motion cannot confirm"
    margin = f"{sensor.margin:.1f}" if sensor.margin < 100 else "over 100"
    return f"mounted {sensor.axes}{mirrored}{turned} (the next best order fits {margin} times worse)"


def _delay(sensor: SensorCalibration) -> str:
    if abs(sensor.delay_s) < NOTABLE_DELAY_S:
        return ""
    return f"{1000 * abs(sensor.delay_s):.0f} ms {'late' if sensor.delay_s > 0 else 'early'}"


def _changes(fit: Fit, starts_s: Floats) -> Iterator[str]:
    strength_ut, t_s = np.linalg.norm(fit.constants.field_ut), fit.samples.t_s[fit.steps.rows]
    start_ut = starting_iron_ut(fit)
    texts = {
        "iron": "hard iron changed by up to {:.0f} µT, first at {} (a magnet or motors); kept the start's",
        "field": "the surrounding field was disturbed by up to {:.0f} µT, first at {}",
    }
    for track, text in texts.items():
        size_ut = np.sqrt(squared(fit.tracks[track] - start_ut * (track == "iron")))
        notable = size_ut > NOTABLE_CHANGE * strength_ut
        if start_ut.any():  # until the body turns, the fit blames the start's iron on the field
            notable[: fit.steps.rest.argmin() + 5] = False
        if notable.sum() > 2:
            yield text.format(size_ut.max(), _when(t_s[notable.argmax()], starts_s))
