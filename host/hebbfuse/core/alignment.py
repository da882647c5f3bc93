"""How the sensors sit in the vehicle, as the board's `Estimator.align` takes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from hebbfuse.core import frames, rotations
from hebbfuse.core.arrays import Floats
from hebbfuse.core.attitude import Attitude
from hebbfuse.core.errors import HebbfuseError
from hebbfuse_protocol import mounting

HALF_ROLL = np.array([0.0, 1.0, 0.0, 0.0])  # between forward-left-up and forward-right-down


@dataclass(frozen=True)
class Alignment:
    """The gyro's axes that point forward and up, such as "-y", and what is left over.

    Attributes:
        trim_deg: the roll, pitch and yaw that the vehicle would still show when it is level and at zero yaw.
        frame: the one in which that trim is meant. The vehicle's z points down in "ned", and otherwise up.
    """

    nose: str
    up: str
    trim_deg: Sequence[float]
    frame: str

    def __post_init__(self) -> None:
        try:
            _ = self._quaternion
        except (ValueError, TypeError) as error:
            raise HebbfuseError(f"cannot align with the nose along {self.nose} and {self.up} up: {error}") from error

    @classmethod
    def of_mounting(cls, quaternion: Sequence[float], frame: str) -> "Alignment":
        """The nearest pair of axes to a board's mounting, and the trim that remains."""
        pairs = [(nose, up) for nose in mounting.AXES for up in mounting.AXES if nose[-1] != up[-1]]
        nose, up = max(pairs, key=lambda pair: abs(np.dot(mounting.square(*pair), quaternion)))
        rest = rotations.multiply(rotations.conjugate(rotations.normalise(quaternion)), mounting.square(nose, up))
        trim_deg = frames.euler_deg(rest) * ([1, -1, -1] if frame == "ned" else 1)
        return cls(nose, up, tuple((trim_deg.round(2) + 0.0).tolist()), frame)

    def __str__(self) -> str:
        """As the options of `replay` and `smooth`."""
        trim = ",".join(f"{angle_deg:g}" for angle_deg in self.trim_deg)
        return f"--frame={self.frame} --nose={self.nose} --up={self.up}" + (f" --trim={trim}" if trim else "")

    def apply(self, attitude: Attitude) -> Attitude:
        """The same attitudes, rates and accelerations, in the vehicle's axes."""
        return replace(_in_body_axes(attitude, self._quaternion), aligned=True)

    @cached_property
    def _quaternion(self) -> Floats:
        down = self.frame == "ned"
        turn = np.array(mounting.trimmed(mounting.square(self.nose, self.up), self.trim_deg, down))
        return rotations.multiply(turn, HALF_ROLL) if down else turn


def _in_body_axes(attitude: Attitude, turn: Floats) -> Attitude:
    """`turn` takes the new axes to the present ones."""
    matrix = _matrix(*turn.tolist())
    rate, linear = (
        None if vectors is None else vectors @ matrix for vectors in (attitude.rate_rad_s, attitude.linear_m_s2)
    )
    quaternion = rotations.multiply(attitude.quaternion, turn)
    return replace(attitude, quaternion=quaternion, rate_rad_s=rate, linear_m_s2=linear)


@lru_cache(maxsize=16)  # a tracker asks at every sample
def _matrix(*quaternion: float) -> Floats:
    return rotations.to_matrix(quaternion)


def in_enu(attitude: Attitude) -> Attitude:
    """As if "enu" had been asked for: a vehicle's axes are forward, left and up, and a zeroed yaw stays zero."""
    if attitude.frame == "enu":
        return attitude
    if attitude.aligned and attitude.frame == "ned":
        attitude = _in_body_axes(attitude, HALF_ROLL)
    quaternion = frames.to_enu(attitude.quaternion, attitude.frame)
    if attitude.heading_zeroed:
        quaternion = frames.from_enu(quaternion, "nwu")  # a quarter turn about the vertical
    return replace(attitude, quaternion=quaternion, frame="enu")


def choose_alignment(
    nose: str | None, up: str | None, trim_deg: Sequence[float], frame: str, resting_up: str
) -> Alignment | None:
    """None if nothing is asked for. The nose is x and `resting_up` is up, unless they are given."""
    if nose is None and up is None and not len(trim_deg):
        return None
    if up is None and (nose or "x") in (resting_up[-1], "-" + resting_up[-1]):
        level = [name for name in mounting.AXES if name[-1] != resting_up[-1]]
        raise HebbfuseError(
            f"the sensors rest with {resting_up} up, so the nose is one of {', '.join(level)}, not {nose or 'x'}; or "
            "name the axis that points up as well"
        )
    return Alignment(nose or "x", up or resting_up, trim_deg, frame)


def usual_up(attitude: Attitude) -> str:
    """The body's axis that is nearest to the vertical on average."""
    up = rotations.unrotate(attitude.quaternion, [0, 0, -1 if attitude.frame == "ned" else 1]).mean(axis=0)
    return frames.nearest_axis(up)
