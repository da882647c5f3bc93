"""hebbfuse sim"""

import argparse
import signal
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hebbfuse.commands import log_options
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import note, say
from hebbfuse.sim.chips.bench import COMPASSES, IMUS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--log", type=Path, metavar="FILE", help="play this log in place of simulated sensors")
    parser.add_argument("--folder", type=Path, help="the board's filesystem, which keeps tables (default: temporary)")
    parser.add_argument("--bare", action="store_true", help="start with no firmware, ready for `hebbfuse install`")
    parser.add_argument(
        "--interpreter",
        choices=("auto", "cpython", "micropython", "pico"),
        default="auto",
        help="default: 32-bit MicroPython if it is present; pico is an emulated RP2040",
    )
    parser.add_argument("--socket", action="store_true", help="use a loopback socket and not a pseudo-terminal")
    _add_chip(parser, "--imu-chip", IMUS, "ICM-42688-P")
    _add_chip(parser, "--compass-chip", COMPASSES, "QMC5883L")
    parser.add_argument("--fast", action="store_true", help="fly as fast as the host listens, and not in real time")
    parser.add_argument("--spi", action="store_true", help="wire the emulated Pico's IMU to SPI")
    parser.add_argument("--robot", action="store_true", help="put the emulated Pico on a self-balancing robot")
    log_options.add(parser)


def _add_chip(parser: argparse.ArgumentParser, option: str, names: Iterable[str], default: str) -> None:
    spelled = {name.upper(): name for name in [*names, "none"]}
    parser.add_argument(
        option,
        type=lambda text: spelled.get(text.upper(), text),
        choices=spelled.values(),
        default=default,
        metavar="CHIP",
        help="the chip to simulate: %(choices)s (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    chips = [None if name == "none" else name for name in (args.imu_chip, args.compass_chip)]
    board, interpreter, notes = (_pico if args.interpreter == "pico" else _virtual)(args, *chips)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), board:
        say(board.port)
        for text in notes:
            note(f"{args.log}: {text}")
        if board.uart_port:
            note(f"Its UART, once `hebbfuse install --uart 0,0,1` has set it up, is at {board.uart_port}")
        step = "install" if args.bare else "monitor"
        note(f"The virtual board runs on {interpreter}; Ctrl-C stops it. Try: hebbfuse {step} --port {board.port}")
        board.wait()


def _virtual(args: argparse.Namespace, imu: str | None, compass: str | None) -> tuple[Any, str, Sequence[str]]:
    from hebbfuse.sim.scene import Chips, Playback
    from hebbfuse.sim.virtual import VirtualBoard

    if args.spi or args.robot:
        raise HebbfuseError("--spi and --robot need --interpreter pico")
    if args.bare and (args.log or args.fast):
        raise HebbfuseError("--bare has no firmware to run --log or --fast; leave one of them out")
    scene = Playback(log_options.read(args, args.log, quiet=True)) if args.log else Chips(None, imu, compass, args.fast)
    board = VirtualBoard(scene, args.folder, interpreter=args.interpreter, bare=args.bare, socket=args.socket)
    notes = scene.log.notes if isinstance(scene, Playback) else ()
    return board, "32-bit MicroPython" if board.micropython else "CPython", notes


def _pico(args: argparse.Namespace, imu: str | None, compass: str | None) -> tuple[Any, str, Sequence[str]]:
    from hebbfuse.sim.pico.board import EmulatedPico
    from hebbfuse.sim.scene import Chips, Robot

    if args.log or args.fast or args.socket:
        raise HebbfuseError("the emulated Pico takes none of --log, --fast and --socket; choose another interpreter")
    scene = Robot(imu, compass) if args.robot else Chips(None, imu, compass)
    return EmulatedPico(scene, args.folder, bare=args.bare, spi=args.spi), "an emulated Pico", ()
