"""A camera's motion between two views, from tracked points and from the ground.

Camera axes are right, down, forward. A ray is (x, y, 1): a pixel's offset from the centre over the focal length.
A motion is the later view's pose in the earlier view's axes: earlier = rotation @ later + length * direction.
"""

import numpy as np
from numpy.typing import NDArray

from hebbfuse.core.arrays import Floats
from hebbfuse.core.compiling import cached_jit

# Outliers are at first forgiven this many times the tracking noise, then less and less.
FORGIVENESS = (16.0, 8.0, 4.0, 4.0, 2.0, 2.0, 2.0)
GROUND_PATCHES = 6  # three across, two deep
PATCH_SIDE = 8  # samples
# Step lengths tried against the ground, in camera heights, as multiples of the scene's median parallax.
GROUND_TRIALS = np.geomspace(1.5, 60.0, 40)


@cached_jit(nogil=True, inline="always")
def _turn(rotation: Floats, x: float, y: float) -> tuple[float, float, float]:
    return (
        rotation[0, 0] * x + rotation[0, 1] * y + rotation[0, 2],
        rotation[1, 0] * x + rotation[1, 1] * y + rotation[1, 2],
        rotation[2, 0] * x + rotation[2, 1] * y + rotation[2, 2],
    )


@cached_jit(nogil=True, fastmath=True)
def _epipolar_system(
    earlier: Floats, later: Floats, rotation: Floats, direction: Floats, noise: float
) -> tuple[Floats, Floats, float]:
    """Normal equations (rotation, then direction) and robust cost of the points' distances from epipolar lines."""
    normal, gradient, row = np.zeros((6, 6)), np.zeros(6), np.empty(6)
    tx, ty, tz = direction[0], direction[1], direction[2]
    cost = 0.0
    for i in range(len(earlier)):
        x, y = earlier[i, 0], earlier[i, 1]
        u, v, w = _turn(rotation, later[i, 0], later[i, 1])
        a, b, c = ty * w - tz * v, tz * u - tx * w, tx * v - ty * u  # the line: direction × turned ray
        squared = a * a + b * b + 1e-6
        scale = 1 / np.sqrt(squared)
        distance = (a * x + b * y + c) * scale
        # Derivatives are taken at the point's foot on the line, which accounts for the line's changing norm.
        x, y = x - distance * a * scale, y - distance * b * scale
        p, q, r = y * tz - ty, tx - x * tz, x * ty - y * tx
        row[0], row[1], row[2] = v * r - w * q, w * p - u * r, u * q - v * p
        row[3], row[4], row[5] = v - w * y, w * x - u, u * y - v * x
        excess = 1 + (distance / noise) ** 2
        cost += 1 - 1 / excess
        for j in range(6):
            gradient[j] += row[j] * scale * distance / excess**2
            for k in range(6):
                normal[j, k] += row[j] * row[k] / (squared * excess**2)
    return normal, gradient, cost


@cached_jit(nogil=True)
def _solve(matrix: Floats, vector: Floats) -> Floats:
    """Eliminate in place. The matrix is small and positive definite, and LAPACK would cost more to load than to run."""
    for i in range(len(vector)):
        for j in range(len(vector)):
            if j != i:
                factor = matrix[j, i] / matrix[i, i]
                vector[j] -= factor * vector[i]
                for k in range(len(vector)):
                    matrix[j, k] -= factor * matrix[i, k]
    for i in range(len(vector)):
        vector[i] /= matrix[i, i]
    return vector


@cached_jit(nogil=True)
def _rotate(rotation: Floats, x: float, y: float, z: float) -> None:
    """Turn in place by the Cayley rotation of a small rotation vector."""
    gain = 1 / (1 + (x * x + y * y + z * z) / 4)
    for i in range(3):
        u, v, w = rotation[0, i], rotation[1, i], rotation[2, i]
        a, b, c = y * w - z * v, z * u - x * w, x * v - y * u
        rotation[0, i] += gain * (a + (y * c - z * b) / 2)
        rotation[1, i] += gain * (b + (z * a - x * c) / 2)
        rotation[2, i] += gain * (c + (x * b - y * a) / 2)


@cached_jit(nogil=True)
def fit_motion(earlier: Floats, later: Floats, rotation: Floats, direction: Floats, noise: float) -> float:
    """Refine `rotation` and `direction` in place by robust Gauss-Newton; return the misfit, from 0 to 1."""
    cost = 0.0
    for forgiveness in FORGIVENESS:
        normal, gradient, cost = _epipolar_system(earlier, later, rotation, direction, noise * forgiveness)
        for i in range(6):
            normal[i, i] += 100 * noise**2  # holds the direction when there is no parallax to tell it
        step = _solve(normal, gradient)
        _rotate(rotation, -step[0], -step[1], -step[2])
        for i in range(3):
            direction[i] -= step[3 + i]
        length = np.sqrt(direction[0] ** 2 + direction[1] ** 2 + direction[2] ** 2)
        for i in range(3):
            direction[i] /= length
    return cost / len(earlier)


