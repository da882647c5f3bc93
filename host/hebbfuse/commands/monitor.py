"""hebbfuse monitor"""

import argparse
import sys
from contextlib import closing, suppress
from itertools import islice
from typing import TYPE_CHECKING

from hebbfuse.commands import board_options
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import note, say

if TYPE_CHECKING:
    from hebbfuse.board import Board

SCRIPT_PATIENCE_S = 10.0  # with --count, a script is waiting
DRAWS_A_SECOND = 10


def configure(parser: argparse.ArgumentParser) -> None:
    board_options.add(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    parser.add_argument("--count", type=int, metavar="N", help="stop after N records (default: at Ctrl-C)")
    parser.add_argument("--rate", type=float, metavar="HZ", help="records a second (default: 50; in playback, all)")
    parser.add_argument("--frame", type=str.lower, choices=("ned", "enu", "nwu"), help="default: the model's")


def run(args: argparse.Namespace) -> None:
    from hebbfuse.board import Board

    if args.count is not None and not 0 < args.count <= sys.maxsize:
        raise HebbfuseError("--count must be a positive number")
    patience_s = SCRIPT_PATIENCE_S if args.count else float("inf")
    with Board(args.port) as board, suppress(KeyboardInterrupt):
        show = _draw if sys.stdout.isatty() and not args.json else _print
        count = show(board, args, patience_s)
        if count != args.count:
            note(f"the log has ended, after {count} records")


def _print(board: "Board", args: argparse.Namespace, patience_s: float) -> int:
    from hebbfuse.board.watching import as_json, as_line, follow

    board.info()  # a board that was never there is an error, and not something to wait for
    attitudes = follow(
        board, args.rate, args.frame, patience_s=patience_s, on_loss=lambda error: note(f"reconnecting: {error}")
    )
    count = 0
    with closing(attitudes):
        for attitude in islice(attitudes, args.count):
            say(as_json(attitude) if args.json else as_line(attitude))
            count += 1
    return count


def _draw(board: "Board", args: argparse.Namespace, patience_s: float) -> int:
    from rich.live import Live

    from hebbfuse.board.dashboard import Dashboard
    from hebbfuse.board.watching import follow, paced

    dashboard = Dashboard(board.info())
    attitudes = follow(
        board,
        args.rate,
        args.frame,
        patience_s=patience_s,
        on_loss=lambda error: setattr(dashboard, "trouble", str(error)),
        on_return=lambda info: setattr(dashboard, "info", info),
    )
    count = 0
    with closing(attitudes), Live(dashboard, screen=True, refresh_per_second=DRAWS_A_SECOND):
        for attitude in islice(paced(attitudes) if dashboard.info.playback else attitudes, args.count):
            dashboard.add(attitude)
            count += 1
    return count
