"""Columns, clocks, scales and samples that only the data or the remarks can settle."""

from dataclasses import replace

import numpy as np
import pytest

from hebbfuse import learn, simulate
from hebbfuse.calibration import calibrate
from hebbfuse.commands.cli import main
from hebbfuse.core import rotations
from hebbfuse.core.checks import check_learnable
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Units
from hebbfuse.io.tabular import lines as line_reader
from hebbfuse.logs import from_arrays, read_log, write_log
from support.log_files import G, table

LOG = simulate("tumble", seconds=20, rate_hz=50).log
T_S, GYRO, ACCEL, MAG = LOG.t_s - LOG.t_s[0], LOG.gyro.round(4), LOG.accel.round(3), LOG.mag
SIX = "gx,gy,gz,ax,ay,az"


@pytest.fixture
def read(tmp_path):
    def read(titles, *columns, above="", **options):
        (tmp_path / "log.csv").write_text(above + table(titles, *columns).replace(",nan,", ",,"))
        return read_log(tmp_path / "log.csv", **options)

    return read


def xyz(*stems):
    return ",".join(stem + axis for stem in stems for axis in "xyz")


def test_a_name_in_columns_means_what_it_says(read):
    assert np.array_equal(read("", T_S, ACCEL, GYRO, ACCEL, columns="t,ax,ay,az,gx,gy,gz").gyro, GYRO)
    for columns, cause in (("t,accl,gyro", "one column or three"), ("t,accel,gyro,gx", '"gx" is named twice')):
        with pytest.raises(HebbfuseError, match=cause):
            read("", T_S, ACCEL, GYRO, ACCEL, columns=columns)


@pytest.mark.parametrize("stems", [("axisRate_", "gyroADC_"), ("gyro_in_", "gyro_out_"), ("in_rate_", "out_rate_")])
def test_a_set_point_is_not_the_gyro(read, stems):
    log = read(f"t,{xyz(*stems, 'acc_', 'nav_acc_')}", T_S, np.roll(GYRO, -8, axis=0), GYRO, ACCEL, ACCEL[::-1])
    assert np.array_equal(log.gyro, GYRO)
    assert np.array_equal(log.accel, ACCEL)


def test_a_copy_in_other_units_changes_nothing_and_an_empty_gyro_is_passed_over(read):
    titles = f"t,{xyz('gyro_a_', 'gyro_b_', 'acc_')}"
    assert np.array_equal(read(titles, T_S, (100 * GYRO).round(), GYRO, ACCEL).gyro, (100 * GYRO).round())
    assert np.array_equal(read(titles, T_S, 0 * GYRO, GYRO, ACCEL).gyro, GYRO)


def test_the_user_is_asked_where_the_data_cannot_tell(read):
    columns = f"t,{xyz('a_rate_', 'b_rate_', 'acc_')}", T_S, *np.random.default_rng(0).normal(size=(3, len(T_S), 3))
    with pytest.raises(HebbfuseError, match=r"does not show which.*2 = b_rate_x.*--imu"):
        read(*columns)
    assert np.allclose(read(*columns, imu=2).gyro, columns[3])


