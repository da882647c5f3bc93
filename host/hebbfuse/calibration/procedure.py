"""The steps of calibration: check the logs, survey them, fit everything together, and settle the signs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hebbfuse import rotations
from hebbfuse.calibration import findings, survey
from hebbfuse.calibration.coverage import Coverage, measure
from hebbfuse.calibration.evidence import PRIORS, Judge, Prior
from hebbfuse.calibration.mounting import Mounting
from hebbfuse.calibration.result import Calibration, SensorCalibration
from hebbfuse.errors import HebbfuseError
from hebbfuse.log import Floats, Log
from hebbfuse.trajectory.fit import Fit
from hebbfuse.trajectory.samples import Samples
from hebbfuse.trajectory.sensors import Sensor
from hebbfuse.trajectory.series import block_means, block_starts, squared
from hebbfuse.trajectory.unknowns import Constants

SHORTEST_S = 8.0
SLOWEST_HZ = 9.0
LEAST_SWING_DEG = 5.0
FITTED_S = 600.0  # of a longer log, the start and the liveliest pieces are used
NOMINAL_FIELD_UT = 50.0
EARTH_FIELD_UT = (15.0, 100.0)  # 22 to 67 outdoors, and room for steel
LEVEL_DIP_DEG = 5.0
FREE_SPREADS = {"body lever": 0.3, "earth field": 30.0}
ADVICE = "Record half a minute or more: leave the sensor still for a moment, then turn it about each axis"


def run(logs: Sequence[Log], hemisphere: str | None) -> Calibration:
    """See `hebbfuse.calibration.calibrate`."""
    if hemisphere not in (None, "north", "south"):
        raise HebbfuseError(f'the hemisphere must be "north" or "south", not {hemisphere!r}')
    whole = _pool(logs)
    units, remarks = logs[0].units, []
    samples = whole.liveliest(FITTED_S, 30.0, keep_start=True)
    bias = survey.resting_bias(samples)
    accel_unit = survey.accel_unit(samples, units.accel_m_s2)
    _check_moves(samples, bias, units.gyro_rad_s)
    gyro_unit, usual_unit = survey.gyro_unit(samples, bias, units.gyro_rad_s)
    look = survey.Look(samples, bias)
    look.assume(gyro_unit)
    accel = survey.find_accel(look)
    start = {"gyro": Sensor(gyro_unit * np.eye(3), bias), "accel": Sensor(accel_unit * accel.order)}
    coverage = measure(whole.t_s, start["gyro"].apply(whole.gyro), whole.accel @ accel.rotation.T)
    _check_swing(coverage)

    compass = survey.find_compass(look) if look.has_compass else None
    if any(log.mag is not None for log in logs) and (fault := _compass_fault(compass, coverage)):
        remarks.append(f"compass left out, so heading is relative: {fault}")
        compass = None
    sign_known = all(log.mag_sign_known for log in logs)
    priors = {name: prior for name, prior in PRIORS.items() if compass or not name.startswith("mag")}
    if not usual_unit:
        priors["gyro scale"] = Prior(0.1, 0.1, 1.0)
    constants = Constants(start, np.zeros(3), {name: prior.wide for name, prior in priors.items()} | FREE_SPREADS)
    constants.changes["accel turn"] = accel.turn_rad
    mag_unit = units.mag_ut
    if compass:
        if hemisphere is None and not sign_known and not compass.mounting.as_given:
            raise HebbfuseError(
                "the compass's axes differ from the gyro's, and no motion tells a field from its negative. "
                "Say where the log was recorded, with --hemisphere north or --hemisphere south"
            )
        if mag_unit and not 0.2 < compass.strength * mag_unit / NOMINAL_FIELD_UT < 5:
            remarks.append(f"the compass's stated unit is ignored: it gives {compass.strength * mag_unit:.3g} µT")
            mag_unit = None
        matrix = (mag_unit or NOMINAL_FIELD_UT / compass.strength) * compass.mounting.order
        start["mag"] = Sensor(matrix)
        constants.changes |= {"mag offset": matrix @ compass.offset, "mag delay": np.array([compass.delay_s])}
        constants.changes["mag turn"] = compass.mounting.turn_rad
        if not EARTH_FIELD_UT[0] < np.median(np.sqrt(squared(look.mag @ matrix.T))) < EARTH_FIELD_UT[1]:
            priors["mag offset"] = Prior(1e4, 1e4, 1e4)  # zero is no fallback
            constants.spreads["mag offset"] = 1e4

    fit, judge = Fit(samples if compass else samples.without_compass(), constants), Judge(priors)
    fit.improve(3, judge)
    fit.find_rotor()
    fit.improve(4, judge)

    result = _gather(fit, accel, compass and compass.mounting, coverage, judge.held_out)
    if result.mag and not mag_unit:
        result = _rescale_compass(result, NOMINAL_FIELD_UT / result.field_ut)
    result = _settle_signs(result, hemisphere, sign_known, from_board=bool(logs[0].sensors))
    return replace(result, findings=(*findings.describe(result, fit, units, bool(mag_unit)), *remarks))


def _pool(logs: Sequence[Log]) -> Samples:
    if not logs:
        raise HebbfuseError("give at least one log to learn from")
    if any((log.units, log.sensors) != (logs[0].units, logs[0].sensors) for log in logs):
        raise HebbfuseError("these logs differ in their sensors or units; learn a model for each")
    parts = [Samples.of(log) for log in logs if len(log) > 2]
    length_s = sum(part.dt_s[1:].sum() for part in parts)
    if length_s < SHORTEST_S:
        raise HebbfuseError(f"the log is too short to learn from: {length_s:.1f} s. {ADVICE}")
    rate_hz = min(1 / np.median(part.dt_s) for part in parts)
    if rate_hz < SLOWEST_HZ:
        raise HebbfuseError(
            f"the gyro's rate is too low to learn from: {rate_hz:.2g} Hz. Log it at 25 Hz or more, ideally 100 Hz"
        )
    return Samples.join(parts)


def _check_moves(samples: Samples, bias: Floats, gyro_unit: float | None) -> None:
    """Refuse a still log before searching it for a unit. Without a unit, stillness is a gyro that shows only noise."""
    if gyro_unit:
        return _check_swing(measure(samples.t_s, (samples.gyro - bias) * gyro_unit, samples.accel))
    starts = block_starts(samples.t_s, 0.5)
    rate = block_means(samples.gyro, starts)
    noise = np.median(block_means(squared(samples.gyro), starts) - squared(rate))
    if squared(rate - np.median(rate, axis=0)).max() <= 2 * noise:
        raise HebbfuseError(f"the log is too still to learn from: the gyro shows only noise. {ADVICE}")


def _check_swing(coverage: Coverage) -> None:
    if max(coverage.swing_deg) < LEAST_SWING_DEG:
        swing_deg = max(coverage.swing_deg)
        raise HebbfuseError(f"the log is too still to learn from: its largest turn is {swing_deg:.1f}°. {ADVICE}")


def _compass_fault(compass: survey.Compass | None, coverage: Coverage) -> str:
    if compass is None or compass.strength <= 0:
        return "it gives hardly any samples, or always the same"
    found = compass.mounting
    if found.margin is None and not found.as_given:
        return "its axes differ from the gyro's, and turns about more than one axis are needed to show how"
    if found.misfit > 0.85 and sorted(coverage.swing_deg)[1] > 60:
        return "its values do not follow the turns"
    return ""


def _noise(values: Floats) -> float:
    """From second differences, in the quietest tenth of the blocks of 30 samples."""
    roughness = block_means(squared(np.diff(values, 2, axis=0)) / 18, np.arange(0, len(values) - 2, 30))
    return float(np.sqrt(np.quantile(roughness, 0.1)))


def _gather(
    fit: Fit, accel: Mounting, mag: Mounting | None, coverage: Coverage, held_out: dict[str, float]
) -> Calibration:
    constants, steps = fit.constants, fit.steps

    def sensor(owner: str, order: Floats, margin: float | None, extra: Floats) -> SensorCalibration:
        found = constants.sensor(owner)
        return SensorCalibration(
            matrix=found.matrix,
            offset=found.offset + np.linalg.solve(found.matrix, extra),
            delay_s=found.delay_s,
            nominal=order * np.linalg.norm(constants.start[owner].matrix[0]),
            margin=margin,
            noise=_noise(found.apply(getattr(fit.samples, owner))),
        )

    typical = steps.rest if steps.rest.any() else ~steps.gap
    _, north, up = constants.field_ut
    return Calibration(
        gyro=sensor("gyro", np.eye(3), None, fit.tracks["bias"][:-1][typical].mean(axis=0)),
        accel=sensor("accel", accel.order, accel.margin, np.zeros(3)),
        mag=mag and sensor("mag", mag.order, mag.margin, np.zeros(3)),
        field_ut=float(np.hypot(north, up)),
        dip_deg=float(np.degrees(np.arctan2(-up, abs(north)))),
        z_down=bool(np.median(rotations.to_matrix(fit.attitude[:-1][typical])[:, 2, 2]) < -0.5),
        rotor=fit.rotor and replace(fit.rotor, drag_per_s=fit.rotor.drag_per_s + float(constants["rotor drag"][0])),
        coverage=coverage,
        held_out=held_out,
        findings=(),
    )


def _scaled(sensor: SensorCalibration, factor: float) -> SensorCalibration:
    matrix, nominal = sensor.matrix * factor, sensor.nominal * factor + 0.0
    return replace(sensor, matrix=matrix, nominal=nominal, noise=sensor.noise * abs(factor))


def _rescale_compass(result: Calibration, factor: float) -> Calibration:
    """A negative factor turns the field round: north becomes south, and down up."""
    mag, dip_deg = result.mag and _scaled(result.mag, factor), result.dip_deg * float(np.sign(factor))
    return replace(result, mag=mag, field_ut=result.field_ut * abs(factor), dip_deg=dip_deg)


def _settle_signs(result: Calibration, hemisphere: str | None, sign_known: bool, from_board: bool) -> Calibration:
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
        return _rescale_compass(result, -1.0)
    if from_board or abs(result.dip_deg) < 30:
        raise HebbfuseError(
            f"this log's compass has a known sign, and its field lies {result.hemisphere} of the magnetic equator "
            f"(dip {result.dip_deg:.0f}°). Leave out --hemisphere"
        )
    return replace(result, accel=_scaled(result.accel, -1.0), dip_deg=-result.dip_deg, z_down=not result.z_down)
