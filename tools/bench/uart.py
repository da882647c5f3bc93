"""What the UART costs a controller at 1 kHz, on the emulated Pico of pico.py. Every time is the emulated board's."""

import random
import runpy
from collections.abc import Iterator
from pathlib import Path

from hebbfuse.board import Board, uart
from hebbfuse.board.connection import open_port
from hebbfuse.sim.pico.board import Counts, EmulatedPico

PICO = runpy.run_path(str(Path(__file__).with_name("pico.py")))
NOISE = b"\r\x03\r\x01\x03\x03\x04" + random.Random(0).randbytes(1200)


def jobs(pico: EmulatedPico, protocol: str) -> Iterator[tuple[str, Counts]]:
    """What the emulator sees while the board is left alone, hears noise, and serves each command on each link."""
    with pico.connect() as usb:
        pico.watch(1.5)
        yield "alone", pico.watch(2)
        yield from _commands(pico, usb, "USB")
    with open_port(pico.uart_port) as line:
        line.write(NOISE)
        yield "noise on the UART", pico.watch(0.5)
    if protocol == "hebbfuse":
        with Board(pico.uart_port, uart.DEFAULT_BAUD) as far:
            yield from _commands(pico, far, "the UART")


def _commands(pico: EmulatedPico, board: Board, link: str) -> Iterator[tuple[str, Counts]]:
    board.connection.resend_s = PICO["RESEND_S"]
    for name, job in PICO["commands"](board).items():
        if link == "USB" or name != "record":
            yield f"{name} on {link}", PICO["during"](pico, job)


def main() -> None:
    for protocol in uart.MODULES:
        print(f"--uart-protocol {protocol}, at {uart.DEFAULT_BAUD} baud:")
        with PICO["running"](uart=uart.choose("0,0,1", None, protocol)) as pico:
            for name, counts in jobs(pico, protocol):
                print(
                    f"  {name:20} load {counts.load:.1%}, {counts.allocations} allocations, "
                    f"busy for at most {counts.longest_busy_us:.0f} µs at a time",
                    flush=True,
                )
            print(f"  heap held: {PICO['evaluate'](pico, PICO['HEAP'], 'held(True)')} bytes")


if __name__ == "__main__":
    main()
