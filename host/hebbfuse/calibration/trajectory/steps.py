"""The division of a log into steps, and what kind of motion or fault each one holds."""

from dataclasses import dataclass

import numpy as np

from hebbfuse.calibration.trajectory.samples import Samples
from hebbfuse.calibration.trajectory.sensors import Sensor
from hebbfuse.calibration.trajectory.slow_turns import slow_turns
from hebbfuse.calibration.trajectory.strapdown import sum_signal
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Flags, Floats, Indices
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.series import block_means, block_starts, moving_mean, squared, widen

STEP_S = 0.2
MOST_STEPS = 20_000  # beyond this the steps grow longer, which bounds the memory
LONGEST_H = 12
REST_REACH = 4  # steps to either side that must be still too
REST_RATE_RAD_S = 0.05
REST_RATE_SPREAD_RAD_S = 0.004
REST_FORCE_SPREAD_M_S2 = 0.06
REST_VIBRATION_M_S2 = 0.35
POWERED = 0.03
WIDE_TILTS = 0.8  # the mean direction of the force is shorter than this
WHIRLED_TILTS, WHIRLED_RAD_S = 0.93, 4.0  # or than this in fast turns, whose centripetal force keeps to one side
LEAST_GYRO_RANGE_RAD_S = 2.0
LEAST_ACCEL_RANGE_M_S2 = 15.0


@dataclass(frozen=True)
class StepSignal:
    """A sensor over each step, in physical units.

    Attributes:
        mean: (steps, 3).
        size: root mean square length.
        noise: on each axis, the spread of white noise that would be as rough: noise and vibration.
        clipped: an axis stays at the largest value of the log, as in no free motion.
        frozen: all three axes repeat their values.
    """

    mean: Floats
    size: Floats
    noise: Floats
    clipped: Flags
    frozen: Flags

    @classmethod
    def of(cls, raw: Floats, sensor: Sensor, rows: Indices, least_range: float) -> "StepSignal":
        """`rows` are the knots'."""
        sums = np.zeros((len(rows) - 1, 6))
        finest = sum_signal(raw, sensor.transform, rows, sums)
        means, limit = sums / np.diff(rows)[:, None], max(raw.max(), -raw.min())
        could_clip = limit * np.linalg.norm(sensor.matrix[0]) > least_range
        held = _held_at_limit(raw, limit, finest) if could_clip else rows[:0]
        clipped = np.bincount(np.searchsorted(rows, held), minlength=len(rows))[1:] > 1
        return cls(means[:, :3], np.sqrt(means[:, 3]), np.sqrt(means[:, 4] / 18), clipped, sums[:, 5] == 0)

    @property
    def wander(self) -> Floats:
        """The variance of the means of the steps around each."""
        return moving_mean(squared(self.mean), REST_REACH) - squared(moving_mean(self.mean, REST_REACH))

    def steady(self, spread: float, counts: Indices) -> Flags:
        return self.wander < spread**2 + 6 * moving_mean(self.noise**2 / counts, REST_REACH)


