"""hebbfuse info"""

import argparse

from hebbfuse.commands import board_options
from hebbfuse.io.console import say


def configure(parser: argparse.ArgumentParser) -> None:
    board_options.add(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> None:
    import json
    from dataclasses import asdict

    from hebbfuse.board import Board

    with Board(args.port, args.baud) as board:
        info, rate_hz = board.info(), board.loop_rate_hz()
    if args.json:
        say(json.dumps(asdict(info) | {"port": board.port, "loop_rate_hz": rate_hz}))
        return
    say(f"port       {board.port}")
    say(f"board      {info.board}; MicroPython {info.micropython}")
    say(f"firmware   hebbfuse {info.firmware}, table format {info.image_version}")
    board_options.say_sensors(info)
    say(f"model      {info.model or 'blank'}; frame {info.frame.upper()}; generation {info.generation}")
    say(f"loop rate  {'as fast as a listener reads' if info.playback else f'{rate_hz:.1f} Hz'}")
    if info.load is not None:
        say(f"load       {info.load:.0%}")
    say(f"flags      {' '.join(info.flags) or 'none'}")
    if info.alignment:
        say(f"alignment  {info.alignment}")
    if info.declination_deg:
        say(f"heading    --declination={info.declination_deg:g}")
    say(f"bus errors {info.bus_errors}")
    say(f"memory     {f'{info.free_bytes} bytes free' if info.free_bytes >= 0 else 'not counted on CPython'}")
