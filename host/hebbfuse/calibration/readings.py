"""The compass's samples as the test of steadiness takes them: a few from each window, with the motion there."""

from dataclasses import dataclass, replace

import numpy as np

from hebbfuse.calibration.look import Look
from hebbfuse.calibration.trajectory.samples import Samples
from hebbfuse.calibration.trajectory.sensors import Sensor
from hebbfuse.calibration.trajectory.steps import Steps
from hebbfuse.core.arrays import Floats, Indices
from hebbfuse.core.log import Log
from hebbfuse.core.series import block_starts, blur, squared

WINDOW_S = 4.0
WINDOW_SAMPLES = 10
TELLING_SWING_RAD, TELLING_POWER = 0.03, 0.2  # RMS changes, below which a window counts for less
SPOOL_S, BRIDGE_S, LONGEST_REST_S = 3.0, 3.0, 20.0
SPOOL_STEPS = 5


@dataclass(frozen=True)
class Readings:
    """All but `values` are in the gyro's axes.

    Attributes:
        values: (n, 3) in the compass's own axes and unit.
        turns: (n, 3, 3) into the frame that the gyro holds still.
        up: (n, 3) unit vectors.
        motors: (n, 3) as from `motor_terms`.
        starts: each window's first row.
        turning, spooling: for each window, how much the body turns and the motors change in it, from 0 to 1.
    """

    t_s: Floats
    values: Floats
    turns: Floats
    rate_rad_s: Floats
    up: Floats
    motors: Floats
    starts: Indices
    turning: Floats
    spooling: Floats

    @classmethod
    def of(cls, look: Look, samples: Samples, steps: Steps, delay_s: float) -> "Readings | None":
        """None if no window has enough samples."""
        windows = _windows(look.mag_t_s)
        if not windows:
            return None
        bridges = _bridges(look.mag_t_s, samples, steps) if _unlogged(samples, steps) else []
        rows, counts = np.concatenate(windows + bridges), [len(rows) for rows in windows + bridges]
        t_s = look.mag_t_s[rows] - delay_s
        turns, motors = look.turns(t_s), motor_terms(look.mag_t_s[rows], samples, steps)
        starts, blank = np.cumsum(counts) - counts, np.zeros(len(counts))
        readings = cls(t_s, look.mag[rows], turns, look.rate_rad_s(t_s), look.up(t_s), motors, starts, blank, blank)
        swing_rad2 = readings.means(squared(readings.varying(turns).reshape(-1, 9))) / 2
        turning = np.minimum(swing_rad2 / max(np.quantile(swing_rad2, 0.85), TELLING_SWING_RAD**2), 1)
        spooling = np.minimum(readings.means(readings.varying(motors[:, 0]) ** 2) / TELLING_POWER**2, 1)
        turning[len(windows) :], spooling[len(windows) :] = 0, 1
        return replace(readings, turning=turning, spooling=spooling)

    @classmethod
    def of_calibrated(cls, log: Log, delay_s: float) -> "Readings | None":
        """From a log in physical units and the gyro's axes. Times count from its start."""
        samples = Samples.of(log).to_fit()
        look = Look(samples, np.zeros(3))
        look.assume(1.0)
        return cls.of(look, samples, Steps.of(samples, Sensor(), Sensor(), None), delay_s) if look.has_compass else None

    @property
    def sees_a_start(self) -> bool:
        """Whether motors that the log has no column for are seen both running and stopped."""
        return bool(np.ptp(self.motors[:, 2]))

    def means(self, values: Floats) -> Floats:
        """Each window's."""
        return (np.add.reduceat(values, self.starts).T / np.diff(self.starts, append=len(values))).T

    def varying(self, values: Floats) -> Floats:
        return values - np.repeat(self.means(values), np.diff(self.starts, append=len(values)), axis=0)

    def through(self, matrix: Floats) -> "Readings":
        return replace(self, values=self.values @ matrix.T)


def motor_terms(t_s: Floats, samples: Samples, steps: Steps) -> Floats:
    """(n, 3) what the motors' field is a sum of.

    The first rises with the logged power, between how a current's field and a throttle's do, and the second bends that.
    The third is 1 while a vehicle is under way, if no column tells that field from the one with the motors off.
    """
    power = np.interp(t_s, samples.t_s, samples.power)
    square, running = power * np.abs(power), np.zeros(len(t_s))
    if _unlogged(samples, steps):
        running = np.interp(t_s, samples.t_s[steps.rows[1:]], blur((~steps.rest).astype(float), SPOOL_STEPS))
    return np.column_stack([(power + square) / 2, square - power, running])


def _unlogged(samples: Samples, steps: Steps) -> bool:
    return not (steps.tilts_widely() or (samples.power.any() and steps.rest.any()))


def _spread(rows: Indices, count: int) -> Indices:
    return rows[np.arange(min(count, len(rows))) * len(rows) // min(count, max(len(rows), 1))]


def _windows(t_s: Floats) -> list[Indices]:
    starts = block_starts(t_s, max(WINDOW_S, WINDOW_SAMPLES * float(np.median(np.diff(t_s)))))
    return [_spread(rows, WINDOW_SAMPLES + 2) for rows in np.split(np.arange(len(t_s)), starts[1:]) if len(rows) > 3]


def _bridges(t_s: Floats, samples: Samples, steps: Steps) -> list[Indices]:
    """Windows from the first rest into the motion and from the motion into the last, less the time between."""
    step_s, bridges = samples.t_s[steps.rows[1:]], []
    for way in (1, -1) if steps.rest.any() else ():
        rest, times_s = steps.rest[::way], way * step_s[::way]
        first = int(rest.argmax())
        moved = first + int(rest[first:].argmin())
        began_s, ended_s = max(times_s[first], times_s[moved] - LONGEST_REST_S), times_s[moved]
        spans_s = (began_s, min(began_s + BRIDGE_S, ended_s)), (ended_s + SPOOL_S, ended_s + SPOOL_S + BRIDGE_S)
        halves = [_spread(np.flatnonzero((low <= way * t_s) & (way * t_s < high)), 6) for low, high in spans_s]
        between = (began_s <= times_s) & (times_s <= spans_s[1][1])
        under_way = not rest[between & (times_s >= ended_s)].any()
        if all(map(len, halves)) and under_way and not steps.broken[::way][between].any():
            bridges.append(np.sort(np.concatenate(halves)))
    return bridges
