"""Rates, pauses and time steps."""

import math
import random

import numpy as np
import pytest

from hebbfuse.sim.chips import bench
from hebbfuse_protocol.record import ACCEL, DT_US, FRESH, GYRO, MAG
from support.sensor_rig import Rig

SHALLOW = {"ICM-20948": 35, "MPU-6050 clone": 33}  # the milliseconds that 512 bytes of FIFO cover at full rate
COUNTED_US = 50
RELEASED = {  # what 0.1.0 gave
    "ICM-42688-P": ("ICM-42688-P", 1065264, 4788, 200),
    "MPU-6050": ("MPU-6000/6050", 1065264, 4788, 200),
    "MPU-6500": ("MPU-6500", 1065264, 4788, 200),
    "MPU-9250": ("MPU-9250", 1065264, 4788, 200),
    "ICM-20948": ("ICM-20948", 1065264, 4788, 188),
    "LSM6DSO": ("LSM6DSO/DSOX", 1221730, 4786, 208),
    "LSM6DS3TR-C": ("LSM6DS3TR-C/DSL", 1221730, 4786, 208),
    "LSM6DS3": ("LSM6DS3", 1221730, 4786, 208),
}


def stamped(imu, compass="QMC5883L", spi=True, rate_hz=1000):
    """A rig whose gyro x and field x tell when they were measured, within each second."""
    rig = Rig(imu, compass, spi, rate_hz=rate_hz)
    count = rig.open().scales[0] * 1e-9
    rig.source = lambda t_us: (t_us % 10**6 / COUNTED_US * count, -2, 3, 4, -5, 9, t_us % 10**6 / 5000, 5, 6, 25, 0)
    rig.run(30)
    return rig


def steps_us(rows):
    """The true time between samples, and what the driver gave."""
    rows = np.array(rows)
    assert len(np.unique(rows[:, GYRO + 1 : ACCEL + 3], axis=0)) == 1, "a frame was misaligned"
    return np.diff(rows[:, GYRO] * COUNTED_US) % 10**6, rows[1:, DT_US]


@pytest.mark.parametrize("imu", bench.IMUS)
def test_every_rate_that_is_offered_is_true_and_keeps_the_description(imu):
    with pytest.raises(ValueError, match="cannot give 9000 Hz; its rates are") as refusal:
        Rig(imu, spi=True, rate_hz=9000).open()
    rates = [int(word) for word in str(refusal.value).split("are ")[1].removesuffix(" Hz").split(", ")]
    assert rates[0] <= 104 and rates[-1] >= 1000
    usual = Rig(imu).open()
    for rate_hz in rates:
        rig = Rig(imu, spi=True, rate_hz=rate_hz)
        sensors = rig.open()
        assert (sensors.rate_hz, sensors.description, sensors.scales) == (rate_hz, usual.description, usual.scales)
        assert 1e6 / rig.machine.imu.period_us == pytest.approx(rate_hz, rel=0.003)
        assert rig.machine.spi.hz >= 7_000_000 and len(rig.run(20, 5000)) >= 0.02 * rate_hz - 1
        assert sensors.errors == 0 and rig.machine.broken_rules() == []


@pytest.mark.parametrize("imu", RELEASED)
def test_stored_tables_still_match_their_chips(imu):
    name, gyro, accel, rate_hz = RELEASED[imu]
    sensors = Rig(imu).open()
    assert sensors.description == f"{name} (2000 deg/s, 16 g) + QMC5883L (800 uT)"
    assert (sensors.scales, sensors.rate_hz) == ((gyro, accel, 33333), rate_hz)


@pytest.mark.parametrize("rate_hz", [0, -200, 50, 300, math.nan, math.inf])
def test_a_rate_far_from_any_of_the_chips_is_refused(rate_hz):
    with pytest.raises(ValueError, match="its rates are 100, 200, 500, 1000 Hz"):
        Rig(rate_hz=rate_hz).open()


def test_i2c_offers_only_what_it_can_carry():
    with pytest.raises(ValueError, match="at I2C 0x68 cannot give 1600 Hz; its rates are 100, 200, 400, 800 Hz"):
        Rig("ICM-45686", rate_hz=1600).open()


