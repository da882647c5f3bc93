"""Rotations on arrays of any leading shape.

Quaternions are unit Hamilton quaternions with w first. An attitude turns body vectors into the earth frame.
"""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from hebbfuse.core.arrays import Floats


def _components(values: ArrayLike) -> Floats:
    array = np.asarray(values, dtype=float)
    return array.T if array.ndim <= 2 else np.moveaxis(array, -1, 0)  # the same, in a twentieth of the time


def normalise(values: ArrayLike) -> Floats:
    """Scale vectors or quaternions to unit length. Zeros stay zero."""
    array = np.asarray(values, dtype=float)
    return array / np.maximum(np.linalg.norm(array, axis=-1, keepdims=True), np.finfo(float).tiny)


def multiply(left: ArrayLike, right: ArrayLike) -> Floats:
    """The rotation `right` followed by `left`."""
    a, b, c, d = _components(left)
    w, x, y, z = _components(right)
    return np.stack(
        [
            a * w - b * x - c * y - d * z,
            a * x + b * w + c * z - d * y,
            a * y - b * z + c * w + d * x,
            a * z + b * y - c * x + d * w,
        ],
        axis=-1,
    )


def conjugate(quaternions: ArrayLike) -> Floats:
    """The inverse rotation."""
    return np.asarray(quaternions, dtype=float) * [1.0, -1.0, -1.0, -1.0]


def rotate(quaternions: ArrayLike, vectors: ArrayLike) -> Floats:
    """Turn vectors: from body to earth, for an attitude."""
    w, x, y, z = _components(quaternions)
    a, b, c = _components(vectors)
    p, q, r = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
    return np.stack([a + w * p + y * r - z * q, b + w * q + z * p - x * r, c + w * r + x * q - y * p], axis=-1)


def unrotate(quaternions: ArrayLike, vectors: ArrayLike) -> Floats:
    """Turn vectors back: from earth to body, for an attitude."""
    return rotate(conjugate(quaternions), vectors)


def from_rotvec(rotvec_rad: ArrayLike) -> Floats:
    """Quaternions from axes scaled by their angles."""
    rotvec = np.asarray(rotvec_rad, dtype=float)
    half = np.linalg.norm(rotvec, axis=-1, keepdims=True) / 2
    return np.concatenate([np.cos(half), rotvec * np.sinc(half / np.pi) / 2], axis=-1)


def to_rotvec(quaternions: ArrayLike) -> Floats:
    """Axes scaled by their angles in radians, the short way round."""
    q = np.asarray(quaternions, dtype=float)
    return normalise(q[..., 1:]) * np.copysign(angle(q), q[..., 0])[..., None]


def angle(quaternions: ArrayLike) -> Floats:
    """The size of each rotation, from 0 to π."""
    q = np.asarray(quaternions, dtype=float)
    return 2 * np.arctan2(np.linalg.norm(q[..., 1:], axis=-1), np.abs(q[..., 0]))


def to_matrix(quaternions: ArrayLike) -> Floats:
    """Matrices (..., 3, 3) that act on column vectors."""
    w, x, y, z = _components(quaternions)
    entries = [
        *(1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        *(2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        *(2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    ]
    return np.stack(entries, axis=-1).reshape(*w.shape, 3, 3)


def from_matrix(matrices: ArrayLike) -> Floats:
    """The quaternion, with w >= 0, of the rotation nearest to each matrix (Davenport's eigenvector method)."""
    m = np.asarray(matrices, dtype=float)
    trace = np.trace(m, axis1=-2, axis2=-1)
    gain = np.empty((*m.shape[:-2], 4, 4))
    gain[..., 0, 0] = trace
    gain[..., 0, 1:] = gain[..., 1:, 0] = m[..., [2, 0, 1], [1, 2, 0]] - m[..., [1, 2, 0], [2, 0, 1]]
    gain[..., 1:, 1:] = m + np.swapaxes(m, -1, -2) - trace[..., None, None] * np.eye(3)
    best = np.linalg.eigh(gain)[1][..., -1]
    return np.where(best[..., :1] < 0, -best, best)


def cross_matrix(vectors: ArrayLike) -> Floats:
    """The matrices (..., 3, 3) for which `cross_matrix(a) @ b` is a × b."""
    x, y, z = _components(vectors)
    zero = np.zeros_like(x)
    return np.stack([zero, -z, y, z, zero, -x, -y, x, zero], axis=-1).reshape(*x.shape, 3, 3)


def between(start: ArrayLike, end: ArrayLike) -> Floats:
    """The smallest rotation that turns the direction `start` into `end`."""
    a, b = np.broadcast_arrays(normalise(start), normalise(end))
    cosine = np.sum(a * b, axis=-1, keepdims=True)
    any_normal = np.cross(a, np.eye(3)[np.abs(a).argmin(axis=-1)])
    return normalise(np.concatenate([1 + cosine, np.where(cosine < -1 + 1e-12, any_normal, np.cross(a, b))], axis=-1))


def interpolate(t_s: ArrayLike, known_t_s: Floats, quaternions: Floats) -> Floats:
    """Attitudes at the times `t_s`, along the shortest arcs between known ones and held beyond their ends."""
    place = np.interp(np.asarray(t_s, dtype=float), known_t_s, np.arange(len(known_t_s)))
    before = place.astype(int)
    start, end = quaternions[before], quaternions[np.minimum(before + 1, len(known_t_s) - 1)]
    return multiply(start, from_rotvec(to_rotvec(multiply(conjugate(start), end)) * (place - before)[..., None]))


def accumulate(steps: Floats) -> Floats:
    """The running products (n, 4) of body-frame steps, by doubling: row k is steps[0] * ... * steps[k]."""
    running = np.array(steps, dtype=float)
    reach = 1
    while reach < len(running):
        running[reach:] = multiply(running[:-reach], running[reach:])
        reach *= 2
    return normalise(running)


def signed_orders() -> Floats:
    """The 48 matrices (48, 3, 3) that reorder and negate axes, the identity first. Half of them mirror."""
    return np.array(
        [
            np.eye(3)[list(order)] * np.array(signs)[:, None] + 0.0
            for order in itertools.permutations(range(3))
            for signs in itertools.product((1.0, -1.0), repeat=3)
        ]
    )
