"""The readers on files as people have them."""

import numpy as np
import pytest
import vqf
from scipy.spatial.transform import Rotation

from hebbfuse.core.checks import check_learnable, usual_step_s
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Units
from hebbfuse.logs import from_arrays, read_log
from hebbfuse.logs.formats.dataflash import read_records
from support import autopilot, log_files

pytestmark = pytest.mark.full


@pytest.fixture
def logs(shared):
    return shared / "data" / "logs"


@pytest.mark.parametrize("name", autopilot.FLIGHTS)
def test_an_independent_filter_finds_the_autopilots_tilt_in_what_was_read(logs, name):
    log = read_log(logs / name)
    gyro, accel = log.gyro * log.units.gyro_rad_s, log.accel * log.units.accel_m_s2
    to_z_up = vqf.VQF(usual_step_s(log.t_s)).updateBatch(gyro, accel)["quat6D"]
    to_ned = Rotation.from_euler("x", np.pi) * Rotation.from_quat(to_z_up, scalar_first=True)
    assert np.median(autopilot.tilt_differences_deg(logs / name, log.t_s, to_ned.as_quat(scalar_first=True))) < 3


@pytest.mark.parametrize("name", ["copter3.3.bin", "copter4.5_112A.BIN"])
def test_dataflash_records_are_those_that_pymavlink_reads(logs, name):
    path = logs / "ardupilot" / name
    for kind, fields in read_records(path, "IMU|MAG|BAT|CURR|CTUN", []).items():
        records = autopilot.dataflash_records(path, kind)
        for column, values in fields.items():
            np.testing.assert_allclose(values, [record[column] for record in records], rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "tops"),
    [
        ("ardupilot/copter3.3.bin", {"speed": 12.2}),  # its GPS records are timed by the GPS week
        ("ardupilot/copter4.5_112A.BIN", {"speed": 4.914}),
        ("blackbox/LOG00037.BFL", {"speed": 2.66}),
        ("px4/still_6s.ulg", {"speed": 0.275, "airspeed": -1.144}),
        ("px4/hover_v1.16.ulg", {}),  # a GPS with no fix
    ],
)
def test_speeds_are_those_of_the_sensors(logs, name, tops):
    extras = read_log(logs / name).extras
    found = {name: np.nanmax(values) for name, values in extras.items() if "speed" in name}
    assert found == pytest.approx(tops, rel=0.001)


def test_a_copter_with_no_pitot_tube_has_no_airspeed(logs):
    extras = read_log(logs / "ardupilot/telemetry_3Hz.tlog").extras
    assert [name for name in extras if "speed" in name] == ["speed"]


def test_no_real_recording_is_taken_for_one_without_gravity(shared):
    from scipy.io import loadmat

    scored = shared / "data" / "scored"
    for path in scored.glob("*/*/*.csv.gz"):
        check_learnable(read_log(path))
    for path in scored.glob("*/*/*.mat"):
        trial = loadmat(path, squeeze_me=True, variable_names=["imu_gyr", "imu_acc", "sampling_rate"])
        for units in (Units(), Units(1, 1)):
            check_learnable(
                from_arrays(trial["imu_gyr"], trial["imu_acc"], rate_hz=trial["sampling_rate"], units=units)
            )


@pytest.mark.parametrize("name", ["xio.csv", "euroc_imu.csv", "xsens.txt"])
def test_text_samples_read_the_same_when_saved_another_way(logs, tmp_path, name):
    text = (logs / "text" / name).read_text()
    clean, separator = read_log(logs / "text" / name), "\t" if "\t" in text else ","
    for variant in (
        text.replace(separator, ";").replace(".", ","),
        text.replace(separator, "\t").upper(),
        "\ufeffMy recording\n\n" + text.replace("\n", "\r\n\r\n"),
        text.replace("\n", "\r").replace(separator, separator + " "),
    ):
        (tmp_path / name).write_bytes(variant.encode())
        log = read_log(tmp_path / name)
        assert log.units == clean.units
        for channel in ("t_s", "gyro", "accel", "mag"):
            np.testing.assert_array_equal(getattr(log, channel), getattr(clean, channel))


@pytest.mark.parametrize(
    "name",
    ["px4/old_layout.ulg", "ardupilot/copter3.3.bin", "blackbox/LOG00037.BFL", "ros/ardrone.bag", "text/xio.csv"],
)
def test_a_cut_file_gives_the_start_of_the_whole_and_a_damaged_one_a_sound_log(logs, tmp_path, name):
    content, whole = (logs / name).read_bytes(), read_log(logs / name)
    path = tmp_path / "log"
    path.write_bytes(content[: len(content) * 3 // 5])
    start = read_log(path)
    assert len(start) > len(whole) / 3
    assert np.array_equal(start.gyro[:-1], whole.gyro[: len(start) - 1])
    sound = 0
    for seed in range(8):
        path.write_bytes(log_files.damaged(content, seed))
        try:
            log = read_log(path)
        except HebbfuseError:
            continue
        log_files.assert_sound(log)
        sound += 1
    assert sound
