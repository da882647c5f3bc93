"""The one way from a log's values to the kernel's integer records."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hebbfuse.errors import HebbfuseError
from hebbfuse.log import Floats, Log
from hebbfuse_protocol import record

Words = NDArray[np.int32]

FULL_SCALE = 32767
LONGEST_STEP_US = (1 << 30) - 1
STANDARD_COUNT_SI = (
    record.STANDARD_GYRO_NRAD_S * 1e-9,
    record.STANDARD_ACCEL_UM_S2 * 1e-6,
    record.STANDARD_MAG_PT * 1e-6,
)


@dataclass(frozen=True)
class Channel:
    """An extra input: the mean of some columns, times `gain`."""

    columns: tuple[str, ...] = ()
    gain: float = 1.0

    def values(self, log: Log) -> Floats:
        """The input in the columns' own unit; NaN where the log does not have it."""
        if not self.columns or any(name not in log.extras for name in self.columns):
            return np.full(len(log), np.nan)
        return np.mean([log.extras[name] for name in self.columns], axis=0)


@dataclass(frozen=True)
class Quantiser:
    """Fixed scales, chosen when a model is learned.

    Attributes:
        value_si: what one of the learning log's gyro, accelerometer and compass values is worth (rad/s, m/s², µT).
        count_si: what one count of a record is worth.
    """

    value_si: tuple[float, ...] = (1.0, 1.0, 1.0)
    count_si: tuple[float, ...] = STANDARD_COUNT_SI
    throttle: Channel = Channel()
    temperature: Channel = Channel(("temperature",), 100.0)

    def gains(self, log: Log) -> list[float]:
        """Counts in one of this log's values. A log that states no unit is taken to be like the learning log."""
        stated = (log.units.gyro_rad_s, log.units.accel_m_s2, log.units.mag_ut)
        return [
            (unit or value) / count for unit, value, count in zip(stated, self.value_si, self.count_si, strict=True)
        ]

    def records(self, log: Log, previous_t_s: float | None = None) -> Words:
        """One record a row. `previous_t_s` is the time of the row before, when the log arrives in pieces."""
        if not len(log):
            raise HebbfuseError("the log has no samples")
        out = np.zeros((len(log), record.RECORD_WORDS), np.int32)
        ticks_us = np.rint(np.r_[log.t_s[0] if previous_t_s is None else previous_t_s, log.t_s] * 1e6)
        out[:, record.DT_US] = np.diff(ticks_us).clip(0, LONGEST_STEP_US)
        gyro, accel, mag = self.gains(log)
        out[:, record.GYRO : record.GYRO + 3] = _counts(log.gyro * gyro, 0)
        out[:, record.ACCEL : record.ACCEL + 3] = _counts(log.accel * accel, 0)
        if log.mag is not None:
            out[:, record.MAG : record.MAG + 3] = _counts(log.mag * mag, 0)
            out[:, record.FRESH] = np.isfinite(log.mag).all(axis=1)
        for word, channel in ((record.THROTTLE, self.throttle), (record.TEMPERATURE, self.temperature)):
            out[:, word] = _counts(channel.values(log) * channel.gain, record.ABSENT)
        return out


def _counts(values: Floats, absent: int) -> Floats:
    return np.nan_to_num(np.rint(values).clip(-FULL_SCALE, FULL_SCALE), nan=absent)
