"""The loop and its interface, as plain Python on the chip models in simulated time."""

import importlib
import sys
from array import array
from pathlib import Path

import numpy as np
import pytest

from hebbfuse.board.stored import settings_file
from hebbfuse.sim.device.clock import SimulatedClock
from hebbfuse.sim.virtual import write_files
from hebbfuse.toolchain.native import load_kernel
from hebbfuse_firmware.framing import TICKS_MASK
from hebbfuse_protocol import output, record
from support.sensor_rig import Rig


def spinning(t_us):
    """Level, and turning about z at a rate that changes quickly, so that no missed sample can be guessed."""
    return (0.0, 0.0, 3.0 * (t_us // 7000 % 3), 0.0, 0.0, 9.81, 0.0, 20.0, -40.0, 25.0, 0.0)


def still(_t_us):
    return spinning(0)


@pytest.fixture
def board(tmp_path, monkeypatch):
    """Makes a rig, and gives it with the class Fusion on its clock."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gc.collect", int)

    def make(source=still, start_us=0, rate_hz=200, imu="ICM-42688-P", spi=True):
        rig = Rig(imu, compass=None, spi=spi, source=source)
        rig.clock = SimulatedClock(start_us)
        rig.machine.i2c.now_us = rig.machine.spi.now_us = rig.clock.now_us
        del rig.machine.wiring["adc"]
        write_files(Path(), settings_file(rig.machine.wiring, rate_hz))
        rig.load()
        for name in ("fusion", "own_driver"):
            monkeypatch.delitem(sys.modules, f"hebbfuse_firmware.{name}", raising=False)
        module = importlib.import_module("hebbfuse_firmware.fusion")
        module.step, module.unload = load_kernel().step, lambda *_: None
        return rig, module.Fusion

    return make


def run(fusion, samples):
    return [fusion.wait() for _ in range(samples)]


def test_a_fresh_loop_is_not_ready_and_an_unplugged_imu_shows(board):
    rig, Fusion = board(start_us=TICKS_MASK - 2_300_000)
    fusion = Fusion()
    assert fusion.estimator.flags() == ["starting", "blank_model"] and not fusion.ready
    assert all(run(fusion, 400)) and fusion.ready
    rig.machine.imu.connected, since_us = False, rig.clock.us
    assert not fusion.wait() and 50_000 < rig.clock.us - since_us < 80_000
    assert "no_imu" in fusion.estimator.flags() and not fusion.ready and not fusion.estimator.ready
    rig.machine.imu.connected = True
    assert run(fusion, 600)[-1] and "no_imu" not in fusion.estimator.flags() and fusion.ready


def test_update_shows_a_silent_imu_too_and_a_loop_that_stops_is_not_ready(board):
    rig, Fusion = board()
    fusion = Fusion()
    run(fusion, 400)
    rig.clock.sleep_ms(200)
    assert not fusion.ready and fusion.update() and fusion.ready
    rig.machine.imu.connected = False
    rig.clock.sleep_ms(100)
    assert not fusion.update() and fusion.estimator.output[output.STATUS] & output.NO_IMU


@pytest.mark.parametrize(
    ("installed_hz", "asked_hz", "rate_hz"), [(100, None, 100), (200, 1000, 1000), (500, None, 500)]
)
def test_the_rate_is_the_installed_one_unless_another_is_asked_for(board, installed_hz, asked_hz, rate_hz):
    rig, Fusion = board(rate_hz=installed_hz)
    fusion = Fusion(rate_hz=asked_hz)
    run(fusion, 50)
    start_us = rig.clock.us
    run(fusion, 400)
    assert 400e6 / (rig.clock.us - start_us) == pytest.approx(rate_hz, rel=0.005)


def test_a_pause_of_50_ms_loses_no_rotation_and_leaves_nothing_waiting(board):
    yaws = []
    for pause_ms in (0, 50):
        rig, Fusion = board(spinning, rate_hz=1000)
        fusion = Fusion()
        run(fusion, 100)
        end_us = rig.clock.us // 1000 * 1000 + 400_000
        while rig.clock.us < end_us - 60_000:
            rig.clock.sleep_ms(pause_ms)
            assert fusion.wait() and not fusion.sensors.waiting
        rig.clock.sleep_us(end_us - rig.clock.us)
        assert fusion.update() and "gap" not in fusion.estimator.flags()
        yaws.append(fusion.estimator.euler_deg()[2])
    assert abs(yaws[0]) > 45 and yaws[1] == pytest.approx(yaws[0], abs=0.05)


@pytest.mark.parametrize(
    ("imu", "rate_hz", "pause_ms"),
    [("ICM-42688-P", 200, 900), ("ICM-20948", 200, 400), ("LSM6DSO", 200, 2000), ("MPU-6050 clone", 1000, 50)],
)
def test_an_overflow_shows_in_the_update_that_meets_it(board, imu, rate_hz, pause_ms):
    rig, Fusion = board(rate_hz=rate_hz, imu=imu, spi=False)
    fusion = Fusion()
    run(fusion, 2 * rate_hz)
    assert fusion.ready
    rig.clock.sleep_ms(pause_ms)
    fusion.update()
    assert "gap" in fusion.estimator.flags() and not fusion.ready
    fusion.estimator.zero_heading()
    for _ in range(20):
        assert "gap" in fusion.estimator.flags() and not fusion.ready
        rig.clock.sleep_ms(1)
        fusion.update()
    run(fusion, 4 * rate_hz)
    assert fusion.ready


@pytest.mark.parametrize("imu", ["MPU-6050", "MPU-6050 clone", "ICM-20602", "ICM-20948", "ICM-42688-P"])
def test_a_program_that_always_outlasts_the_fifo_gets_a_sample_at_every_update(board, imu):
    rig, Fusion = board(imu=imu, spi=False)
    fusion = Fusion()
    run(fusion, 10)
    rig.source = lambda _t_us: (0.0, 0.0, 0.0, 0.0, 9.81, 0.0, 0.0, 20.0, -40.0, 25.0, 0.0)
    for _ in range(3):
        rig.clock.sleep_ms(700)
        assert fusion.update() and "gap" in fusion.estimator.flags() and not fusion.sensors.waiting
        assert list(fusion.estimator.record[record.GYRO : record.MAG]) == [0, 0, 0, 0, 2049, 0]
    assert fusion.sensors.errors == 0


def test_the_load_is_the_share_of_the_time_that_is_not_slept(board):
    rig, Fusion = board(rate_hz=1000)
    fusion = Fusion()
    for _ in range(600):
        fusion.wait()
        rig.clock.sleep_us(400)  # the controller's work
    assert fusion.load_percent == pytest.approx(40, abs=1)


def test_any_number_is_a_throttle_and_anything_else_is_refused_at_once(board):
    fusion = board()[1]()
    for throttle, word in ((8000.4, 8000), (-3, 0), (1e9, 32767), (float("nan"), record.ABSENT), (7, 7)):
        fusion.sensors.throttle = throttle
        assert fusion.wait() and fusion.estimator.record[record.THROTTLE] == word
    with pytest.raises(TypeError, match="a throttle is a number"):
        fusion.sensors.throttle = "half"


class Driver:
    description, scales, rate_hz = "mine", (1065264, 4788, 0), 250

    def read(self, words):
        words[record.ACCEL + 2] = 2048
        return True


def test_a_programs_own_driver_gives_its_throttle_and_speed_and_is_timed(board):
    fusion = board()[1](Driver())
    words = fusion.estimator.record
    for value, expected in ((12.0, [12, 1200]), ("broken", [record.ABSENT] * 2)):
        fusion.sensors.throttle = fusion.sensors.speed = value
        run(fusion, 2)
        assert [words[record.THROTTLE], words[record.SPEED]] == expected
    assert words[record.DT_US] == pytest.approx(4000, rel=0.07)


def test_a_programs_own_driver_may_have_a_fifo(board):
    class Queued(Driver):
        timed, waiting = True, 5

        def read(self, words):
            self.waiting -= 1
            words[record.DT_US], words[record.GYRO + 2] = 10_000, 1000
            return super().read(words)

    fusion = board()[1](Queued())
    assert fusion.update() and fusion.sensors.waiting == 0
    assert fusion.estimator.euler_deg()[2] == pytest.approx(np.degrees(4 * 0.01 * 1.065), abs=0.3)
    assert fusion.estimator.record[: record.GYRO] == array("i", [10_000])