@dataclass(frozen=True)
class Steps:
    """The stretches between knots. Step k covers the rows after `rows[k]`, up to and with `rows[k + 1]`.

    Attributes:
        rows: (steps + 1,) the knots' rows.
        usual_s, dt_s: the usual length of a step, and each one's.
        sample_s: its mean time between samples.
        gap: it has no samples to speak of.
        gyro_out, accel_out: the sensor is dead or stuck while the other shows motion.
        lost_rad: how much turning samples that were dropped may hide.
        rest: the body lay still.
        powered: motors ran, or had lately.
    """

    rows: Indices
    usual_s: float
    dt_s: Floats
    sample_s: Floats
    gyro: StepSignal
    accel: StepSignal
    gap: Flags
    gyro_out: Flags
    accel_out: Flags
    lost_rad: Floats
    rest: Flags
    powered: Flags

    def __len__(self) -> int:
        return len(self.dt_s)

    @property
    def broken(self) -> Flags:
        """The gyro does not join the step's two knots."""
        return self.gap | self.gyro_out | self.gyro.clipped

    def tilts_widely(self, among: Flags | bool = True) -> bool:
        """Whether the force comes from many sides in the motion of these steps, as in no vehicle."""
        moving = ~self.rest & ~self.gap & among
        force = rotations.normalise(self.accel.mean[moving])
        whirled = 4 * (self.gyro.size[moving] > WHIRLED_RAD_S).sum() > len(force)
        return bool(np.linalg.norm(force.sum(axis=0)) < (WHIRLED_TILTS if whirled else WIDE_TILTS) * len(force))

    @classmethod
    def of(cls, samples: Samples, gyro_sensor: Sensor, accel_sensor: Sensor, mag_sensor: Sensor | None) -> "Steps":
        step_s = max(STEP_S, samples.dt_s.sum() / MOST_STEPS)
        if samples.dt_s.sum() > LONGEST_H * 3600:
            raise HebbfuseError(f"the log is longer than {LONGEST_H} hours, too long to smooth; cut it into pieces")
        after_gaps, last = samples.after_gaps, len(samples.t_s) - 1
        rows = np.unique(np.concatenate([block_starts(samples.t_s, step_s), after_gaps - 1, after_gaps, [last]]))
        starts, counts = rows[:-1] + 1, np.diff(rows)
        gyro = StepSignal.of(samples.gyro, gyro_sensor, rows, LEAST_GYRO_RANGE_RAD_S)
        accel = StepSignal.of(samples.accel, accel_sensor, rows, LEAST_ACCEL_RANGE_M_S2)
        gap = np.isin(starts, after_gaps)
        lively = gap | (gyro.size > REST_RATE_RAD_S) | (accel.noise > REST_VIBRATION_M_S2)
        steady = gyro.steady(REST_RATE_SPREAD_RAD_S, counts) & accel.steady(REST_FORCE_SPREAD_M_S2, counts)
        rest, t_s = steady & ~widen(lively, REST_REACH), samples.t_s[rows[1:]]
        turning = slow_turns(t_s, gyro.mean, accel.mean, rest)
        if mag_sensor and len(samples.mag):
            turning |= slow_turns(t_s, gyro.mean, mag_sensor.apply(_compass_means(samples, t_s)), rest)
        late = np.flatnonzero(samples.dt_s[1:] > 2.5 * samples.dt_s[0]) + 1
        hidden = (samples.gyro[late] - samples.gyro[late - 1]) @ gyro_sensor.matrix.T * samples.dt_s[late, None] / 2
        return cls(
            rows=rows,
            usual_s=step_s,
            dt_s=np.diff(samples.t_s[rows]),
            sample_s=block_means(samples.dt_s, starts),
            gyro=gyro,
            accel=accel,
            gap=gap,
            gyro_out=_out(gyro.frozen, accel.wander > 0.5**2),
            accel_out=_out(accel.frozen, gyro.wander > 0.1**2) | (accel.size == 0),
            lost_rad=np.sqrt(np.bincount(np.searchsorted(starts, late, "right") - 1, squared(hidden), len(starts))),
            rest=rest & ~turning,
            powered=widen(np.logical_or.reduceat(np.abs(samples.power) > POWERED, starts), 2),
        )


def _held_at_limit(raw: Floats, limit: float, finest: float) -> Indices:
    """The row of each value that stays at its axis's extreme, near the largest of all. `finest` is the least change."""
    rows, axes = np.divmod(np.flatnonzero((raw > 0.95 * limit) | (raw < -0.95 * limit)), 3)
    values, ends = raw[rows, axes], np.zeros(6)
    sides, step = axes + 3 * (values > 0), np.abs(values - raw[np.maximum(rows - 1, 0), axes])
    np.maximum.at(ends, sides, np.abs(values))
    short = ends[sides] - np.abs(values)
    at_end = short <= 1e-5 * limit
    # A coarse sensor also dwells on the peak of a smooth swing, but it creeps there count by count.
    abrupt = step[at_end].max(initial=0) > 2.5 * finest
    # Noise can make that last step larger, but leaves more values just short of the peak than on it.
    piled = at_end.sum() > np.sum(~at_end & (short < 3.5 * finest))
    return rows[at_end & (step <= 1e-5 * limit) & abrupt & piled]


def _compass_means(samples: Samples, ends_s: Floats) -> Floats:
    """(steps, 3), with NaN where a step has no sample."""
    steps, starts = np.unique(np.searchsorted(ends_s, samples.mag_t_s), return_index=True)
    means = np.full((len(ends_s) + 1, 3), np.nan)
    means[steps] = block_means(samples.mag, starts)
    return means[:-1]


def _out(frozen: Flags, other_moves: Flags) -> Flags:
    """Whole runs of frozen steps in which the other sensor mostly moves, with the steps at their edges."""
    run = np.cumsum(np.diff(frozen, prepend=False)) * frozen
    lengths, moving = np.bincount(run), np.bincount(run, other_moves)
    return widen(frozen & ((lengths > 1) & (moving > 0.6 * lengths))[run], 1)
