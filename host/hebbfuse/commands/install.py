"""hebbfuse install"""

import argparse
import sys

from hebbfuse.board import uart, wiring
from hebbfuse.commands import board_options
from hebbfuse.io.console import note, say


def configure(parser: argparse.ArgumentParser) -> None:
    board_options.add_port(parser)
    pins = parser.add_argument_group("wiring", "Pins not named stay as they are; a new board gets its preset.")
    pins.add_argument("--preset", metavar="BOARD", help=f"start afresh from one of {', '.join(wiring.PRESETS)}")
    pins.add_argument("--i2c", metavar="ID,SCL,SDA", help='the I2C bus and its pins, or "none"')
    pins.add_argument("--spi", metavar="ID,SCK,MOSI,MISO,CS", help='the pins of an IMU on SPI, "preset" or "none"')
    pins.add_argument("--adc", metavar="PIN", help='the pin that measures throttle or current, or "none"')
    pins.add_argument("--uart", metavar="ID,TX,RX", help='a UART for MAVLink or a telemetry radio, or "none"')
    pins.add_argument("--baud", type=int, help=f"that UART's baud rate (default: as before, or {uart.DEFAULT_BAUD})")
    pins.add_argument(
        "--uart-protocol",
        type=str.lower,
        choices=uart.MODULES,
        help="mavlink for a ground station, or hebbfuse for these commands by radio (default: as before, or mavlink)",
    )
    parser.add_argument(
        "--rate", type=float, metavar="HZ", help="the IMU's sample rate, from 100 Hz (default: as before, or 200)"
    )
    parser.add_argument("--bmi270", metavar="FILE", help="for a BMI270: Bosch's source file with its configuration")
    parser.add_argument("--replace-main", action="store_true", help="replace your own main.py; a copy is kept")


def run(args: argparse.Namespace) -> None:
    from hebbfuse.board import installer

    with board_options.progress("copying") as progress:
        done = installer.install(
            args.port,
            preset=args.preset,
            i2c=args.i2c,
            spi=args.spi,
            adc=args.adc,
            uart=args.uart,
            baud=args.baud,
            uart_protocol=args.uart_protocol,
            rate_hz=args.rate,
            bmi270_image=args.bmi270,
            replace_main=lambda: args.replace_main or _ask(),
            progress=progress,
        )
    say(f"installed  {done.size_bytes / 1024:.1f} KiB of {done.arch} code on {done.board}")
    say(f"wiring     {wiring.describe(done.wiring)}")
    if done.uart:
        say(f"uart       {uart.describe(done.uart)}")
    say(f"self-test  passed: {done.selftest.vectors} vectors give the same bits on the board and here")
    for text in done.notes:
        note(text)
    if done.info is None:
        note(
            "Your main.py was left alone, so hebbfuse does not start by itself. Use it as a library from there, or "
            "install again with --replace-main."
        )
        return
    board_options.say_sensors(done.info)
    note(
        "Check the wiring and the rate, then reset the board or install again."
        if done.info.fault
        else "Next: hebbfuse record -o flight.csv"
    )


def _ask() -> bool:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    note("The board has a main.py of your own. Replace it, keeping a copy? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
