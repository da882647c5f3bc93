"""A MAVLink client on a free loopback port, and what it should make of an attitude."""

import json
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
from pymavlink.dialects.v20 import common

from hebbfuse.board.connection import open_port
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


@contextmanager
def listen(uart_port):
    """Yields a list, which afterwards holds the whole packets that a UART sent meanwhile."""
    messages, chunks, stopped = [], [], threading.Event()

    def read():
        while not stopped.wait(0.02):
            chunks.append(port.read(1 << 16))

    with open_port(uart_port) as port, ThreadPoolExecutor() as pool:
        reading = pool.submit(read)
        try:
            yield messages
        finally:
            stopped.set()
        reading.result()
    data = b"".join(chunks)
    start = re.search(rb"\xfd.\x00\x00.\x01\x01", data, re.DOTALL)
    messages += parse(data[start.start() :]) if start else []


def assert_agree(printed, bridged, sent, z_up):
    """That `monitor --json`, its bridge and a UART gave the same for the samples that all three reported."""
    records = {round(record["t"] * 1e6) // 1000: record for record in map(json.loads, printed.splitlines())}
    for name in ("ATTITUDE", "ATTITUDE_QUATERNION"):
        twins = {message.time_boot_ms: message for message in of_type(bridged, name)}
        shared = [message for message in of_type(sent, name) if message.time_boot_ms in records]
        assert len(shared) >= 3
        for message in shared:
            record = records[message.time_boot_ms]
            assert message.to_dict() == twins[message.time_boot_ms].to_dict()
            assert_shows(message, [record["q" + part] for part in "wxyz"], record["frame"], record["rate_rad_s"], z_up)
