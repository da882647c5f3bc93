"""A log as the fit takes it, and its division into steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hebbfuse.log import Floats, Log
from hebbfuse.trajectory.sensors import Sensor
from hebbfuse.trajectory.series import Flags, Indices, block_means, block_starts, moving_mean, moving_sum, squared

STEP_S = 0.2
GAP_S = 0.25  # a longer pause, if also several time steps long, hides what the body did
BETWEEN_LOGS_S = 600.0
REST_REACH = 4  # steps to either side that must be still too
REST_RATE_RAD_S = 0.05
REST_RATE_SPREAD_RAD_S = 0.004
REST_FORCE_SPREAD_M_S2 = 0.06
REST_VIBRATION_M_S2 = 0.35


@dataclass(frozen=True)
class Samples:
    """Finite values in the log's own units, with the compass on its own clock.

    Attributes:
        t_s: (n,) times that rise strictly.
        dt_s: (n,) the time that each row's rate holds for; across a gap, one usual time step.
    """

    t_s: Floats
    dt_s: Floats
    gyro: Floats
    accel: Floats
    mag_t_s: Floats
    mag: Floats

    @classmethod
    def of(cls, log: Log) -> "Samples":
        """Times start at zero. Rows that share a time stamp are spread up to the next one."""
        t_s = log.t_s - log.t_s[0]
        distinct = np.flatnonzero(np.diff(t_s, prepend=-1.0) > 0)
        if len(distinct) < len(t_s):
            end_s = t_s[-1] + max(t_s[-1], 1e-3) / len(t_s) * (len(t_s) - distinct[-1])
            t_s = np.interp(np.arange(len(t_s)), np.append(distinct, len(t_s)), np.append(t_s[distinct], end_s))
        dt_s = np.diff(t_s, prepend=0.0)
        usual_s = dt_s[0] = np.median(dt_s[1:])
        dt_s[dt_s > max(GAP_S, 4 * usual_s)] = usual_s
        accel, known = log.accel, np.isfinite(log.accel.sum(axis=1))
        if not known.all():
            accel = accel[np.maximum.accumulate(np.where(known, np.arange(len(known)), known.argmax()))]
        mag = np.empty((0, 3)) if log.mag is None else log.mag
        fresh = np.flatnonzero(np.isfinite(mag.sum(axis=1)) & mag.any(axis=1))
        gyro, accel, mag = (np.require(values, float, "CW") for values in (log.gyro, accel, mag[fresh]))
        return cls(t_s, dt_s, gyro, accel, t_s[fresh], mag)

    @classmethod
    def join(cls, parts: Sequence["Samples"]) -> "Samples":
        """Lay logs end to end, with a long gap between each and the next."""
        if len(parts) == 1:
            return parts[0]
        starts_s = np.cumsum([0.0, *(part.t_s[-1] + BETWEEN_LOGS_S for part in parts[:-1])])
        shifted = [
            (part.t_s + start_s, part.dt_s, part.gyro, part.accel, part.mag_t_s + start_s, part.mag)
            for part, start_s in zip(parts, starts_s, strict=True)
        ]
        return cls(*(np.concatenate(columns) for columns in zip(*shifted, strict=True)))

    def liveliest(self, total_s: float, piece_s: float, keep_start: bool = False) -> "Samples":
        """About `total_s` of the pieces that turn most, about each axis in turn, with gaps where the others were."""
        starts = block_starts(self.t_s, piece_s)
        counts = np.diff(starts, append=len(self.t_s))
        if self.dt_s.sum() <= total_s:
            return self
        lengths_s = np.add.reduceat(self.dt_s, starts)
        blocks = block_starts(self.t_s, piece_s / 64)
        turned = np.abs(block_means(self.gyro, blocks) - np.median(self.gyro[blocks], axis=0))
        turned = np.add.reduceat(turned, np.searchsorted(blocks, starts))
        rank = np.argsort(np.argsort(-turned, axis=0, kind="stable"), axis=0).min(axis=1)
        rank[0] = -1 if keep_start else rank[0]
        order = np.argsort(rank, kind="stable")
        chosen = order[: np.searchsorted(np.cumsum(lengths_s[order]), total_s) + 1]
        rows = np.repeat(np.isin(np.arange(len(starts)), chosen), counts)
        fresh = rows[np.searchsorted(self.t_s, self.mag_t_s).clip(max=len(rows) - 1)]
        return Samples(
            self.t_s[rows], self.dt_s[rows], self.gyro[rows], self.accel[rows], self.mag_t_s[fresh], self.mag[fresh]
        )

    def without_compass(self) -> "Samples":
        return Samples(self.t_s, self.dt_s, self.gyro, self.accel, self.mag_t_s[:0], self.mag[:0])

    @property
    def after_gaps(self) -> Indices:
        """The first row after each gap."""
        return np.flatnonzero(np.diff(self.t_s) > 2 * self.dt_s[1:]) + 1


@dataclass(frozen=True)
class Steps:
    """The stretches between knots. Step k covers the rows after `rows[k]`, up to and with `rows[k + 1]`.

    Attributes:
        rows: (steps + 1,) the knots' rows.
        dt_s: each step's length.
        gap: the step has no samples to speak of.
        clipped: the gyro was at the end of its range.
        rest: the body lay still.
        rate_rad_s: root mean square rate.
        gyro_noise_rad_s, accel_noise_m_s2: what changes from sample to sample, on each axis: noise and vibration.
        sample_s: the mean time step.
    """

    rows: Indices
    dt_s: Floats
    gap: Flags
    clipped: Flags
    rest: Flags
    rate_rad_s: Floats
    gyro_noise_rad_s: Floats
    accel_noise_m_s2: Floats
    sample_s: Floats

    def __len__(self) -> int:
        return len(self.dt_s)

    @classmethod
    def of(cls, samples: Samples, gyro: Sensor, accel: Sensor) -> "Steps":
        after_gaps, last = samples.after_gaps, len(samples.t_s) - 1
        rows = np.unique(np.concatenate([block_starts(samples.t_s, STEP_S), after_gaps - 1, after_gaps, [last]]))
        starts = rows[:-1] + 1
        gap = np.isin(starts, after_gaps)
        rate, rate_power, gyro_noise = _describe(gyro.apply(samples.gyro), starts)
        force, _, accel_noise = _describe(accel.apply(samples.accel), starts)
        counts = np.diff(rows)
        steady = (_wander(rate) < REST_RATE_SPREAD_RAD_S**2 + 6 * moving_mean(gyro_noise**2 / counts, REST_REACH)) & (
            _wander(force) < REST_FORCE_SPREAD_M_S2**2 + 6 * moving_mean(accel_noise**2 / counts, REST_REACH)
        )
        lively = gap | (rate_power > REST_RATE_RAD_S**2) | (accel_noise > REST_VIBRATION_M_S2)
        rest = steady & (moving_sum(lively.astype(float), REST_REACH) == 0)
        clipped = (block_means(_at_limit(samples.gyro).astype(float), starts) > 0) & (rate_power > 1)
        dt_s, sample_s = np.diff(samples.t_s[rows]), block_means(samples.dt_s, starts)
        return cls(rows, dt_s, gap, clipped, rest, np.sqrt(rate_power), gyro_noise, accel_noise, sample_s)


def _describe(values: Floats, starts: Indices) -> tuple[Floats, Floats, Floats]:
    """Each step's mean, mean squared length, and the spread of white noise with the same second differences."""
    roughness = np.zeros(len(values))
    roughness[1:-1] = squared(np.diff(values, 2, axis=0)) / 18
    return block_means(values, starts), block_means(squared(values), starts), np.sqrt(block_means(roughness, starts))


def _wander(means: Floats) -> Floats:
    return moving_mean(squared(means), REST_REACH) - squared(moving_mean(means, REST_REACH))


def _at_limit(gyro: Floats) -> Flags:
    """Rows where an axis stays at the largest value of the log, as no free motion does."""
    found = np.zeros(len(gyro), dtype=bool)
    limit = max(gyro.max(), -gyro.min())
    for axis in gyro.T:
        held = (np.abs(axis[1:]) > 0.95 * limit) & (np.abs(np.diff(axis)) <= 1e-5 * limit)
        found[2:] |= held[1:] & held[:-1]
    return found