@pytest.mark.parametrize(
    "other",
    [np.where(T_S % 1 == 0, T_S, np.nan), T_S // 0.1 * 0.1, T_S // 0.1 * 0.1 + T_S % 0.1 / 100, 0 * T_S],
    ids=["sparse", "held", "bursts", "unset"],
)
def test_the_clock_is_the_one_that_steps_through_the_gyros_rows(read, other):
    np.testing.assert_allclose(read(f"header.stamp,board_time,{SIX}", other, T_S, GYRO, ACCEL).t_s, T_S)


def test_an_empty_clock_gives_way_to_a_counter_and_a_stated_rate(read):
    log = read(f"Counter,SampleTimeFine,{SIX}", 50 * T_S, np.nan * T_S, GYRO, ACCEL, above="// Update Rate: 50.0Hz\n")
    np.testing.assert_allclose(log.t_s, T_S)


def test_equal_clocks_that_disagree_are_refused(read):
    with pytest.raises(HebbfuseError, match="clocks disagree"):
        read(f"wall time (s),sim time (s),{SIX}", 2 * T_S, T_S, GYRO, ACCEL)


def test_rows_on_another_clock_still_give_their_samples(read):
    rows = np.full((2 * len(T_S), 11), np.nan)
    rows[1::2, 1:8], rows[::2, 0], rows[::2, 8:] = np.c_[T_S, GYRO, ACCEL], T_S, ACCEL[::-1]
    log = read(f"mag/stamp,imu/stamp,{SIX},mx,my,mz", rows)
    assert np.array_equal(log.mag, ACCEL[::-1])
    assert log.notes == ('took the time from "imu/stamp"',)


@pytest.mark.parametrize(
    ("titles", "columns"),
    [
        ("stamp_sec_imu,stamp_nanosec_imu", (T_S // 1, T_S % 1 * 1e9)),
        ("tv_sec,tv_usec", (T_S // 1, T_S % 1 * 1e6)),
        ("time_sec,time_usec", (T_S, T_S * 1e6)),
    ],
)
def test_seconds_and_their_fraction_are_joined_only_if_they_are_that(read, titles, columns):
    np.testing.assert_allclose(read(f"{titles},{SIX}", *columns, GYRO, ACCEL).t_s, T_S, atol=1e-6)


@pytest.mark.parametrize(
    ("above", "title", "tick_s"),
    [
        ("tscale,0.02\n", "t", 0.02),
        ("OutputRate:,50Hz\n", "SampleTimeFine", 1e-6),
        ("", "SampleTimeFine", 1e-6),
        ("", "SampleTimeFine", 1e-4),
        ("# Sample rate: 50 Hz\n", "ticks", 1e-5),
        ("# mag ODR 10 Hz\n# gyro ODR 50 Hz\n", "t", 0.02),
        ("# Sample rate: 75 Hz\n", "t", 1e-3),
    ],
)
def test_a_stated_scale_or_rate_gives_the_clocks_unit(read, above, title, tick_s):
    np.testing.assert_allclose(read(f"{title},{SIX}", (T_S / tick_s).round(), GYRO, ACCEL, above=above).t_s, T_S)


def test_stated_scales_are_the_units(read):
    log = read(f"t,{SIX},mx,my,mz", T_S, GYRO, ACCEL, ACCEL, above="IMU LOG\ngscale,0.001\nascale,0.5\nmscale,2e-3\n")
    assert log.units == Units(0.001, G / 2, 0.2)


@pytest.mark.parametrize("repeats", [2, 7, np.random.default_rng(0).integers(1, 5, len(T_S))], ids=["2", "7", "mixed"])
def test_a_held_gyro_counts_once(read, tmp_path, monkeypatch, repeats):
    monkeypatch.setattr(line_reader, "BLOCK_BYTES", 30_000)
    rows = np.repeat(np.arange(len(T_S)), repeats)
    t_s = np.arange(len(rows)) / 100
    log = read(f"t,{SIX}", t_s, GYRO[rows], ACCEL[rows])
    assert np.array_equal(log.gyro, GYRO)
    assert np.allclose(read(f"t,{SIX}", t_s, GYRO[rows], ACCEL[rows], rate_hz=100).t_s, log.t_s)
    write_log(replace(log, t_s=t_s, gyro=GYRO[rows], accel=ACCEL[rows]), tmp_path / "own.csv")
    assert len(read_log(tmp_path / "own.csv")) == len(rows)


@pytest.mark.parametrize("step", [0.003, 0.01, 0.1, 0.5])
def test_a_coarse_gyro_keeps_every_row(step):
    gyro = np.vstack([np.random.default_rng(0).normal(0, 0.002, (3000, 3)), GYRO])
    assert len(from_arrays((gyro / step).round() * step, gyro, rate_hz=50)) == len(gyro)


def test_a_calibrated_coarse_gyro_at_rest_keeps_every_row():
    counts = np.random.default_rng(0).normal(0, 0.3, (6000, 3)).round()
    gyro = counts @ (np.eye(3) + 0.01 * np.tri(3)) / 57
    assert len(from_arrays(gyro, gyro, rate_hz=100)) == len(gyro)


def test_steady_rates_without_noise_keep_every_row(read):
    gyro = np.repeat(GYRO[::10], 50, axis=0)
    t_s = np.arange(len(gyro)) / 50
    np.testing.assert_allclose(read(f"t,{SIX}", t_s, gyro, gyro).t_s, t_s)


@pytest.mark.parametrize("command", ["replay", "smooth"])
def test_held_rows_get_their_own_attitudes(tmp_path, monkeypatch, command):
    monkeypatch.setattr(line_reader, "BLOCK_BYTES", 30_000)
    model, path, out = (str(tmp_path / name) for name in ("model.hfm", "log.csv", "out.csv"))
    learn(from_arrays(GYRO, ACCEL, t_s=T_S)).save(model)
    outputs = []
    for repeats in (1, 4):
        t_s = np.arange(repeats * len(T_S)) / (50 * repeats)
        (tmp_path / "log.csv").write_text(table(f"t,{SIX}", t_s, np.repeat(np.c_[GYRO, ACCEL], repeats, axis=0)))
        assert main([command, model, path, "-o", out]) == 0
        outputs.append(np.loadtxt(out, delimiter=",", skiprows=1, usecols=range(5)))
    plain, held = outputs
    np.testing.assert_allclose(held[:, 0], t_s)
    np.testing.assert_allclose(held[::4], plain, atol=1e-4)
    between = rotations.interpolate(t_s, plain[:, 0], plain[:, 1:])
    assert np.quantile(rotations.angle(rotations.multiply(rotations.conjugate(between), held[:, 1:])), 0.95) < 0.005


def test_a_blackbox_tables_gyro_is_assumed_in_degrees_only_if_the_motion_allows(shared):
    log = read_log(shared / "cases/aeroplane_counts/log.csv")
    assert "assumed to be in deg/s" in calibrate([log]).findings[0]
    with pytest.raises(HebbfuseError, match="gyro's unit"):
        calibrate([replace(log, gyro=(4.1 * log.gyro).round())])


def test_units_may_lie_under_a_row_of_marks(read):
    above = f"Timestamp,{SIX}\n" + ",".join(["CAL"] * 7) + "\n"
    log = read("mSecs" + ",deg/sec" * 3 + ",m/(sec^2)" * 3, 1000 * T_S, GYRO, ACCEL, above=above)
    assert log.units == Units(np.pi / 180, 1.0)
    np.testing.assert_allclose(log.t_s, T_S)


def test_a_held_gyro_that_sticks_leaves_no_gap():
    gyro = np.repeat(GYRO, [3] * 999 + [600] + [3] * (len(GYRO) - 1000), axis=0)
    assert np.diff(from_arrays(gyro, gyro, rate_hz=100).t_s).max() < 0.07


def test_a_load_that_swings_through_zero_still_has_gravity():
    load = np.where(T_S < 3, 1, 2.5 * np.sin(T_S) * np.sin(T_S / 3))
    accel = np.outer(load, [0, 0, 2048]) + np.random.default_rng(0).normal(0, 10, ACCEL.shape)
    check_learnable(from_arrays(GYRO, accel, t_s=T_S))
    with pytest.raises(HebbfuseError, match="gravity has been removed"):
        check_learnable(from_arrays(GYRO, accel - np.outer(T_S < 3, [0, 0, 2048]), t_s=T_S))


@pytest.mark.parametrize("titles", ["time,1,2,3", "time,0,1,2", "epoch (ms),x-axis,y-axis,z-axis"])
def test_a_files_name_tells_its_sensor(tmp_path, titles):
    for name, values in (("Gyroscope", GYRO), ("Accelerometer", ACCEL), ("Magnetometer", ACCEL[::-1])):
        (tmp_path / f"gyro test_14.07.31_F1ACC3_{name}_1.4.4.csv").write_text(table(titles, 1000 * T_S, values))
    log = read_log(tmp_path)
    assert np.array_equal(np.hstack([log.gyro, log.accel, log.mag]), np.hstack([GYRO, ACCEL, ACCEL[::-1]]))


@pytest.mark.parametrize("name", ["out.mcap", "out.BAG", "out.xlsx", "out.json.gz"])
def test_an_output_named_for_another_format_is_refused(tmp_path, capsys, name):
    write_log(LOG, tmp_path / "log.csv")
    for command in ("convert",) if name == "out.mcap" else ("convert", "smooth"):
        assert main([command, str(tmp_path / "log.csv"), "-o", str(tmp_path / name)]) == 1
        assert "end its name in .csv" in capsys.readouterr().err
    assert not (tmp_path / name).exists()
