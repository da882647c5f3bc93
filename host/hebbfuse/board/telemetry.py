"""A board's streams in physical units."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from hebbfuse.board.connection import Connection, LinkLost
from hebbfuse.board.info import Info, time_s
from hebbfuse.board.messages import Message
from hebbfuse.core import frames, rotations
from hebbfuse.core.alignment import HALF_ROLL
from hebbfuse.core.arrays import Floats, Vector, Words
from hebbfuse.core.claims import leading_claim
from hebbfuse.core.log import Log, Units
from hebbfuse.core.records import log_of_records, units_of_scales
from hebbfuse_protocol import output, wire

MOST_REPEATED = 3
CLIPPED_COUNTS = 32700  # some chips stop just short of 16 bits


@dataclass(frozen=True)
class Telemetry:
    """One attitude.

    Attributes:
        t_s: time since the board started, or in playback the log's own.
        index: the sample's number.
        quaternion: w, x, y, z; turns the body's axes into the earth frame `frame`. Those are the gyro's, or with the
            flag "aligned" the vehicle's.
        euler_deg: roll, pitch and yaw.
        status: bits, which `flags` names.
        rate_rad_s, linear_m_s2: corrected rates, and acceleration without gravity, in the body's axes.
        cue_deg: what the roll, pitch and heading cues claim, less the fused value.
        hypotheses: each one's heading less the winner's, in degrees, and its weight.
        lost: frames of this stream that have not arrived.
        words: the estimator's output as the board holds it.
        motion_weights: of the claims "stays near", "travels" and "learned".
    """

    t_s: float
    index: int
    frame: str
    quaternion: tuple[float, float, float, float]
    euler_deg: Vector
    tilt_sd_deg: float
    heading_sd_deg: float
    status: int
    rate_rad_s: Vector
    linear_m_s2: Vector
    cue_deg: Vector
    hypotheses: tuple[tuple[float, float], ...]
    lost: int
    words: tuple[int, ...]
    motion_weights: Vector

    @property
    def motion(self) -> str:
        """The claim about the motion that leads: "stays near", "travels" or "learned"."""
        return leading_claim(self.status)

    @property
    def flags(self) -> list[str]:
        """The names of the status bits that are set."""
        return output.status_names(self.status)


@dataclass(frozen=True)
class SampleBatch:
    """Consecutive raw samples, with how many were `lost` on the way since the last."""

    log: Log
    lost: int

    @property
    def clipped(self) -> int:
        """How many have the gyro or the accelerometer at full scale."""
        return int((np.abs(np.c_[self.log.gyro, self.log.accel]).max(axis=1) >= CLIPPED_COUNTS).sum())


def attitudes(connection: Connection, period_us: int, frame: str, model_frame: str) -> Generator[Telemetry, None, None]:
    """Attitudes at most one a period, or of every sample if that is 0."""
    previous, lost = None, 0
    with closing(connection.stream(wire.ATTITUDES, period_us)) as batches:
        for batch in batches:
            words = np.array([message.output for message in batch], np.int32)
            aligned = words[:, output.STATUS] & output.ALIGNED != 0
            if (frame == "ned") != (model_frame == "ned"):
                words[aligned] = _half_rolled(words[aligned])
            quaternions, degrees = frames.output_quaternion(words, frame), np.degrees(words / output.ANGLE_ONE)
            degrees[aligned, output.CUE : output.CUE + 2] = _tilt_cues_deg(words[aligned])
            columns = (words, quaternions, frames.euler_deg(quaternions), degrees)
            for message, *values in zip(batch, *(column.tolist() for column in columns), strict=True):
                if (step := _step(previous, message.sequence)) > 0:
                    previous, lost = message.sequence, lost + step - 1
                    yield _telemetry(message, frame, lost, *values)


def _half_rolled(words: Words) -> Words:
    """A vehicle's z points down in north-east-down, and otherwise up."""
    words[:, :4] = rotations.multiply(words[:, :4], HALF_ROLL)
    words[:, [output.RATE + 1, output.RATE + 2, output.LINEAR + 1, output.LINEAR + 2]] *= -1
    return words


def _tilt_cues_deg(words: Words) -> Floats:
    """The kernel's are about the gyro's axes, so a vehicle's come from its acceleration."""
    up = rotations.unrotate(frames.output_quaternion(words, "enu"), [0, 0, frames.GRAVITY_M_S2])
    force = up + words[:, output.LINEAR : output.LINEAR + 3] / output.ACCEL_ONE
    ratios = (force[:, 2:] + 1j * force[:, 1::-1]) * (up[:, 2:] - 1j * up[:, 1::-1])
    return np.angle(ratios, deg=True) * [1, -1]


def _telemetry(
    message: Message, frame: str, lost: int, words: list, quaternion: list, euler: list, degrees: list
) -> Telemetry:
    def triple(start: int, one: int) -> Vector:
        return words[start] / one, words[start + 1] / one, words[start + 2] / one

    return Telemetry(
        t_s=time_s(message),
        index=message["index"],
        frame=frame,
        quaternion=tuple(quaternion),
        euler_deg=tuple(euler),
        tilt_sd_deg=degrees[output.TILT_SD],
        heading_sd_deg=degrees[output.HEADING_SD],
        status=words[output.STATUS],
        rate_rad_s=triple(output.RATE, output.RATE_ONE),
        linear_m_s2=triple(output.LINEAR, output.ACCEL_ONE),
        cue_deg=tuple(degrees[output.CUE : output.CUE + 3]),
        hypotheses=tuple(
            (degrees[output.RIVAL_HEADING + rival], weight / output.WEIGHT_ONE)
            for rival in range(output.HYPOTHESES)
            if (weight := words[output.RIVAL_WEIGHT + rival])
        ),
        lost=lost,
        words=tuple(message.output),
        motion_weights=triple(output.MOTION_WEIGHT, output.WEIGHT_ONE),
    )


def samples(connection: Connection, info: Info) -> Generator[SampleBatch, None, None]:
    """Every raw sample, in the blocks in which they arrive."""
    previous = None
    with closing(connection.stream(wire.SAMPLES)) as batches:
        for batch in batches:
            kept, lost = [], 0
            for message in batch:
                if (step := _step(previous, message["index"])) > 0:
                    previous, lost = message["index"], lost + step - 1
                    kept.append(message)
            if kept:
                yield _samples(kept, lost, info)


def _samples(messages: list[Message], lost: int, info: Info) -> SampleBatch:
    t_s, words = [time_s(message) for message in messages], [message.record for message in messages]
    return SampleBatch(
        log_of_records(np.array(t_s), np.array(words), _units(info), info.sensors, info.mag_sign_known), lost
    )


def _units(info: Info) -> Units:
    """Samples that no driver read are in the counts of the active model."""
    if not info.sensors and "quantiser" in info.label:
        return Units(*info.label["quantiser"]["count_si"])
    return units_of_scales(*info.scales)


def _step(previous: int | None, counter: int) -> int:
    """How far a wrapping counter has moved; not positive for a frame that the line repeated."""
    half = wire.COUNT_MASK // 2
    step = 1 if previous is None else ((counter - previous + half) & wire.COUNT_MASK) - half
    if step < -MOST_REPEATED:
        raise LinkLost("the board restarted")
    return step
