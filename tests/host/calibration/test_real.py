"""Real recordings, whose truth only ever judges the result."""

import runpy
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hebbfuse.calibration import calibrate
from hebbfuse.core import rotations
from hebbfuse.core.log import Units
from hebbfuse.logs import read_log

pytestmark = pytest.mark.full
BENCH = runpy.run_path(str(Path(__file__).parents[3] / "tools" / "bench" / "smooth.py"))
BROAD = ("broad/a", "broad/b", "broad/c", "broad/magnet")


@cache
def learning_log(shared, folder):
    return BENCH["load"](next((shared / "data" / "scored" / folder).glob("learn_*"))).log


@pytest.mark.parametrize(
    ("suite", "limits_deg"),
    [
        ("broad", [1.25]),
        ("quadrotor", [1.1]),
        ("crazyflie", [1.7]),
        ("phone", [1.2]),
        ("tumvi", [0.7]),
        ("plane", [1.6, 3.5]),
        ("plane_speed", [1.5]),
        ("car", [0.4, 1.5]),
        ("car_speed", [0.42]),
        ("blackbird", [0.8, 16]),
        ("quiver", [0.7]),
    ],
)
def test_the_smoother_holds_its_figures(shared, suite, limits_deg):
    mean = BENCH["mean_of"](suite, list(BENCH["score"](shared / "data" / "scored", suite)))
    for (measure, ours_deg), limit_deg in zip(mean.ours_deg.items(), limits_deg, strict=True):
        assert ours_deg < min(limit_deg, mean.peer_deg[measure])
    assert mean.overconfident < 0.07


@pytest.mark.parametrize("folder", [*BROAD, "phone/nexus5", "quadrotor/px4"])
def test_each_learning_log_keeps_its_compass(shared, folder):
    found = calibrate([learning_log(shared, folder)])
    assert (found.accel.axes, found.mag.axes, found.hemisphere) == ("x, y, z", "x, y, z", "north")
    assert 43 < found.field_ut < 50
    assert_allclose(found.gyro.matrix, np.eye(3), atol=0.006)
    if "phone" in folder:  # the phone's own calibration, on another day
        assert_allclose(found.mag.offset, (62, -59, 409), atol=7)
    else:
        assert_allclose(found.mag.offset, 0, atol=2)
    assert (found.rotor is not None) == ("quadrotor" in folder)


def test_the_crazyflie_s_drag(shared):
    assert calibrate([learning_log(shared, "crazyflie/cf2")]).rotor.drag_per_s == pytest.approx(0.4, abs=0.04)


@pytest.mark.parametrize("name", ["a/10_undisturbed_slow_translation_A", "c/27_disturbed_phone_vibration_B"])
def test_a_hand_that_tilts_as_it_moves_teaches_no_false_gains(shared, name):
    found = calibrate([BENCH["load"](shared / "data" / "scored" / "broad" / f"{name}.mat").log])
    assert_allclose(found.gyro.matrix, np.eye(3), atol=0.004)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("folder", BROAD)
def test_a_badly_built_board_gives_what_the_good_one_does(shared, folder, seed):
    log, rng = learning_log(shared, folder), np.random.default_rng([seed, BROAD.index(folder)])
    orders = rotations.signed_orders()
    soft = rng.uniform(-0.05, 0.05, (3, 3))
    builds = {
        "gyro": np.diag(rng.uniform(0.97, 1.03, 3)) * 940,
        "accel": rng.choice(orders[np.linalg.det(orders) > 0]) @ np.diag(rng.uniform(0.98, 1.02, 3)) * 209,
        "mag": rng.choice(orders) @ (np.eye(3) + soft + soft.T) * 30,
    }
    offsets = {name: rng.uniform(-1, 1, 3) * size for name, size in zip(builds, (33, 60, 3000), strict=True)}
    counts = {name: (getattr(log, name) @ builds[name].T + offsets[name]).round() for name in builds}
    negated = np.trace(builds["mag"]) < -80  # with the gyro's axes, so that either sensor could be the reversed one
    found = calibrate([replace(log, units=Units(), **counts)], "north", reversed_sensor="compass" if negated else None)
    assert_allclose(found.gyro.matrix @ builds["gyro"], np.eye(3), atol=0.008)
    assert_allclose(found.accel.matrix @ builds["accel"], np.eye(3), atol=0.025)
    compass = found.mag.matrix @ builds["mag"]
    assert_allclose(compass / np.cbrt(np.linalg.det(compass)), np.eye(3), atol=0.05)
    assert_allclose(found.mag.matrix @ (found.mag.offset - offsets["mag"]), 0, atol=2.5)


def test_three_compasses_beside_112_amperes_agree_on_the_field(shared):
    path = shared / "data" / "logs" / "ardupilot" / "copter4.5_112A.BIN"
    found = [calibrate([read_log(path, compass=number)]) for number in (1, 2, 3)]
    assert [one.mag.axes for one in found] == ["y, -x, z", "y, -x, z", "x, y, z"]
    assert [np.linalg.norm(one.mag.matrix @ one.mag.offset) > 20 for one in found] == [True, True, False]
    assert np.ptp([one.dip_deg for one in found]) < 8 and np.ptp([one.field_ut for one in found]) < 8


def test_a_shaken_accelerometer_that_states_no_unit_is_found_to_be_in_si(shared):
    found = calibrate([replace(learning_log(shared, "quadrotor/px4"), units=Units())])
    assert found.accel.unit == 1 and "in m/s²" in found.findings[1]
