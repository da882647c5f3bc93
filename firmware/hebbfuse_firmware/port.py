"""Frames over MicroPython's console, without allocating and without waiting."""

import select
import sys
from array import array
from typing import Any

from utime import ticks_diff, ticks_ms, ticks_us

from hebbfuse_firmware.framing import copy, pack, unpack, wrap
from hebbfuse_protocol.wire import (
    BAD_REQUEST,
    BLOCK_BYTES,
    BODY_BYTES,
    DONE,
    ESCAPE,
    FLAG,
    FLIP,
    FRAME_BYTES,
    HEADER_BYTES,
    RENEW,
    REQUEST_BYTES,
    REQUEST_WORDS,
    WIRE_VERSION,
    WRITE,
)

CTRL_C = 0x03
CR = 0x0D
BYTES_A_POLL = 32
POLL_US = 600  # bounds the time that input, other than an upload, takes from one sample
QUIET_MS = 1000  # a host talks more often than this; a person's Ctrl-C comes out of silence
SECOND_PRESS_MS = 3000
OUTBOX_BYTES = (FRAME_BYTES // BLOCK_BYTES + 2) * BLOCK_BYTES


def _within(then_ms: int, span_ms: int) -> bool:
    return 0 <= ticks_diff(ticks_ms(), then_ms) < span_ms


def is_set(poller: Any, wait_ms: int = 0) -> bool:
    """Whether a poller has an event. This does not allocate."""
    for _event in poller.ipoll(wait_ms):
        return True
    return False


class Port:
    """After `receive` returns a kind, `words` holds the request, and `inbox[tail:end]` its tail.

    TinyUSB counts as writable with one byte free, and then holds a longer write up for as long as the host takes no
    packets. It frees its buffer a packet at a time, so while every write is one whole block, room for a byte is room
    for a block.
    """

    def __init__(self) -> None:
        self.input: Any = sys.stdin.buffer
        self.output: Any = sys.stdout.buffer
        self.readable: Any = select.poll()
        self.readable.register(sys.stdin, select.POLLIN)
        self.writable: Any = select.poll()
        self.writable.register(sys.stdout, select.POLLOUT)
        self.byte = bytearray(1)
        self.inbox = bytearray(REQUEST_BYTES)
        self.outbox = bytearray(OUTBOX_BYTES)
        self.body = memoryview(self.outbox)[-BODY_BYTES:]  # escaping never overtakes what it has yet to read
        self.words = array("i", bytes(4 * REQUEST_WORDS))
        self.code = array("i", (0,))
        self.fill = self.flip = self.keys = self.tail = self.end = self.unsent = 0
        self.heard_ms = self.pressed_ms = ticks_ms()

    def receive(self, hurried: bool = False, /) -> int:
        """Call when there is input. Gives RENEW, or the kind of a request once it is whole, or else 0."""
        start_us, left = ticks_us(), 1 if hurried else BYTES_A_POLL
        while True:
            if not self.input.readinto(self.byte):
                raise SystemExit  # only a virtual board's console can close
            kind = self._take(self.byte[0])
            left -= 1
            if kind or not left or (ticks_diff(ticks_us(), start_us) > POLL_US and self.inbox[1] != WRITE):
                return kind
            if not is_set(self.readable):
                return 0

    def _take(self, byte: int) -> int:
        if byte == CTRL_C or byte == CR:  # noqa: SIM109
            self._key(byte)
            return 0
        self.keys = 0
        self.heard_ms = ticks_ms()
        if byte == RENEW:
            return RENEW
        if byte == FLAG:
            return self._close()
        if byte == ESCAPE:
            self.flip = FLIP
        elif self.fill < REQUEST_BYTES:
            self.inbox[self.fill] = byte ^ self.flip
            self.fill += 1
            self.flip = 0
        return 0

    def _close(self) -> int:
        inbox = self.inbox
        self.end = self.fill - 2
        self.fill = self.flip = self.tail = 0
        if self.end >= HEADER_BYTES:
            count = min(inbox[2], REQUEST_WORDS) if inbox[0] == WIRE_VERSION else 0
            self.tail = unpack(inbox, self.end, self.words, count)
        kind, inbox[1] = inbox[1], 0
        if self.tail and inbox[0] == WIRE_VERSION:
            return kind
        if self.tail and self.flush():  # any reply shows the host this version
            self.send(self.done(BAD_REQUEST))
        return 0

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
            if is_set(self.writable):
                self.output.write(b"hebbfuse is running: press Ctrl-C again to stop it            \r\n")  # one block

    def flush(self) -> bool:
        """Write the whole blocks for which the port has room. True if a further message may then be sent."""
        while self.unsent >= BLOCK_BYTES:
            if not is_set(self.writable):
                return False
            self.output.write(self.outbox, BLOCK_BYTES)
            self.unsent = copy(self.outbox, 0, self.outbox, BLOCK_BYTES, self.unsent)
        return True

    def send(self, end: int) -> int:
        """Send `body` up to `end`, once `flush` has allowed it. Gives the bytes that it takes."""
        before = self.unsent
        self.unsent = end = wrap(self.outbox, before, self.body, end)
        self.flush()
        return end - before

    def done(self, code: int) -> int:
        """Start `body` as the last request's DONE, and give its end."""
        self.code[0] = code
        return pack(self.body, DONE, self.words, self.code, 1)

    def reply(self, kind: int, values: array) -> None:
        """Answer the last request, under its tag."""
        end = pack(self.body, kind, self.words, values, len(values))
        self.send(end)
