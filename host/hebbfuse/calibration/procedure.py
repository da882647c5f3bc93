"""The steps of calibration: check the logs, survey them, fit everything together, and settle the signs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hebbfuse.calibration import findings, signs
from hebbfuse.calibration.coverage import Coverage, measure
from hebbfuse.calibration.magnet import starting_iron_ut
from hebbfuse.calibration.priors import MEASURED_SCALE, ODD_TURN, PRIORS
from hebbfuse.calibration.result import Calibration, SensorCalibration
from hebbfuse.calibration.survey import ADVICE, EARTH_FIELD_UT, NOMINAL_FIELD_UT, Survey, survey
from hebbfuse.calibration.trajectory.evidence import Judge
from hebbfuse.calibration.trajectory.fit import Fit
from hebbfuse.calibration.trajectory.samples import Samples
from hebbfuse.calibration.trajectory.start import begin
from hebbfuse.calibration.trajectory.unknowns import Constants
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats
from hebbfuse.core.checks import check_learnable
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log
from hebbfuse.core.series import block_means, squared

SHORTEST_S = 8.0
FITTED_S = 600.0  # of a longer log, the start and the liveliest pieces are used
PIECE_S = 30.0
FREE_SPREADS = {"body lever": 0.3, "earth field": 20.0}
COMPASS_SHAPE = {"mag gains", "mag shear", "mag turn", "mag offset"}
GYRO_SHAPE = {"gyro gains", "gyro shear"}
ACCEL_SHAPE = {"accel gains", "accel shear", "accel turn"}
MOST_DISTURBANCE = 0.5  # of the field's strength, for half of the log


def run(logs: Sequence[Log], hemisphere: str | None) -> Calibration:
    """See `hebbfuse.calibration.calibrate`."""
    if hemisphere not in (None, "north", "south"):
        raise HebbfuseError(f'the hemisphere must be "north" or "south", not {hemisphere!r}')
    whole = _pool(logs)
    samples = whole.liveliest(FITTED_S, PIECE_S, keep_start=True)
    with_compass = [log for log in logs if log.mag is not None]
    stated = (with_compass or logs)[0].units
    first = survey(samples, stated, expects_compass=bool(with_compass))
    sign_known = all(log.mag_sign_known for log in with_compass)
    if first.mag and not (hemisphere or sign_known or first.mag.as_given):
        raise HebbfuseError(signs.ASK)

    fit, held_out = _fit(samples, first)
    if first.mag and not _field_holds(fit):
        first = first.without_compass("its values fit no steady field of the earth's strength")
        fit, held_out = _fit(samples, first)

    gyro, accel = fit.constants.sensor("gyro"), fit.constants.sensor("accel")
    result = _gather(fit, first, measure(whole.t_s, gyro.apply(whole.gyro), accel.apply(whole.accel)), held_out)
    if result.mag and not first.mag_unit_known:
        result = signs.rescale_compass(result, NOMINAL_FIELD_UT / result.field_ut)
    result = signs.settle(result, hemisphere, sign_known)
    return replace(result, findings=tuple(findings.describe(result, fit, first, stated)))


def _pool(logs: Sequence[Log]) -> Samples:
    if not logs:
        raise HebbfuseError("give at least one log to learn from")
    inertial = {(log.units.gyro_rad_s, log.units.accel_m_s2, log.sensors) for log in logs}
    if len(inertial) > 1 or len({log.units.mag_ut for log in logs if log.mag is not None}) > 1:
        raise HebbfuseError("these logs differ in their sensors or units; learn a model for each")
    usable = [log for log in logs if len(log) > 2 and log.t_s[-1] > log.t_s[0]]
    for log in usable:
        check_learnable(log)
    parts = [Samples.of(log) for log in usable]
    length_s = sum(part.dt_s[1:].sum() for part in parts)
    if length_s < SHORTEST_S:
        raise HebbfuseError(f"the log is too short to learn from: {length_s:.1f} s. {ADVICE}")
    return Samples.join(parts)


def _fit(samples: Samples, first: Survey) -> tuple[Fit, dict[str, float]]:
    priors = {name: prior for name, prior in PRIORS.items() if name.split()[0] in first.start}
    if first.gyro_unit_measured:
        priors["gyro scale"] = MEASURED_SCALE
    if first.mag and first.mag.is_odd:
        priors["mag turn"] = ODD_TURN
    # Accelerations can fake an odd angle in the survey, so the accelerometer's must prove itself in the fit.
    turn_rad, turn = first.accel.turn_rad, priors["accel turn"]
    priors["accel turn"] = replace(turn, widest=turn.widest + float(np.linalg.norm(turn_rad)))
    spreads = {name: prior.widest for name, prior in priors.items()} | FREE_SPREADS
    constants = Constants(
        first.start, np.zeros(3), spreads, {"accel turn": turn_rad, "mag delay": np.array([first.mag_delay_s])}
    )
    fit = begin(first.without_motor_field(samples), constants, calibrating=True)
    handled = fit.turns_widely(~fit.steps.powered & ~fit.travelling)
    handled &= not fit.travelling.any() or fit.steps.tilts_widely(~fit.travelling)
    for name in (fixed := _not_shown(fit, first, vehicle=bool(fit.travelling.any()) and not handled)):
        del priors[name], spreads[name]
        constants.changes.pop(name, None)
    if "mag offset" in fixed:
        spreads["earth field"] = 1.0
    judge = Judge(priors, first.raw)
    if handled:
        # At first the accelerometer is free and the gyro taken as raw, or their errors would pass for noise for good.
        loose = {name: prior.widest / 3 for name, prior in priors.items() if name.startswith("accel")}
        constants.spreads = spreads | loose
        fit.improve(2, Judge({name: priors[name] for name in priors if name not in loose}, first.raw | {"gyro"}))
        constants.spreads = spreads
        fit.improve(1, Judge(priors, first.raw | {"gyro", "accel"}))
    else:
        fit.improve(3, judge)
    fit.finish(4, judge)
    return fit, judge.held_out


def _not_shown(fit: Fit, first: Survey, vehicle: bool) -> set[str]:
    """The constants that this motion cannot tell from its own habits, and that keep their starting values."""
    fixed: set[str] = set()
    small_turns = not fit.turns_widely(~fit.steps.gap)
    if small_turns or (vehicle and fit.rotor and not first.mag):
        # A hand or vehicle that tilts as it moves passes for gain errors, and in small turns the room passes for iron.
        fixed |= GYRO_SHAPE if first.gyro_unit_measured else GYRO_SHAPE | {"gyro scale"}
    if small_turns and first.mag and "mag" not in first.raw and not first.mag.is_odd:
        fixed |= COMPASS_SHAPE
    if vehicle:  # its force comes from one side however it turns, and a multirotor's size trades against its drag
        fixed |= ACCEL_SHAPE | {"accel scale"} if fit.rotor and "accel" not in first.raw else ACCEL_SHAPE
    return fixed


def _field_holds(fit: Fit) -> bool:
    strength_ut = np.linalg.norm(fit.constants.field_ut)
    disturbance_ut = np.sqrt(np.median(squared(fit.tracks["field"][:-1][~fit.steps.rest])))
    return bool(EARTH_FIELD_UT[0] < strength_ut < EARTH_FIELD_UT[1] and disturbance_ut < MOST_DISTURBANCE * strength_ut)


def _noise(values: Floats) -> float:
    """From second differences, in the quietest tenth of the blocks of 30 samples."""
    roughness = block_means(squared(np.diff(values, 2, axis=0)) / 18, np.arange(0, len(values) - 2, 30))
    return float(np.sqrt(np.quantile(roughness, 0.1)))


def _gather(fit: Fit, first: Survey, coverage: Coverage, held_out: dict[str, float]) -> Calibration:
    constants, steps, accel, mag = fit.constants, fit.steps, first.accel, first.mag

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
        mag=sensor("mag", mag.order, mag.margin, starting_iron_ut(fit)) if mag else None,
        field_ut=float(np.hypot(north, up)),
        dip_deg=float(np.degrees(np.arctan2(-up, abs(north)))),
        z_down=bool(np.median(rotations.to_matrix(fit.attitude[:-1][typical])[:, 2, 2]) < -0.5),
        bias_doubt_rad_s=fit.bias_doubt_rad_s(typical),
        rotor=fit.rotor,
        coverage=coverage,
        held_out=held_out,
        findings=(),
    )