@pytest.mark.parametrize("rate_hz", [100, 1000])
@pytest.mark.parametrize("imu", ["MPU-9250", "ICM-20948"])
def test_a_relayed_compass_works_at_any_rate(imu, rate_hz):
    rig = stamped(imu, None, rate_hz=rate_hz)
    assert 18 <= sum(row[FRESH] for row in rig.run(200)) <= 21 and rig.sensors.errors == 0


@pytest.mark.parametrize("spi", [False, True])
@pytest.mark.parametrize("imu", bench.IMUS)
def test_a_pause_at_full_rate_loses_no_sample(imu, spi):
    rig, pause_ms = stamped(imu, spi=spi), SHALLOW.get(imu, 50)
    rows = rig.run(10)
    rig.clock.sleep_ms(pause_ms)
    assert rig.sensors.timed and rig.sensors.read(rig.record)
    waiting, first, rest = rig.sensors.waiting, list(rig.record), rig.drain()
    assert waiting == len(rest) >= pause_ms * rig.sensors.rate_hz / 1000 - 2 and rig.sensors.waiting == 0
    true_us, given_us = steps_us([row[:-1] for row in rows] + [first, *rest] + [row[:-1] for row in rig.run(10)])
    assert np.abs(true_us - 1e6 / rig.sensors.rate_hz).max() <= COUNTED_US + 1
    assert given_us.sum() == pytest.approx(true_us.sum(), rel=0.01)


@pytest.mark.parametrize("imu", bench.IMUS)
def test_an_overflow_is_one_gap_of_the_right_length(imu):
    rig = stamped(imu)
    period_us = 1e6 / rig.sensors.rate_hz
    true_us, given_us = steps_us(rig.run(10) + rig.run(900, 900_000) + rig.run(20))
    assert (true_us > 2 * period_us).sum() == 1 and np.argmax(given_us) == np.argmax(true_us)
    assert given_us.sum() == pytest.approx(true_us.sum(), abs=2 * period_us) and rig.sensors.errors == 0


@pytest.mark.parametrize("imu, pauses_ms", [("MPU-6050 clone", range(33, 39)), ("MPU-6500", (35, 36, *range(70, 76)))])
def test_a_fifo_that_overflows_between_its_count_and_its_frame_gives_no_misaligned_sample(imu, pauses_ms):
    for pause_ms in pauses_ms:
        rig = stamped(imu, None)
        read, pending = rig.machine.imu.read, [1000]

        def slow_read(now_us, register, count, rig=rig, read=read, pending=pending):
            if register == 0x74 and pending:
                rig.clock.sleep_us(pending.pop())
            return read(rig.clock.us, register, count)

        rows = rig.run(3)
        rig.machine.imu.read = slow_read
        true_us, given_us = steps_us(rows + rig.run(pause_ms, 1000 * pause_ms) + rig.run(10))
        assert given_us.sum() == pytest.approx(true_us.sum(), abs=2000)
        assert true_us.max() <= 1000 + COUNTED_US or pause_ms > 36 or imu in SHALLOW


def test_a_shallow_fifo_that_stops_keeps_the_start_of_a_pause():
    rig = stamped("ICM-20948")
    true_us, _ = steps_us(rig.run(10) + rig.run(50, 50_000) + rig.run(10))
    assert 10_000 < true_us.max() < 20_000


@pytest.mark.parametrize("imu", ["ICM-42688-P", "MPU-6050", "MPU-6050 clone", "ICM-20948", "LSM6DSV", "LSM6DS3"])
def test_any_run_of_pauses_and_part_reads_keeps_frames_whole_and_time_true(imu):
    rig, chance, rows = stamped(imu), random.Random(imu), []
    for _ in range(60):
        rig.clock.sleep_us(chance.choice([100, 900, 7000, 30_000, 45_000, 90_000]))
        rows += [list(rig.record) for _ in range(chance.choice([1, 3, 60])) if rig.sensors.read(rig.record)]
    true_us, given_us = steps_us(rows)
    assert len(rows) > 100 and np.abs(true_us - given_us).max() < 3e6 / rig.sensors.rate_hz
    assert rig.sensors.errors == 0


