"""The simulator's physics, checked with scipy's rotations, and each flaw recovered from the log that it spoils."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Units
from hebbfuse.sim import flight_flaws as faults
from hebbfuse.sim.flight import simulate
from hebbfuse.sim.flight_flaws import BADLY_BUILT, Flaws, mounting
from hebbfuse.sim.flight_motion import MOTIONS

EXACT = Flaws(gyro_noise_rad_s=0, accel_noise_m_s2=0, mag_noise_ut=0, mag_rate_hz=200)
GRAVITY = np.array([0, 0, 9.80665])


def turns(flight):
    return Rotation.from_quat(flight.attitude, scalar_first=True)


def fly(motion="tumble", *happenings, **flaws):
    return simulate(motion, replace(EXACT, **flaws), seconds=20, faults=happenings)


def fit(inputs, outputs):
    """The matrix and offset that map one to the other."""
    solution = np.linalg.lstsq(np.column_stack([inputs, np.ones(len(inputs))]), outputs)[0]
    return solution[:-1].T, solution[-1]


@pytest.mark.parametrize("motion", MOTIONS)
def test_exact_sensors_agree_with_the_truth(motion):
    flaws = replace(EXACT, board_mounting=mounting("y, x, -z", (5, 10, 20)))
    flight = simulate(motion, flaws, seconds=25, tumble_s=7, seed=3)
    log, attitude = flight.log, turns(flight)
    stepped = attitude[:-1] * Rotation.from_rotvec(log.gyro[1:] / 200)
    assert (stepped.inv() * attitude[1:]).magnitude().max() < 1e-9
    assert attitude.apply(log.accel) == pytest.approx(flight.acceleration_m_s2 + GRAVITY, abs=1e-9)
    assert np.abs(attitude.apply(log.mag) - [0, 21.04, -43.14]).max() < 0.01
    assert np.abs(log.gyro[log.t_s < 2]).max() < 1e-9 and np.abs(log.gyro[log.t_s > 23.1]).max() < 1e-9
    assert np.abs(np.diff(log.gyro, axis=0)).max() < 0.15


@pytest.mark.parametrize("drag_per_s", [0.0, 0.4, 0.9])
def test_a_quadrotors_sideways_force_is_its_rotor_drag(drag_per_s):
    flight = fly("quadrotor", drag_per_s=drag_per_s)
    velocity = np.cumsum(flight.acceleration_m_s2, axis=0) / 200
    sideways = turns(flight).inv().apply(velocity)[:, :2]
    assert np.abs(sideways).max() > 1
    assert np.abs(flight.log.accel[:, :2] + drag_per_s * sideways).max() < 0.02
    airborne = slice(5 * 200, 15 * 200)
    assert np.corrcoef(flight.throttle[airborne], flight.log.accel[airborne, 2])[0, 1] > 0.99
    assert flight.throttle[0] == flight.throttle[-1] == 0


def test_the_motions_differ_in_what_they_cover():
    def tilt_deg(motion):
        return np.degrees(np.arccos(np.clip(turns(simulate(motion)).apply([0, 0, 1])[:, 2], -1, 1))).max()

    assert tilt_deg("still") < 0.01 and tilt_deg("robot") < 0.01
    assert 0.5 < tilt_deg("hover") < 6 and 25 < tilt_deg("quadrotor") < 75 and tilt_deg("tumble") > 150
    assert np.ptp(np.cumsum(simulate("robot").log.gyro[:, 2]) / 200) > np.pi


def test_the_seed_chooses_the_flight_and_the_flaws_do_not():
    first, again, other = (simulate(flaws=BADLY_BUILT, seconds=15, seed=seed) for seed in (1, 1, 2))
    assert first.samples().tobytes() == again.samples().tobytes() != other.samples().tobytes()
    assert np.array_equal(first.attitude, simulate(seconds=15, seed=1).attitude)


def test_matrices_and_offsets_are_the_known_answers():
    mirrored = mounting("y, x, z", (0, 0, 20))
    chosen = ("gyro_matrix", "gyro_bias_rad_s", "accel_gain", "accel_offset_m_s2", "soft_iron", "hard_iron_ut")
    sound = fly().log
    log = fly(accel_mounting=mirrored, mag_mounting=mirrored, **{key: getattr(BADLY_BUILT, key) for key in chosen}).log
    assert np.linalg.det(mirrored) == pytest.approx(-1) and list(mounting("y,X,-z") @ [1, 2, 3]) == [2, 1, -3]
    for name, matrix, offset in (
        ("gyro", BADLY_BUILT.gyro_matrix, BADLY_BUILT.gyro_bias_rad_s),
        ("accel", np.diag(BADLY_BUILT.accel_gain) @ mirrored, BADLY_BUILT.accel_offset_m_s2),
        ("mag", BADLY_BUILT.soft_iron @ mirrored, BADLY_BUILT.hard_iron_ut),
    ):
        found = fit(getattr(sound, name), getattr(log, name))
        assert found[0] == pytest.approx(matrix, abs=1e-9) and found[1] == pytest.approx(offset, abs=1e-9)


def test_curves_are_the_known_answers():
    sound = fly("quadrotor").log
    flaws = dict(motor_field_ut=(10, 0, 0), motor_exponent=3, gyro_cubic=(0.01, 0, 0), warm_up_c=20, warm_up_s=10)
    log = fly("quadrotor", gyro_bias_per_c2=(0, 1e-4, 0), accel_offset_per_c=(0, 0, 0.01), **flaws).log
    rise = log.extras["temperature"] - 25
    assert rise[2000] == pytest.approx(20 * (1 - np.exp(-1)))
    assert (log.mag - sound.mag)[:, 0] == pytest.approx(10 * log.extras["throttle"] ** 3)
    assert (log.gyro - sound.gyro)[:, 0] == pytest.approx(0.01 * sound.gyro[:, 0] ** 3)
    assert (log.gyro - sound.gyro)[:, 1] == pytest.approx(1e-4 * rise**2)
    assert (log.accel - sound.accel)[:, 2] == pytest.approx(0.01 * rise)


def test_delays_and_the_compass_rate():
    sound, log = fly().log, fly(gyro_delay_s=0.005, accel_delay_s=0.01, mag_delay_s=0.02, mag_rate_hz=75).log
    assert np.allclose(log.gyro[1:], sound.gyro[:-1]) and np.allclose(log.accel[2:], sound.accel[:-2])
    fresh = ~np.isnan(log.mag[4:, 0])
    assert np.allclose(log.mag[4:][fresh], sound.mag[:-4][fresh]) and abs(fresh.sum() - 20 * 75) < 3
    assert fly(mag_rate_hz=None).log.mag is None


def test_raw_counts_and_other_columns():
    sound = fly("quadrotor")
    raw = dict(units=Units(0.001, 0.005, 0.15), counts=True, units_stated=False)
    flight = fly("quadrotor", motor_columns=True, unrelated_columns=2, dip_deg=-50, **raw)
    log = flight.log
    assert log.units == Units() and np.array_equal(log.gyro, np.round(sound.log.gyro / 0.001))
    assert np.abs(flight.samples()[:, :6] - sound.samples()[:, :6]).max() < 0.003
    assert sorted(log.extras) == ["aux1", "aux2", "motor1", "motor2", "motor3", "motor4", "temperature"]
    assert sum(log.extras[f"motor{number}"] for number in range(1, 5)) / 4 == pytest.approx(flight.throttle)
    assert turns(flight).apply(log.mag)[:, 2].min() > 0


def test_vibration_grows_with_the_throttle():
    flight = fly("hover", vibration_m_s2=4)
    shake = flight.log.accel - fly("hover").log.accel
    assert not shake[:400].any() and shake[1000:3000].std() == pytest.approx(4 * 0.5**2, rel=0.05)


def test_magnets_and_rooms():
    sound, inside = fly(), slice(7 * 200, 9 * 200)
    near = fly("tumble", faults.NearbyMagnet(5, 10, (3, 2, 1))).log.mag - sound.log.mag
    assert np.allclose(turns(sound).apply(near)[inside], (3, 2, 1)) and not near[2000:].any()
    stuck = fly("tumble", faults.StuckMagnet(5, field_ut=(3, 2, 1))).log.mag - sound.log.mag
    assert np.allclose(stuck[1000:], (3, 2, 1)) and not stuck[:1000].any()
    room = fly("tumble", faults.ChangedRoom(5, turn_deg=90, dip_change_deg=-64, gain=0.5)).log.mag
    assert np.allclose(turns(sound).apply(room)[inside], (-24, 0, 0))


def test_overrange_clipping_gaps_and_failed_sensors():
    spun = fly("still", faults.Overrange(5))
    assert spun.log.gyro.max() == EXACT.gyro_range_rad_s and spun.log.gyro[:, 0].sum() / 200 < 2 * np.pi - 0.3
    assert (turns(spun)[0].inv() * turns(spun)[-1]).magnitude() < 1e-9
    assert fly("still", faults.Clipping(5, 6)).log.accel.max() == EXACT.accel_range_m_s2
    flight = fly("tumble", faults.Gap(3, 4), faults.Dead(5, 6), faults.Dead(5, 6, "gyro"), faults.Stuck(7, 8, "accel"))
    log = flight.log
    assert len(log) == len(flight.attitude) == 3800 and np.diff(log.t_s).max() == pytest.approx(1.005)
    dead, stuck = (np.floor(log.t_s) == second for second in (5, 7))
    assert np.array_equal(np.isnan(log.mag[:, 0]), dead) and not log.gyro[dead].any()
    assert not np.ptp(log.accel[stuck], axis=0).any()


@pytest.mark.parametrize("options", [{"motion": "boat"}, {"seconds": 0}, {"rate_hz": -1}, {"tumble_s": 60}])
def test_impossible_requests_are_refused(options):
    with pytest.raises(HebbfuseError):
        simulate(**options)
