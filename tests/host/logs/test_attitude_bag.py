"""Attitudes as a ROS 2 bag, read back through rosbags' own deserialiser."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from hebbfuse import SI, HebbfuseError, Log, Model, read_log, replay, simulate, write_attitude, write_log
from hebbfuse.commands.cli import main
from hebbfuse.sim.flight_flaws import BADLY_BUILT
from hebbfuse_protocol.output import ACCEL_DEAD, GYRO_DEAD
from support.installs import V1

G = 9.80665
ROWS = 300
# Level, with x to the north and z down, as an autopilot rests.
Z_DOWN = Log(
    np.arange(ROWS) / 100,
    np.zeros((ROWS, 3)),
    np.tile([0, 0, -G], (ROWS, 1)),
    np.tile([20.0, 0, 40], (ROWS, 1)),
    units=SI,
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def resting():
    return replay(Model.blank(), Z_DOWN, motion=True)


def read(path="out.mcap"):
    with AnyReader([Path(path)]) as reader:
        (topic,) = reader.connections
        assert (topic.topic, topic.msgtype) == ("/imu/data", "sensor_msgs/msg/Imu")
        times_ns, raws = zip(*((time_ns, raw) for _, time_ns, raw in reader.messages()), strict=True)
        messages = [reader.deserialize(raw, topic.msgtype) for raw in raws]
        assert bytes(reader.typestore.serialize_cdr(messages[0], topic.msgtype)) == raws[0]
    assert [each.header.stamp.sec * 10**9 + each.header.stamp.nanosec for each in messages] == list(times_ns)
    found = SimpleNamespace(stamps_ns=np.array(times_ns), frame_id=messages[0].header.frame_id)
    for short, name, axes in (
        ("turn", "orientation", "xyzw"),
        ("rate", "angular_velocity", "xyz"),
        ("force", "linear_acceleration", "xyz"),
    ):
        vars(found)[short] = np.array([[getattr(getattr(each, name), axis) for axis in axes] for each in messages])
        vars(found)[f"{short}_covariance"] = np.array([getattr(each, f"{name}_covariance") for each in messages])
    found.turn = Rotation.from_quat(found.turn)
    return found


def test_both_commands_give_the_simulated_truth_from_raw_counts():
    flight = simulate("tumble", BADLY_BUILT, seconds=30, rate_hz=100)
    write_log(flight.log, "log.csv")
    assert main(["learn", "log.csv", "-o", "model.hfm", "--frame", "ned"]) == 0
    truth = Rotation.from_quat(flight.attitude, scalar_first=True)
    rate = (truth[:-1].inv() * truth[1:]).as_rotvec() * 100
    force = truth.inv().apply(flight.acceleration_m_s2 + np.array([0, 0, G]))
    noise = Model.load("model.hfm").calibration.gyro.noise
    for command in ("replay", "smooth"):
        assert main([command, "model.hfm", "log.csv", "-o", "out.mcap"]) == 0
        found = read()
        assert found.frame_id == "imu_link"
        assert np.degrees(np.median((found.turn * truth.inv()).magnitude())) < 3
        assert np.std(found.rate[1:] - rate) < 0.05 * np.std(rate)
        assert np.sqrt(np.mean((found.force - force) ** 2)) < 0.3
        assert noise > 0 and found.rate_covariance[-1] == pytest.approx(np.eye(3).ravel() * noise**2)
    assert sorted(path.name for path in Path().iterdir()) == ["log.csv", "model.hfm", "out.mcap"]


@pytest.mark.parametrize("frame", ["enu", "ned", "nwu"])
@pytest.mark.parametrize(
    ("options", "frame_id", "x", "z"),
    [
        ({}, "imu_link", (0, 1, 0), -1),
        ({"zero_heading": True}, "imu_link", (1, 0, 0), -1),
        ({"nose": "x", "up": "-z"}, "base_link", (0, 1, 0), 1),
        ({"nose": "-y", "up": "-z"}, "base_link", (-1, 0, 0), 1),
        ({"nose": "-y", "up": "-z", "zero_heading": True}, "base_link", (1, 0, 0), 1),
    ],
)
def test_the_world_is_enu_and_a_vehicle_forward_left_up(frame, options, frame_id, x, z):
    write_attitude("out.mcap", replay(Model.blank(), Z_DOWN, frame, motion=True, **options).rows(slice(-1, None)))
    found = read()
    assert found.frame_id == frame_id
    np.testing.assert_allclose(found.turn[0].apply([(1, 0, 0), (0, 0, 1)]), [x, (0, 0, z)], atol=5e-3)
    np.testing.assert_allclose(found.force[0], (0, 0, z * G), atol=0.02)


def test_covariances_say_what_is_known():
    attitude = replay(Model.blank(), replace(Z_DOWN, mag=None), motion=True).rows(slice(-3, None))
    write_attitude("out.mcap", replace(attitude, status=np.array([0, GYRO_DEAD, ACCEL_DEAD], np.int32)))
    found = read()
    turn = found.turn_covariance[0].reshape(3, 3)
    assert np.degrees(np.sqrt(turn[0, 0] + turn[1, 1])) == pytest.approx(attitude.tilt_sd_deg[0])
    assert turn[2, 2] == pytest.approx(np.pi**2 / 3, rel=0.01) and np.count_nonzero(turn) == 3
    assert found.rate_covariance.sum(axis=1).tolist() == found.rate_covariance[:, 0].tolist() == [0, -1, 0]
    assert found.force_covariance[:, 0].tolist() == [0, 0, -1]
    write_attitude("out.mcap", replay(Model.blank(), Z_DOWN))
    found = read()
    assert set(found.rate_covariance[:, 0]) == set(found.force_covariance[:, 0]) == {-1}


@pytest.mark.parametrize(
    ("start_s", "first_ns", "remarks"),
    [(0, 0, 0), (-2.25, 750_000_000, 1), (1_800_000_000.5, 1_800_000_000_500_000_000, 0), (3.9e9 + 0.5, 5 * 10**8, 1)],
)
def test_stamps(resting, start_s, first_ns, remarks):
    attitude, said = replace(resting, t_s=resting.t_s + start_s), []
    assert (
        write_attitude("out.mcap", [attitude.rows(slice(7)), attitude.rows(slice(7, None))], remark=said.append) == ROWS
    )
    stamps_ns = read().stamps_ns
    assert stamps_ns[0] > 0 and len(said) == remarks
    np.testing.assert_allclose(stamps_ns - first_ns, np.arange(ROWS) * 10**7, rtol=0, atol=300)


def test_a_failure_leaves_the_old_file_and_nothing_else(resting):
    Path("out.mcap").write_text("old")
    with pytest.raises(HebbfuseError, match="ROS stamp"):
        write_attitude("out.mcap", [resting, replace(resting, t_s=resting.t_s + 3e9)])
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out.mcap", "old")]


def test_a_stored_model_gives_a_bag_that_reads_as_a_log():
    assert main(["replay", str(V1 / "quad.model"), str(V1 / "log.csv"), "-o", "OUT.MCAP"]) == 0
    assert len(read_log("OUT.MCAP")) == len(read_log(V1 / "log.csv"))


@pytest.mark.parametrize("command", ["replay absent.hfm", "smooth", "convert"])
@pytest.mark.parametrize("ending", [".bag", ".DB3", ".json", ".Parquet", ".xlsx", ".ulg", ".BIN", ".mcap.gz"])
def test_another_format_is_refused_before_any_input_is_read(command, ending, capsys):
    assert main([*command.split(), "absent.csv", "-o", f"out{ending}"]) == 1
    assert f"cannot be written as {ending};" in capsys.readouterr().err
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", ["out", "out.txt", "out.log", "run.2", "out.bag.csv", "out.CSV"])
def test_other_names_give_csv(resting, name):
    write_attitude(name, resting)
    assert Path(name).read_text().startswith("t,qw,")
