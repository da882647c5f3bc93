"""A MAVLink client on a free loopback port, and what it should make of an attitude."""

import socket

import numpy as np
from pymavlink.dialects.v20 import common

from hebbfuse.core import frames, rotations
from hebbfuse.core.alignment import HALF_ROLL


def parse(data):
    """Damage raises."""
    return common.MAVLink(None).parse_buffer(data) or []


def of_type(messages, name):
    return [message for message in messages if message.get_type() == name]


class GroundStation:
    def __init__(self):
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        self.socket.bind(("127.0.0.1", 0))
        self.address = f"udpout:127.0.0.1:{self.socket.getsockname()[1]}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def messages(self, quiet_s=0.02):
        """All that arrive until there is a pause."""
        self.socket.settimeout(quiet_s)
        data = b""
        try:
            while True:
                data += self.socket.recv(300)
        except TimeoutError:
            return parse(data)


def assert_shows(message, quaternion, frame, rate_rad_s, z_up):
    """That an ATTITUDE or ATTITUDE_QUATERNION is this attitude, in MAVLink's frames."""
    wanted = frames.from_enu(frames.to_enu(np.array(quaternion, float), frame), "ned")
    if z_up:
        wanted = rotations.multiply(wanted, HALF_ROLL)
    rates = [message.rollspeed, message.pitchspeed, message.yawspeed]
    assert np.allclose(rates, np.multiply(rate_rad_s, [1, -1, -1] if z_up else 1), rtol=0, atol=1e-5)
    if message.get_type() == "ATTITUDE_QUATERNION":
        sent = np.array([message.q1, message.q2, message.q3, message.q4])
        assert min(np.abs(sent - wanted).max(), np.abs(sent + wanted).max()) < 2e-4
    else:
        wanted_deg = frames.euler_deg(wanted)
        error_deg = (np.degrees([message.roll, message.pitch, message.yaw]) - wanted_deg + 180) % 360 - 180
        assert np.abs(error_deg).max() * np.cos(np.radians(wanted_deg[1])) < 0.05
        assert max(abs(message.roll), abs(message.yaw)) < np.pi + 1e-3