@cached_jit(nogil=True, error_model="numpy")
def triangulate(earlier: Floats, later: Floats, rotation: Floats, direction: Floats) -> Floats:
    """Rows: each point's nearness (step length over depth) in the earlier view and in the later, how far it moves
    in the image per unit of nearness, and its distance from its epipolar line."""
    result = np.empty((4, len(earlier)))
    for i in range(len(earlier)):
        u, v, w = _turn(rotation, later[i, 0], later[i, 1])
        flow_x, flow_y = earlier[i, 0] - u / w, earlier[i, 1] - v / w
        lever_x, lever_y = direction[0] - direction[2] * u / w, direction[1] - direction[2] * v / w
        lever = np.sqrt(lever_x**2 + lever_y**2 + 1e-9)
        nearness = (flow_x * lever_x + flow_y * lever_y) / lever**2
        result[0, i] = nearness
        result[1, i] = nearness * w / (1 - nearness * direction[2])
        result[2, i] = lever
        result[3, i] = abs(flow_x * lever_y - flow_y * lever_x) / lever
    return result


@cached_jit(nogil=True, fastmath=True, error_model="numpy")
def measure_ground(
    first: NDArray[np.uint8],
    second: NDArray[np.uint8],
    focal_px: float,
    rotation: Floats,
    direction: Floats,
    parallax: float,
) -> Floats:
    """For patches low in the second image, the step length in camera heights that carries each onto the first image,
    and how distinctly it does so (0 for not at all). The ground is taken as parallel to the direction of travel."""
    height, width = second.shape
    centre_x, centre_y = (width - 1) / 2, (height - 1) / 2
    level = np.sqrt(1 - direction[1] ** 2)
    down_x, down_z = -direction[1] * direction[0] / level, -direction[1] * direction[2] / level
    horizon = centre_y - focal_px * down_z / level
    bottom = min(height - 2.0, horizon + 0.6 * focal_px)
    top = max(1.0, horizon + 0.4 * (bottom - horizon))
    result = np.zeros((2, GROUND_PATCHES))
    if not bottom - top > PATCH_SIDE:
        return result
    samples, scores = np.empty((5, PATCH_SIDE**2)), np.empty(len(GROUND_TRIALS))
    for patch in range(GROUND_PATCHES):
        for i in range(PATCH_SIDE**2):
            row = int(top + (bottom - top) * (patch // 3 + i // PATCH_SIDE / PATCH_SIDE) / 2)
            across = (patch % 3 + (i % PATCH_SIDE + 0.5) / PATCH_SIDE) / 1.5 - 1
            column = int(centre_x + across * min(1.2 * (row - horizon), centre_x))
            u, v, w = _turn(rotation, (column - centre_x) / focal_px, (row - centre_y) / focal_px)
            samples[0, i], samples[1, i], samples[2, i] = u, v, w
            samples[3, i], samples[4, i] = down_x * u + level * v + down_z * w, second[row, column]
        best = 0
        for trial in range(len(scores)):
            scores[trial] = _correlation(first, samples, direction, parallax * GROUND_TRIALS[trial], focal_px)
            if scores[trial] > scores[best]:
                best = trial
        if 1 < best < len(scores) - 2 and min(scores[best - 2], scores[best + 2]) > -1:
            before, peak, after = scores[best - 1], scores[best], scores[best + 1]
            offset = (after - before) / (2 * (2 * peak - before - after) + 1e-12)
            result[0, patch] = parallax * GROUND_TRIALS[best] * (GROUND_TRIALS[1] / GROUND_TRIALS[0]) ** offset
            result[1, patch] = (peak - max(scores[best - 2], scores[best + 2])) / (1.01 - peak)
    return result


@cached_jit(nogil=True, fastmath=True, error_model="numpy")
def _correlation(image: NDArray[np.uint8], samples: Floats, direction: Floats, length: float, focal_px: float) -> float:
    """Correlate a patch with where a step of `length` camera heights puts it in `image`; -1 if it mostly leaves."""
    height, width = image.shape
    count = sum_a = sum_b = sum_aa = sum_bb = sum_ab = 0.0
    for i in range(samples.shape[1]):
        nearness = length * samples[3, i]
        depth = samples[2, i] + nearness * direction[2]
        zoom = focal_px / max(depth, 1e-3)
        x = (samples[0, i] + nearness * direction[0]) * zoom + (width - 1) / 2
        y = (samples[1, i] + nearness * direction[1]) * zoom + (height - 1) / 2
        if 0 <= x < width - 1 and 0 <= y < height - 1:
            column, row = int(x), int(y)
            x, y = x - column, y - row
            upper = image[row, column] * (1 - x) + image[row, column + 1] * x
            lower = image[row + 1, column] * (1 - x) + image[row + 1, column + 1] * x
            a, b = samples[4, i], upper + (lower - upper) * y
            count, sum_a, sum_b = count + 1, sum_a + a, sum_b + b
            sum_aa, sum_bb, sum_ab = sum_aa + a * a, sum_bb + b * b, sum_ab + a * b
    if count < samples.shape[1] / 2:
        return -1.0
    spread = (sum_aa - sum_a**2 / count + count) * (sum_bb - sum_b**2 / count + count)  # one grey level of noise
    return (sum_ab - sum_a * sum_b / count) / np.sqrt(spread)
