"""From the finished joint fit to a calibration, with the doubt that remains in each constant."""

from dataclasses import replace

import numpy as np

from hebbfuse.calibration.coverage import Coverage
from hebbfuse.calibration.magnet import starting_iron_ut
from hebbfuse.calibration.priors import PRIORS
from hebbfuse.calibration.result import Calibration, Doubt, SensorCalibration
from hebbfuse.calibration.steadiness import IRON
from hebbfuse.calibration.survey import Survey
from hebbfuse.calibration.trajectory.evidence import Judge
from hebbfuse.calibration.trajectory.fit import Fit
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats
from hebbfuse.core.frames import GRAVITY_M_S2
from hebbfuse.core.series import block_means, squared

STEEP_RAD = np.radians(15)  # a tenth of an aeroplane's flight is banked more than this, and none of a car's
FLYING_M_S = 8.0
TUMBLED_RAD = np.radians(35)


def gather(fit: Fit, first: Survey, coverage: Coverage, judge: Judge) -> Calibration:
    constants, steps, compass = fit.constants, fit.steps, first.compass

    def sensor(owner: str, nominal: Floats, margin: float | None, extra: Floats) -> SensorCalibration:
        found = constants.sensor(owner)
        return SensorCalibration(
            matrix=found.matrix,
            offset=found.offset + np.linalg.solve(found.matrix, extra),
            delay_s=found.delay_s,
            nominal=nominal,
            margin=margin,
            noise=_noise(found.apply(getattr(fit.samples, owner))),
        )

    typical = steps.rest if steps.rest.any() else ~steps.gap
    ups = rotations.to_matrix(fit.attitude[:-1])[:, 2]
    usual_up = ups[typical][squared(ups[typical] - np.median(ups[typical], axis=0)).argmin()]
    if not steps.rest.any() and fit.travelling.any():  # an aeroplane may bank all the time, but its force does not
        usual_up = rotations.normalise(np.median(steps.accel.mean[typical], axis=0))
    bias_rad_s, bias_doubt_rad_s = fit.tracks["bias"][:-1][typical].mean(axis=0), fit.bias_doubt_rad_s(typical)
    bias_rad_s *= 1 - (bias_doubt_rad_s / np.maximum(abs(bias_rad_s), bias_doubt_rad_s)) ** 4  # none unless it is clear
    gyro = sensor("gyro", first.start["gyro"].matrix, None, bias_rad_s)
    accel = sensor("accel", first.start["accel"].matrix, first.accel.margin, np.zeros(3))
    lean_rad, driven = _lean_rad(fit, ups), fit.travelling.any() or steps.powered.any()
    if not fit.tilts_widely() and (driven or lean_rad < STEEP_RAD):
        accel = _true_to_gravity(accel, fit, first)
    mag = None
    if compass:
        mag = sensor("mag", compass.unit_ut * compass.mounting.order, compass.mounting.margin, starting_iron_ut(fit))
    _, north, up = constants.field_ut
    field_ut = float(np.hypot(north, up))
    return Calibration(
        gyro=_with_fitted_unit(gyro) if first.gyro_unit_measured else gyro,
        accel=_with_fitted_unit(accel) if first.accel_unit_measured else accel,
        mag=mag,
        field_ut=field_ut,
        dip_deg=float(np.degrees(np.arctan2(-up, abs(north)))),
        up=usual_up,
        signs_confirmed=False,
        doubt=Doubt(
            bias_rad_s=bias_doubt_rad_s,
            tilt_rad=np.sqrt(2) * _across(_level_doubt_rad(judge), usual_up),
            iron_ut=compass.weighed.sd(IRON) if compass else np.zeros(3),
            heading_rad=_across(compass.iron_doubt_ut, usual_up) / max(abs(north), 1.0) if compass else 0.0,
            north_rad=float(compass.north_doubt_rad) if compass else 0.0,
            dip_rad=float(compass.up_doubt_ut / max(field_ut, 1.0)) if compass else 0.0,
        ),
        compass_fault=first.compass_fault,
        vehicle=_vehicle(fit, lean_rad),
        rotor=fit.rotor,
        coverage=coverage,
        held_out=judge.held_out,
        findings=(),
    )


def _true_to_gravity(accel: SensorCalibration, fit: Fit, first: Survey) -> SensorCalibration:
    """Where the force always comes from one side, only a rest shows the error along it, and it is taken for gain.

    The fit would also count a climb, and the bias that vibration gives a chip while the motors run.
    """
    steps = fit.steps
    means = block_means(fit.samples.accel, steps.rows[:-1] + 1)[steps.rest if steps.rest.any() else ~steps.gap]
    wanted = accel.apply(means) if first.accel_unit_measured else means @ accel.nominal.T
    up = rotations.normalise(np.median(means, axis=0))
    level = replace(accel, offset=accel.offset - up * (up @ accel.offset))
    sizes = GRAVITY_M_S2**2 if steps.rest.any() else squared(wanted)
    return replace(level, matrix=level.matrix * np.sqrt(np.median(sizes / (squared(level.apply(means)) + 1e-9))))


def _with_fitted_unit(sensor: SensorCalibration) -> SensorCalibration:
    """The survey's measure of a unit is rough, and what the fit adds to it is no gain error."""
    return replace(
        sensor, nominal=sensor.nominal * np.cbrt(np.linalg.det(sensor.matrix) / np.linalg.det(sensor.nominal))
    )


def _level_doubt_rad(judge: Judge) -> Floats:
    turn_rad = judge.doubts.get("accel turn", PRIORS["accel turn"].trimmed)
    return np.hypot(judge.doubts["accel offset"] / GRAVITY_M_S2, turn_rad)


def _across(doubt: Floats, up: Floats) -> float:
    """The doubt of a vector along a typical level direction."""
    return float(np.sqrt(doubt**2 @ (1 - up**2) / 2))


def _lean_rad(fit: Fit, ups: Floats) -> float:
    """How far from its usual vertical the body leans for a tenth of its motion."""
    moving = ups[~fit.steps.rest & ~fit.steps.gap]
    if not len(moving):
        return 0.0
    return float(np.quantile(rotations.angle(rotations.between(moving, np.median(moving, axis=0))), 0.9))


def _vehicle(fit: Fit, lean_rad: float) -> str:
    if fit.rotor:
        return "multirotor"
    if fit.travelling.any():
        fast = np.quantile(squared(fit.tracks["velocity"]), 0.9) > FLYING_M_S**2
        return "aeroplane" if fast and lean_rad > STEEP_RAD else "level"
    by_hand = fit.steps.tilts_widely() or (lean_rad > TUMBLED_RAD and not fit.steps.powered.any())
    return "hand" if by_hand else "level"


def _noise(values: Floats) -> float:
    """From second differences, in the quietest tenth of the blocks of 30 samples."""
    roughness = block_means(squared(np.diff(values, 2, axis=0)) / 18, np.arange(0, len(values) - 2, 30))
    return float(np.sqrt(np.quantile(roughness, 0.1)))