@pytest.mark.parametrize("imu", ["ICM-42688-P", "MPU-6050", "LSM6DSO", "LSM6DS3", "BMI270"])
def test_a_transfer_cut_short_in_a_frame_gives_no_misaligned_sample(imu):
    rig = Rig(imu, None, rate_hz=1000)
    chip, whole = rig.machine.imu, rig.machine.i2c.readfrom_mem_into
    cuts = []

    def read(address, register, buffer):
        if cuts and register == chip.fifo_register:
            whole(address, register, bytearray(cuts.pop()))
            raise OSError
        whole(address, register, buffer)

    rig.machine.i2c.readfrom_mem_into = read
    rig.open()
    rows = rig.run(10)
    for size in range(1, 12):
        cuts.append(size)
        rows += rig.run(15, 3000)
    assert len({tuple(row[GYRO:MAG]) for row in rows}) == 1 and rig.sensors.errors == 11
    assert sum(row[DT_US] for row in rows) == pytest.approx(175_000, rel=0.05)


@pytest.mark.parametrize("imu", ["ICM-45686", "MPU-6500", "LSM6DSO"])
def test_bytes_lost_unseen_are_noticed(imu):
    rig = stamped(imu)
    rows = rig.run(10)
    rig.clock.sleep_ms(5)
    rig.machine.imu.read(rig.clock.us, rig.machine.imu.fifo_register, 4)
    true_us, _ = steps_us(rows + rig.run(20))
    assert 5000 < true_us.max() < 10_000


def test_tagged_words_may_come_in_either_order():
    rig = stamped("LSM6DSO")
    rows = rig.run(10)
    rig.machine.imu.accel_first = True
    assert steps_us(rows + rig.run(10))[0].max() <= 1250


@pytest.mark.parametrize("rate_hz, clock_error", [(1000, 0.03), (1000, -0.011), (200, -0.03), (100, 0.015)])
def test_the_time_step_is_the_chips_true_period_however_unevenly_it_is_read(rate_hz, clock_error):
    rig, chance, rows = Rig(compass=None, spi=True, rate_hz=rate_hz), random.Random(0), []
    rig.machine.imu.clock_error = clock_error
    rig.open()
    while len(rows) < 3000:
        rig.clock.sleep_us(chance.randrange(4_000_000 // rate_hz))
        rows += rig.drain()
    given_us, period_us = np.array(rows)[-500:, DT_US], 1e6 / rate_hz * (1 + clock_error)
    assert given_us.mean() == pytest.approx(period_us, rel=5e-4) and np.ptp(given_us) <= 2 + period_us / 2000


def test_a_stall_of_the_boards_clock_does_not_bend_the_period():
    rig = Rig(rate_hz=1000)
    stalled = []
    rig.clock.ticks_us = lambda: rig.clock.us - sum(stalled)
    rig.open()
    rig.run(300, 1000)
    rig.clock.sleep_ms(60)
    stalled.append(60_000)
    assert {row[DT_US] for row in rig.run(100, 1000)} <= {999, 1000, 1001}


@pytest.mark.parametrize("pause_ms", [15, 50, 400])
@pytest.mark.parametrize("compass", bench.COMPASSES)
def test_after_a_pause_the_compass_goes_with_the_gyro_sample_of_its_moment(compass, pause_ms):
    rig = stamped("ICM-42688-P", compass)
    rows = np.array(rig.run(23) + rig.run(pause_ms, 1000 * pause_ms) + rig.run(40))
    rows = rows[rows[:, FRESH] == 1]
    ages_us = (rows[:, GYRO] * COUNTED_US - rows[:, MAG] * rig.sensors.scales[2] * 5e-3 + 500_000) % 10**6 - 500_000
    assert len(rows) >= 5 and ages_us.min() > -4500 and ages_us.max() < 13_000


@pytest.mark.parametrize("compass", bench.COMPASSES)
def test_the_compass_is_asked_only_at_about_its_own_rate(compass):
    rig, asked = stamped("ICM-42688-P", compass), []
    read = rig.machine.compass.read
    rig.machine.compass.read = lambda *request: asked.append(request) or read(*request)
    samples = sum(row[FRESH] for row in rig.run(500, 1000))
    assert 39 <= samples <= 56 and len(asked) <= 240
