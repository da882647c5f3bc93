"""Simulated sensors with known flaws."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hebbfuse.calibration import Calibration, calibrate
from hebbfuse.calibration.coverage import coverage
from hebbfuse.calibration.trajectory.sensors import Sensor
from hebbfuse.calibration.trajectory.steps import LEAST_GYRO_RANGE_RAD_S, StepSignal
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Units
from hebbfuse.sim.flight import simulate
from hebbfuse.sim.flight_flaws import Dead, Flaws, Gap, NearbyMagnet, Overrange, Stuck, StuckMagnet, mounting

COUNTS = {"units": Units(1.1e-3, 4.8e-3, 0.15), "counts": True, "units_stated": False}
IRON = {"hard_iron_ut": (14.0, -9.0, 21.0)}
BAD = Flaws(
    accel_mounting=mounting("-y, x, z"),
    mag_mounting=mounting("y, x, -z"),
    gyro_matrix=np.array([[1.02, 0.006, -0.004], [0.006, 0.98, 0.005], [-0.004, 0.005, 1.01]]),
    gyro_bias_rad_s=(0.03, -0.02, 0.01),
    accel_gain=(1.02, 0.98, 1.01),
    accel_offset_m_s2=(0.3, -0.2, 0.25),
    soft_iron=np.array([[1.08, 0.04, -0.03], [0.04, 0.93, 0.05], [-0.03, 0.05, 1.0]]),
    hard_iron_ut=(50.0, -45.0, 410.0),
    accel_delay_s=0.008,
    mag_delay_s=0.035,
    **COUNTS,
)


def log_of(motion="tumble", flaws=None, **options):
    return simulate(motion, flaws or Flaws(), **{"seconds": 45, "rate_hz": 100} | options).log


def left_over(matrix):
    """The largest departure from a multiple of the identity."""
    return np.abs(matrix / np.cbrt(np.linalg.det(matrix)) - np.eye(3)).max()


@pytest.fixture(scope="module")
def bad():
    return calibrate([log_of(flaws=BAD)], "north")


def test_gyro_unit_gains_cross_axis_terms_and_bias(bad):
    assert_allclose(bad.gyro.matrix @ BAD.gyro_matrix / BAD.units.gyro_rad_s, np.eye(3), atol=0.001)
    assert_allclose(bad.gyro.offset * BAD.units.gyro_rad_s, BAD.gyro_bias_rad_s, atol=5e-4)


def test_accelerometer_unit_mounting_gains_offset_and_delay(bad):
    built = np.diag(BAD.accel_gain) @ BAD.accel_mounting / BAD.units.accel_m_s2
    assert_allclose(bad.accel.matrix @ built, np.eye(3), atol=0.003)
    assert_allclose(bad.accel.offset * BAD.units.accel_m_s2, BAD.accel_offset_m_s2, atol=0.03)
    assert bad.accel.delay_s == pytest.approx(0.008, abs=0.001)
    assert bad.accel.axes == "y, -x, z"


def test_compass_mounting_iron_and_delay(bad):
    assert left_over(bad.mag.matrix @ BAD.soft_iron @ BAD.mag_mounting) < 0.005
    assert_allclose(bad.mag.offset * BAD.units.mag_ut, BAD.hard_iron_ut, atol=0.3)
    assert bad.mag.delay_s == pytest.approx(0.035, abs=0.001)
    assert (bad.field_ut, bad.dip_deg, bad.hemisphere) == (pytest.approx(50), pytest.approx(64, abs=0.5), "north")
    assert bad.mag.margin > 3
    assert any(line.startswith("compass mounted y, x, -z") and "35 ms late" in line for line in bad.findings)


def test_nominal_holds_only_the_unit_and_the_order(bad):
    assert_allclose(bad.mag.nominal / bad.mag.unit, mounting("y, x, -z"))
    assert bad.gyro.unit == pytest.approx(BAD.units.gyro_rad_s, rel=0.04)


def test_the_result_repeats_and_survives_json(bad):
    text = json.dumps(bad.to_dict(), allow_nan=False)
    assert json.dumps(Calibration.from_dict(json.loads(text)).to_dict()) == text
    assert json.dumps(calibrate([log_of(flaws=BAD)], "north").to_dict()) == text


def test_good_sensors_stay_nominal_and_their_noise_is_measured():
    found = calibrate([log_of(flaws=Flaws(board_mounting=mounting("x, -y, -z")))])
    for sensor in (found.gyro, found.accel, found.mag):
        assert_allclose(sensor.matrix, np.eye(3), atol=0.001)
    assert (found.gyro.noise, found.accel.noise) == pytest.approx((0.002, 0.02), rel=0.3)
    assert found.z_down and found.rotor is None and found.field_ut == pytest.approx(48, abs=0.3)


@pytest.mark.parametrize("twist_deg", [(4, 3, 0), (20, -25, 15), (0, 0, 45)])
def test_odd_angles(twist_deg):
    flaws = Flaws(accel_mounting=mounting("z, x, y", twist_deg), mag_mounting=mounting("x, y, -z", twist_deg), **IRON)
    found = calibrate([log_of(flaws=flaws)], "north")
    assert_allclose(found.accel.matrix @ flaws.accel_mounting, np.eye(3), atol=0.005)
    assert_allclose(found.mag.matrix @ flaws.mag_mounting, np.eye(3), atol=0.005)


@pytest.mark.parametrize(("name", "unit"), [("rad/s", 1.0), ("deg/s", np.pi / 180)])
def test_a_usual_unit_is_recognised(name, unit):
    found = calibrate([log_of("quadrotor", Flaws(units=Units(unit, 9.80665, 100.0), units_stated=False))])
    assert (found.gyro.unit, found.accel.unit) == pytest.approx((unit, 9.80665))
    assert f"gyro in {name}" in found.findings[0]


def test_a_wrongly_stated_unit_is_overruled():
    log = log_of()
    found = calibrate([replace(log, gyro=np.degrees(log.gyro))])
    assert found.gyro.matrix[0, 0] == pytest.approx(np.pi / 180, rel=0.003)
    assert "not in the unit that the log states" in found.findings[0]


@pytest.mark.parametrize(("motion", "seed"), [("robot", 0), ("quadrotor", 1)])
@pytest.mark.parametrize("unit", [1.0, np.pi / 180])
def test_six_axes_that_hardly_show_the_gyros_unit(motion, seed, unit):
    flaws = Flaws(mag_rate_hz=None, vibration_m_s2=1, units=Units(unit, 1.0), units_stated=False)
    assert calibrate([simulate(motion, flaws, seconds=40, rate_hz=50, seed=seed).log]).gyro.unit == pytest.approx(unit)


def test_a_gyro_that_could_be_in_either_unit_is_asked_about():
    flaws = Flaws(mag_rate_hz=None, vibration_m_s2=1, units=Units(np.pi / 180, 1.0), units_stated=False)
    with pytest.raises(HebbfuseError, match="does not state the gyro's unit"):
        calibrate([simulate("hover", flaws, seconds=40, rate_hz=50).log])


def test_an_accelerometer_that_counts_from_mid_scale_is_refused():
    log = log_of(flaws=Flaws())
    with pytest.raises(HebbfuseError, match="stands for 0 g"):
        calibrate([replace(log, accel=(10 * log.accel + 512).round(), units=Units())])


def test_the_hemisphere_is_asked_for_and_not_guessed():
    flaws = Flaws(mag_mounting=mounting("y, x, z"), dip_deg=-50)
    log = log_of(flaws=flaws)
    with pytest.raises(HebbfuseError, match="--hemisphere"):
        calibrate([log])
    found = calibrate([log], "south")
    assert_allclose(found.mag.nominal, flaws.mag_mounting)
    assert found.dip_deg == pytest.approx(-50, abs=0.5)


def test_axes_as_given_imply_the_hemisphere():
    assert calibrate([log_of(flaws=Flaws(dip_deg=-50))]).hemisphere == "south"


def test_an_iphones_accelerometer_is_asked_about_and_turned_round():
    log = log_of(flaws=Flaws(accel_mounting=-np.eye(3), units=Units(1.0, 9.80665, 1.0)))
    with pytest.raises(HebbfuseError, match="iPhone"):
        calibrate([log])
    with pytest.raises(HebbfuseError, match="--reversed accelerometer"):
        calibrate([log], "north")
    found = calibrate([log], reversed_sensor="accelerometer")
    assert (found.accel.axes, found.mag.axes, found.z_down) == ("-x, -y, -z", "x, y, z", False)


def test_the_wrong_hemisphere_does_not_turn_an_autopilot_upside_down():
    with pytest.raises(HebbfuseError, match="Leave out --hemisphere"):
        calibrate([log_of(flaws=Flaws(dip_deg=-60, mag_sign_known=True))], "north")


@pytest.mark.parametrize("magnet", [StuckMagnet(10), StuckMagnet(2, 35), StuckMagnet(30)])
def test_the_hard_iron_is_that_of_the_start(magnet):
    found = calibrate([log_of(flaws=Flaws(**IRON), faults=[magnet])])
    assert_allclose(found.mag.offset, IRON["hard_iron_ut"], atol=0.5)
    assert any("hard iron changed" in line for line in found.findings)


@pytest.mark.parametrize(
    "fault",
    [NearbyMagnet(-2, 10), Gap(20, 23), Overrange(20), Dead(20, 28, "accel"), Stuck(20, 24, "gyro")],
    ids=lambda fault: type(fault).__name__,
)
def test_a_passing_fault_leaves_the_constants_alone(fault):
    found = calibrate([log_of(flaws=Flaws(**IRON), faults=[fault])])
    assert_allclose(found.mag.offset, IRON["hard_iron_ut"], atol=0.5)
    assert max(left_over(sensor.matrix) for sensor in (found.gyro, found.accel, found.mag)) < 0.004


def test_damaged_values_are_passed_over_and_a_dead_axis_is_refused():
    log = log_of(flaws=Flaws(**IRON))
    log.gyro[1000], log.accel[2000], log.mag[1500:1502] = 1e4, 3e38, 1e7
    assert_allclose(calibrate([log]).mag.offset, IRON["hard_iron_ut"], atol=0.3)
    with pytest.raises(HebbfuseError, match="gyro never changes along z"):
        calibrate([replace(log, gyro=log.gyro * [1, 1, 0])])


def test_slow_sensors():
    flaws = Flaws(mag_rate_hz=1, mag_mounting=mounting("y, x, -z"), **IRON)
    found = calibrate([log_of(flaws=flaws, rate_hz=25, seconds=60)], "north")
    assert found.mag.axes == "y, x, -z"
    assert_allclose(found.mag.offset, IRON["hard_iron_ut"], atol=0.5)


def test_a_flight_gives_the_drag_and_the_accelerometer_s_axes():
    flaws = Flaws(accel_mounting=mounting("y, -x, z"), drag_per_s=0.6, vibration_m_s2=2.0, mag_rate_hz=None)
    found = calibrate([log_of("quadrotor", flaws)])
    assert (found.rotor.axis, found.rotor.drag_per_s) == (2, pytest.approx(0.6, rel=0.1))
    assert found.accel.axes == "-y, x, z" and found.mag is None


def test_the_hard_iron_is_that_with_the_motors_off():
    found = calibrate(
        [log_of("quadrotor", Flaws(motor_field_ut=(60, -40, 30), motor_exponent=2.5, **IRON), seconds=60)]
    )
    assert_allclose(found.mag.offset, IRON["hard_iron_ut"], atol=1.5)


def test_a_hover_learns_little_and_says_what_is_missing():
    flaws = Flaws(vibration_m_s2=3.0, vibration_rad_s=0.1, motor_field_ut=(10, 5, 8))
    found = calibrate([log_of("hover", flaws)])
    assert max(np.abs(sensor.matrix - np.eye(3)).max() for sensor in (found.gyro, found.accel, found.mag)) < 0.003
    assert_allclose(found.mag.offset, 0, atol=0.5)
    assert "for more" in found.findings[-1]


def test_a_level_robot_gets_the_level_part_of_its_hard_iron():
    found = calibrate([log_of("robot", Flaws(**IRON))])
    assert_allclose(found.mag.offset[:2], IRON["hard_iron_ut"][:2], atol=0.5)
    assert "cannot confirm" in found.findings[2]


def test_a_compass_that_is_dead_or_only_noise_is_left_out():
    log = log_of()
    for mag in (np.zeros_like(log.mag), np.random.default_rng(0).normal(25, 5, log.mag.shape)):
        found = calibrate([replace(log, mag=mag)])
        assert found.mag is None and any("compass left out" in line for line in found.findings)


def test_logs_that_are_each_too_short_can_be_pooled():
    log = log_of(flaws=Flaws(**IRON))
    pieces = [log.rows(slice(start, start + 700)) for start in (3000, 0, 1500, 2200)]
    assert_allclose(calibrate(pieces).mag.offset, IRON["hard_iron_ut"], atol=0.5)
    with pytest.raises(HebbfuseError, match="too short"):
        calibrate(pieces[:1])
    with pytest.raises(HebbfuseError, match="differ"):
        calibrate([log, replace(log, units=Units())])


@pytest.mark.parametrize(
    ("motion", "flaws", "cause"),
    [
        ("still", Flaws(), "too still"),
        ("still", Flaws(**COUNTS), "too still"),
        ("hover", Flaws(mag_rate_hz=None, **COUNTS), "gyro's unit"),
        ("tumble", Flaws(gyro_matrix=np.diag([1.0, 1.0, -1.0])), "left-handed"),
        ("robot", Flaws(accel_mounting=mounting("z, x, y")), "accelerometer's axes"),
    ],
)
def test_what_cannot_be_learned_is_refused(motion, flaws, cause):
    with pytest.raises(HebbfuseError, match=cause):
        calibrate([log_of(motion, flaws)])


def test_coverage_grows_and_names_what_is_missing():
    log = log_of(seconds=60)
    shares = [coverage(log.rows(slice(rows))).fraction for rows in (0, 1, 100, 1000, 6000)]
    assert shares == sorted(shares) and shares[0] == 0 and shares[-1] > 0.85
    assert coverage(log_of("robot")).missing[0] == "turn it a quarter turn or more about x and y"
    assert coverage(replace(log, units=Units())) is None


def test_coverage_loads_no_heavy_library():
    code = "import sys, hebbfuse.calibration.coverage; sys.exit(bool({'numba', 'scipy', 'polars'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.full
def test_a_long_log_is_learned_from_its_liveliest_pieces():
    found = calibrate([log_of(flaws=BAD, seconds=1500)], "north")
    assert_allclose(found.gyro.matrix @ BAD.gyro_matrix / BAD.units.gyro_rad_s, np.eye(3), atol=0.001)
    assert found.coverage.moving_s > 1400


@pytest.mark.parametrize("clipped", [False, True])
def test_a_noisy_peak_that_repeats_is_not_the_end_of_the_gyros_range(clipped):
    counts = np.random.default_rng(0).integers(-1, 2, (1000, 3)).astype(float)
    counts[:, 0] = np.rint((9000 if clipped else 3169) * np.sin(np.linspace(0, np.pi, 1000))).clip(max=3169)
    if not clipped:
        counts[498:502, 0] = 3167, 3170, 3170, 3170
    gyro = StepSignal.of(counts, Sensor(np.eye(3) * 1.1e-3), np.arange(0, 1000, 40), LEAST_GYRO_RANGE_RAD_S)
    assert gyro.clipped.any() == clipped
