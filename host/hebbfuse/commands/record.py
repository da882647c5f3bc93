"""hebbfuse record"""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hebbfuse.commands import board_options
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import note, say
from hebbfuse.io.files import check_output

if TYPE_CHECKING:
    from hebbfuse.board.recording import RecordingProgress

LINE_EVERY_S = 10.0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="LOG", help="the CSV file to write")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after this long (default: at Ctrl-C)")
    parser.add_argument("--overwrite", action="store_true", help="replace LOG if it exists")
    board_options.add(parser)


def run(args: argparse.Namespace) -> None:
    from hebbfuse.board import Board

    check_output(args.output)
    if args.output.is_file() and args.output.stat().st_size and not args.overwrite:
        raise HebbfuseError(f"{args.output} exists, and a recording cannot be made again; rename it or add --overwrite")
    with Board(args.port) as board, _display() as watch:
        recording = board.record(args.output, args.seconds, watch)
    say(f"{args.output}: {recording}")
    say(str(recording.coverage()))
    if recording.broken_by:
        raise HebbfuseError(f"{recording.broken_by}. Everything received is kept in {args.output}")
    note(f"Next: hebbfuse learn {args.output} -o MODEL")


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
