from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hebbfuse.calibration import calibrate
from hebbfuse.commands.cli import main
from hebbfuse.core import rotations
from hebbfuse.core.accuracy import errors
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Units
from hebbfuse.io.tabular import write_text_table
from hebbfuse.logs import write_log
from hebbfuse.model import Model
from hebbfuse.offline import smooth_attitude
from hebbfuse.scoring import evaluate
from hebbfuse.sim.flight import simulate
from hebbfuse.sim.flight_flaws import ChangedRoom, Flaws, Gap, NearbyMagnet, Overrange, Stuck, StuckMagnet
from hebbfuse.smoothing import smooth
from hebbfuse_protocol import output

FLAWS = Flaws(gyro_bias_rad_s=(0.02, -0.01, 0.015), hard_iron_ut=(14.0, -9.0, 21.0), mag_delay_s=0.02)


def fly(motion="tumble", flaws=FLAWS, **options):
    return simulate(motion, flaws, **{"seconds": 45, "rate_hz": 100, "seed": 1} | options)


@pytest.fixture(scope="module")
def calibration():
    return calibrate([fly(seed=0).log])


@pytest.fixture(scope="module")
def model(calibration):
    return replace(Model.blank(), learned={"calibration": calibration.to_dict()})


@pytest.mark.parametrize(
    ("fault", "limit_deg"),
    [
        (None, 0.2),
        (NearbyMagnet(15, 30), 0.3),
        (NearbyMagnet(-2, 10), 0.3),
        (StuckMagnet(10, 30), 0.3),
        (StuckMagnet(0), 0.8),
        (ChangedRoom(20), 0.3),
        (ChangedRoom(0), 0.5),
        (Gap(20, 23), 0.6),
        (Overrange(20), 1.5),
        (Stuck(15, 30, "mag"), 0.3),
        (Stuck(15, 25, "accel"), 0.3),
    ],
    ids=str,
)
def test_the_attitude_holds_through_a_fault(calibration, fault, limit_deg):
    flight = fly(faults=[fault] if fault else [])
    assert errors(smooth(flight.log, calibration).attitude, flight.attitude).total_deg < limit_deg


def test_a_magnet_on_the_body_and_one_in_the_room_are_told_apart(calibration):
    stuck, nearby = StuckMagnet(10, 20), NearbyMagnet(28, 38)
    smoothed = smooth(fly(faults=[stuck, nearby]).log, calibration)
    assert_allclose(smoothed.iron_ut[[1500, 3300]], [stuck.field_ut, (0, 0, 0)], atol=1)
    assert_allclose(smoothed.field_ut[[1500, 3300]] - FLAWS.earth_field(), [(0, 0, 0), nearby.field_ut], atol=1.5)
    assert smoothed.mag_disturbed[[500, 1500, 2400, 3300]].tolist() == [False, True, False, True]


def test_the_bias_follows_a_warm_up(calibration):
    flaws = replace(FLAWS, warm_up_c=20.0, gyro_bias_per_c=(5e-4, -5e-4, 3e-4))
    flight = fly(flaws=flaws)
    expected = flaws.gyro_bias(flaws.temperature(flight.log.t_s)) - FLAWS.gyro_bias_rad_s
    assert np.abs(smooth(flight.log, calibration).bias_rad_s - expected).mean() < 0.1 * np.abs(expected).max()


def test_a_flight_gives_its_velocity_and_the_motors_field(calibration):
    flaws = replace(FLAWS, motor_field_ut=(16.0, -11.0, 14.0), vibration_m_s2=2.0)
    flight = fly("quadrotor", flaws)
    smoothed = smooth(flight.log, calibration)
    velocity = rotations.unrotate(flight.attitude, np.cumsum(flight.acceleration_m_s2, axis=0) / 100)
    flying = smoothed.flying
    assert flying.mean() > 0.7 and smoothed.rest[50] and not smoothed.rest[flying].any()
    assert np.abs(smoothed.body_velocity_m_s - velocity)[flying, :2].mean() < 0.15 * velocity[flying, :2].std()
    assert_allclose(smoothed.iron_ut[flying].mean(0), flaws.motor_field(flight.throttle)[flying].mean(0), atol=1)
    assert errors(smoothed.attitude, flight.attitude).total_deg < 1


def test_without_a_compass_the_heading_grows_uncertain(calibration):
    flight = fly()
    smoothed = smooth(replace(flight.log, mag=None), calibration)
    assert errors(smoothed.attitude, flight.attitude).relative_deg < 0.2
    assert not smoothed.has_compass and smoothed.heading_spread_rad[-1] > 2 * smoothed.heading_spread_rad[0]


def test_corrected_values_give_the_same_attitude(calibration):
    log = fly().log
    again = smooth(calibration.apply(log), calibration, corrected=True)
    assert errors(smooth(log, calibration).attitude, again.attitude).total_deg < 0.01


@pytest.mark.parametrize("rows", [3, 10, 50, 400])
def test_a_short_piece_is_smoothed(calibration, rows):
    flight = fly()
    assert errors(smooth(flight.log.rows(slice(rows)), calibration).attitude, flight.attitude[:rows]).total_deg < 3


def test_a_very_long_log_takes_longer_steps(calibration, monkeypatch):
    monkeypatch.setattr("hebbfuse.calibration.trajectory.steps.MOST_STEPS", 40)
    flight = fly()
    smoothed = smooth(flight.log, calibration)
    assert len(smoothed.steps) <= 41 and errors(smoothed.attitude, flight.attitude).total_deg < 1


def test_a_log_in_other_stated_units_is_converted_and_one_in_unstated_ones_refused(model):
    log = fly().log
    other = replace(log, gyro=np.degrees(log.gyro), accel=log.accel / 9.8, units=Units(np.pi / 180, 9.8, 1.0))
    assert errors(smooth_attitude(other, model).quaternion, smooth_attitude(log, model).quaternion).total_deg < 0.01
    with pytest.raises(HebbfuseError, match="units"):
        smooth_attitude(replace(other, units=Units()), model)


def test_faults_are_flagged(model):
    status = smooth_attitude(fly(faults=[StuckMagnet(10, 15), Overrange(20)]).log, model).status
    assert status[[20, 1200, 3000]].tolist() == [output.AT_REST, output.MAG_DISTURBED, 0]
    assert (status[2000:2040] & output.GYRO_CLIPPED).any()


def test_the_command_works_with_and_without_a_model(model, tmp_path, capsys):
    flight = fly(flaws=replace(FLAWS, gyro_delay_s=0.002))
    log, truth, saved, out = (str(tmp_path / name) for name in ("log.csv", "truth.csv", "model.hfm", "out.csv"))
    write_log(flight.log, log)
    write_text_table(truth, {"t": flight.log.t_s} | dict(zip(("qw", "qx", "qy", "qz"), flight.attitude.T, strict=True)))
    model.save(saved)
    for words in ([log], [saved, log, "--frame", "ned"]):
        assert main(["smooth", *words, "-o", out]) == 0
        assert evaluate(out, truth).total_deg < 0.5
    assert main(["smooth", saved, "-o", out]) == 1
    assert "is a model" in capsys.readouterr().err
