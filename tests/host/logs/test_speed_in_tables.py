"""Speed and airspeed from one table, a folder of tables and arrays."""

import numpy as np
import pytest

from hebbfuse.commands.cli import main
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.tabular import lines as line_reader
from hebbfuse.learning.channels import extra_channels
from hebbfuse.logs import describe, from_arrays, read_log, stream_log
from hebbfuse.logs.rows import join
from support import log_files as files
from support.log_files import assert_speed, table

TRUTH = files.motion(600)
SAMPLES = files.speed_samples(TRUTH)
SEVEN = "t,gx,gy,gz,ax,ay,az"
KMH, MPH, KNOT = 1 / 3.6, 0.44704, 0.514444


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "log.csv").write_text(text, encoding="utf-8")
        return read_log(tmp_path / "log.csv", **options)

    return read


def steady(titles, *values):
    return table(f"{SEVEN},{titles}", TRUTH.t_s[:20], np.ones((20, 6)), np.tile(values, (20, 1)))


def speeds(log):
    return {name: log.extras[name][-1] for name in ("speed", "airspeed") if name in log.extras}


def sparse(invalid):
    column = np.full(600, np.nan)
    column[list(SAMPLES)] = [speed if valid else invalid for speed, _, valid in SAMPLES.values()]
    return column


def gps_text():
    return table(f"{SEVEN},GPS speed (km/h)", TRUTH.t_s, TRUTH.gyro, TRUTH.accel, sparse(-1) * 3.6).replace("nan", "")


@pytest.mark.parametrize("case", [str, str.upper])
@pytest.mark.parametrize(
    ("name", "worth", "titles"),
    [
        ("speed", 1, "speed,ground_speed,groundSpeed,gps_speed,wheel_speed,vehicle speed,GPS.Spd,speed_mps,vel_m_s"),
        ("speed", 1, "Velocity (m/s),locationSpeed(m/s),GPS Speed (Meters/second),speed [m s^-1],VFR_HUD.groundspeed"),
        ("speed", KMH, "Speed (km/h),speed_kmh,speedKph,Speed km/h,Speed (OBD)(km/h),GSpd(kmh),speed_km_per_h"),
        ("speed", MPH, "Speed (mph),vehicle_speed_mph"),
        ("speed", KNOT, "SOG (kn),GndSpd [kt],speed over ground (knots)"),
        ("speed", 0.01, "GPS_speed (cm/s),speed_cm_s"),
        ("airspeed", 1, "airspeed,AirSpeed,air_speed,IAS,TAS,true_airspeed_m_s,ARSP.Airspeed,pitot_speed"),
        ("airspeed", KNOT, "IAS (kts),KTAS,Indicated Airspeed (knots)"),
        ("airspeed", 0.3048, "airspeed (ft/s),tas_fps"),
    ],
)
def test_usual_titles_give_metres_a_second(read, name, worth, titles, case):
    for title in titles.split(","):
        log = read(steady(case(title), 10))
        assert list(log.extras) == [name], title
        assert log.extras[name][0] == pytest.approx(10 * worth, rel=1e-5), title


def test_other_things_called_speed_are_not_taken_for_it(read):
    titles = (
        "motor_speed,Rotor speed (m/s),fanSpeed,wind speed (m/s),vertical_speed,VSpd,angular speed,speedAccuracy,"
        "gps_speed_acc,speed_error,ref_speed,true_speed,gt_airspeed,est_airspeed,airspeed_sp,target speed,max_speed,"
        "Engine speed,wheel speed (rpm),wheel_speed_rad_s,Speed (%),speed (ref),airspeed (Pa),speed1,speed_x,velocity,"
        "left_speed,gps_vn,airspeed_valid,speed_limit,bias,gas"
    )
    for title in titles.split(","):
        assert not speeds(read(steady(title, 10))), title


@pytest.mark.parametrize(
    ("titles", "expected"),
    [
        ("gps_speed,wheel_speed,speed", {"speed": 4}),
        ("gps_speed,wheel_speed,wheel_speed_fl", {"speed": 2}),
        ("gps_speed,left wheel speed,right wheel speed", {"speed": 3}),
        ("IAS,TAS,ground_speed", {"speed": 4, "airspeed": 2}),
    ],
)
def test_the_best_of_several_columns_is_taken_and_named(read, titles, expected):
    log = read(steady(titles, 1, 2, 4))
    assert {name: values[0] for name, values in log.extras.items()} == expected
    assert any("speed from" in note for note in log.notes)


def test_a_unit_that_is_assumed_and_a_column_that_is_left_out_are_reported(read):
    assert 'took "speed" as m/s' in read(steady("speed", 1)).notes[0]
    assert not read(steady("speed (m/s)", 1)).notes
    assert 'left out "Speed (%)"' in read(steady("Speed (%)", 1)).notes[0]
    assert 'left out "speed"' in read(steady("speed", 77).replace(",77", ",77 km/h")).notes[0]


@pytest.mark.parametrize(
    ("titles", "values", "expected"),
    [
        ("speed", [-1], {"speed": -1}),
        ("wheel_speed,latitude,fix", [-1, 48, 0], {"speed": -1}),
        ("speed,latitude", [-1, 48], {}),
        ("gps_speed,gps_fix_type", [5, 0], {}),
        ("gps_speed,gps_fix_type", [5, 3], {"speed": 5}),
    ],
)
def test_wheels_may_reverse_but_a_gps_needs_a_fix(read, titles, values, expected):
    assert speeds(read(steady(titles, *values))) == expected


