"""Earth frames, gravity and Euler angles, defined once. The kernel works in east-north-up."""

import numpy as np
from numpy.typing import NDArray

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse_protocol.output import QUATERNION
from hebbfuse_protocol.output import status_names as status_names

GRAVITY_M_S2 = 9.80665
FRAMES = ("enu", "ned", "nwu")  # the table image's FRAME word indexes this

# Each takes an ENU quaternion to √2 times that of the other frame. Whole numbers keep kernel output exact.
FROM_ENU = {
    "ned": np.array([[0, -1, -1, 0], [1, 0, 0, 1], [1, 0, 0, -1], [0, -1, 1, 0]], dtype=float),
    "nwu": np.array([[1, 0, 0, 1], [0, 1, 1, 0], [0, -1, 1, 0], [-1, 0, 0, 1]], dtype=float),
    "enu": np.eye(4),
}


AXES = {sign + name: np.eye(3)[i] * (-1 if sign else 1) for sign in ("", "-") for i, name in enumerate("xyz")}


def checked(frame: str) -> str:
    """The name of a frame, if there is such a one."""
    if frame not in FROM_ENU:
        raise HebbfuseError(f"there is no frame {frame!r}; choose from {', '.join(FRAMES)}")
    return frame


def _unit(quaternion: Floats) -> Floats:
    return quaternion / np.sqrt(np.einsum("...i,...i", quaternion, quaternion))[..., None]


def from_enu(quaternion: Floats, frame: str) -> Floats:
    """Unit quaternions (..., 4) to `frame`, from ones of any length to east-north-up."""
    return _unit(quaternion if frame == "enu" else quaternion @ FROM_ENU[checked(frame)].T)


def to_enu(quaternion: Floats, frame: str) -> Floats:
    """The inverse of `from_enu`."""
    return _unit(quaternion @ FROM_ENU[checked(frame)])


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


def nearest_axis(direction: Floats) -> str:
    """The name of the axis that lies nearest to a direction, such as "-z"."""
    return max(AXES, key=lambda name: float(AXES[name] @ direction))
