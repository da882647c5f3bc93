"""The board's MAVLink packets against pymavlink's, and their machine code on every architecture."""

from array import array
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymavlink.dialects.v20 import common

from hebbfuse.model.image import blank_image
from hebbfuse.toolchain.build import ARCHITECTURES
from hebbfuse_firmware import framing, mavlink_packets
from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel import vehicle
from hebbfuse_protocol import layout, output, record, wire
from hebbfuse_protocol.words import zeros
from support.cores.firmware import Firmware
from support.ground_station import assert_shows, of_type, parse

PART = st.integers(-100, 100) | st.sampled_from([0, 100])
QUATERNION = st.tuples(PART, PART, PART, PART).filter(any)
RATE = st.integers(-(2**22), 2**22) | st.integers(-2, 2)


class Sender:
    def __init__(self, compose=mavlink_packets.compose, period_ms=50):
        self.compose, self.state = compose, zeros(mavlink_packets.SENDER_WORDS)
        self.image, self.words = array("i", blank_image()), zeros(output.OUTPUT_WORDS)
        self.schedule = zeros(framing.SCHEDULE_WORDS)
        self.state[mavlink_packets.PERIOD_MS] = period_ms
        self.turn((1, 0, 0, 0))

    def turn(self, quaternion):
        """The kernel writes the Euler angles."""
        self.words[:4] = array(
            "i", np.rint(output.QUATERNION_ONE / np.linalg.norm(quaternion) * np.array(quaternion)).astype(int)
        )
        vehicle.report(zeros(at.STATE_WORDS), self.image, zeros(record.RECORD_WORDS), self.words)

    def at(self, now_ms, samples=1):
        self.schedule[wire.INDEX] += samples
        packets = bytearray(mavlink_packets.BURST_BYTES)
        size = self.compose(packets, self.state, self.words, self.image, self.schedule, now_ms & framing.TICKS_MASK)
        return bytes(packets[:size])


@settings(max_examples=60)
@given(QUATERNION, st.tuples(RATE, RATE, RATE), st.booleans(), st.booleans(), st.booleans(), st.integers(0, 2**24))
def test_any_attitude_gives_pymavlinks_own_bytes_in_mavlinks_frames(quaternion, rates, ned, inverted, aligned, seconds):
    sender = Sender()
    sender.image[layout.FRAME], sender.state[mavlink_packets.INVERTED] = ned, inverted
    sender.schedule[wire.SECONDS], sender.schedule[wire.MICROS], sender.schedule[framing.LOAD] = seconds, 999_999, 312
    sender.turn(quaternion)
    sender.words[output.RATE : output.RATE + 3] = array("i", rates)
    sender.words[output.STATUS] = output.ALIGNED if aligned else 0
    data = sender.at(1000)
    heartbeat, status, parameter, *attitudes = messages = parse(data)
    for message in attitudes:
        assert message.time_boot_ms == (1000 * seconds + 999) % 2**32
        z_up = ned == (inverted and not aligned)
        assert_shows(message, quaternion, "enu", np.divide(rates, output.RATE_ONE), z_up)
    assert (heartbeat.type, heartbeat.autopilot) == (common.MAV_TYPE_GENERIC, common.MAV_AUTOPILOT_GENERIC)
    assert (heartbeat.base_mode, heartbeat.system_status, heartbeat.mavlink_version) == (0, common.MAV_STATE_STANDBY, 3)
    assert (status.load, status.voltage_battery, status.current_battery, status.battery_remaining) == (
        312,
        65535,
        -1,
        -1,
    )
    assert (parameter.param_id, parameter.param_value, parameter.param_type) == (
        "HEBBFUSE",
        1,
        common.MAV_PARAM_TYPE_REAL32,
    )
    assert (parameter.param_index, parameter.param_count, len(attitudes)) == (0, 1, 2)
    mav = common.MAVLink(None, 1, common.MAV_COMP_ID_AUTOPILOT1)
    assert data == b"".join(message.pack(mav) for mav.seq, message in enumerate(messages))


def test_the_rates_hold_across_a_tick_wrap_and_a_stale_attitude_is_not_sent():
    sender, start_ms = Sender(), framing.TICKS_MASK - 1500
    messages = parse(b"".join(sender.at(start_ms + ms) for ms in range(0, 7000, 7)))
    counts = Counter(message.get_type() for message in messages)
    assert (counts["HEARTBEAT"], counts["ATTITUDE"]) == (7, 140)
    assert [message.get_seq() for message in messages] == [i % 256 for i in range(len(messages))]
    sender.at(start_ms + 7050)
    assert not sender.at(start_ms + 7100, samples=0)
    sender.words[output.STATUS] |= output.NO_IMU
    silent = parse(sender.at(start_ms + 7150))
    assert not of_type(silent, "ATTITUDE") and not of_type(silent, "SYS_STATUS")[0].onboard_control_sensors_health
    sender.words[:] = zeros(output.OUTPUT_WORDS)  # as after a flash
    assert not of_type(parse(sender.at(start_ms + 7200)), "ATTITUDE")


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_machine_code_agrees_with_its_source(arch):
    firmware, rng = Firmware(arch), np.random.default_rng(0)
    senders = Sender(), Sender(firmware.load(mavlink_packets.__name__)["compose"])
    for step in range(12):
        quaternion, rates = rng.normal(size=4), array("i", rng.integers(-(2**22), 2**22, 3) >> 2 * step)
        for sender in senders:
            sender.image[layout.FRAME], sender.state[mavlink_packets.INVERTED] = step & 1, step >> 1 & 1
            sender.turn(quaternion)
            sender.words[output.RATE : output.RATE + 3], sender.words[output.STATUS] = rates, 1 << step
            sender.schedule[wire.SECONDS] = 5**step
        assert senders[0].at(40 * step) == senders[1].at(40 * step) and senders[0].state == senders[1].state
    assert firmware.never_called(mavlink_packets.__name__) == []
