"""A first look that assumes nothing: units, gyro bias, mounting and rough hard iron, for the joint fit to refine."""

from dataclasses import dataclass, replace

import numpy as np

from hebbfuse.calibration import mounting, scales
from hebbfuse.calibration.compass import CompassSurvey, survey_compass
from hebbfuse.calibration.coverage import measure
from hebbfuse.calibration.known import Known
from hebbfuse.calibration.look import DRAG_LAGS_S, Look
from hebbfuse.calibration.mounting import Mounting
from hebbfuse.calibration.readings import motor_terms
from hebbfuse.calibration.trajectory.samples import Samples
from hebbfuse.calibration.trajectory.sensors import Sensor
from hebbfuse.calibration.trajectory.steps import Steps
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.series import block_means, block_starts, squared
from hebbfuse.core.units import ACCEL_UNITS

ADVICE = "Record half a minute or more: leave the sensor still for a moment, then turn it about each axis"
LEAST_SWING_DEG = 5.0
SPINNING_RAD_S = 7.0  # in a faster spin, the centripetal force passes for gravity


@dataclass(frozen=True)
class Survey:
    """Where the joint fit starts.

    Attributes:
        start: by sensor, its unit, signed axis order and offset.
        raw: the sensors that plainly have not been calibrated before.
        steps: the log's, by the starting values.
        compass_fault: why a compass is left out, in plain words.
    """

    start: dict[str, Sensor]
    raw: frozenset[str]
    gyro_unit_measured: bool
    accel_unit_measured: bool
    accel: Mounting
    steps: Steps
    compass: CompassSurvey | None = None
    compass_fault: str = ""

    def without_motor_field(self, samples: Samples) -> Samples:
        """So that the fitted hard iron is that with the motors idle."""
        if not self.compass:
            return samples
        terms, motors_ut = motor_terms(samples.mag_t_s, samples, self.steps), self.compass.weighed.motors_ut
        return replace(samples, mag=samples.mag - terms @ self.compass.in_values(motors_ut))

    def without_compass(self, reason: str) -> "Survey":
        start = {name: sensor for name, sensor in self.start.items() if name != "mag"}
        return replace(self, start=start, compass=None, compass_fault=reason)


def survey(samples: Samples, known: Known) -> Survey:
    """Raises HebbfuseError where the motion leaves the gyro's unit or the accelerometer's axes open."""
    stated, bias = known.stated, scales.resting_bias(samples)
    _check_alive(samples)
    _check_not_only_noise(samples)
    scales.accel_unit(samples, stated.accel_m_s2)  # its refusals explain more than the gyro's would
    gyro_unit, measured = scales.gyro_unit(samples, bias, stated.gyro_rad_s, known.usual_gyro_rad_s)
    coverage = measure(samples.t_s, (samples.gyro - bias) * gyro_unit, samples.accel)
    if (swing_deg := max(coverage.swing_deg)) < LEAST_SWING_DEG:
        raise HebbfuseError(f"the log is too still to learn from: its largest turn is {swing_deg:.1f}°. {ADVICE}")
    look = Look(samples, bias)
    look.assume(gyro_unit)
    accel = mounting.choose(look.accel(DRAG_LAGS_S, SPINNING_RAD_S))
    if accel.is_odd or not accel.as_given:
        # Other axes can cancel a few turns by chance.
        if known.aligned or "accel" in known.calibrated or look.travels():
            accel = Mounting(np.eye(3), np.eye(3), None)
        elif accel.margin is None and not accel.as_given:
            raise HebbfuseError(
                "the accelerometer's axes differ from the gyro's, and the motion does not show how. "
                "Record again, tilting the sensor well over about each of its axes"
            )
    if known.reversed_sensor == "accelerometer":
        accel = Mounting(0.0 - accel.rotation, 0.0 - accel.order, accel.margin)
    accel_unit = scales.accel_unit(samples, stated.accel_m_s2, look.gravity(accel.rotation))
    start = {"gyro": Sensor(gyro_unit * np.eye(3), bias), "accel": Sensor(accel_unit * accel.order)}
    raw = frozenset(name for name in ("gyro", "accel") if scales.are_counts(getattr(samples, name))) - known.calibrated
    steps = Steps.of(samples, start["gyro"], start["accel"], None)
    found = Survey(start, raw, measured, accel_unit not in (stated.accel_m_s2, *ACCEL_UNITS.values()), accel, steps)
    if not known.expects_compass:
        return found
    if not look.has_compass:
        return found.without_compass("it gives hardly any samples, or an axis is stuck")
    look.mount_accel(accel.rotation)
    compass = survey_compass(look, samples, steps, known, coverage.swing_deg)
    if isinstance(compass, str):
        return found.without_compass(compass)
    raw = raw if compass.trimmed else raw | {"mag"}
    return replace(found, start=start | {"mag": compass.start}, raw=raw, compass=compass)


def _check_alive(samples: Samples) -> None:
    """Two steady axes are let through: made-up data of a level turn has them."""
    for name, values in (("gyro", samples.gyro), ("accelerometer", samples.accel)):
        steady = [axis for axis, column in zip("xyz", values.T, strict=True) if column.min() == column.max()]
        if len(steady) == 3 or (len(steady) == 1 and name == "gyro"):
            raise HebbfuseError(
                f"the {name} never changes along {', '.join(steady)}; check the sensor and its columns in the log"
            )


def _check_not_only_noise(samples: Samples) -> None:
    """A test of stillness that needs no unit."""
    starts = block_starts(samples.t_s, 0.5)
    rate = block_means(samples.gyro, starts)
    noise = np.median(block_means(squared(samples.gyro), starts) - squared(rate))
    if np.quantile(squared(rate - np.median(rate, axis=0)), 0.99) <= 8 * noise * len(starts) / len(samples.t_s):
        raise HebbfuseError(f"the log is too still to learn from: the gyro shows only noise. {ADVICE}")
