"""hebbfuse record"""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hebbfuse.commands import board_options
from hebbfuse.commands.log_output import say_recorded
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import note, say
from hebbfuse.io.files import check_recording_output

if TYPE_CHECKING:
    from hebbfuse.board.recording import RecordingProgress

LINE_EVERY_S = 10.0


def configure(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group()
    what.add_argument("-o", "--output", type=Path, metavar="LOG", help="record over the cable into this CSV file")
    what.add_argument("--on-board", action="store_true", help="record into the board's flash or SD card, and return")
    what.add_argument("--stop", action="store_true", help="end or cancel a recording on the board")
    parser.add_argument("--at-power-up", action="store_true", help="start on the board at its next power-up, not now")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after this long (default: no limit)")
    parser.add_argument("--overwrite", action="store_true", help="replace LOG if it exists")
    board_options.add(parser)
    parser.set_defaults(refuse=parser.error)


def run(args: argparse.Namespace) -> None:
    if args.at_power_up and (args.output or args.stop):
        args.refuse("--at-power-up goes with --on-board; `hebbfuse pull -o LOG` fetches the log afterwards")
    if args.stop:
        _stop(args)
    elif args.on_board or args.at_power_up:
        _start(args)
    elif args.output:
        _record(args)
    else:
        args.refuse("give -o LOG to record over the cable, or --on-board")


def _record(args: argparse.Namespace) -> None:
    from hebbfuse.board import Board

    check_recording_output(args.output, args.overwrite)
    with Board(args.port, args.baud) as board, _display() as watch:
        recording = board.record(args.output, args.seconds, watch)
    say_recorded(args.output, recording)
    if recording.broken_by:
        raise HebbfuseError(f"{recording.broken_by}. Everything received is kept in {args.output}")
    note(f"Next: hebbfuse learn {args.output} -o MODEL")


def _start(args: argparse.Namespace) -> None:
    from hebbfuse.board import Board

    with Board(args.port, args.baud) as board:
        state = board.start_recording(args.seconds, args.at_power_up)
    where = f"to the board's {'SD card' if state.on_card else 'flash'} at {state.rate_hz:.0f} Hz"
    say(f"a recording {where} starts at the next power-up" if args.at_power_up else f"recording {where}")
    say(f"there is room for at least {state.room_s / 60:,.1f} minutes")
    if not args.at_power_up:
        note("It ends when the power goes. If the cable is the only supply, use --at-power-up.")
    note("Each write pauses the board's program, so do not let this board stabilise a vehicle while it records.")
    note("Afterwards: hebbfuse pull -o flight.csv")


def _stop(args: argparse.Namespace) -> None:
    from hebbfuse.board import Board

    with Board(args.port, args.baud) as board:
        state = board.stop_recording()
    say(f"the board is not recording, and holds {len(state.recordings) or 'none'} to pull")


@contextmanager
def _display() -> Iterator[Callable[["RecordingProgress"], None]]:
    """A live view on a terminal, drawn by a thread of its own so that reading never waits. Elsewhere, a few lines."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    latest: list[RecordingProgress] = []
    next_line_s = LINE_EVERY_S

    def view() -> Text:
        if not latest:
            return Text("waiting for samples")
        coverage = latest[0].coverage()
        steps = [f"  still to do: {step}" for step in coverage.missing] or ["  every movement is there"]
        return Text("\n".join([str(latest[0]), f"motion coverage {coverage.fraction:.0%}", *steps]))

    def watch(recording: "RecordingProgress") -> None:
        nonlocal next_line_s
        if not latest:
            latest.append(recording)
            note(f"recording {recording.sensors or 'samples'}; Ctrl-C stops")
        if not sys.stderr.isatty() and recording.seconds >= next_line_s:
            next_line_s = recording.seconds * 1.2 + LINE_EVERY_S
            note(f"{recording.seconds:.0f} s: {recording.coverage()}")

    if sys.stderr.isatty():
        with Live(console=Console(stderr=True), get_renderable=view, refresh_per_second=2, transient=True):
            yield watch
    else:
        yield watch