def test_columns_can_name_the_speeds(read):
    text = steady("a,b", 36, 10)
    log = read(text, columns="t,gyro,accel,speed:km/h,airspeed:knots")
    assert speeds(log) == pytest.approx({"speed": 10, "airspeed": 10 * KNOT}, rel=1e-5)
    with pytest.raises(HebbfuseError, match='"rpm" is not a unit of speed'):
        read(text, columns="t,gyro,accel,speed:rpm")


def test_a_speed_is_held_until_it_is_invalid_or_stale(read):
    log = read(gps_text())
    assert_speed(log, "speed")
    assert any(line.startswith("speed") and "5.1 to 10.9 m/s, known in 7" in line for line in describe(log))


def test_arrays_follow_the_same_rule():
    log = from_arrays(TRUTH.gyro, TRUTH.accel, t_s=TRUTH.t_s, extras={"gps_speed_mph": sparse(-1) / MPH})
    assert_speed(log, "speed")
    assert not log.notes


def test_a_sample_between_gyro_rows_is_carried_but_not_across_a_gap(read):
    rows = ["0,,,,,,,1", "10,1,1,1,1,1,1,", "15,,,,,,,2", "20,1,1,1,1,1,1,", "25,,,,,,,3", "9000,1,1,1,1,1,1,"]
    log = read("\n".join([f"{SEVEN},speed".replace("t", "t (ms)", 1), *rows, ""]))
    np.testing.assert_array_equal(log.extras["speed"], [1, 2, np.nan])


@pytest.mark.parametrize("cut", [120, 300, 500, 600])
def test_no_row_depends_on_a_later_one_or_on_the_block_size(tmp_path, read, monkeypatch, cut):
    whole = read(gps_text()).extras["speed"]
    (tmp_path / "start.csv").write_text("".join(gps_text().splitlines(keepends=True)[: 1 + cut]))
    monkeypatch.setattr(line_reader, "BLOCK_BYTES", 1500)
    chunks = list(stream_log(tmp_path / "start.csv"))
    assert len(chunks) > 2
    np.testing.assert_array_equal(join(chunks).extras["speed"], whole[:cut])


def test_convert_writes_the_unit_and_keeps_what_is_unknown(tmp_path, read):
    log = read(gps_text())
    assert main(["convert", str(tmp_path / "log.csv"), "-o", str(tmp_path / "own.csv")]) == 0
    assert ",speed (m/s)\n" in (tmp_path / "own.csv").read_text()
    np.testing.assert_array_equal(read_log(tmp_path / "own.csv").extras["speed"], log.extras["speed"])


def test_a_log_stored_by_the_first_release_keeps_every_column(read):
    stored = {"speed": -1, "wheel_speed": 2, "ground_speed": 3, "speed_kmh": 4, "ias": 5, "airspeed": 6}
    log = read("# hebbfuse_log: 1\n" + steady(",".join(stored), *stored.values()))
    assert {name: values[0] for name, values in log.extras.items()} == stored


def test_a_speed_added_to_a_recording_is_read_as_in_any_table(read):
    assert_speed(read("# hebbfuse_log: 1\n" + gps_text()), "speed")


def test_a_speed_is_not_offered_as_the_driver_of_a_compass_offset(read):
    assert list(extra_channels([read(steady("speed,airspeed,current", 1, 2, 3))])) == ["current"]


def test_phone_apps_location_tables(tmp_path):
    rows = list(SAMPLES)
    times = 1.7e18 + TRUTH.t_s[rows] * 1e9, TRUTH.t_s[rows]
    location = table("time,seconds_elapsed,speedAccuracy,speed", *times, np.ones(len(rows)), sparse(-1)[rows])
    for app, tables in {
        "sensor_logger": files.sensor_logger(TRUTH) | {"Location.csv": location},
        "phyphox": files.phyphox(TRUTH) | files.phyphox_location(TRUTH),
    }.items():
        assert_speed(read_log(files.write_folder(tmp_path / app, tables)), "speed")


def folder_with(folder, tables, **options):
    imu = {"imu.csv": table(SEVEN, TRUTH.t_s, TRUTH.gyro, TRUTH.accel)}
    slow = {name: table("t,speed", np.arange(10, 16), np.full(6, value)) for name, value in tables.items()}
    return read_log(files.write_folder(folder, imu | slow), **options)


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        ({"gps.csv": 1}, {"speed": 1}),
        ({"gps.csv": 1, "wheels.csv": 2, "pitot.csv": 3}, {"speed": 2, "airspeed": 3}),
        ({"gps.csv": 1, "wheels.csv": 0}, {"speed": 1}),
        ({"motor.csv": 1, "wind.csv": 2, "ground_truth.csv": 3, "airspeed_1.csv": 4}, {"airspeed": 4}),
    ],
)
def test_a_files_name_says_whose_speed_it_holds_and_a_slow_table_has_the_gyros_clock(tmp_path, tables, expected):
    assert speeds(folder_with(tmp_path, tables)) == expected


def test_a_table_of_speeds_that_cannot_be_timed_costs_only_the_speed(tmp_path):
    log = folder_with(tmp_path, {"gps.csv": 1}, rate_hz=100)
    assert not log.extras
    assert "--rate cannot time them" in log.notes[0]
    (tmp_path / "gps.csv").write_text(table("t,speed", np.arange(16, 10, -1), np.ones(6)))
    assert "left out the speed of gps.csv: time runs backwards" in read_log(tmp_path).notes[0]
