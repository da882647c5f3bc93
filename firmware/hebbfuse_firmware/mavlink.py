"""MAVLink from the board's UART. Nothing is ever read from it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from utime import ticks_ms

from hebbfuse_firmware.mavlink_packets import BURST_BYTES, INVERTED, PERIOD_MS, SENDER_WORDS, SENT_INDEX, compose
from hebbfuse_protocol.wire import INDEX
from hebbfuse_protocol.words import zeros

if TYPE_CHECKING:
    from hebbfuse_firmware.fusion import Fusion
    from hebbfuse_firmware.store import Store

SHORTEST_PERIOD_MS = 20
PERIOD_MS_AT_1_BAUD = 2_880_000  # attitudes take under a third of the wire, since a radio's air rate is lower


class Sender:
    """Sends at each poll of a loop's link, or stands in for the link of a loop that has none."""

    def __init__(self, fusion: Fusion, store: Store, uart: Any, baud: int) -> None:
        self.output, self.schedule, self.store, self.uart = fusion.estimator.output, fusion.schedule, store, uart
        self.packets, self.state = bytearray(BURST_BYTES), zeros(SENDER_WORDS)
        self.state[PERIOD_MS] = max(PERIOD_MS_AT_1_BAUD // baud, SHORTEST_PERIOD_MS)
        self.state[SENT_INDEX] = self.schedule[INDEX]
        self.label = b""
        self.console = fusion.link
        if self.console:
            self.poll_console, self.console.poll = self.console.poll, self.poll_both
        else:
            fusion.link = self

    def poll_both(self, wait_ms: int = 0) -> None:
        if not self.console.request:  # whose answer is a long enough stall
            self.poll()
        self.poll_console(wait_ms)

    def attend(self, _due: int = 0) -> None:
        """Send what is due, unless the last packets are still on the wire."""
        if self.label is not self.store.label:
            self.label = self.store.label
            self.state[INVERTED] = b'"inverted":true' in self.label
        if self.uart.txdone():
            size = compose(self.packets, self.state, self.output, self.store.image, self.schedule, ticks_ms())
            if size:
                self.uart.write(self.packets, size)

    poll = attend
