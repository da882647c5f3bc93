"""A board's attitudes, sent on to a ground station as MAVLink 2. Nothing is ever read from the station."""

import math
import re
import socket
import threading
import time
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Self

from hebbfuse.board.info import Info
from hebbfuse.board.telemetry import Telemetry
from hebbfuse.core.errors import HebbfuseError, require
from hebbfuse_firmware import mavlink_fields as at
from hebbfuse_protocol.output import NO_IMU, STATUS

STATUS_S = at.STATUS_MS / 1000
WATCH_S = 0.05
LATE_S = 1.0  # an attitude that is so long overdue means that the board is lost
FAREWELL_S = 2.0  # of reporting that, before the silence which a ground station shows as a lost link
UNKNOWN_VOLTAGE = 0xFFFF


class _Station:
    """pymavlink's own connections would also open files and run programs, and on Windows take the station's port."""

    def __init__(self, address: str) -> None:
        found = re.fullmatch(r"udpout:([\w.-]+):(\d{1,5})", address.strip(), re.ASCII | re.IGNORECASE)
        if not found or not 0 < int(found[2]) <= 0xFFFF:
            raise HebbfuseError(
                f"a MAVLink address is udpout:HOST:PORT, such as udpout:127.0.0.1:14550, not {address!r}"
            )
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.setblocking(False)
        try:
            self.socket.connect((found[1], int(found[2])))
        except (OSError, UnicodeError) as error:
            self.socket.close()
            raise HebbfuseError(
                f"cannot send MAVLink to {found[1]} ({error}); give the ground station's name or IPv4 address"
            ) from error

    def write(self, packet: bytes) -> None:
        with suppress(OSError):  # it may start listening later
            self.socket.send(packet)


class MavlinkBridge:
    """Sends each attitude that it is given, and by itself a heartbeat and the sensors' health.

    Args:
        address: "udpout:HOST:PORT".
        rate_hz: at which attitudes are to be expected, if that is below a few a second.
    """

    def __init__(self, address: str, rate_hz: float | None = None) -> None:
        self._dialect = require("pymavlink.dialects.v20.common", "mavlink")
        self._station = _Station(address)
        self._mav = self._dialect.MAVLink(self._station, at.SYSTEM_ID, at.COMPONENT_ID)
        self._patience_s = LATE_S + (1 / rate_hz if rate_hz and rate_hz > 0 else 0.0)
        self._ned = self._inverted = False
        self._words, self._fields = array("i"), array("i", [0] * at.FIELD_WORDS)
        self._told = array("i")
        self._heard_s = self._told_s = -math.inf
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        self._watcher.join()
        self._station.socket.close()

    def meet(self, info: Info) -> None:
        """Learn how a board's axes lie. Call it before the first attitude, and whenever the board comes back."""
        self._ned, self._inverted = info.frame == "ned", bool(info.label.get("inverted"))

    def relay(self, attitudes: Iterable[Telemetry]) -> Iterator[Telemetry]:
        """Send each attitude as it passes."""
        for attitude in attitudes:
            self.send(attitude)
            yield attitude

    def send(self, attitude: Telemetry) -> None:
        """Send one attitude, whatever its frame."""
        with self._lock:
            self._words, self._heard_s = array("i", attitude.words), time.monotonic()
            self._update()
            values = [word / at.ONE for word in self._fields[: at.PRESENT]]
            angles, quaternion, rates = values[: at.QUATERNION], values[at.QUATERNION : at.RATES], values[at.RATES :]
            time_ms = round(attitude.t_s * 1e6) // 1000 & 0xFFFFFFFF
            self._mav.attitude_send(time_ms, *angles, *rates)
            self._mav.attitude_quaternion_send(time_ms, *quaternion, *rates)

    def _watch(self) -> None:
        while not self._closed.wait(WATCH_S):
            with self._lock:
                overdue_s = time.monotonic() - self._heard_s - self._patience_s
                if overdue_s < FAREWELL_S:
                    if overdue_s > 0:
                        self._words[STATUS] |= NO_IMU
                    self._update()

    def _update(self) -> None:
        """Convert the latest words, and report the health if that is due or has changed."""
        fields, mav, dialect = self._fields, self._mav, self._dialect
        at.convert(fields, self._words, self._ned, self._inverted)  # type: ignore[arg-type]
        if fields[at.PRESENT :] == self._told and time.monotonic() - self._told_s < STATUS_S:
            return
        self._told, self._told_s = fields[at.PRESENT :], time.monotonic()
        present = fields[at.PRESENT]
        mav.heartbeat_send(dialect.MAV_TYPE_GENERIC, dialect.MAV_AUTOPILOT_GENERIC, 0, 0, fields[at.STATE])
        mav.sys_status_send(present, present, fields[at.HEALTHY], 0, UNKNOWN_VOLTAGE, -1, -1, 0, 0, 0, 0, 0, 0)
        mav.param_value_send(at.PARAMETER, 1.0, dialect.MAV_PARAM_TYPE_REAL32, 1, 0)
