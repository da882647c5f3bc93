"""The board's kernel, run over logs on the host. Nothing here looks ahead."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hebbfuse.core import frames, rotations
from hebbfuse.core.alignment import choose_alignment
from hebbfuse.core.arrays import Floats, Words
from hebbfuse.core.attitude import Attitude
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log
from hebbfuse.model import Model
from hebbfuse.model.matching import Match, require_type
from hebbfuse.toolchain.native import load_kernel
from hebbfuse.toolchain.samples import DEGREES, Rows, track
from hebbfuse_firmware.kernel import HEADING_OFFSET, STATE_WORDS
from hebbfuse_protocol import output

LARGEST = 1e12  # beyond any sensor's reading in any unit
NO_FIELD = (math.nan,) * 3


def run_records(image: Words, records: Words, words: int = output.ATTITUDE_WORDS) -> Words:
    """The first output words of a fresh estimator after each record."""
    outputs = np.empty((len(records), words), np.int32)
    load_kernel().run(np.zeros(STATE_WORDS, np.int32), image, records, outputs, words > output.ATTITUDE_WORDS)
    return outputs


class Tracker:
    """The estimator with its state, for samples that arrive one at a time or in pieces.

    Args:
        frame: "ned", "enu" or "nwu"; by default the model's.
        declination_deg: how far magnetic north lies east of true north.
        zero_heading: make the yaw zero once the estimator has started, and count from there.
        nose: the gyro axis that points forward, such as "-y". The outputs are then in the vehicle's axes: x forward,
            and z down for "ned", else up.
        up: the gyro axis that points up; by default the one that did while the learning log rested.
        trim_deg: the roll, pitch and optionally yaw that the vehicle would still show when level and at zero yaw.
        motion: also give corrected rates and acceleration without gravity.
    """

    def __init__(
        self,
        model: Model,
        frame: str | None = None,
        *,
        declination_deg: float = 0.0,
        zero_heading: bool = False,
        nose: str | None = None,
        up: str | None = None,
        trim_deg: Sequence[float] = (),
        motion: bool = False,
    ) -> None:
        require_type(model, Model)
        if not abs(declination_deg) <= 180:
            raise HebbfuseError(f"a declination lies between -180 and 180 degrees, not at {declination_deg}")
        self.model, self.match = model, Match(model)
        self.frame = frames.checked(frame or model.frame)
        self._alignment = choose_alignment(nose, up, trim_deg, self.frame, model.up_axis)
        self._motion = motion
        self._zeroing = zero_heading
        self._to_zero_yaw: Floats | None = None
        self._memory = np.zeros(STATE_WORDS + output.OUTPUT_WORDS, np.int32)
        self._memory[HEADING_OFFSET] = -round(declination_deg / DEGREES)
        self._image, self._turn = np.asarray(model.image, np.int32).tobytes(), frames.FROM_ENU[self.frame].tobytes()
        self._noise = model.noise
        self._sample_gains: tuple[float, ...] = ()
        self._last_t_s: float | None = None

    def update(
        self,
        t_s: float,
        gyro: Sequence[float] | Floats,
        accel: Sequence[float] | Floats,
        mag: Sequence[float] | Floats | None = None,
        *,
        speed: float | None = None,
        airspeed: float | None = None,
        **extras: float,
    ) -> Attitude:
        """Fuse one sample, in the units and with the extra columns of the learning log. Gives one row.

        `speed` and `airspeed` are in m/s. Give the latest value with every sample; None or NaN means unknown.
        """
        try:
            given = (gyro, accel) if mag is None else (gyro, accel, mag)
            values = np.array(given, float).reshape(3 * len(given)).tolist()
            named = dict(zip(extras, np.array([*extras.values()], float).reshape(len(extras)).tolist(), strict=True))
            finite = math.isfinite(t_s) and _are_sound(values[:6])
        except (TypeError, ValueError):
            finite = False
        if not finite:
            raise HebbfuseError("a sample needs a finite time, and three finite values from the gyro and accelerometer")
        if mag is None or not _are_sound(values[6:]):
            values[6:] = NO_FIELD
        named["speed"], named["airspeed"] = _speed(speed), _speed(airspeed)
        times, quantiser = np.array([t_s], float), self.model.quantiser
        if not self._sample_gains:
            log = Log(times, *np.reshape(values, (3, 1, 3)))
            self.match.add(log)
            self._sample_gains = quantiser.word_gains(log)
        inputs = [math.nan if (mean := channel.mean(named)) is None else mean for channel in quantiser.channels]
        return self._fuse(times, Rows.of_sample([t_s, *values, 0, *inputs], self._sample_gains))

    def feed(self, log: Log) -> Attitude:
        """Fuse the next rows of a log."""
        self.match.add(log)
        if not len(log):
            empty, vectors = np.empty(0), np.empty((0, 3)) if self._motion else None
            return Attitude(empty, np.empty((0, 4)), self.frame, empty, empty, np.empty(0, np.int32), vectors, vectors)
        attitude = self._fuse(log.t_s, self.model.quantiser.rows(log))
        if attitude.linear_m_s2 is not None:  # before the accelerometer's first sample, as when it is dead
            attitude.linear_m_s2[np.isnan(log.accel[:, 0])] = 0
        return attitude

    def _fuse(self, t_s: Floats, rows: Rows) -> Attitude:
        before_s, self._last_t_s = t_s[0] if self._last_t_s is None else self._last_t_s, t_s[-1]
        results = track(load_kernel(), self._memory, self._image, rows, before_s, self._turn, self._motion)
        attitude = Attitude(t_s, results[0], self.frame, *results[1:], self._noise)
        if self._alignment:
            attitude = self._alignment.apply(attitude)
        if self._zeroing:
            quaternion = self._zeroed(attitude.quaternion, attitude.status)
            attitude = replace(attitude, quaternion=quaternion, heading_zeroed=True)
        return attitude

    def _zeroed(self, quaternion: Floats, status: Words) -> Floats:
        if self._to_zero_yaw is not None:
            return rotations.multiply(self._to_zero_yaw, quaternion)
        turns = rotations.from_rotvec(np.radians(frames.euler_deg(quaternion)) * [0, 0, -1])
        if (started := np.flatnonzero(status & output.STARTING == 0)).size:
            self._to_zero_yaw = turns[started[0] :] = turns[started[0]].copy()
        return rotations.multiply(turns, quaternion)


def _are_sound(values: list[float]) -> bool:
    return max(map(abs, values)) < LARGEST and not math.isnan(sum(values))


def _speed(speed_m_s: float | None) -> float:
    try:
        return np.float64(speed_m_s).item() if speed_m_s is not None and abs(speed_m_s) < LARGEST else math.nan
    except (TypeError, ValueError) as error:
        raise HebbfuseError(f"a speed is one number in m/s, or None, and not {speed_m_s!r}") from error


def replay(
    model: Model,
    log: Log,
    frame: str | None = None,
    *,
    declination_deg: float = 0.0,
    zero_heading: bool = False,
    nose: str | None = None,
    up: str | None = None,
    trim_deg: Sequence[float] = (),
    motion: bool = False,
) -> Attitude:
    """The attitude that a board would have given at each row. The options are `Tracker`'s."""
    tracker = Tracker(
        model,
        frame,
        declination_deg=declination_deg,
        zero_heading=zero_heading,
        nose=nose,
        up=up,
        trim_deg=trim_deg,
        motion=motion,
    )
    return tracker.feed(log)
