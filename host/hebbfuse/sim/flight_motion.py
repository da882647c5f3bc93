"""True motions for the simulator. The vehicle's axes are forward-left-up and the earth's east-north-up."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.frames import GRAVITY_M_S2

MOTIONS = ("quadrotor", "hover", "tumble", "robot", "car", "aeroplane", "turntable", "still")
HOVER_THROTTLE = 0.5
UP = np.array([0.0, 0.0, 1.0])

_REST_S = 2.0  # before the first movement and after each
_SPOOL_S = 2.0  # the motors' run up before take-off, and down after landing
_EASE_S = 3.0
_THRUST_EXPONENT = 1.5  # thrust grows as this power of throttle
_SINES = 12
_CRUISE_M_S = 16.0
_RUN_UP_S = 12.0
TURNTABLE_RAD_S = 0.02


@dataclass(frozen=True)
class Motion:
    """The truth at each sample: attitude (n, 4), acceleration over the ground in earth axes (n, 3), throttle 0 to 1."""

    t_s: Floats
    attitude: Floats
    acceleration_m_s2: Floats
    throttle: Floats


class _Leg(NamedTuple):
    """A movement that starts and ends level, at rest and facing east."""

    attitude: Floats
    acceleration_m_s2: Floats
    throttle: Floats


def move(
    kind: str, seconds: float, rate_hz: float, tumble_s: float, drag_per_s: float, random: np.random.Generator
) -> Motion:
    """Rest, an optional tumble by hand, then the motion `kind` and rest again, from a random heading."""
    if kind not in MOTIONS:
        raise HebbfuseError(f"unknown motion {kind!r}; choose one of {', '.join(MOTIONS)}")
    if not (seconds > 0 and rate_hz > 0 and seconds * rate_hz >= 2 and 0 <= tumble_s < seconds):
        raise HebbfuseError("a simulation needs at least two samples, and a tumble shorter than the whole")
    t_s = np.arange(round(seconds * rate_hz)) / rate_hz
    start_s = _REST_S + (tumble_s + _REST_S if tumble_s else 0)
    end_s = seconds - _REST_S
    if kind in ("quadrotor", "hover"):
        leg = _fly(t_s, start_s, end_s, 1.0 if kind == "quadrotor" else 0.06, drag_per_s, random)
    elif kind == "robot":
        leg = _drive(t_s, start_s, end_s, random)
    elif kind in ("car", "aeroplane"):
        leg = _travel(t_s, start_s, end_s, kind == "aeroplane", random)
    elif kind == "turntable":
        leg = _spin(t_s, start_s, end_s)
    else:
        leg = _tumble(t_s, start_s, end_s if kind == "tumble" else start_s, random)
    by_hand = _tumble(t_s, _REST_S, _REST_S + tumble_s, random)
    heading = rotations.from_rotvec(UP * random.uniform(-np.pi, np.pi))
    return Motion(
        t_s,
        rotations.multiply(heading, rotations.multiply(by_hand.attitude, leg.attitude)),
        rotations.rotate(heading, by_hand.acceleration_m_s2 + leg.acceleration_m_s2),
        leg.throttle,
    )


def wander(
    t_s: Floats, columns: int, low_hz: float, high_hz: float, random: np.random.Generator, integrated: bool = False
) -> Floats:
    """Smooth random signals (n, columns) of unit RMS within a band, or their integrals."""
    edges = np.geomspace(low_hz, high_hz, _SINES + 1)
    total = np.zeros((len(t_s), columns))
    for low, high in itertools.pairwise(edges):
        rad_s = 2 * np.pi * random.uniform(low, high, columns)
        total += np.sin(t_s[:, None] * rad_s + random.uniform(0, 2 * np.pi, columns)) / (rad_s if integrated else 1)
    return total * np.sqrt(2 / _SINES)


def window(t_s: Floats, start_s: float, end_s: float, ease_s: float) -> Floats:
    """Zero outside the span and one well inside, with three continuous derivatives."""
    rise, fall = np.clip([(t_s - start_s) / ease_s, (end_s - t_s) / ease_s], 0, 1)
    smooth_step = [-20, 70, -84, 35, 0, 0, 0, 0]
    return np.polyval(smooth_step, rise) * np.polyval(smooth_step, fall)


def _fly(
    t_s: Floats, start_s: float, end_s: float, vigour: float, drag_per_s: float, random: np.random.Generator
) -> _Leg:
    """Choose a velocity, then solve for the attitude and thrust that give it.

    With drag d against the velocity in the rotors' plane, a = -g + T z - d (v - (v·z) z). So the rotors' axis z lies
    along a + g + d v, and the sideways specific force is -d times the sideways velocity.
    """
    airborne = window(t_s, start_s + _SPOOL_S, end_s - _SPOOL_S, _EASE_S)[:, None] * vigour
    velocity = airborne * wander(t_s, 3, 0.07, 0.7, random, integrated=True) * [2.6, 2.6, 1.8]
    acceleration = np.gradient(velocity, t_s, axis=0)
    force = acceleration + GRAVITY_M_S2 * UP
    axis = rotations.normalise(force + drag_per_s * velocity)
    yaw = airborne * wander(t_s, 1, 0.02, 0.25, random, integrated=True) * 0.6
    thrust_g = np.maximum(np.sum(force * axis, axis=1), 0) / GRAVITY_M_S2
    throttle = HOVER_THROTTLE * thrust_g ** (1 / _THRUST_EXPONENT) * window(t_s, start_s, end_s, _SPOOL_S)
    attitude = rotations.multiply(rotations.between(UP, axis), rotations.from_rotvec(yaw * UP))
    return _Leg(attitude, acceleration, np.minimum(throttle, 1))


def _tumble(t_s: Floats, start_s: float, end_s: float, random: np.random.Generator) -> _Leg:
    held = window(t_s, start_s, end_s, _EASE_S)[:, None]
    angles = held * wander(t_s, 3, 0.04, 0.5, random, integrated=True) * 1.2
    roll, pitch, yaw = (rotations.from_rotvec(angles * axis) for axis in np.eye(3))
    velocity = held * wander(t_s, 3, 0.4, 2.0, random, integrated=True) * 0.6
    attitude = rotations.multiply(yaw, rotations.multiply(pitch, roll))
    return _Leg(attitude, np.gradient(velocity, t_s, axis=0), np.zeros_like(t_s))


def _drive(t_s: Floats, start_s: float, end_s: float, random: np.random.Generator) -> _Leg:
    """A wheeled robot on a level floor, which moves only along its nose."""
    moving = window(t_s, start_s, end_s, _EASE_S)[:, None]
    attitude = rotations.from_rotvec(moving * wander(t_s, 1, 0.015, 0.3, random, integrated=True) * 0.7 * UP)
    speed = moving * (0.6 + 0.25 * np.tanh(wander(t_s, 1, 0.05, 0.5, random)))
    velocity = rotations.rotate(attitude, speed * [1, 0, 0])
    return _Leg(attitude, np.gradient(velocity, t_s, axis=0), speed[:, 0])


def _travel(t_s: Floats, start_s: float, end_s: float, flies: bool, random: np.random.Generator) -> _Leg:
    """A vehicle that goes where it points, through bends and over hills. An aeroplane circles, and banks to do so."""
    moving = window(t_s, start_s, end_s, _RUN_UP_S)
    pace, bend, hill, rock = wander(t_s, 4, 0.02, 0.15, random).T
    speed = moving * _CRUISE_M_S * (1 + 0.1 * pace)
    turn_rad_s = moving * (0.25 * flies + 0.12 * bend)
    bank = -np.arctan(speed * turn_rad_s / GRAVITY_M_S2) * flies + 0.01 * moving * rock
    angles = (bank, moving * hill * (0.1 if flies else 0.02), np.cumsum(turn_rad_s * np.gradient(t_s)))
    roll, pitch, yaw = (rotations.from_rotvec(np.outer(*pair)) for pair in zip(angles, np.eye(3), strict=True))
    attitude = rotations.multiply(yaw, rotations.multiply(pitch, roll))
    velocity = rotations.rotate(attitude, np.outer(speed, [1, 0, 0]))
    return _Leg(attitude, np.gradient(velocity, t_s, axis=0), HOVER_THROTTLE * speed / _CRUISE_M_S)


def _spin(t_s: Floats, start_s: float, end_s: float) -> _Leg:
    """A level turn, so slow and steady that a gyro cannot tell it from its own bias."""
    angle = np.cumsum(window(t_s, start_s, end_s, _EASE_S) * TURNTABLE_RAD_S * np.gradient(t_s))
    return _Leg(rotations.from_rotvec(np.outer(angle, UP)), np.zeros((len(t_s), 3)), np.zeros_like(t_s))
