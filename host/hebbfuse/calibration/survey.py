"""A first look that assumes nothing: units, gyro bias, mounting and rough hard iron, for the joint fit to refine."""

from dataclasses import dataclass

import numpy as np

from hebbfuse import rotations
from hebbfuse.calibration import mounting
from hebbfuse.calibration.mounting import Mounting, Windows
from hebbfuse.errors import HebbfuseError
from hebbfuse.log import Floats
from hebbfuse.trajectory.samples import Samples
from hebbfuse.trajectory.sensors import GRAVITY_M_S2, Sensor
from hebbfuse.trajectory.series import block_means, block_starts, blur, squared
from hebbfuse.trajectory.strapdown import dead_reckon

SURVEY_STEP_S = 0.04
SEARCH_S = 60.0  # how much of the log the search for the gyro's unit looks at
GYRO_UNITS = {"rad/s": 1.0, "deg/s": np.pi / 180}
ACCEL_UNITS = {"m/s²": 1.0, "g": GRAVITY_M_S2, "mg": GRAVITY_M_S2 / 1000}
LIVELY_RATE_RANGE_RAD_S = (0.03, 15.0)
COMPASS_DELAYS_S = (0.0, 0.04, 0.12, -0.06, 0.25)
DRAG_LAGS_S = (1.2, 2.5, 5.0)
ENOUGH_ACCEL_MISFIT = 0.5
ENOUGH_COMPASS_MISFIT = 0.7
LEAST_COMPASS_SAMPLES = 12


def resting_bias(samples: Samples) -> Floats:
    """The gyro's offset, in its own unit, where the log is far quieter than usual; else zero."""
    starts = block_starts(samples.t_s, 0.25)
    rate, force = block_means(samples.gyro, starts), block_means(samples.accel, starts)
    unrest = blur(squared(rate - blur(rate, 4)), 6)
    tilting = blur(squared(force - blur(force, 4)), 6) / (np.median(squared(force)) + 1e-300)
    quiet = (unrest <= 2e-3 * np.quantile(unrest, 0.97)) & (tilting < 0.005**2)
    if quiet.sum() < 3:
        return np.zeros(3)
    slowest = squared(rate[quiet]) <= 4 * np.quantile(squared(rate[quiet]), 0.05)  # a steady turn is quiet too
    return np.median(rate[quiet][slowest], axis=0)


def accel_unit(samples: Samples, stated: float | None) -> float:
    """What makes the calmer moments read one g: the stated unit, a usual one, or else a measured one."""
    starts = block_starts(samples.t_s, 0.25)
    force = block_means(samples.accel, starts)
    size = np.sqrt(squared(force))
    restless = blur(squared(force - blur(force, 2)), 2)
    gravity = float(np.median(size[restless <= np.quantile(restless, 0.4)]))
    if stated and abs(gravity * stated / GRAVITY_M_S2 - 1) < 0.25:
        return stated
    if gravity <= 0 or np.median(np.abs(size - gravity)) > 0.3 * gravity or np.quantile(size, 0.9) > 5 * gravity:
        raise HebbfuseError(
            "the accelerometer shows no gravity: it is dead, or the log holds linear acceleration with gravity "
            "already removed. Record the raw or total acceleration"
        )
    measured = GRAVITY_M_S2 / gravity
    return next((unit for unit in ACCEL_UNITS.values() if abs(measured / unit - 1) < 0.08), measured)


