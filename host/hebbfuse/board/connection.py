"""Requests and streams over a serial port."""

import errno
import os
import random
import re
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import serial

from hebbfuse.board.messages import Decoder, Message, encode
from hebbfuse.core.errors import HebbfuseError
from hebbfuse_protocol import wire

if sys.platform == "win32":
    PORT_ERRORS: tuple[type[Exception], ...] = (OSError,)
else:
    import termios

    PORT_ERRORS = (OSError, termios.error)  # pyserial lets the second through if a device goes while it is set up

BAUD = 115200  # MicroPython's console; USB ignores it
RESEND_S = 0.25
PATIENCE_S = 4.0  # covers a flash erase, and a board that restarts when its port is opened
CREDIT_BYTES = 3072  # less than the host's serial driver holds, so the board never blocks on a host that has stopped
RENEW_S = 0.4
TAGS = 1 << 20


class LinkLost(HebbfuseError):
    """The board is unplugged or silent."""


def find_port(port: str | None = None) -> str:
    """The given port, or else the only USB serial device."""
    if port:
        return port
    from serial.tools.list_ports import comports

    found = sorted(device for device in comports() if device.vid is not None)
    if not found:
        raise LinkLost("no USB serial device is plugged in; connect the board with a data cable, or give --port")
    if len(found) > 1:
        names = ", ".join(f"{device.device} ({device.description})" for device in found)
        raise HebbfuseError(f"there are several serial devices; choose one with --port: {names}")
    return found[0].device


def is_terminal_window(name: str) -> bool:
    """Whether a pseudo-terminal's name, which the system hands out again, now belongs to somebody's shell."""
    if not re.fullmatch(r"/dev/(pts/|ttys)\d+", name):
        return False
    with suppress(*PORT_ERRORS), open(os.open(name, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)) as terminal:
        return bool(termios.tcgetattr(terminal)[1] & termios.OPOST)
    return False


def open_port(name: str, baud: int | None = None) -> serial.SerialBase:
    """Open a port for this program alone. Reads do not wait."""
    try:
        return serial.serial_for_url(name, baud or BAUD, timeout=0, write_timeout=PATIENCE_S, exclusive=True)
    except (*PORT_ERRORS, ValueError) as error:
        raise LinkLost(f"cannot open {name}: {_hindrance(error)}") from error


def _hindrance(error: Exception) -> str:
    """On Windows, pyserial gives the cause only as text, and a port in use is one to which access is denied."""
    code = getattr(error, "errno", None)
    if code in (errno.EAGAIN, errno.EBUSY) or "PermissionError" in str(error):
        return "another program has it; close Thonny, mpremote or the other hebbfuse command"
    if code == errno.EACCES:
        return "you have no permission; join the group that owns it (often dialout) and log in again"
    if code == errno.ENOENT or "FileNotFoundError" in str(error):
        return "there is no such port; check its name and the cable"
    return f"it does not work as a serial port ({error}); check its name and the cable"


def close_port(port: serial.SerialBase) -> None:
    """Release a port. RTS falls before DTR, or an ESP32 resets or enters its bootloader."""
    with suppress(OSError):
        port.rts = False
        port.dtr = False
    with suppress(*PORT_ERRORS, ValueError):  # Windows has no lock to release
        port.exclusive = False  # a child that another thread has just forked would hold the lock past the close
    port.close()


class Connection:
    """One board's port. Lost and damaged frames are made up for by asking again."""

    def __init__(self, port: serial.SerialBase, resend_s: float = RESEND_S) -> None:
        self.port = port
        self.resend_s = resend_s
        self._decoder = Decoder()
        self._tag = random.SystemRandom().randrange(TAGS)  # so that an earlier program's replies do not match

    def close(self) -> None:
        """Release the port."""
        close_port(self.port)

    def request(self, kind: int, tail: bytes = b"", **words: Any) -> Message:
        """Send a request until it is answered."""
        tag = self._next_tag()
        data = encode(kind, tail, tag=tag, **words)
        echoes = 0
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            self._write(data)
            resend = time.monotonic() + self.resend_s
            while time.monotonic() < resend:
                received = self._read(0.0005)
                echoes += received.count(data[:4])
                for message in self._decoder.feed(received):
                    if wire.DONE <= message.kind < wire.SAMPLE and message.tag == tag:
                        return message
        if echoes:
            raise LinkLost(
                f"the board on {self.port.port} is at MicroPython's prompt and not running hebbfuse; reset it, or "
                "run `hebbfuse install`"
            )
        raise LinkLost(f"no answer from hebbfuse on {self.port.port}; reset the board, or run `hebbfuse install`")

    def stream(self, streams: int, period_us: int = 0) -> Generator[list[Message], None, None]:
        """Streamed messages as they arrive, until playback ends. The board sends only while this is read."""
        stop = encode(wire.LISTEN, tag=0, streams=0, period_us=0, credit_bytes=0)
        self._write(stop)
        self.request(wire.ASK)  # whatever was meant for an earlier listener comes before this reply
        tag = self._next_tag()
        listen = encode(wire.LISTEN, tag=tag, streams=streams, period_us=period_us, credit_bytes=CREDIT_BYTES)
        used_bytes = silences = 0
        flowing, renewed = False, time.monotonic() - RENEW_S
        try:
            while True:
                data = self._read(0.002)
                messages = self._decoder.feed(data)
                batch = [message for message in messages if message.kind >= wire.SAMPLE and message.kind != wire.END]
                used_bytes, flowing = used_bytes + len(data), flowing or bool(batch)
                if used_bytes > CREDIT_BYTES // 3 or time.monotonic() - renewed >= RENEW_S:
                    self._write(bytes([wire.RENEW]) if flowing else listen)
                    silences = 0 if flowing else silences + 1
                    used_bytes, flowing, renewed = 0, False, time.monotonic()
                if batch:
                    yield batch
                if any(message.kind == wire.END for message in messages):
                    return
                if silences * RENEW_S > PATIENCE_S + period_us / 1e6:
                    raise LinkLost(f"the board on {self.port.port} stopped sending; `hebbfuse info` shows its state")
        finally:
            with suppress(LinkLost):
                self._write(stop)

    def _next_tag(self) -> int:
        self._tag = self._tag % TAGS + 1
        return self._tag

    def _read(self, rest_s: float) -> bytes:
        with self._guard():
            data = self.port.read(4 * CREDIT_BYTES)
        if not data:
            time.sleep(rest_s)
        return data

    def _write(self, data: bytes) -> None:
        with self._guard():
            self.port.write(data)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LinkLost(f"lost the board on {self.port.port} ({error}); check its cable") from error
