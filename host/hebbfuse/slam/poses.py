"""Planar poses: rows of x, y and yaw. A body's x points forward and its y left; yaw is counter-clockwise."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.int64]


def wrap(angle_rad: Array) -> Array:
    """Bring angles within half a turn of zero."""
    return (angle_rad + np.pi) % (2 * np.pi) - np.pi


def position(poses: Array) -> NDArray[np.complex128]:
    """Positions as x + iy, which a product with exp(i yaw) turns."""
    return poses[..., 0] + 1j * poses[..., 1]


def join(points: NDArray[np.complex128], yaw_rad: Array) -> Array:
    """Poses from complex positions and yaws."""
    return np.stack([points.real, points.imag, yaw_rad], axis=-1)


def compose(poses: Array, steps: Array) -> Array:
    """Where each pose gets to by a step in its own axes."""
    return join(position(poses) + position(steps) * np.exp(1j * poses[..., 2]), poses[..., 2] + steps[..., 2])


def between(starts: Array, ends: Array) -> Array:
    """The steps that `compose` takes from `starts` to `ends`."""
    return join((position(ends) - position(starts)) * np.exp(-1j * starts[..., 2]), ends[..., 2] - starts[..., 2])


def integrate(steps: Array, yaw_rad: float = 0.0) -> Array:
    """The path from the origin along `steps`, one pose longer than they are. Yaw is not wrapped."""
    yaws = np.cumsum(np.r_[yaw_rad, steps[:, 2]])
    return join(np.cumsum(np.r_[0, position(steps) * np.exp(1j * yaws[:-1])]), yaws)


def travelled(poses: Array) -> Array:
    """The length of the path up to each pose."""
    return np.cumsum(np.r_[0, abs(np.diff(position(poses)))])


def interpolate(at: Array, times: Array, values: Array) -> Array:
    """Interpolate each column; the ends hold. Yaw must not be wrapped."""
    return np.column_stack([np.interp(at, times, column) for column in values.T])
