"""The logs as the filter sees them, one row a cycle, beside the smoother's account of what happened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hebbfuse.calibration import Calibration
from hebbfuse.calibration.readings import Readings
from hebbfuse.core import rotations
from hebbfuse.core.arrays import PIECE_ROWS, Floats, Indices, Words
from hebbfuse.core.frames import AXES
from hebbfuse.core.log import Log
from hebbfuse.core.series import means_between, resample
from hebbfuse.model.image import read_triad
from hebbfuse.smoothing import Smoothed, smooth
from hebbfuse.toolchain.native import load_kernel
from hebbfuse_firmware.kernel import state as at
from hebbfuse_protocol import layout, output

TRIADS = ("gyro", "accel", "mag")
STRETCHES = 9  # that each log is cut into, for checks on data not learned from


@dataclass(eq=False)
class SmoothedFlight:
    """One log.

    Attributes:
        log: calibrated, in physical units and the gyro's axes.
        seen: the same as the smoother saw it, which may be after tables have corrected it.
        ends: the last row of each of the kernel's cycles.
        channels: (cycles - 1, CHANNELS) what the kernel's tables would be read against, from the second cycle on.
        thermal_rad_s: (cycles - 1, 3) the gyro's bias that tables had removed before the smoother saw it.
    """

    log: Log
    seen: Log
    smoothed: Smoothed
    ends: Indices
    channels: Floats
    thermal_rad_s: Floats | float = 0.0
    _readings: Readings | None = None
    _up: Floats | None = None

    @classmethod
    def of(cls, log: Log, calibration: Calibration, image: Words, records: Words) -> "SmoothedFlight":
        physical = calibration.apply(log)
        return cls(physical, physical, smooth(physical, calibration, corrected=True), *_trace(image, records, log.t_s))

    def resmooth(self, calibration: Calibration, image: Words) -> None:
        """Smooth again, with the image's thermal, gyro curve and compass offset tables applied to the sensors."""

        def by_row(values: Floats) -> Floats:
            return resample(log.t_s, log.t_s[(self.ends[1:] + self.ends[:-1]) // 2], values)

        del self.smoothed  # an hour's is too large to keep beside the next
        log = self.log
        temperature, power = (self.channels[:, i] for i in (layout.TEMPERATURE_CHANNEL, layout.THROTTLE_CHANNEL))
        thermal_rad_s = read_triad(image, layout.GYRO_THERMAL, temperature) / layout.CORRECTION_UNIT
        gyro = log.gyro - by_row(thermal_rad_s)
        gyro += read_triad(image, layout.GYRO_CURVE, gyro * layout.CURVE_RATE_UNIT) / layout.CORRECTION_UNIT
        accel = log.accel - by_row(read_triad(image, layout.ACCEL_THERMAL, temperature) / layout.FORCE_UNIT)
        mag = (
            None
            if log.mag is None
            else log.mag - by_row(read_triad(image, layout.COMPASS_OFFSET, power) / layout.OFFSET_UNIT)
        )
        self.seen, self.thermal_rad_s = replace(log, gyro=gyro, accel=accel, mag=mag), thermal_rad_s
        halved: dict[str, Any] = {
            name: getattr(log, name).astype(np.float32) for name in TRIADS if getattr(log, name) is not None
        }
        self.log = log = replace(log, **halved)  # only means are taken of it from here on
        self.smoothed, self._up = smooth(self.seen, calibration, corrected=True), None

    def readings(self, delay_s: float) -> Readings | None:
        """The compass's, for the test of steadiness."""
        if self._readings is None:
            self._readings = Readings.of_calibrated(self.log, delay_s)
        return self._readings

    def mean(self, values: NDArray[np.generic]) -> Floats:
        """Each cycle's mean of values (n, ...), over the rows that have one."""
        return means_between(values, self.ends + 1)

    def mean_of(self, quantity: Callable[[slice], Floats]) -> Floats:
        """The same for values that are worked out as they are needed, for one slice of the rows at a time."""
        edges, cycles = self.ends + 1, max(PIECE_ROWS * len(self.ends) // len(self.log), 1)
        pieces = (edges[first : first + cycles + 1] for first in range(0, max(len(edges) - 1, 1), cycles))
        return np.concatenate([means_between(quantity(slice(ends[0], ends[-1])), ends - ends[0]) for ends in pieces])

    def up(self) -> Floats:
        """(cycles - 1, 3) the vertical in the body's axes."""
        if self._up is None:
            self._up = self.mean_of(lambda rows: rotations.unrotate(self.smoothed.attitude[rows], AXES["z"]))
        return self._up

    def body_velocity_m_s(self) -> Floats:
        """(cycles - 1, 3)"""
        attitude, velocity_m_s = self.smoothed.attitude, self.smoothed.velocity_m_s
        return self.mean_of(lambda rows: rotations.unrotate(attitude[rows], velocity_m_s[rows]))

    @property
    def stretch(self) -> Floats:
        return stretch_of(len(self.channels))

    def middle_attitude(self) -> Floats:
        """(cycles - 1, 4)"""
        return self.smoothed.attitude[(self.ends[1:] + self.ends[:-1]) // 2]

    def one_compass_sample_ut(self) -> Floats:
        """(cycles - 1, 3) each cycle's last, or NaN."""
        samples = np.full((len(self.channels), 3), np.nan)
        if self.log.mag is not None:
            fresh = np.flatnonzero(np.isfinite(self.log.mag[: self.ends[-1] + 1, 0]))
            samples[np.searchsorted(self.ends[1:], fresh)] = self.log.mag[fresh]
        return samples

    def compass_misfit_ut(self, mag_ut: Floats, delay_s: float, field_ut: Floats) -> Floats:
        """(cycles - 1, 3) the compass's values (n, 3) less its reading of an earth-frame field, (3,) or (n, 3)."""
        t_s, field_ut = self.log.t_s, np.broadcast_to(field_ut, mag_ut.shape)

        def misfit_ut(rows: slice) -> Floats:
            values = mag_ut[rows].astype(float)
            fresh = np.isfinite(values[:, 0])
            first, last = np.searchsorted(t_s, t_s[[rows.start - 1, rows.stop - 1]] - delay_s, "right")
            near = slice(max(first - 1, 0), last + 1)
            attitude = rotations.interpolate(t_s[rows][fresh] - delay_s, t_s[near], self.smoothed.attitude[near])
            values[fresh] -= rotations.unrotate(attitude, field_ut[rows][fresh])
            return values

        return self.mean_of(misfit_ut)


def stretch_of(rows: int) -> Floats:
    """Which stretch each of so many consecutive rows belongs to."""
    return np.arange(rows, dtype=float) * STRETCHES // rows


def pooled(flights: Sequence[SmoothedFlight], quantity: Callable[[SmoothedFlight], NDArray[np.generic]]) -> Floats:
    """A quantity with one row a cycle, over all the logs."""
    return np.concatenate([np.asarray(quantity(flight), float) for flight in flights])


def channel(flights: Sequence[SmoothedFlight], index: int) -> Floats:
    return pooled(flights, lambda flight: flight.channels[:, index])


def _trace(image: Words, records: Words, t_s: Floats) -> tuple[Indices, Floats]:
    """Run the kernel, and look at its channels often enough to see every cycle."""
    kernel = load_kernel()
    state, words = np.zeros(at.STATE_WORDS, np.int32), np.zeros(output.OUTPUT_WORDS, np.int32)
    looks = np.flatnonzero(np.diff(np.floor((t_s - t_s[0]) * layout.CYCLES_PER_S * 1.1))) + 1
    scratch = np.empty((len(records), 1), np.int32)
    seen = {0: np.zeros(layout.CHANNELS, np.int32)}
    for start, stop in zip(np.r_[0, looks].tolist(), np.r_[looks, len(records)].tolist(), strict=True):
        kernel.run(state, image, records[start:stop], scratch[start:stop], False, words)
        seen[max(stop - 1 - int(state[at.SAMPLES]), 0)] = state[at.CHANNEL : at.CHANNEL + layout.CHANNELS].copy()
    channels = np.array(list(seen.values()), float)[1:]
    return np.array(list(seen)), np.where(channels == layout.UNKNOWN, np.nan, channels)
