"""hebbfuse monitor"""

import argparse
import sys
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, suppress
from itertools import islice
from typing import TYPE_CHECKING

from hebbfuse.commands import board_options, web_options
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import note, say

if TYPE_CHECKING:
    from hebbfuse.board import Board, Info, Telemetry
    from hebbfuse.board.mavlink_bridge import MavlinkBridge

SCRIPT_PATIENCE_S = 10.0  # with --count, a script is waiting
DRAWS_A_SECOND = 10


def configure(parser: argparse.ArgumentParser) -> None:
    board_options.add(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    parser.add_argument("--count", type=int, metavar="N", help="stop after N records (default: at Ctrl-C)")
    parser.add_argument("--rate", type=float, metavar="HZ", help="records a second (default: 50; in playback, all)")
    parser.add_argument("--frame", type=str.lower, choices=("ned", "enu", "nwu"), help="default: the model's")
    parser.add_argument(
        "--mavlink", metavar="udpout:HOST:PORT", help="also feed a ground station, such as udpout:127.0.0.1:14550"
    )
    web_options.add(parser)


def run(args: argparse.Namespace) -> None:
    from hebbfuse.board import Board
    from hebbfuse.board.mavlink_bridge import MavlinkBridge

    if args.count is not None and not 0 < args.count <= sys.maxsize:
        raise HebbfuseError("--count must be a positive number")
    with ExitStack() as stack:
        bridge = None if args.mavlink is None else stack.enter_context(MavlinkBridge(args.mavlink, args.rate))
        board = stack.enter_context(Board(args.port, args.baud))
        with suppress(KeyboardInterrupt):
            in_terminal = _draw if sys.stdout.isatty() and not args.json else _print
            show = _serve if web_options.wanted(args) else in_terminal
            count = show(board, args, bridge)
            if count != args.count:
                note(f"the log has ended, after {count} records")


def _attitudes(
    board: "Board",
    info: "Info",
    args: argparse.Namespace,
    bridge: "MavlinkBridge | None",
    watched: bool,
    on_loss: Callable[[Exception], object],
    on_return: Callable[["Info"], object] = lambda _info: None,
) -> Generator["Telemetry", None, None]:
    """The records that were asked for. Playback keeps the log's pace if a person or a ground station watches."""
    from hebbfuse.board.watching import follow, paced

    def meet(info: "Info") -> None:
        on_return(info)
        if bridge:
            bridge.meet(info)

    if bridge:
        bridge.meet(info)
    patience_s = SCRIPT_PATIENCE_S if args.count else float("inf")
    with closing(
        follow(board, args.rate, args.frame, patience_s=patience_s, on_loss=on_loss, on_return=meet)
    ) as stream:
        attitudes = islice(paced(stream) if info.playback and (watched or bridge) else stream, args.count)
        yield from bridge.relay(attitudes) if bridge else attitudes


def _print(board: "Board", args: argparse.Namespace, bridge: "MavlinkBridge | None") -> int:
    from hebbfuse.board.watching import as_json, as_line

    info = board.info()  # a board that was never there is an error, and not something to wait for
    attitudes = _attitudes(board, info, args, bridge, False, _say_loss)
    count = 0
    with closing(attitudes):
        for attitude in attitudes:
            say(as_json(attitude) if args.json else as_line(attitude))
            count += 1
    return count


def _draw(board: "Board", args: argparse.Namespace, bridge: "MavlinkBridge | None") -> int:
    from rich.live import Live

    from hebbfuse.board.dashboard import Dashboard

    dashboard = Dashboard(board.info())
    attitudes = _attitudes(
        board,
        dashboard.info,
        args,
        bridge,
        watched=True,
        on_loss=lambda error: setattr(dashboard, "trouble", str(error)),
        on_return=lambda info: setattr(dashboard, "info", info),
    )
    count = 0
    with closing(attitudes), Live(dashboard, screen=True, refresh_per_second=DRAWS_A_SECOND):
        for attitude in attitudes:
            dashboard.add(attitude)
            count += 1
    return count


def _serve(board: "Board", args: argparse.Namespace, bridge: "MavlinkBridge | None") -> int:
    from hebbfuse.board.watching import as_json
    from hebbfuse.web.live import LiveBoard
    from hebbfuse.web.server import serve

    info = board.info()
    live = LiveBoard(board, info, args.rate, args.frame)

    def on_loss(error: Exception) -> None:
        live.on_loss(error)
        _say_loss(error)

    attitudes = _attitudes(board, info, args, bridge, True, on_loss, live.on_return)
    count = 0
    with serve(live, args.web_port) as url, closing(attitudes):
        (note if args.json else say)(url)
        note(web_options.HINT)
        for attitude in attitudes:
            live.add(attitude)
            if args.json:
                say(as_json(attitude))
            count += 1
    return count


def _say_loss(error: Exception) -> None:
    note(f"reconnecting: {error}")
