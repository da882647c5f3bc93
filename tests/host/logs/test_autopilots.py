"""What an autopilot's log says beyond its samples: the place, what was calibrated, and which compass to trust."""

import numpy as np
import pytest

from hebbfuse.core.log import Place
from hebbfuse.logs import read_log
from support import log_files as files
from support.log_files import assert_reads_as

TRUTH = files.motion(200)
T_US = np.array(TRUTH.t_us)
IMU = {"gyro", "accel"}
ALL = IMU | {"mag"}

pytestmark = pytest.mark.usefixtures("libraries")


def raw(values, rows=slice(None), **fields):
    count = len(T_US[rows])
    fields = {name: np.full(count, value) for name, value in fields.items()}
    return {"timestamp": T_US[rows], **dict(zip("xyz", values[rows].T, strict=True)), **fields}


def two_compasses(field_ga):
    """A slow topic of the autopilot's, an internal compass that reads nonsense, and an external one."""
    fifths = slice(None, None, 5)
    slow = {"timestamp": T_US[::50], "magnetometer_ga": TRUTH.mag[::50] / 100}
    return files.px4_topics(TRUTH) | {
        ("vehicle_magnetometer", 0): slow,
        ("sensor_mag", 0): raw(-TRUTH.mag / 100, fifths, device_id=11),
        ("sensor_mag", 1): raw(field_ga, fifths, device_id=22),
    }


@pytest.mark.parametrize(
    "mounting",
    [
        {"CAL_MAG0_ROT": 18},
        {"CAL_MAG0_ROT": -1, "SENS_BOARD_ROT": 18},
        {"CAL_MAG0_ROT": 100, "CAL_MAG0_ROLL": 90.0, "CAL_MAG0_YAW": 90.0},
        {"CAL_MAG0_ROT": 16, "SENS_BOARD_Z_OFF": 90.0},
    ],
)
def test_px4s_fast_raw_compass_gets_the_logs_calibration(read, mounting):
    scale = np.array([[1.1, 0, 0.2], [0, 1, 0], [0.2, 0, 1]])
    chip = TRUTH.mag[:, [1, 2, 0]] / 100 @ np.linalg.inv(scale) + [0, 0.3, 0]  # rolled 90°, then yawed 90°
    parameters = {"CAL_MAG0_ID": 22, "CAL_MAG0_PRIO": 75, "CAL_MAG1_ID": 11, "CAL_MAG1_PRIO": 50}
    parameters |= {"CAL_MAG0_XSCALE": 1.1, "CAL_MAG0_YODIAG": 0.2, "CAL_MAG0_YOFF": 0.3}
    log = read(files.ulog(two_compasses(chip), parameters | mounting))
    assert_reads_as(log, TRUTH)
    assert log.calibrated == ALL


def test_px4s_running_estimate_of_the_offset_is_taken_off_too(read):
    topics = two_compasses(TRUTH.mag / 100 + 0.04)
    topics["vehicle_magnetometer", 0]["device_id"] = np.full(4, 22)
    assert_reads_as(read(files.ulog(topics, {"CAL_MAG0_ID": 22, "CAL_MAG0_PRIO": 50})), TRUTH)


def test_early_px4_drivers_had_applied_the_offsets(read):
    parameters = {"CAL_MAG0_ID": 11, "CAL_MAG0_EN": 0, "CAL_MAG1_ID": 22, "CAL_MAG1_ROT": 4, "CAL_MAG1_XOFF": 0.5}
    assert_reads_as(read(files.ulog(two_compasses(TRUTH.mag * [-0.01, -0.01, 0.01]), parameters)), TRUTH)


@pytest.mark.parametrize("off", [{"CAL_MAG0_PRIO": 0}, {"CAL_MAG0_EN": 0}, {"SYS_HAS_MAG": 0}])
def test_a_disabled_compass_is_used_only_on_request(read, off):
    topics = files.px4_topics(TRUTH)
    del topics["vehicle_magnetometer", 0]
    content = files.ulog(topics | {("sensor_mag", 0): raw(TRUTH.mag / 100, device_id=11)}, {"CAL_MAG0_ID": 11} | off)
    log = read(content)
    assert log.mag is None
    assert log.calibrated == IMU
    assert any("--compass 1" in note for note in log.notes)
    assert_reads_as(read(content, compass=1), TRUTH)


