"""The blank model on sound sensors: geometry, starting, bias and outputs."""

from dataclasses import replace

import numpy as np
import pytest

from hebbfuse.core import rotations
from hebbfuse.core.log import SI, Log
from hebbfuse.model import Model
from hebbfuse.sim.flight import simulate
from hebbfuse.sim.flight_flaws import ChangedRoom, Flaws, NearbyMagnet, StuckMagnet
from hebbfuse.tracking import replay, run_records
from hebbfuse_protocol import output
from support.estimates import during, errors, flagged, overconfident, part, track, worst_deg

FIELD_UT = np.array([0.0, 20.0, -42.0])
GRAVITY = np.array([0.0, 0.0, 9.81])


def spinning(start, rate, seconds=4.0, rate_hz=200.0, noise=1.0):
    """A log of a body that turns at a fixed rate about its own origin, and its true attitude."""
    t_s = np.arange(round(seconds * rate_hz)) / rate_hz
    truth = rotations.multiply(start, rotations.from_rotvec(np.outer(t_s, rate)))
    clean = np.tile(rate, (len(t_s), 1)), rotations.unrotate(truth, GRAVITY), rotations.unrotate(truth, FIELD_UT)
    rng = np.random.default_rng(0)
    gyro, accel, mag = (
        x + noise * rng.normal(0, sd, x.shape) for x, sd in zip(clean, (0.002, 0.02, 0.05), strict=True)
    )
    return Log(t_s, gyro, accel, mag, units=SI), truth


STARTS = [*rotations.from_matrix([m for m in rotations.signed_orders() if np.linalg.det(m) > 0])]
STARTS += [*rotations.normalise(np.random.default_rng(1).normal(size=(16, 4)))]


def test_first_sample_is_right_at_every_attitude():
    for start in STARTS:
        log, truth = spinning(start, np.zeros(3), seconds=2)
        assert worst_deg(replay(Model.blank(), log).quaternion, truth) < 1.5


@pytest.mark.parametrize("rate_hz", [25, 100, 1000, 4000])
@pytest.mark.parametrize("rate", [(0.3, 0, 0), (0, 2, 0), (3, -4, 5), (0, 0, 15)])
def test_steady_turns_at_any_sample_rate(rate, rate_hz):
    log, truth = spinning(STARTS[-1], np.array(rate, float), seconds=12, rate_hz=rate_hz)
    ahead = rotations.multiply(truth, rotations.from_rotvec(np.multiply(rate, 0.002)))
    assert worst_deg(replay(Model.blank(), log).quaternion[rate_hz:], ahead[rate_hz:]) < 2.0


def test_gyro_alone_integrates_without_loss():
    log, truth = spinning(STARTS[0], np.array([0, 0, 20 * 1065264e-9 * 50]), seconds=60, noise=0)
    attitude = replay(Model.blank(), replace(log, mag=None))
    assert worst_deg(attitude.quaternion, truth) < 0.5  # after ten turns
    assert not (attitude.status & (output.GYRO_DEAD | output.ACCEL_DEAD)).any()


@pytest.mark.parametrize("motion", ["tumble", "robot", "hover"])
def test_follows_simulated_motion(motion):
    flight = simulate(motion, Flaws(gyro_bias_rad_s=(0.02, -0.03, 0.015)))
    assert errors(flight, track(flight), 2).total_deg < 1.5


@pytest.mark.parametrize("fault", [NearbyMagnet(20, 35), StuckMagnet(20), ChangedRoom(20, turn_deg=40), None])
def test_a_compass_disturbance_does_not_tilt_the_horizon(fault):
    """The compass reaches tilt only through the gyro's bias. None stands for a compass that gives only noise."""
    log = simulate("tumble", faults=[fault] if fault else []).log
    disturbed = log.mag if fault else np.random.default_rng(0).normal(0, 40, log.gyro.shape)
    ups = [
        rotations.unrotate(replay(Model.blank(), replace(log, mag=mag)).quaternion, (0, 0, 1.0))
        for mag in (disturbed, None)
    ]
    assert np.abs(np.subtract(*ups)).max() < 2e-3


def test_six_axes_start_at_zero_yaw_and_say_so():
    flight = simulate("tumble", Flaws(mag_rate_hz=None))
    attitude = track(flight)
    assert flagged(flight, attitude, output.NO_COMPASS) == 1
    assert abs(attitude.euler_deg[0, 2]) < 0.5
    assert errors(flight, attitude, 2).relative_deg < 1.5


def test_large_bias_is_found_at_rest():
    flight = simulate("still", Flaws(gyro_bias_rad_s=(0.05, -0.04, 0.06), mag_rate_hz=None), seconds=20)
    attitude = track(flight, motion=True)
    assert flagged(flight, attitude, output.AT_REST, 5) == 1
    assert np.abs(attitude.rate_rad_s[during(flight, 10)].mean(axis=0)).max() < 2e-4


def test_start_while_moving_finds_attitude_and_bias():
    flight = part(simulate("tumble", Flaws(gyro_bias_rad_s=(0.02, -0.03, 0.015)), seconds=90), 10, 85)
    attitude = track(flight, motion=True)
    assert flagged(flight, attitude, output.AT_REST) == 0
    assert errors(flight, attitude, 20).inclination_deg < 1.0
    assert errors(flight, attitude, 40).total_deg < 3.0
    found = (flight.log.gyro - attitude.rate_rad_s)[during(flight, 70)].mean(axis=0)
    assert found == pytest.approx(flight.flaws.gyro_bias_rad_s, abs=5e-3)


@pytest.mark.parametrize("motion", ["tumble", "quadrotor", "aeroplane"])
def test_the_first_rows_admit_their_doubt(motion):
    flight = part(simulate(motion, seconds=30), 15, 20)
    attitude = track(flight)
    assert errors(flight, attitude, 15, 15.5).inclination_deg > 2
    assert min(attitude.tilt_sd_deg[:100].min(), attitude.heading_sd_deg[:100].min()) > 10
    assert max(overconfident(flight, attitude)) < 0.05


def test_slow_turn_after_rest_is_not_taken_for_bias():
    log, _ = spinning(STARTS[0], np.zeros(3), seconds=20)
    log.gyro[2000:3200, 2] += np.radians(1.0)
    yaw_deg = replay(Model.blank(), replace(log, mag=None)).euler_deg[-1, 2]
    assert yaw_deg == pytest.approx(6.0, abs=0.7)


def test_linear_acceleration_matches_the_truth():
    flight = simulate("tumble")
    attitude = track(flight, motion=True)
    misfit = rotations.rotate(attitude.quaternion, attitude.linear_m_s2) - flight.acceleration_m_s2
    assert np.sqrt((misfit**2).mean()) < 0.15 < flight.acceleration_m_s2.std()


def test_cues_and_inferred_field_agree_with_sound_sensors():
    flight = simulate("still", seconds=5)
    model = Model.blank()
    last = run_records(model.image, model.quantiser.records(flight.log), output.OUTPUT_WORDS)[-1]
    assert np.abs(last[output.CUE : output.CUE + 3]).max() < 0.01 * output.ANGLE_ONE
    assert last[output.FIELD : output.FIELD + 3] / output.FIELD_ONE == pytest.approx(
        np.nanmean(flight.log.mag, 0), abs=0.3
    )
    assert list(last[output.RIVAL_WEIGHT : output.MOTION_WEIGHT]) == [output.WEIGHT_ONE, 0, 0]
