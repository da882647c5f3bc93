"""The best attitude for a whole log, using what comes after each row as well as what came before."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hebbfuse.calibration import Calibration
from hebbfuse.calibration.trajectory.evidence import Judge, Prior
from hebbfuse.calibration.trajectory.fit import SETTLING_ROUNDS, Fit
from hebbfuse.calibration.trajectory.noise import FIELD_DISTURBED
from hebbfuse.calibration.trajectory.samples import Samples
from hebbfuse.calibration.trajectory.sensors import Rotor, Sensor
from hebbfuse.calibration.trajectory.start import begin
from hebbfuse.calibration.trajectory.steps import Steps
from hebbfuse.calibration.trajectory.unknowns import Constants
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Flags, Floats, pieces
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.frames import GRAVITY_M_S2
from hebbfuse.core.log import Log
from hebbfuse.core.series import resample, squared

FINAL_ROUNDS = 3
# How far the constants may be from the calibration's in another log.
SPREADS = {
    "gyro scale": 1e-3,
    "gyro gains": 7e-4,
    "gyro shear": 5e-4,
    "accel offset": 0.03,
    "body lever": 0.3,
    "earth field": 10.0,
}
LASTING = 1.25  # errors that last are larger than the fit's own error bars
TRAVEL_SCALE = 0.02  # of the accelerometer: with the cruise free, an error of gravity would else pass for a climb
HARD_IRON_UT = Prior(0.2, 0.2, 30.0, resolution=0.5, floor=0.7)


@dataclass(frozen=True)
class Smoothed:
    """One row for each of the log's. The earth frame is east-north-up, and the body frame the gyro's axes.

    The tracks are estimated five times a second and interpolated when asked for.

    Attributes:
        attitude: (n, 4) from body to earth. Without a compass, heading starts from an arbitrary value.
        rotor: the drag model, if this log is of a multirotor in flight.
    """

    attitude: Floats
    rotor: Rotor | None
    _t_s: Floats
    _fit: Fit

    @property
    def has_compass(self) -> bool:
        return self._fit.has_compass

    @property
    def bias_rad_s(self) -> Floats:
        """(n, 3) what is left of the gyro's bias after calibration."""
        return self._track("bias")

    def motion(self) -> tuple[Floats, Floats]:
        """(n, 3) corrected rates in rad/s, and acceleration without gravity in m/s², in the gyro's axes."""
        samples, gyro, accel = self._fit.samples, *map(self._fit.constants.sensor, ("gyro", "accel"))
        rate, linear = gyro.apply(samples.gyro) - self.bias_rad_s, accel.apply(samples.accel)
        for rows in pieces(len(rate)):
            since = rotations.from_rotvec(rate[rows] * accel.delay_s)  # the turn since the force was sensed
            gravity = rotations.unrotate(self.attitude[rows], [0.0, 0.0, GRAVITY_M_S2])
            linear[rows] = rotations.unrotate(since, linear[rows]) - gravity
        return rate, linear

    @property
    def velocity_m_s(self) -> Floats:
        """(n, 3) in the earth frame. Where `travelling`, it is against the air or the road; else about zero."""
        return self._track("velocity")

    @property
    def body_velocity_m_s(self) -> Floats:
        """(n, 3) the same in the gyro's axes, with its steady part."""
        return rotations.unrotate(self.attitude, self.velocity_m_s)

    @property
    def field_ut(self) -> Floats:
        """(n, 3) the surrounding field in the earth frame; zero without a compass."""
        return self._fit.constants.field_ut + self._track("field")

    @property
    def iron_ut(self) -> Floats:
        """(n, 3) hard iron beyond the calibration's, in the body frame: a magnet, or the motors."""
        return self._track("iron")

    @property
    def mag_disturbed(self) -> Flags:
        tracks, limit_ut2 = self._fit.tracks, FIELD_DISTURBED**2 * np.sum(self._fit.constants.field_ut**2)
        if not self.has_compass:
            return np.zeros(len(self._t_s), dtype=bool)
        return self.by_row((squared(tracks["field"]) + squared(tracks["iron"]))[:-1] > limit_ut2)

    @property
    def steps(self) -> Steps:
        """The log in steps of about 0.2 s, with their faults."""
        return self._fit.steps

    @property
    def rest(self) -> Flags:
        return self.by_row(self._fit.steps.rest)

    @property
    def flying(self) -> Flags:
        """The rows in which `rotor` holds."""
        return self.by_row(self._fit.flying)

    @property
    def travelling(self) -> Flags:
        """The rows in which the velocity is steady in the body's axes or follows the drag, rather than being small."""
        return self.by_row(self._fit.travelling)

    @property
    def tilt_spread_rad(self) -> Floats:
        """(n,) the expected size of the tilt error."""
        from_offset = 2 * (SPREADS["accel offset"] / GRAVITY_M_S2) ** 2
        return np.sqrt(LASTING**2 * self._rows(self._fit.variances["angle"][:, :2]).sum(axis=1) + from_offset)

    @property
    def heading_spread_rad(self) -> Floats:
        """(n,) the expected size of the heading error; without a compass, against the first row's heading."""
        from_iron = (HARD_IRON_UT.trimmed / max(abs(self._fit.constants.field_ut[1]), 1.0)) ** 2 * self.has_compass
        return np.sqrt(self._rows(self._fit.variances["angle"][:, 2:])[:, 0] + from_iron)

    def aim_doubt_rad(self, forward: Floats) -> float:
        """How far the direction of travel may be from this one, in the gyro's axes; infinite without travel."""
        return self._fit.aim_doubt_rad(forward) if self._fit.travelling.any() else np.inf

    def _rows(self, at_knots: Floats) -> Floats:
        return resample(self._t_s, self._t_s[self._fit.steps.rows], at_knots)

    def _track(self, name: str) -> Floats:
        tracks = self._fit.tracks
        return self._rows(tracks[name]) if name in tracks else np.zeros((len(self._t_s), 3))

    def by_row(self, per_step: NDArray) -> NDArray:
        """Spread values of `steps` over their rows."""
        return np.append(per_step[0], np.repeat(per_step, np.diff(self._fit.steps.rows)))


def smooth(log: Log, calibration: Calibration, corrected: bool = False) -> Smoothed:
    """Estimate the attitude at every row.

    Args:
        corrected: the log's values are already physical and in the gyro's axes, as from `calibration.apply`.
            Only the calibration's delays and field are used then.
    """
    if len(log) < 3 or log.t_s[-1] == log.t_s[0]:
        raise HebbfuseError("the log is too short to smooth: it needs three rows or more, over which time passes")
    samples = Samples.of(log)
    given = {"gyro": calibration.gyro, "accel": calibration.accel, "mag": calibration.mag}
    start = {name: Sensor(delay_s=one.delay_s) if corrected else one for name, one in given.items() if one}
    constants = Constants(start, calibration.field_enu_ut, dict(SPREADS))
    fit, judge = begin(samples, constants, calibrating=False, known=calibration.rotor), None
    if fit.cruise:
        constants.spreads["accel scale"] = TRAVEL_SCALE
    fit.improve(SETTLING_ROUNDS)
    if fit.has_compass and fit.turns_widely(~(fit.steps.powered | fit.flying)):
        constants.spreads["mag offset"] = HARD_IRON_UT.widest
        judge = Judge({"mag offset": HARD_IRON_UT})
    fit.finish(FINAL_ROUNDS, judge)
    return Smoothed(fit.row_attitude(), fit.rotor, samples.t_s, fit)