class Look:
    """A log thinned to about 25 Hz, to try gyro units and mountings on."""

    def __init__(self, samples: Samples, bias: Floats) -> None:
        self._samples, self._bias = samples, bias
        starts = block_starts(samples.t_s, SURVEY_STEP_S)
        self._t_s, self._accel = block_means(samples.t_s, starts), block_means(samples.accel, starts)
        self.activity = np.sqrt(squared(block_means(samples.gyro, starts) - bias))
        self.has_compass = len(samples.mag) >= LEAST_COMPASS_SAMPLES
        fresh = block_starts(samples.mag_t_s, SURVEY_STEP_S) if self.has_compass else slice(0)
        self.mag_t_s, self.mag = samples.mag_t_s[fresh], samples.mag[fresh]
        self._attitude = np.empty(0)

    def assume(self, gyro_unit: float) -> None:
        transform = Sensor(gyro_unit * np.eye(3), self._bias).transform
        self._attitude = dead_reckon(self._samples.dt_s, self._samples.gyro, transform)

    def turns(self, t_s: Floats) -> Floats:
        rows = np.searchsorted(self._samples.t_s, t_s).clip(max=len(self._attitude) - 1)
        return rotations.to_matrix(self._attitude[rows])

    def accel(self, drag_lags_s: tuple[float, ...] = ()) -> Windows:
        """The accelerometer's windows: as it reads, or with whichever drag lag explains it best."""
        turns = self.turns(self._t_s)
        plain = mounting.accel_windows(self._t_s, turns, self._accel, self.activity)
        usual = np.median(self._accel, axis=0)
        upright = np.mean(rotations.normalise(self._accel) @ rotations.normalise(usual) > 0.85) > 0.8
        if not upright or plain.scores().min() < np.log(0.2):
            return plain
        undone = (mounting.undo_drag(self._t_s, self._accel, lag_s) for lag_s in drag_lags_s)
        tried = [plain, *(mounting.accel_windows(self._t_s, turns, accel, self.activity) for accel in undone)]
        return min(tried, key=lambda windows: windows.scores().min())

    def compass(self, delay_s: float = 0.0) -> Windows:
        activity = np.interp(self.mag_t_s, self._t_s, self.activity)
        return mounting.compass_windows(self.mag_t_s, self.turns(self.mag_t_s - delay_s), self.mag, activity)

    def score(self, gyro_unit: float, drag_lags_s: tuple[float, ...] = ()) -> float:
        """How badly this unit explains the other sensors, each in its best axis order."""
        self.assume(gyro_unit)
        compass = self.compass().scores().min() if self.has_compass else 0.0
        return float(min(self.accel(drag_lags_s).scores().min(), 0.0) + compass)


def gyro_unit(samples: Samples, bias: Floats, stated: float | None) -> tuple[float, bool]:
    """The gyro's unit in rad/s, and whether it is a stated or usual one rather than measured.

    A negative unit means that the gyro turns the wrong way, as one with left-handed axes does.
    """
    look = Look(samples.liveliest(SEARCH_S, 12.0), bias)
    if stated and look.score(stated) < np.log(0.1) * (1 + look.has_compass) * 0.75:
        return stated, True
    lively = float(np.quantile(look.activity, 0.8)) + 1e-300
    slowest, fastest = (rate / lively for rate in LIVELY_RATE_RANGE_RAD_S)
    usual = [stated] if stated else [unit for unit in GYRO_UNITS.values() if slowest / 3 < unit < fastest]
    if not stated and np.array_equal(samples.gyro, samples.gyro.round()):
        usual = []
    grid = np.geomspace(slowest, fastest, 25)
    scores = np.array([look.score(unit) for unit in grid])
    best, score, ratio = grid[scores.argmin()], scores.min(), grid[1] / grid[0]
    for _ in range(4):
        ratio = np.sqrt(ratio)
        score, best = min((score, best), *((look.score(unit), unit) for unit in (best / ratio, best * ratio)))
    pinned = min(look.score(best / 1.6), look.score(best * 1.6)) > score + 0.3 and score < np.log(0.3)
    if usual:
        usual_score, unit = min((look.score(unit, DRAG_LAGS_S), unit) for unit in usual)
        if not pinned or abs(np.log(best / unit)) < 0.1 or usual_score < score + 0.7:
            return unit, True
    if not pinned:
        raise HebbfuseError(
            "the log does not state the gyro's unit, and its motion does not reveal it. Put the unit in the column "
            'titles, as in "gx (deg/s)", or record some slow half turns about each axis'
        )
    return float(best), False


@dataclass(frozen=True)
class Compass:
    """The compass at first sight. `offset` is in its own values."""

    mounting: Mounting
    offset: Floats
    strength: float
    delay_s: float


def find_accel(look: Look) -> Mounting:
    found = mounting.choose(look.accel(DRAG_LAGS_S), ENOUGH_ACCEL_MISFIT)
    if found.margin is None and not found.as_given:
        raise HebbfuseError(
            "the accelerometer's axes differ from the gyro's, and the motion does not show how. "
            "Record again, tilting the sensor well over about each of its axes"
        )
    return found


def find_compass(look: Look) -> Compass:
    windows, delay_s = look.compass(), 0.0
    for other_s in COMPASS_DELAYS_S[1:]:
        other = look.compass(other_s)
        if other.scores().min() < windows.scores().min() - 0.05:
            windows, delay_s = other, other_s
    found = mounting.choose(windows, ENOUGH_COMPASS_MISFIT)
    mag = look.mag @ found.rotation.T
    offset = mounting.hard_iron(look.mag_t_s, look.turns(look.mag_t_s - delay_s), mag)
    return Compass(found, offset @ found.rotation, float(np.sqrt(np.median(squared(mag - offset)))), delay_s)
