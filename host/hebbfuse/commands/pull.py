"""hebbfuse pull"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from hebbfuse.commands import board_options
from hebbfuse.commands.log_output import say_recorded
from hebbfuse.io.console import note, say

if TYPE_CHECKING:
    from hebbfuse.board.recorder import RecorderState


def configure(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("-o", "--output", type=Path, metavar="LOG", help="the CSV file to write")
    what.add_argument("--list", action="store_true", help="only show what the board holds")
    parser.add_argument("--number", type=int, metavar="N", help="which recording (default: the newest)")
    parser.add_argument("--keep", action="store_true", help="leave it on the board (default: remove it once verified)")
    parser.add_argument("--overwrite", action="store_true", help="replace LOG if it exists")
    board_options.add(parser)


def run(args: argparse.Namespace) -> None:
    from hebbfuse.board import Board

    if args.list:
        with Board(args.port, args.baud) as board:
            _say_state(board.recorder_state())
        return
    with Board(args.port, args.baud) as board, board_options.progress("pulling") as progress:
        pulled = board.pull(args.output, args.number, args.keep, progress, args.overwrite)
    say_recorded(args.output, pulled.samples)
    fate = "stays on" if pulled.number in pulled.remaining else "is removed from"
    say(f"recording {pulled.number} ended because {pulled.ending}, and {fate} the board")
    if pulled.damaged:
        note(f"{pulled.damaged} of its pages, of under a second each, are damaged in the store and show as gaps.")
    if others := [str(number) for number in pulled.remaining if number != pulled.number]:
        note(f"The board also holds recording {', '.join(others)}; choose one with --number.")
    note(f"Next: hebbfuse learn {args.output} -o MODEL")


def _say_state(state: "RecorderState") -> None:
    for number, size_bytes in state.recordings.items():
        say(f"recording {number}: {size_bytes // 1024:,} KiB{', under way' if number == state.running else ''}")
    if not state.recordings:
        say("the board holds no recording")
    if state.armed:
        say("a recording starts at the next power-up")
    if state.fault:
        say(f"the last attempt failed: {state.fault}")
    say(f"its {'SD card' if state.on_card else 'flash'} has room for at least {state.room_s / 60:,.1f} minutes")
