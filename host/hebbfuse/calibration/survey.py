"""A first look that assumes nothing: units, gyro bias, mounting and rough hard iron, for the joint fit to refine."""

from dataclasses import dataclass, replace

import numpy as np

from hebbfuse.calibration import mounting, scales
from hebbfuse.calibration.coverage import Coverage, measure
from hebbfuse.calibration.look import DRAG_LAGS_S, Look
from hebbfuse.calibration.mounting import Mounting
from hebbfuse.calibration.trajectory.samples import Samples
from hebbfuse.calibration.trajectory.sensors import Sensor
from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Units
from hebbfuse.core.series import block_means, block_starts, squared

ADVICE = "Record half a minute or more: leave the sensor still for a moment, then turn it about each axis"
LEAST_SWING_DEG = 5.0
TELLING_SWING_DEG = 60.0
WIDE_SWING_DEG = 150.0
LARGE_IRON = 0.25  # of the values' usual size
NOMINAL_FIELD_UT = 50.0
EARTH_FIELD_UT = (15.0, 85.0)  # 22 to 67 outdoors, and room for steel
COMPASS_DELAYS_S = (0.04, 0.12, -0.06, 0.25)
# Shares of a sensor's variance left unexplained.
ENOUGH_ACCEL_MISFIT = 0.5
ENOUGH_COMPASS_MISFIT = 0.7
HOPELESS_MISFIT = 0.85


@dataclass(frozen=True)
class Survey:
    """Where the joint fit starts.

    Attributes:
        start: by sensor, its unit, signed axis order and offset.
        raw: the sensors that plainly have not been calibrated before.
        motor_field: (2, 3) roughly what the compass's values gain with the power and with its square.
        remarks: what was set aside, in plain words.
    """

    start: dict[str, Sensor]
    raw: frozenset[str]
    gyro_unit_measured: bool
    accel: Mounting
    mag: Mounting | None = None
    motor_field: Floats | None = None
    mag_delay_s: float = 0.0
    mag_unit_known: bool = False
    remarks: tuple[str, ...] = ()

    def without_motor_field(self, samples: Samples) -> Samples:
        """So that the fitted hard iron is that with the motors as they were at the start."""
        if self.motor_field is None:
            return samples
        power = np.interp(samples.mag_t_s, samples.t_s, samples.power)
        return replace(samples, mag=samples.mag - mounting.iron_terms(power)[:, 1:] @ self.motor_field)

    def without_compass(self, reason: str) -> "Survey":
        start = {name: sensor for name, sensor in self.start.items() if name != "mag"}
        return replace(self, start=start, mag=None, remarks=(f"compass left out, so heading is relative: {reason}",))


def survey(samples: Samples, stated: Units, expects_compass: bool) -> Survey:
    """Raises HebbfuseError where the motion leaves the gyro's unit or the accelerometer's axes open."""
    bias = scales.resting_bias(samples)
    _check_alive(samples)
    _check_not_only_noise(samples)
    scales.accel_unit(samples, stated.accel_m_s2)  # its refusals explain more than the gyro's would
    gyro_unit, measured = scales.gyro_unit(samples, bias, stated.gyro_rad_s)
    coverage = measure(samples.t_s, (samples.gyro - bias) * gyro_unit, samples.accel)
    if (swing_deg := max(coverage.swing_deg)) < LEAST_SWING_DEG:
        raise HebbfuseError(f"the log is too still to learn from: its largest turn is {swing_deg:.1f}°. {ADVICE}")
    look = Look(samples, bias)
    look.assume(gyro_unit)
    accel = mounting.choose(look.accel(DRAG_LAGS_S), ENOUGH_ACCEL_MISFIT)
    if (accel.is_odd or not accel.as_given) and look.travels():  # other axes can cancel a few turns by chance
        accel = replace(accel, rotation=np.eye(3), order=np.eye(3), margin=None)
    if accel.margin is None and not accel.as_given:
        raise HebbfuseError(
            "the accelerometer's axes differ from the gyro's, and the motion does not show how. "
            "Record again, tilting the sensor well over about each of its axes"
        )
    accel_unit = scales.accel_unit(samples, stated.accel_m_s2, look.gravity(accel.rotation))
    start = {"gyro": Sensor(gyro_unit * np.eye(3), bias), "accel": Sensor(accel_unit * accel.order)}
    raw = frozenset(name for name in ("gyro", "accel") if scales.are_counts(getattr(samples, name)))
    found = Survey(start, raw, measured, accel)
    if look.has_compass:
        return _with_compass(found, look, coverage, stated.mag_ut)
    return found.without_compass("it gives hardly any samples, or an axis is stuck") if expects_compass else found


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


def _with_compass(found: Survey, look: Look, coverage: Coverage, stated_ut: float | None) -> Survey:
    windows, delay_s = look.compass(), 0.0
    for other_s in COMPASS_DELAYS_S:
        other = look.compass(other_s)
        if other.scores().min() < windows.scores().min() - 0.05:
            windows, delay_s = other, other_s
    mag = mounting.choose(windows, ENOUGH_COMPASS_MISFIT)
    if mag.margin is None and not mag.as_given:
        return found.without_compass("its axes seem to differ from the gyro's; larger turns about each would show how")
    if mag.misfit > HOPELESS_MISFIT and sorted(coverage.swing_deg)[1] > TELLING_SWING_DEG:
        return found.without_compass("its values do not follow the turns")

    turns = look.turns(look.mag_t_s - delay_s)
    power, terms = look.compass_power, mounting.iron_terms(look.compass_power)
    free, plain, needed = mounting.hard_iron(look.mag_t_s, turns, look.mag @ mag.rotation.T, power, windows.weights)
    # Hard iron that passes for the motors' field costs only the few windows in which they start and stop.
    needed |= max(coverage.swing_deg) > WIDE_SWING_DEG and _size(free[:1]) > LARGE_IRON * _size(look.mag)
    needed = needed or bool(stated_ut and not _like_earth(_size(look.mag - terms @ plain @ mag.rotation) * stated_ut))
    offsets = (free if needed else plain) @ mag.rotation
    activity = look.compass_activity  # the offset is that of the motion, and may not hold at rest
    strength = _size((look.mag - terms @ offsets)[activity >= min(activity.mean(), activity.max())])
    remarks: tuple[str, ...] = ()
    if stated_ut and not 0.1 < strength * stated_ut / NOMINAL_FIELD_UT < 10:
        remarks = (f"the compass's stated unit is ignored: it gives a field of {strength * stated_ut:.3g} µT",)
        stated_ut = None
    return replace(
        found,
        start=found.start | {"mag": Sensor((stated_ut or NOMINAL_FIELD_UT / strength) * mag.rotation, offsets[0])},
        raw=found.raw | {"mag"} if needed else found.raw,
        mag=mag,
        motor_field=offsets[1:],
        mag_delay_s=delay_s,
        mag_unit_known=bool(stated_ut),
        remarks=remarks,
    )


def _size(vectors: Floats) -> float:
    return float(np.sqrt(np.median(squared(vectors))))


def _like_earth(strength_ut: float) -> bool:
    return EARTH_FIELD_UT[0] < strength_ut < EARTH_FIELD_UT[1]
