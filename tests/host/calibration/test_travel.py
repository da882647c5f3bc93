"""Calibrating and smoothing simulated vehicles that travel, and turns that pass for rest."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hebbfuse.calibration import calibrate
from hebbfuse.core import rotations
from hebbfuse.core.accuracy import error_angles, errors
from hebbfuse.core.log import Units
from hebbfuse.sim.flight import simulate
from hebbfuse.sim.flight_flaws import Flaws, mounting
from hebbfuse.smoothing import smooth

RATE_HZ = 50
CROOKED = mounting("y, x, -z", (25, -20, 35))
FLAWS = Flaws(board_mounting=CROOKED, gyro_bias_rad_s=(0.01, -0.008, 0.006), hard_iron_ut=(14.0, -9.0, 21.0))
SIX_AXES = replace(FLAWS, mag_rate_hz=None)
UNDER_WAY = slice(20 * RATE_HZ, 70 * RATE_HZ)


@cache
def trip(motion, flaws=FLAWS, seed=1, tumble_s=0.0):
    """The log, the true attitude and the true velocity in the gyro's axes."""
    flight = simulate(motion, flaws, seconds=90, rate_hz=RATE_HZ, seed=seed, tumble_s=tumble_s)
    velocity = rotations.unrotate(flight.attitude, np.cumsum(flight.acceleration_m_s2, axis=0) / RATE_HZ)
    return flight.log, flight.attitude, velocity


@pytest.fixture(scope="module")
def by_hand():
    return calibrate([trip("tumble", seed=0)[0]])


@pytest.mark.parametrize("rows", [slice(None), UNDER_WAY], ids=["from rest", "under way"])
@pytest.mark.parametrize("motion", ["aeroplane", "car"])
def test_a_calibration_by_hand_smooths_a_vehicle(by_hand, motion, rows):
    log, attitude, velocity = trip(motion)
    smoothed = smooth(log.rows(rows), by_hand)
    assert errors(smoothed.attitude, attitude[rows]).total_deg < 1
    assert (error_angles(smoothed.attitude, attitude[rows])[:, 0] < 3 * smoothed.tilt_spread_rad).all()
    assert np.abs(smoothed.body_velocity_m_s - velocity[rows]).mean() < 1.5
    assert smoothed.travelling.mean() > 0.85 and smoothed.rotor is None


def test_a_hand_does_not_travel(by_hand):
    assert not smooth(trip("tumble")[0], by_hand).travelling.any()


def test_a_log_with_both_is_told_apart_stretch_by_stretch(by_hand):
    log, attitude, _ = trip("aeroplane", tumble_s=30.0)
    smoothed = smooth(log, by_hand)
    assert not smoothed.travelling[: 20 * RATE_HZ].any() and smoothed.travelling[45 * RATE_HZ : 80 * RATE_HZ].all()
    assert errors(smoothed.attitude, attitude).total_deg < 0.5


@pytest.mark.parametrize("motion", ["aeroplane", "car"])
def test_the_sensors_are_not_blamed_for_the_travel(motion):
    log = replace(trip(motion, SIX_AXES)[0].rows(UNDER_WAY), units=Units(1.0, None, None))
    found = calibrate([log])
    assert_allclose(found.accel.matrix, np.eye(3), atol=0.005)
    assert_allclose(found.gyro.matrix, np.eye(3), atol=0.005)
    assert_allclose(found.accel.offset, 0, atol=0.05)
    assert (np.abs(found.gyro.offset - FLAWS.gyro_bias_rad_s) < 3 * found.doubt.bias_rad_s).all()


def test_a_flight_gives_the_hard_iron():
    assert_allclose(calibrate([trip("aeroplane")[0]]).mag.offset, FLAWS.hard_iron_ut, atol=1)


