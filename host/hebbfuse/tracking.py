"""The board's kernel, run over logs on the host. Nothing here looks ahead."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hebbfuse.core import frames, rotations
from hebbfuse.core.alignment import choose_alignment
from hebbfuse.core.arrays import Floats, Words, pieces
from hebbfuse.core.attitude import Attitude
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log
from hebbfuse.model import Model
from hebbfuse.model.matching import Match, require_type
from hebbfuse.toolchain.native import load_kernel
from hebbfuse_firmware.kernel import HEADING_OFFSET, STATE_WORDS
from hebbfuse_protocol import output

LARGEST = 1e12  # beyond any sensor's reading in any unit
DEGREES = math.degrees(1 / output.ANGLE_ONE)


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
        self._yaw_zero_rad: float | None = None
        self._state = np.zeros(STATE_WORDS, np.int32)
        self._state[HEADING_OFFSET] = -round(declination_deg / DEGREES)
        self._output = np.zeros(output.OUTPUT_WORDS, np.int32)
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
            triads = np.array(given, float).reshape(len(given), 1, 3)
            columns = {name: np.array([value], float) for name, value in extras.items()}
            finite = math.isfinite(t_s) and np.abs(triads[:2]).max() < LARGEST
        except (TypeError, ValueError):
            finite = False
        if not finite:
            raise HebbfuseError("a sample needs a finite time, and three finite values from the gyro and accelerometer")
        columns |= {"speed": _speed_column(speed), "airspeed": _speed_column(airspeed)}
        field = triads[2] if mag is not None and np.abs(triads[2]).max() < LARGEST else None
        return self.feed(Log(np.array([t_s], float), triads[0], triads[1], field, columns))

    def feed(self, log: Log) -> Attitude:
        """Fuse the next rows of a log."""
        self.match.add(log)
        words = np.empty((len(log), output.CUE if self._motion else output.ATTITUDE_WORDS), np.int32)
        quaternion = np.empty((len(log), 4))
        for rows in pieces(len(log)):
            piece = log.rows(rows)
            records = self.model.quantiser.records(piece, self._last_t_s)
            self._last_t_s = piece.t_s[-1]
            load_kernel().run(self._state, self.model.image, records, words[rows], self._motion, self._output)
            quaternion[rows] = frames.output_quaternion(words[rows], self.frame)
        rate = linear = None
        if self._motion:
            rate = words[:, output.RATE : output.RATE + 3] / output.RATE_ONE
            linear = words[:, output.LINEAR : output.LINEAR + 3] / output.ACCEL_ONE
            linear[np.isnan(log.accel[:, 0])] = 0  # before the accelerometer's first sample, as when it is dead
        status = words[:, output.STATUS]
        tilt_sd_deg, heading_sd_deg = (
            words[:, at].astype(float) * DEGREES for at in (output.TILT_SD, output.HEADING_SD)
        )
        attitude = Attitude(
            log.t_s, quaternion, self.frame, tilt_sd_deg, heading_sd_deg, status, rate, linear, self.model.noise
        )
        if self._alignment:
            attitude = self._alignment.apply(attitude)
        if self._zeroing:
            attitude = replace(attitude, quaternion=self._zeroed(attitude.quaternion, status), heading_zeroed=True)
        return attitude

    def _zeroed(self, quaternion: Floats, status: Words) -> Floats:
        turns = np.zeros((len(quaternion), 3))
        if self._yaw_zero_rad is None:
            turns[:, 2] = np.radians(frames.euler_deg(quaternion)[:, 2])
            if (started := np.flatnonzero(status & output.STARTING == 0)).size:
                self._yaw_zero_rad = turns[started[0] :, 2] = turns[started[0], 2]
        else:
            turns[:, 2] = self._yaw_zero_rad
        return rotations.multiply(rotations.from_rotvec(-turns), quaternion)


def _speed_column(speed_m_s: float | None) -> Floats:
    try:
        return np.array([speed_m_s if speed_m_s is not None and abs(speed_m_s) < LARGEST else np.nan], float).reshape(1)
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
