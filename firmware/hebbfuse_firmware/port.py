"""Frames over MicroPython's console, without allocating and without waiting."""

import select
import sys
from array import array
from typing import Any, cast

from utime import ticks_diff, ticks_ms

from hebbfuse_firmware.framing import copy, pack, unpack, wrap
from hebbfuse_firmware.viper import viper
from hebbfuse_protocol.wire import (
    BAD_REQUEST,
    BODY_BYTES,
    DONE,
    ESCAPE,
    FLAG,
    FLIP,
    FRAME_BYTES,
    HEADER_BYTES,
    RENEW,
    REQUEST_WORDS,
    STAMP_WORDS,
    WIRE_VERSION,
)

CTRL_C = 0x03
CR = 0x0D
BYTES_A_POLL = 32  # bounds the time that input takes from one sample
QUIET_MS = 1000  # a host talks more often than this; a person's Ctrl-C comes out of silence
SECOND_PRESS_MS = 3000


def _within(then_ms: int, span_ms: int) -> bool:
    return 0 <= ticks_diff(ticks_ms(), then_ms) < span_ms


class Port:
    """After `receive` returns a kind, `words` holds the request, and `inbox[tail:end]` its tail."""

    def __init__(self) -> None:
        self.output: Any = sys.stdout.buffer
        self.readable: Any = select.poll()
        self.readable.register(sys.stdin, select.POLLIN)
        self.writable: Any = select.poll()
        self.writable.register(sys.stdout, select.POLLOUT)
        self.byte = bytearray(1)
        self.inbox = bytearray(BODY_BYTES)
        self.frame = bytearray(FRAME_BYTES)
        self.body = memoryview(self.frame)[-BODY_BYTES:]  # escaping never overtakes what it has yet to read
        self.words = array("i", bytes(4 * REQUEST_WORDS))
        self.fill = self.flip = self.keys = self.tail = self.end = 0
        self.heard_ms = self.pressed_ms = ticks_ms()

    def receive(self) -> int:
        """Take what input there is, and return RENEW, or the kind of a request once it is whole, or else 0."""
        poller, read, one = self.readable, cast(Any, sys.stdin.buffer), self.byte
        for _ in range(BYTES_A_POLL):
            for _event in poller.ipoll(0):
                break
            else:
                break
            if not read.readinto(one):
                raise SystemExit  # only a virtual board's console can close
            byte = one[0]
            if byte == CTRL_C or byte == CR:  # noqa: SIM109
                self._key(byte)
                continue
            self.keys = 0
            self.heard_ms = ticks_ms()
            if byte == RENEW:
                return RENEW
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
        self.end = length - 2
        if length < HEADER_BYTES + 2:
            return 0
        known = inbox[0] == WIRE_VERSION
        self.tail = unpack(inbox, self.end, self.words, min(inbox[2], REQUEST_WORDS) if known else 0)
        if not self.tail:
            return 0
        if not known:  # any reply shows the host this version
            self.reply(DONE, (BAD_REQUEST,))
            return 0
        return inbox[1]

    def _key(self, byte: int) -> None:
        """Tell a wish to stop from line noise. Keys arrive here only while the console's own Ctrl-C is off."""
        keys = self.keys
        self.keys = ((keys << 8) | byte) & 0xFFFF
        if byte == CR:
            # mpremote sends CR Ctrl-C CR Ctrl-A. The Ctrl-A stays unread, for the REPL.
            if (keys & 0xFF) == CTRL_C and keys >> 8:
                raise KeyboardInterrupt
        elif not _within(self.heard_ms, QUIET_MS):
            if (keys & 0xFF) == CTRL_C and _within(self.pressed_ms, SECOND_PRESS_MS):
                raise KeyboardInterrupt
            self.pressed_ms = ticks_ms()
            if self.can_write():
                self.output.write(b"hebbfuse is running: press Ctrl-C again to stop it\r\n")

    def can_write(self) -> bool:
        """Whether the port says that it has room."""
        for _event in self.writable.ipoll(0):
            return True
        return False

    @viper  # MicroPython would take the frame of so wide a bytecode function from the heap, which is slow
    def send(self, kind: int, stamp: array, words: array, count: int) -> int:
        """Send a stamped message, and return the bytes that it took."""
        frame, body = self.frame, self.body
        length = wrap(frame, body, pack(body, kind, stamp, STAMP_WORDS, words, count))
        self.output.write(frame, length)
        return int(length)

    def reply(self, kind: int, values: tuple[int, ...] = (), tail: bytes = b"") -> None:
        """Answer the last request, under its tag."""
        end = pack(self.body, kind, self.words, 1, array("i", values), len(values))
        self.output.write(self.frame, wrap(self.frame, self.body, copy(self.body, end, tail, 0, len(tail))))