def test_the_bias_is_sure_after_a_rest_and_unsure_about_the_vertical_without():
    log = trip("car", replace(SIX_AXES, board_mounting=np.eye(3)))[0]
    rested, under_way = calibrate([log]), calibrate([log.rows(slice(20 * RATE_HZ, 40 * RATE_HZ))])
    assert rested.doubt.bias_rad_s.max() < 0.001 and "uncertain by" not in rested.findings[0]
    assert under_way.doubt.bias_rad_s[2] > 3 * under_way.doubt.bias_rad_s[:2].max()
    assert abs(under_way.gyro.offset[2]) < 0.01 and "uncertain by" in under_way.findings[0]


def test_the_thrust_may_lie_at_any_angle():
    found = calibrate([trip("quadrotor", replace(SIX_AXES, drag_per_s=0.5))[0]])
    assert found.rotor.drag_per_s == pytest.approx(0.5, rel=0.1)
    assert_allclose(found.rotor.thrust, CROOKED[:, 2], atol=0.02)


def test_a_multirotor_s_drag_is_not_used_on_a_car():
    calibration = calibrate([trip("quadrotor", SIX_AXES)[0]])
    log, attitude, _ = trip("car", SIX_AXES)
    smoothed = smooth(log, calibration)
    assert calibration.rotor and not smoothed.flying.any()
    assert errors(smoothed.attitude, attitude).inclination_deg < 0.5


def speed_error_m_s(calibration, name=None, column=None):
    """On a short stretch of road, whose bends show the speed only roughly."""
    log, attitude, velocity = trip("car", SIX_AXES)
    rows = slice(25 * RATE_HZ, 50 * RATE_HZ)
    speed = np.linalg.norm(velocity, axis=1)
    extras = {name: column(speed, log.t_s)} if name else {}
    smoothed = smooth(replace(log, extras=extras).rows(rows), calibration)
    assert errors(smoothed.attitude, attitude[rows]).inclination_deg < 1
    return np.abs(np.linalg.norm(smoothed.body_velocity_m_s, axis=1) - speed[rows]).mean()


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("speed", lambda speed, t_s: speed),
        ("speed", lambda speed, t_s: -speed),
        ("speed", lambda speed, t_s: np.interp(np.floor(4 * t_s) / 4 - 0.2, t_s, speed)),
        ("speed", lambda speed, t_s: np.where(abs(t_s - 36) < 3, 0, speed)),
        ("airspeed", lambda speed, t_s: np.where(abs(t_s - 36) < 0.3, 900 + t_s, speed)),
    ],
    ids=["sound", "negated", "late and held", "stuck for a while", "absurd for a moment"],
)
def test_a_speed_column_gives_the_speed(by_hand, name, column):
    assert speed_error_m_s(by_hand, name, column) < 0.5 * speed_error_m_s(by_hand)


def test_rounding_does_not_choose_the_axes_across_a_measured_speed(by_hand):
    log, _, velocity = trip("car", SIX_AXES)
    speed = np.linalg.norm(velocity, axis=1)
    first, second = (smooth(replace(log, extras={"speed": speed * share}), by_hand) for share in (1, 1 + 1e-12))
    assert_allclose(first.velocity_m_s, second.velocity_m_s, atol=1e-4)


def test_a_speed_in_another_unit_is_scaled(by_hand):
    assert speed_error_m_s(by_hand, "speed", lambda speed, t_s: 3.6 * speed) < 1.5


@pytest.mark.parametrize(
    "column",
    [
        lambda speed, t_s: 0 * speed + 30,
        lambda speed, t_s: np.nan * speed,
        lambda speed, t_s: 40 + 30 * np.sin(t_s),
        lambda speed, t_s: np.random.default_rng(0).uniform(0, 1e6, len(t_s)),
    ],
    ids=["stuck", "empty", "unrelated", "noise"],
)
def test_a_broken_speed_column_does_no_harm(by_hand, column):
    assert speed_error_m_s(by_hand, "speed", column) < 1.2 * speed_error_m_s(by_hand)


def test_a_slow_turn_that_the_compass_shows_is_not_rest(by_hand):
    log, attitude, _ = trip("turntable")
    smoothed = smooth(log, by_hand)
    assert smoothed.rest[0] and not smoothed.rest[UNDER_WAY].any()
    assert errors(smoothed.attitude, attitude).total_deg < 0.5
