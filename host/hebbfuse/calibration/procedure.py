"""The steps of calibration: check the logs, survey them, fit everything together, and settle the signs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hebbfuse.calibration import findings, signs
from hebbfuse.calibration.compass import CompassSurvey
from hebbfuse.calibration.coverage import measure
from hebbfuse.calibration.gathering import gather
from hebbfuse.calibration.known import Known
from hebbfuse.calibration.priors import narrowed, priors_of
from hebbfuse.calibration.result import Calibration
from hebbfuse.calibration.steadiness import STRENGTH, USUAL_FIELD_UT
from hebbfuse.calibration.survey import ADVICE, Survey, survey
from hebbfuse.calibration.trajectory.evidence import Judge
from hebbfuse.calibration.trajectory.fit import Fit
from hebbfuse.calibration.trajectory.samples import Samples, starts_s
from hebbfuse.calibration.trajectory.start import begin
from hebbfuse.calibration.trajectory.unknowns import Constants
from hebbfuse.core import frames, rotations
from hebbfuse.core.checks import check_learnable
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log
from hebbfuse.core.series import squared

SHORTEST_S = 8.0
FREE_SPREADS = {"body lever": 0.3, "earth field": 20.0}
EARTH_FIELD_UT = (15.0, 85.0)  # 22 to 67 outdoors, and room for steel
MOST_DISTURBANCE = 0.5  # of the field's strength, for half of the log
MOST_DISAGREEMENT = 0.35  # of the same, between the fit and the test of steadiness


def run(logs: Sequence[Log], hemisphere: str | None, reversed_sensor: str | None, aligned: bool) -> Calibration:
    """See `hebbfuse.calibration.calibrate`."""
    known = Known.of(logs, hemisphere, reversed_sensor, aligned)
    whole = Samples.join(parts := _parts(logs))
    samples = whole.to_fit()
    first = survey(samples, known)
    fit, judge = _fit(samples, first)
    if first.compass and (fault := _field_fault(fit, first.compass, known)):
        first = first.without_compass(fault)
        fit, judge = _fit(samples, first)

    gyro, accel = fit.constants.sensor("gyro"), fit.constants.sensor("accel")
    result = gather(fit, first, measure(whole.t_s, gyro.apply(whole.gyro), accel.apply(whole.accel)), judge)
    if first.compass and not first.compass.unit_known:
        strength_ut = float(np.hypot(*known.earth_ut)) if known.earth_ut else USUAL_FIELD_UT
        result = signs.rescale_compass(result, strength_ut / result.field_ut)
    result = signs.settle(result, known, frames.nearest_axis(rotations.unrotate(fit.attitude[0], frames.AXES["z"])))
    return replace(result, findings=tuple(findings.describe(result, fit, first, known, starts_s(parts))))


def _parts(logs: Sequence[Log]) -> list[Samples]:
    usable = [log for log in logs if len(log) > 2 and log.t_s[-1] > log.t_s[0]]
    for log in usable:
        check_learnable(log)
    parts = [Samples.of(log) for log in usable]
    length_s = sum(part.dt_s[1:].sum() for part in parts)
    if length_s < SHORTEST_S:
        raise HebbfuseError(f"the log is too short to learn from: {length_s:.1f} s. {ADVICE}")
    return parts


def _fit(samples: Samples, first: Survey) -> tuple[Fit, Judge]:
    priors = priors_of(first)
    spreads = {name: prior.widest for name, prior in priors.items()} | FREE_SPREADS
    changes = {"accel turn": first.accel.turn_rad}
    if first.compass:
        changes["mag delay"] = np.array([first.compass.delay_s])
    constants = Constants(first.start, np.zeros(3), spreads, changes)
    fit = begin(first.without_motor_field(samples), constants, calibrating=True)
    # Beside a journey, level turns are the vehicle's own.
    handled = fit.tumbled() if fit.travelling.any() else fit.turns_widely(fit.in_hand)
    allowed = narrowed(priors, fit, first, handled)
    for name in priors.keys() - allowed.keys():
        del spreads[name]
        constants.changes.pop(name, None)
    priors = allowed
    spreads |= {name: prior.widest for name, prior in priors.items()}
    if first.compass and "mag offset" not in priors:
        spreads["earth field"] = 1.0
    judge = Judge(priors, first.raw, max(fit.steps.dt_s[~fit.steps.rest & ~fit.steps.gap].sum(), 1.0))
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
    return fit, judge


def _field_fault(fit: Fit, compass: CompassSurvey, known: Known) -> str:
    """Why the fitted field cannot be the earth's, if it cannot."""
    strength_ut, up_ut = np.linalg.norm(fit.constants.field_ut), fit.constants.field_ut[2]
    disturbance_ut = np.sqrt(np.median(squared(fit.tracks["field"][:-1][~fit.steps.rest])))
    like_earth = EARTH_FIELD_UT[0] < strength_ut < EARTH_FIELD_UT[1] or not compass.unit_known
    as_tested = abs(strength_ut - compass.weighed.unknowns[STRENGTH]) < MOST_DISAGREEMENT * strength_ut
    if not (like_earth and as_tested and disturbance_ut < MOST_DISTURBANCE * strength_ut):
        return "its values fit no steady field of the earth's strength"
    if known.compass_vouched and known.side and not known.hemisphere and (up_ut > 0) != (known.side == "south"):
        return "its field dips the wrong way for the log's position, as when it is mounted upside down"
    return ""
