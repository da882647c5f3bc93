import json
import time
from array import array
from types import SimpleNamespace

import pytest
from pymavlink.dialects.v20 import common as mav

from hebbfuse.board import mavlink_bridge
from hebbfuse.board.mavlink_bridge import MavlinkBridge
from hebbfuse.commands.cli import main
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.sim.scene import Chips, Playback
from hebbfuse_firmware.estimator import Estimator
from hebbfuse_protocol import output
from support.boards import SENSORS, command, connected, flight, model, save_alignment
from support.ground_station import GroundStation, assert_shows, of_type

GYRO, ACCEL, MAG = (getattr(mav, "MAV_SYS_STATUS_SENSOR_3D_" + name) for name in ("GYRO", "ACCEL", "MAG"))
READY = mav.MAV_SYS_STATUS_AHRS | mav.MAV_SYS_STATUS_PREARM_CHECK
EVERYTHING = GYRO | ACCEL | MAG | READY


def attitude(status=0, tilt_sd=0):
    words = [0] * output.OUTPUT_WORDS
    words[0], words[output.STATUS], words[output.TILT_SD] = output.QUATERNION_ONE, status, tilt_sd
    return SimpleNamespace(words=words, t_s=1.0)


@pytest.mark.parametrize(
    ("number", "aligned", "frame", "z_up"),
    [
        (0, False, "enu", True),
        (1, False, "nwu", True),
        (1, True, "ned", False),
        (2, True, "enu", True),
        (1, True, "enu", True),
        (2, True, "ned", False),
    ],
)
def test_a_client_gets_what_monitor_prints(number, aligned, frame, z_up, tmp_path, capsys):
    if aligned:
        save_alignment(tmp_path)
    with connected(Chips(flight(), lockstep=True), tmp_path) as (virtual, board), GroundStation() as station:
        if number:
            board.flash(model(number, SENSORS), frame=model(number).frame)
        board.close()
        words = ["--json", "--count", "12", "--rate", "25", "--frame", frame, "--mavlink", station.address]
        assert not main(["monitor", "--port", virtual.port, *words])
        messages = station.messages()
    records = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert len(records) == 12 and messages[0].get_type() == "HEARTBEAT"
    assert {(message.get_srcSystem(), message.get_srcComponent()) for message in messages} == {(1, 1)}
    for name in ("ATTITUDE", "ATTITUDE_QUATERNION"):
        for record, message in zip(records, of_type(messages, name), strict=True):
            assert 0 <= record["t"] * 1000 - message.time_boot_ms + 1e-6 < 1
            assert_shows(message, [record["q" + part] for part in "wxyz"], frame, record["rate_rad_s"], z_up)


@pytest.mark.parametrize(("ned", "z"), [(0, 1), (0, -1), (1, 1), (1, -1)])
def test_a_board_that_lies_as_it_was_learned_is_level(ned, z):
    estimator = Estimator(array("i", model(ned).image))
    estimator.update(5000, 0, 0, 0, 0, 0, 2048 * z)
    with GroundStation() as station, MavlinkBridge(station.address) as bridge:
        bridge.meet(SimpleNamespace(frame="ned" if ned else "enu", label={"inverted": (z > 0) == ned}))
        bridge.send(SimpleNamespace(words=estimator.output, t_s=0))
        angles, quaternion = station.messages()[-2:]
    assert max(abs(angles.roll), abs(angles.pitch), abs(quaternion.q2), abs(quaternion.q3)) < 1e-3


@pytest.mark.parametrize(
    ("status", "tilt_sd", "absent", "unwell", "state"),
    [
        (output.AT_REST | output.BLANK_MODEL, 0, 0, 0, mav.MAV_STATE_STANDBY),
        (output.STARTING, 0, 0, READY, mav.MAV_STATE_CALIBRATING),
        (output.NO_COMPASS, 0, MAG, 0, mav.MAV_STATE_STANDBY),
        (output.MAG_DISTURBED, 0, 0, MAG, mav.MAV_STATE_STANDBY),
        (output.MAG_DEAD | output.NO_COMPASS, 0, 0, MAG | READY, mav.MAV_STATE_CRITICAL),
        (output.GYRO_CLIPPED, 0, 0, GYRO | READY, mav.MAV_STATE_CRITICAL),
        (output.ACCEL_DEAD, 0, 0, ACCEL | READY, mav.MAV_STATE_CRITICAL),
        (output.PASSED_OVER, 0, 0, READY, mav.MAV_STATE_CRITICAL),
        (0, output.READY_SD, 0, READY, mav.MAV_STATE_CRITICAL),
        (output.NO_IMU | output.STARTING, 0, 0, EVERYTHING, mav.MAV_STATE_CRITICAL),
    ],
)
def test_a_change_of_health_is_told_at_once(status, tilt_sd, absent, unwell, state):
    with GroundStation() as station, MavlinkBridge(station.address) as bridge:
        bridge.send(attitude())
        bridge.send(attitude(status, tilt_sd))
        messages = station.messages()
    health = of_type(messages, "SYS_STATUS")[-1]
    assert health.onboard_control_sensors_present == health.onboard_control_sensors_enabled == EVERYTHING - absent
    assert health.onboard_control_sensors_health == EVERYTHING - absent - unwell
    assert of_type(messages, "HEARTBEAT")[-1].system_status == state


def test_a_lost_board_is_reported_and_then_the_bridge_falls_silent(monkeypatch):
    for name, seconds in (("LATE_S", 0.1), ("FAREWELL_S", 0.3), ("STATUS_S", 0.05), ("WATCH_S", 0.01)):
        monkeypatch.setattr(mavlink_bridge, name, seconds)
    with GroundStation() as station, MavlinkBridge(station.address) as bridge:
        bridge.send(attitude())
        assert not of_type(station.messages(0.3), "SYS_STATUS")[-1].onboard_control_sensors_health
        bridge.send(attitude())
        assert of_type(station.messages(), "SYS_STATUS")[0].onboard_control_sensors_health == EVERYTHING


def test_a_station_that_is_not_listening_is_no_error():
    with GroundStation() as station, MavlinkBridge(station.address) as bridge:
        station.socket.connect(station.socket.getsockname())  # it keeps the port, but refuses anyone else
        for _ in range(3):
            bridge.send(attitude())
        assert not station.messages()


@pytest.mark.parametrize("address", ["", "log.tlog", "a/bin/b.elf", "udpout:127.0.0.1", "udpout:127.0.0.1:70000"])
def test_a_bad_address_is_refused(address):
    with pytest.raises(HebbfuseError, match="udpout:HOST:PORT"):
        MavlinkBridge(address)


@pytest.mark.full
def test_playback_keeps_its_pace_for_a_ground_station():
    with connected(Playback(flight().log)) as (virtual, board), GroundStation() as station:
        board.close()
        start_s = time.monotonic()
        command("monitor", "--port", virtual.port, "--count", 21, "--rate", 5, "--mavlink", station.address)
        assert time.monotonic() - start_s > 3.9 and len(of_type(station.messages(), "ATTITUDE")) == 21
