"""Earth frames and Euler angles, defined once. The kernel works in east-north-up."""

import numpy as np
from numpy.typing import NDArray

from hebbfuse.errors import HebbfuseError
from hebbfuse.log import Floats
from hebbfuse_protocol.output import QUATERNION, STATUS_NAMES

FRAMES = ("enu", "ned", "nwu")  # the table image's FRAME word indexes this

# Each takes an ENU quaternion to √2 times that of the other frame. Whole numbers keep kernel output exact.
_FROM_ENU = {
    "ned": np.array([[0, -1, -1, 0], [1, 0, 0, 1], [1, 0, 0, -1], [0, -1, 1, 0]], dtype=float),
    "nwu": np.array([[1, 0, 0, 1], [0, 1, 1, 0], [0, -1, 1, 0], [-1, 0, 0, 1]], dtype=float),
    "enu": np.eye(4),
}


def _matrix(frame: str) -> Floats:
    if frame not in _FROM_ENU:
        raise HebbfuseError(f"there is no frame {frame!r}; choose from {', '.join(FRAMES)}")
    return _FROM_ENU[frame]


def _unit(quaternion: Floats) -> Floats:
    return quaternion / np.sqrt(np.einsum("...i,...i", quaternion, quaternion))[..., None]


def from_enu(quaternion: Floats, frame: str) -> Floats:
    """Unit quaternions (..., 4) to `frame`, from ones of any length to east-north-up."""
    return _unit(quaternion @ _matrix(frame).T)


def to_enu(quaternion: Floats, frame: str) -> Floats:
    """The inverse of `from_enu`."""
    return _unit(quaternion @ _matrix(frame))


def output_quaternion(words: NDArray[np.int32], frame: str) -> Floats:
    """The attitude in the kernel's output words (..., ATTITUDE_WORDS or more)."""
    return from_enu(words[..., QUATERNION : QUATERNION + 4].astype(float), frame)


def euler_deg(quaternion: Floats) -> Floats:
    """Roll, pitch and yaw (..., 3): turn by yaw about z, then pitch about the new y, then roll about the new x."""
    w, x, y, z = np.moveaxis(quaternion, -1, 0)
    roll = np.arctan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
    pitch = np.arcsin(np.clip(2 * (w * y - x * z), -1, 1))
    yaw = np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    return np.degrees(np.stack([roll, pitch, yaw], axis=-1))


def status_names(status: int) -> list[str]:
    """The flags that are set in a STATUS word."""
    return [name for bit, name in enumerate(STATUS_NAMES) if status >> bit & 1]
