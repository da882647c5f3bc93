"""The one way from a log's values to the kernel's integer records."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hebbfuse.core.arrays import Floats, Words, pieces
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log, Units
from hebbfuse.toolchain.samples import FULL_SCALE as FULL_SCALE
from hebbfuse.toolchain.samples import Rows, quantise
from hebbfuse_protocol import record

STANDARD_COUNT_SI = (
    record.STANDARD_GYRO_NRAD_S * 1e-9,
    record.STANDARD_ACCEL_UM_S2 * 1e-6,
    record.STANDARD_MAG_PT * 1e-6,
)
# A measured unit takes in the chip's gain error or, for a compass, the ratio of the local field to 50 µT.
TRUE_PER_MEASURED = ((0.9, 1.1), (0.9, 1.1), (0.4, 1.5))


@dataclass(frozen=True)
class Channel:
    """An extra input: the mean of some columns, times `gain`."""

    columns: tuple[str, ...] = ()
    gain: float = 1.0

    def is_in(self, log: Log) -> bool:
        return bool(self.columns) and all(name in log.extras for name in self.columns)

    def mean(self, extras: Mapping[str, Any]) -> Any:
        """The input from one sample's values or from arrays, which it may share; None if any column is lacking."""
        try:
            first, *others = [extras[name] for name in self.columns] or [None]
        except KeyError:
            return None
        return sum(others, first) / len(self.columns) if others else first

    def values(self, log: Log) -> Floats:
        """The input in the columns' own unit; NaN where the log does not have it."""
        return np.array(self.mean(log.extras), float) if self.is_in(log) else np.full(len(log), np.nan)


@dataclass(frozen=True)
class Quantiser:
    """Fixed scales, chosen when a model is learned.

    Attributes:
        value_si: what one of the learning log's gyro, accelerometer and compass values is worth (rad/s, m/s², µT).
        count_si: what one count of a record is worth.
        misstated_si: the units that the learning log stated and its motion contradicted; else 0.
        measured: whether each of `value_si` was measured from the motion, and so is only near the chip's own unit.
    """

    value_si: tuple[float, ...] = (1.0, 1.0, 1.0)
    count_si: tuple[float, ...] = STANDARD_COUNT_SI
    throttle: Channel = Channel()
    temperature: Channel = Channel(("temperature",), 100.0)
    speed: Channel = Channel()
    misstated_si: tuple[float, ...] = (0.0, 0.0, 0.0)
    measured: tuple[bool, ...] = (False, False, False)

    def gains(self, log: Log) -> list[float]:
        """Counts in one of this log's values. A log that states no unit is taken to be like the learning log."""
        stated = (log.units.gyro_rad_s, log.units.accel_m_s2, log.units.mag_ut)
        return [self._worth(index, unit) / self.count_si[index] for index, unit in enumerate(stated)]

    def _worth(self, index: int, stated: float | None) -> float:
        """A sensor's unit on the scale that its calibration was learned on."""
        learned = self.value_si[index]
        if not stated or stated == self.misstated_si[index]:
            return learned
        if not self.measured[index]:
            return stated
        least, most = (learned * ratio for ratio in TRUE_PER_MEASURED[index])
        if least < stated < most:
            return learned
        if index < 2:
            return stated
        decade = 10.0 ** math.floor(math.log10(most))  # µT, gauss, mG, nT or T
        if decade > least and self.count_si[index] != learned:
            return stated * learned / decade
        raise HebbfuseError(
            "this log states its compass's unit and the learning log did not, so the model's hard iron cannot be"
            " converted; give both logs in one form, or learn a model from this log"
        )

    def in_learned_units(self, log: Log) -> Log:
        """A log with its values in the units of the learning log's."""
        gyro, accel, mag = np.multiply(self.gains(log), self.count_si) / self.value_si
        if np.allclose([gyro, accel, mag], 1, rtol=1e-9):
            return log
        return replace(
            log, gyro=log.gyro * gyro, accel=log.accel * accel, mag=None if log.mag is None else log.mag * mag
        )

    @property
    def channels(self) -> tuple[Channel, Channel, Channel]:
        """In the order of a record's words."""
        return self.throttle, self.temperature, self.speed

    def word_gains(self, log: Log) -> tuple[float, ...]:
        """For each word of a record, the counts in one of this log's values."""
        gyro, accel, mag = self.gains(log)
        return (1e6, *[gyro] * 3, *[accel] * 3, *[mag] * 3, 0.0, *(channel.gain for channel in self.channels))

    def rows(self, log: Log) -> Rows:
        """A log as the kernel's loops read it."""
        axes = [None if triad is None else triad[:, i] for triad in (log.gyro, log.accel, log.mag) for i in range(3)]
        extras = [channel.mean(log.extras) for channel in self.channels]
        return Rows.of_columns([log.t_s, *axes, None, *extras], self.word_gains(log))

    def records(self, log: Log, previous_t_s: float | None = None) -> Words:
        """One record a row. `previous_t_s` is the time of the row before, when the log arrives in pieces."""
        return quantise(self.rows(log), log.t_s[0] if previous_t_s is None else previous_t_s)

    def write_extras(self, records: Words, log: Log) -> None:
        """Set the throttle, temperature and speed words of a log's records."""
        for rows in pieces(len(log)):
            piece = replace(log.rows(rows), units=Units())  # the sensors' units do not matter here
            records[rows, record.THROTTLE :] = self.records(piece)[:, record.THROTTLE :]

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Quantiser":
        """The inverse of `dataclasses.asdict`, after a trip through JSON."""
        parts: dict[str, Any] = {
            name: Channel(tuple(part["columns"]), part["gain"]) if isinstance(part, dict) else tuple(part)
            for name, part in stored.items()
        }
        return cls(**parts)
