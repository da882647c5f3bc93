"""Planar poses: rows of x, y and yaw. A body's x points forward and its y left; yaw is counter-clockwise."""

import numpy as np
from numpy.typing import NDArray

from hebbfuse.core.arrays import Floats


def wrap(angle_rad: Floats) -> Floats:
    """Bring angles within half a turn of zero."""
    return (angle_rad + np.pi) % (2 * np.pi) - np.pi


def position(poses: Floats) -> NDArray[np.complex128]:
    """Positions as x + iy, which a product with exp(i yaw) turns."""
    return poses[..., 0] + 1j * poses[..., 1]


def join(points: NDArray[np.complex128], yaw_rad: Floats) -> Floats:
    """Poses from complex positions and yaws."""
    return np.stack([points.real, points.imag, yaw_rad], axis=-1)


def compose(poses: Floats, steps: Floats) -> Floats:
    """Where each pose gets to by a step in its own axes."""
    return join(position(poses) + position(steps) * np.exp(1j * poses[..., 2]), poses[..., 2] + steps[..., 2])


def between(starts: Floats, ends: Floats) -> Floats:
    """The steps that `compose` takes from `starts` to `ends`."""
    return join((position(ends) - position(starts)) * np.exp(-1j * starts[..., 2]), ends[..., 2] - starts[..., 2])


def integrate(steps: Floats, yaw_rad: float = 0.0) -> Floats:
    """The path from the origin along `steps`, one pose longer than they are. Yaw is not wrapped."""
    yaws = np.cumsum(np.r_[yaw_rad, steps[:, 2]])
    return join(np.cumsum(np.r_[0, position(steps) * np.exp(1j * yaws[:-1])]), yaws)


def travelled(poses: Floats) -> Floats:
    """The length of the path up to each pose."""
    return np.cumsum(np.r_[0, abs(np.diff(position(poses)))])


def interpolate(at: Floats, times: Floats, values: Floats) -> Floats:
    """Interpolate each column; the ends hold. Yaw must not be wrapped."""
    return np.column_stack([np.interp(at, times, column) for column in values.T])
