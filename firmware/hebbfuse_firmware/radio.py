"""The serial protocol on the board's UART, for a telemetry radio. The console keeps its own link beside it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hebbfuse_firmware.framing import LOAD, PERIOD_US, POLL, POLL_US, STREAMS, advance, copy, wrap
from hebbfuse_firmware.link import AFTER_INPUT_US, Link
from hebbfuse_firmware.port import Port
from hebbfuse_protocol.wire import BLOCK_BYTES, COUNT_MASK, INDEX, SEQUENCE

if TYPE_CHECKING:
    from array import array

    from hebbfuse_firmware.fusion import Fusion
    from hebbfuse_firmware.store import Store

PERIOD_MS_AT_1_BAUD = 2_880_000  # attitudes take about half of the wire at most
RESTART_JUMP = 1 << 20


class UartPort(Port):
    """Writes only to an idle UART, whose buffer then takes it all, and reads only what has arrived."""

    def __init__(self, uart: Any) -> None:
        super().__init__()
        self.input = self.output = uart
        self.readable = self

    def ipoll(self, _wait_ms: int) -> tuple[int, ...]:
        return (1,) if self.input.any() else ()

    def _key(self, byte: int) -> None:
        """Nothing on this line may stop the firmware."""

    def flush(self) -> bool:
        if self.unsent and self.output.txdone():
            self.output.write(self.outbox, self.unsent)
            self.unsent = 0
        return self.unsent < BLOCK_BYTES

    def send(self, end: int) -> int:
        """The flags that fill a USB block are left off."""
        before = self.unsent
        wrap(self.outbox, before, self.body, end)
        self.unsent = end = self.outbox.find(b"~", before + 1) + 1
        self.flush()
        return end - before


class Radio(Link):
    """The only link of a loop that had none. Otherwise it takes turns with the console's, so that no stalls add up."""

    def __init__(self, fusion: Fusion, store: Store, uart: Any, baud: int) -> None:
        super().__init__(fusion.estimator, store, fusion.sensors, UartPort(uart))
        self.fusion, self.console = fusion, fusion.link
        self.shortest_period_us = 1000 * (PERIOD_MS_AT_1_BAUD // baud)
        if self.console:
            self.had_turn, self.about = False, self.console.about
            self.advances = (fusion.advance, self._advance_both)
            self.poll_console, self.console.poll = self.console.poll, self._poll_either
        else:
            copy(self.schedule, 4 * STREAMS, fusion.schedule, 4 * STREAMS, 4 * len(fusion.schedule))
            fusion.link, fusion.schedule = self, self.schedule

    def listen(self, words: array) -> None:
        """A host that asks for more attitudes than the wire carries gets fewer, and loses none."""
        Link.listen(self, words)
        self.schedule[PERIOD_US] = max(self.schedule[PERIOD_US], self.shortest_period_us)
        if self.console:  # a second schedule costs time at every sample, so it runs only for a listener
            self.fusion.advance = self.advances[bool(self.schedule[STREAMS])]

    def _advance_both(self, schedule: array, record: array) -> int:
        due = advance(self.schedule, record) & ~POLL
        if due:
            self.attend(due)
        return self.advances[0](schedule, record)

    def _poll_either(self, wait_ms: int = 0) -> None:
        console = self.console
        busy = self.request or self.port.unsent or self.port.input.any()
        self.had_turn = busy and not self.had_turn
        if self.had_turn:
            copy(self.schedule, 4 * INDEX, console.schedule, 4 * INDEX, 4 * (LOAD + 1))
            self.poll()
        else:
            self.poll_console(0 if busy else wait_ms)
        if self.about is not console.about:
            _tell_of_flash(self if self.had_turn else console, console if self.had_turn else self)
        if busy:
            console.schedule[POLL_US] = AFTER_INPUT_US


def _tell_of_flash(flashed: Link, other: Link) -> None:
    """The frame may have changed. A count that jumps back tells the other host of a restart, so that it asks again."""
    other.about = flashed.about
    other.schedule[SEQUENCE] = (other.schedule[SEQUENCE] - RESTART_JUMP) & COUNT_MASK
