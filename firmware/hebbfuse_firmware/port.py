"""Frames over MicroPython's console, without allocating and without waiting."""

import select
import sys
from array import array
from typing import Any

from utime import ticks_diff, ticks_ms

from hebbfuse_firmware.framing import copy, crc16, escape, pack, unpack
from hebbfuse_protocol.wire import (
    BAD_REQUEST,
    BODY_BYTES,
    DONE,
    ESCAPE,
    FLAG,
    FLIP,
    FRAME_BYTES,
    HEADER_BYTES,
    REQUEST_WORDS,
    WIRE_VERSION,
)

CTRL_C = 0x03
CR = 0x0D
BYTES_A_POLL = 32  # bounds the time that input takes from one sample
QUIET_MS = 500  # a host talks more often than this; a person's Ctrl-C comes out of silence
SECOND_PRESS_MS = 3000


def _poller(stream: Any, event: int) -> Any:
    poller = select.poll()
    poller.register(stream, event)
    return poller


def _within(then_ms: int, span_ms: int) -> bool:
    return 0 <= ticks_diff(ticks_ms(), then_ms) < span_ms


class Port:
    """After `receive` returns a kind, `words` holds the request, and `inbox[tail:end]` its tail."""

    def __init__(self) -> None:
        self.input: Any = sys.stdin.buffer
        self.output: Any = sys.stdout.buffer
        self.readable = _poller(sys.stdin, select.POLLIN)
        self.writable = _poller(sys.stdout, select.POLLOUT)
        self.byte = bytearray(1)
        self.inbox = bytearray(BODY_BYTES)
        self.body = bytearray(BODY_BYTES)
        self.frame = bytearray(FRAME_BYTES)
        self.words = array("i", bytes(4 * REQUEST_WORDS))
        self.fill = self.flip = self.keys = self.tail = self.end = 0
        self.heard_ms = self.pressed_ms = ticks_ms()

    def receive(self, wait_ms: int) -> int:
        """Take what input there is, and return the kind of a request once it is whole, or else 0."""
        for _ in range(BYTES_A_POLL):
            for _event in self.readable.ipoll(wait_ms):
                break
            else:
                return 0
            wait_ms = 0
            self.input.readinto(self.byte)
            byte = self.byte[0]
            if byte == CTRL_C or byte == CR:  # noqa: SIM109
                self._key(byte)
                continue
            self.keys = 0
            self.heard_ms = ticks_ms()
            if byte == FLAG:
                kind = self._close()
                if kind:
                    return kind
            elif byte == ESCAPE:
                self.flip = FLIP
            elif self.fill < BODY_BYTES:
                self.inbox[self.fill] = byte ^ self.flip
                self.fill += 1
                self.flip = 0
        return 0

    def _close(self) -> int:
        inbox, length = self.inbox, self.fill
        self.fill = self.flip = 0
        if length < HEADER_BYTES + 2 or crc16(inbox, length):
            return 0
        if inbox[0] != WIRE_VERSION:  # any reply shows the host this version
            self.reply(DONE, (BAD_REQUEST,))
            return 0
        self.end = length - 2
        self.tail = unpack(inbox, self.end, self.words, min(inbox[2], REQUEST_WORDS))
        return inbox[1] if self.tail else 0

    def _key(self, byte: int) -> None:
        """Tell a wish to stop from line noise. Keys arrive here only while the console's own Ctrl-C is off."""
        keys = self.keys
        self.keys = (keys << 8 | byte) & 0xFFFF
        if byte == CR:
            # mpremote sends CR Ctrl-C CR Ctrl-A. The Ctrl-A stays unread, for the REPL.
            if keys & 0xFF == CTRL_C and keys >> 8:
                raise KeyboardInterrupt
        elif not _within(self.heard_ms, QUIET_MS):
            if keys & 0xFF == CTRL_C and _within(self.pressed_ms, SECOND_PRESS_MS):
                raise KeyboardInterrupt
            self.pressed_ms = ticks_ms()
            if self.can_write():
                self.output.write(b"hebbfuse is running: press Ctrl-C again to stop it\r\n")

    def can_write(self) -> bool:
        """Whether the port says that it has room."""
        for _event in self.writable.ipoll(0):
            return True
        return False

    def send(self, kind: int, head: array, heads: int, words: array, count: int, tail: bytes = b"") -> int:
        """Send a message whose words come from two arrays, and return the bytes that it took."""
        body = self.body
        body[0] = WIRE_VERSION
        body[1] = kind
        body[2] = heads + count
        at = pack(body, pack(body, HEADER_BYTES, head, heads), words, count)
        if tail:
            at = copy(body, at, tail, 0, len(tail))
        crc = crc16(body, at)
        body[at] = crc >> 8
        body[at + 1] = crc & 0xFF
        length = escape(self.frame, body, at + 2)
        self.output.write(self.frame, length)
        return length

    def reply(self, kind: int, values: tuple[int, ...], tail: bytes = b"") -> None:
        """Answer the last request, under its tag."""
        self.send(kind, self.words, 1, array("i", values), len(values), tail)