def test_raw_topics_with_no_calibration_are_not_called_calibrated(read):
    topics = two_compasses(TRUTH.mag / 100) | {
        ("sensor_gyro", 0): raw(TRUTH.gyro),
        ("sensor_accel", 0): raw(TRUTH.accel),
    }
    topics["vehicle_magnetometer", 0]["device_id"] = np.full(4, 22)
    log = read(files.ulog(topics), imu=2)
    assert_reads_as(log, TRUTH)
    assert not log.calibrated
    assert read(files.ulog(files.px4_topics(TRUTH), {"CAL_MAG0_ID": 0})).calibrated == IMU


def test_what_the_other_formats_had_calibrated(read, tmp_path):
    assert read(files.dataflash(*files.ardupilot_records(TRUTH))).calibrated == ALL
    assert read(files.tlog(TRUTH)).calibrated == ALL
    assert read(files.blackbox(TRUTH, firmware="INAV 8.0.0 (0) MATEKF405")).calibrated == ALL
    assert read(files.blackbox(TRUTH)).calibrated == IMU
    assert not read_log(files.ros_bag(tmp_path / "bag", TRUTH, "ros1")).calibrated


@pytest.mark.parametrize(
    ("topic", "fields", "year"),
    [
        ("sensor_gps", {"latitude_deg": [9.0, -33.6], "longitude_deg": [9.0, 151.2], "fix_type": [1, 3]}, 2023),
        ("vehicle_gps_position", {"lat": [0.0, -33.6e7], "lon": [0.0, 151.2e7], "fix_type": [3, 3]}, 2023),
        ("home_position", {"lat": [9.0, -33.6], "lon": [9.0, 151.2], "valid_hpos": [0, 1]}, None),
    ],
)
def test_px4s_place(read, topic, fields, year):
    times = {"timestamp": T_US[:2], "time_utc_usec": [0, 1_700_000_000 * 10**6]}
    assert read(files.ulog(files.px4_topics(TRUTH) | {(topic, 0): times | fields})).place == Place(-34, 151, year)


@pytest.mark.parametrize("storage", ["ros1", "mcap"])
def test_a_bags_place(tmp_path, storage):
    for status, place in ((0, Place(1, 2, 2023)), (-1, None)):
        fix = {"/fix": ("NavSatFix", lambda *_, status=status: status)}
        assert read_log(files.ros_bag(tmp_path / str(status), files.motion(30), storage, speeds=fix)).place == place


@pytest.mark.parametrize(
    ("topic", "is_compass"),
    [("/old/magnetic", True), ("/rawMag", True), ("/camera/image_shift", False), ("/force_magnitude", False)],
)
def test_a_bags_vector_is_a_compass_only_on_a_topic_that_says_so(tmp_path, topic, is_compass):
    vectors = {topic: ("Vector3Stamped", lambda *_: [1.0, 2.0, 3.0])}
    log = read_log(files.ros_bag(tmp_path / "bag", TRUTH, "ros1", speeds=vectors))
    assert any(topic in note for note in log.notes) == is_compass


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("px4/still_6s.ulg", Place(63, 10, 2021)),
        ("px4/hover_v1.16.ulg", None),
        ("ardupilot/copter3.3.bin", Place(-35, 149, 2015)),
        ("ardupilot/copter4.5_112A.BIN", Place(31, -104, 2025)),
    ],
)
def test_the_places_of_real_logs(shared, name, place):
    assert read_log(shared / "data" / "logs" / name).place == place


@pytest.mark.full
@pytest.mark.parametrize(("name", "number"), [("hand_moved_v1.12", 2), ("hover_v1.16", 2), ("still_6s", 3)])
def test_a_real_raw_compass_comes_out_as_px4_calibrated_it(shared, name, number):
    theirs, ours = (read_log(shared / f"data/logs/px4/{name}.ulg", compass=each) for each in (1, number))
    fresh, rows = (np.flatnonzero(~np.isnan(log.mag[:, 0])) for log in (theirs, ours))
    between = np.column_stack([np.interp(rows, fresh, axis) for axis in theirs.mag[fresh].T])
    assert np.median(np.linalg.norm(ours.mag[rows] - between, axis=1)) < 0.015  # gauss
