"""A log as the fit takes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hebbfuse.core.arrays import Flags, Floats, Indices
from hebbfuse.core.checks import usual_step_s
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log
from hebbfuse.core.series import block_means, block_starts

GAP_S = 0.25  # a longer pause, if also several time steps long, hides what the body did
BETWEEN_LOGS_S = 600.0
FITTED_S, PIECE_S = 600.0, 30.0
LARGEST_VALUE = 1e10  # beyond any sensor's word
WILD_ROWS = 10
WILD_FACTOR = 30.0
LEAST_SPEEDS = {"airspeed": 8.0, "speed": 0.0}  # in m/s and in order of choice; a pitot tube means nothing below this
STUCK_S = 2.5


@dataclass(frozen=True)
class Samples:
    """Finite values in the log's own units, with the compass on its own clock.

    Attributes:
        t_s: (n,) times that rise strictly.
        dt_s: (n,) the time that each row's rate holds for; across a gap, one usual time step.
        power: (n,) the current, throttle or motors, less their idle value and over their range; else zeros.
        speed: (n,) the airspeed or speed column, or NaN where there is none to speak of.
    """

    t_s: Floats
    dt_s: Floats
    gyro: Floats
    accel: Floats
    power: Floats
    speed: Floats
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
        usual_s = dt_s[0] = usual_step_s(t_s)
        dt_s[dt_s > max(GAP_S, 4 * usual_s)] = usual_s
        gyro, accel = _held(log.gyro, "gyro"), _held(log.accel, "accelerometer")
        mag = np.empty((0, 3)) if log.mag is None else log.mag
        fresh = np.flatnonzero(_sound(mag))
        fresh = fresh[mag[fresh].any(axis=1)]
        gyro, accel, mag = (np.require(values, float, ["C", "W"]) for values in (gyro, accel, mag[fresh]))
        return cls(t_s, dt_s, gyro, accel, _power(log), _speed(log, t_s), t_s[fresh], mag)

    @classmethod
    def join(cls, parts: Sequence["Samples"]) -> "Samples":
        """Lay logs end to end, with a long gap between each and the next."""
        if len(parts) == 1:
            return parts[0]
        shifted = [
            vars(replace(part, t_s=part.t_s + start_s, mag_t_s=part.mag_t_s + start_s)).values()
            for part, start_s in zip(parts, starts_s(parts), strict=True)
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
        return Samples(**{name: values[fresh if "mag" in name else rows] for name, values in vars(self).items()})

    def to_fit(self) -> "Samples":
        """All of a short log, and of a long one the start and the liveliest pieces."""
        return self.liveliest(FITTED_S, PIECE_S, keep_start=True)

    @property
    def after_gaps(self) -> Indices:
        """The first row after each gap."""
        return np.flatnonzero(np.diff(self.t_s) > 2 * self.dt_s[1:]) + 1


def starts_s(parts: Sequence[Samples]) -> Floats:
    """When each log begins once they are joined."""
    return np.cumsum([0.0, *(part.t_s[-1] + BETWEEN_LOGS_S for part in parts[:-1])])


def _power(log: Log) -> Floats:
    motors = [values for name, values in log.extras.items() if name.startswith("motor")]
    candidates = [log.extras[name] for name in ("current", "throttle") if name in log.extras]
    for values in candidates + ([np.sum(motors, axis=0)] if motors else []):
        known = np.flatnonzero(np.isfinite(values))
        if len(known) > len(values) / 2 and (span := np.ptp(values[known])) > 0:
            idle = values[known[np.argpartition(np.abs(values[known]), rank := len(known) // 200)[rank]]]
            power = np.interp(np.arange(len(values)), known, values[known] - idle) / span
            slow = block_means(power, block_starts(log.t_s, 1.0))
            if np.var(slow) > 0.3 * np.var(power):  # an unconnected current sensor gives only noise
                return power
    return np.zeros(len(log))


def _speed(log: Log, t_s: Floats) -> Floats:
    """Straight lines between the values that are new, unless it takes so long that the sensor may be stuck."""
    for name, least in LEAST_SPEEDS.items():
        values = log.extras.get(name, np.empty(0))
        rows = np.flatnonzero(np.abs(values) < LARGEST_VALUE)
        rows = rows[np.diff(values[rows], prepend=np.inf) != 0]
        if len(rows) > WILD_ROWS:
            waited_s = np.diff(t_s[rows], prepend=-np.inf, append=np.inf)[np.searchsorted(t_s[rows], t_s)]
            speed = np.interp(t_s, t_s[rows], values[rows])
            speed[(waited_s > STUCK_S) | (np.abs(speed) < least)] = np.nan
            if np.isfinite(speed).mean() > 0.1:
                return speed
    return np.broadcast_to(np.nan, len(t_s))


def _sound(values: Floats) -> Flags:
    """Rows that are finite, and not among a few far larger than all others, as damaged ones are."""
    x, y, z = values.T
    size = np.abs(x) + np.abs(y) + np.abs(z)
    known = size[size < LARGEST_VALUE]
    if len(known) < 10 * WILD_ROWS:
        return size < LARGEST_VALUE
    return size <= WILD_FACTOR * np.partition(known, -WILD_ROWS)[-WILD_ROWS]


def _held(values: Floats, name: str) -> Floats:
    """Each unsound row takes the values of the sound one before it."""
    sound = _sound(values)
    if sound.all():
        return values
    if not sound.any():
        raise HebbfuseError(f"the {name} has no usable samples; turn it on and record again")
    return values[np.maximum.accumulate(np.where(sound, np.arange(len(sound)), sound.argmax()))]
