"""The per-sample work: integrating rates, and summing each step's samples in the earth frame."""

from typing import NamedTuple

import numpy as np

from hebbfuse.core.arrays import Floats, Indices, Vector
from hebbfuse.core.compiling import cached_jit

Quaternion = tuple[float, float, float, float]
compiled = cached_jit(fastmath=True, error_model="numpy")


@compiled
def _turn(q: Quaternion, x: float, y: float, z: float) -> Quaternion:
    """Follow `q` with a rotation vector in the body frame."""
    square = (x * x + y * y + z * z) / 4
    if square < 0.01:
        w, scale = 1 - square / 2 + square * square / 24, 0.5 - square / 12 + square * square / 240
    else:
        half = np.sqrt(square)
        w, scale = np.cos(half), np.sin(half) / half / 2
    x, y, z = x * scale, y * scale, z * scale
    a, b, c, d = q
    return (
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    )


@compiled
def _matrix(q: Quaternion) -> tuple[Vector, Vector, Vector]:
    w, x, y, z = q
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        (2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        (2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    )


@compiled
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def _row(values: Floats, row: int) -> Vector:
    return values[row, 0], values[row, 1], values[row, 2]


@compiled
def _affine(transform: Floats, value: Vector) -> Vector:
    return (
        _dot(_row(transform, 0), value) + transform[0, 3],
        _dot(_row(transform, 1), value) + transform[1, 3],
        _dot(_row(transform, 2), value) + transform[2, 3],
    )


@compiled
def _rate(gyro: Floats, row: int, transform: Floats, bias: Vector) -> Vector:
    x, y, z = _affine(transform, _row(gyro, row))
    return x - bias[0], y - bias[1], z - bias[2]


@compiled
def integrate(
    dt_s: Floats, gyro: Floats, transform: Floats, rows: Indices, attitude: Floats, bias: Floats, out: Floats
) -> None:
    """Fill `out` (n, 4) with each row's attitude, integrated from the knot before it.

    `transform` (3, 4) makes the gyro's values physical; `rows`, `attitude` and `bias` describe the knots.
    """
    for j in range(4):
        out[0, j] = attitude[0, j]
    for k in range(len(rows) - 1):
        q = (attitude[k, 0], attitude[k, 1], attitude[k, 2], attitude[k, 3])
        before = _rate(gyro, rows[k], transform, _row(bias, k))
        for i in range(rows[k] + 1, rows[k + 1] + 1):
            rate, dt = _rate(gyro, i, transform, _row(bias, k)), dt_s[i]
            x, y, z = _cross(before, rate)  # coning: the axis moves within the time step
            coning = dt * dt / 12
            q = _turn(q, rate[0] * dt + x * coning, rate[1] * dt + y * coning, rate[2] * dt + z * coning)
            out[i, 0], out[i, 1], out[i, 2], out[i, 3] = q
            before = rate


@compiled
def sum_turns(dt_s: Floats, gyro: Floats, transform: Floats, rows: Indices, attitude: Floats, out: Floats) -> None:
    """Add to `out` (steps, 3, 3, 4) the integral of R[i, j] * [rate, 1][l] over each step."""
    for k in range(len(rows) - 1):
        for n in range(rows[k] + 1, rows[k + 1] + 1):
            x, y, z = _affine(transform, _row(gyro, n))
            dt = dt_s[n]
            q = (attitude[n, 0], attitude[n, 1], attitude[n, 2], attitude[n, 3])
            turn = _matrix(_turn(q, -x * dt / 2, -y * dt / 2, -z * dt / 2))
            for i in range(3):
                for j in range(3):
                    weight = turn[i][j] * dt
                    out[k, i, j, 0] += weight * x
                    out[k, i, j, 1] += weight * y
                    out[k, i, j, 2] += weight * z
                    out[k, i, j, 3] += weight


@compiled
def sum_signal(values: Floats, transform: Floats, rows: Indices, out: Floats) -> float:
    """Add to `out` (steps, 6) each step's physical values, their squares, their squared second differences, and how
    many differ from the one before. Returns the least change of a value as logged."""
    finest, last = 1e300, len(values) - 1
    for k in range(len(rows) - 1):
        for n in range(rows[k] + 1, rows[k + 1] + 1):
            value = _affine(transform, _row(values, n))
            before, after = _affine(transform, _row(values, n - 1)), _affine(transform, _row(values, min(n + 1, last)))
            for i in range(3):
                out[k, i] += value[i]
                out[k, 3] += value[i] ** 2
                out[k, 4] += (after[i] - 2 * value[i] + before[i]) ** 2 * (n < last)
                if values[n, i] != values[n - 1, i]:
                    out[k, 5] += 1
                    finest = min(finest, abs(values[n, i] - values[n - 1, i]))
    return finest


class Sums(NamedTuple):
    """Weighted sums over each step's samples v of a vector sensor, with R the attitude when each was taken.

    Attributes:
        weight: (steps,) the weights alone.
        earth: (steps, 3) R v.
        timed: (steps, 3) R v times the time left to the step's end.
        body: (steps, 3) v.
        swept: (steps, 3) R (ω × v), by which `earth` falls as the delay grows.
        turns: (steps, 3, 3, 4) R[i, j] * [Rᵀ expected, 1][l], by which `earth` grows with the sensor's constants.
            The expected vector stands in for v, or else noise in v would pull the gains towards zero.
    """

    weight: Floats
    earth: Floats
    timed: Floats
    body: Floats
    swept: Floats
    turns: Floats

    @classmethod
    def zeros(cls, steps: int) -> "Sums":
        earth, timed, body, swept = np.zeros((4, steps, 3))
        return cls(np.zeros(steps), earth, timed, body, swept, np.zeros((steps, 3, 3, 4)))


@compiled
def sum_vectors(
    t_s: Floats,
    dt_s: Floats,
    gyro: Floats,
    gyro_transform: Floats,
    rows: Indices,
    attitude: Floats,
    taken_s: Floats,
    values: Floats,
    transform: Floats,
    spans_s: Floats,
    expected: Floats,
    out: Sums,
) -> None:
    """Add each sample, at the time that it was taken, to its step.

    A sample with a span stands for that much time around it and is shared between steps; one without counts once.
    """
    weights, earth, timed, body, swept, turns = out
    n, k, last = 1, 0, len(rows) - 2
    for m in range(len(values)):
        when = taken_s[m]
        while n < len(t_s) - 1 and t_s[n] < when:
            n += 1
        near = n - 1 if when - t_s[n - 1] < t_s[n] - when else n
        ahead = when - t_s[near]
        if abs(ahead) > dt_s[near] + dt_s[n]:  # in a gap, or outside the log
            continue
        rate = _affine(gyro_transform, _row(gyro, n))
        q = (attitude[near, 0], attitude[near, 1], attitude[near, 2], attitude[near, 3])
        turn = _matrix(_turn(q, rate[0] * ahead, rate[1] * ahead, rate[2] * ahead))
        value = _affine(transform, _row(values, m))
        sweep = _cross(rate, value)
        start, end = when - spans_s[m] / 2, when + spans_s[m] / 2
        while k < last and t_s[rows[k + 1]] < start:
            k += 1
        for step in range(k, last + 1):
            opens, closes = t_s[rows[step]], t_s[rows[step + 1]]
            if opens >= end and step > k:
                break
            weight = max(min(end, closes) - max(start, opens), 0.0) if spans_s[m] > 0 else 1.0
            east, north, up = _row(expected, step)
            x = turn[0][0] * east + turn[1][0] * north + turn[2][0] * up
            y = turn[0][1] * east + turn[1][1] * north + turn[2][1] * up
            z = turn[0][2] * east + turn[1][2] * north + turn[2][2] * up
            weights[step] += weight
            for i in range(3):
                turned = weight * _dot(turn[i], value)
                earth[step, i] += turned
                timed[step, i] += turned * (closes - (min(end, closes) + max(start, opens)) / 2)
                body[step, i] += weight * value[i]
                swept[step, i] += weight * _dot(turn[i], sweep)
                for j in range(3):
                    share = weight * turn[i][j]
                    turns[step, i, j, 0] += share * x
                    turns[step, i, j, 1] += share * y
                    turns[step, i, j, 2] += share * z
                    turns[step, i, j, 3] += share


def dead_reckon(dt_s: Floats, gyro: Floats, transform: Floats) -> Floats:
    """The attitude (n, 4) that the gyro alone gives, from the identity."""
    out = np.empty((len(dt_s), 4))
    integrate(dt_s, gyro, transform, np.array([0, len(dt_s) - 1]), np.eye(4)[:1], np.zeros((1, 3)), out)
    return out
