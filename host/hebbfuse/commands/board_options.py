"""What the commands that talk to a board share."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hebbfuse.io.console import note, say

if TYPE_CHECKING:
    from hebbfuse.board import Info


def add(parser: argparse.ArgumentParser) -> None:
    """--port, and the --baud of a board's UART."""
    add_port(parser)
    parser.add_argument("--baud", type=int, help="the baud rate, if the port is a telemetry radio, such as 57600")


def add_port(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port", "-p", help="the board's serial port, or the name that `sim` printed (default: the only USB one)"
    )


@contextmanager
def progress(title: str) -> Iterator[Callable[[int, int], object]]:
    """Yield a function of bytes done and in all, which draws a bar on a terminal and marks quarters elsewhere."""
    if not sys.stderr.isatty():
        quarters = set()

        def mark(done: int, total: int) -> None:
            if (quarter := 4 * done // total) and quarter not in quarters:
                quarters.add(quarter)
                note(f"{title}: {done} of {total} bytes")

        yield mark
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, visible=False, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total, visible=True)


def say_sensors(info: "Info") -> None:
    """Name the chips, or say why there are none."""
    absent = f"none: {info.fault}" if info.fault else "the program's own"
    if info.playback:
        absent = f"a log that does not suit the model: {info.fault}" if info.fault else "a log, played back"
    say(f"sensors    {info.sensors or absent}")
    for text in info.notes:
        say(f"           {text}")
