"""`hebbfuse replay`."""

import argparse
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from hebbfuse.commands import alignment_options, attitude_options, log_options, web_options
from hebbfuse.commands.startup import loading
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import note, say

if TYPE_CHECKING:
    from hebbfuse.core.attitude import Attitude
    from hebbfuse.core.log import Log
    from hebbfuse.tracking import Tracker


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that `learn` wrote")
    parser.add_argument("log", metavar="LOG", help="a log of the same sensors")
    attitude_options.add(parser, required=False)
    web_options.add(parser)
    parser.add_argument("--frame", choices=("ned", "enu", "nwu"), type=str.lower, help="default: the model's")
    parser.add_argument(
        "--declination", type=float, default=0.0, metavar="DEG", help="give heading from true north; east is positive"
    )
    parser.add_argument("--zero-heading", action="store_true", help="count yaw from the heading at the start")
    alignment_options.add(parser)
    log_options.add(parser)


def run(args: argparse.Namespace) -> None:
    with loading():
        from hebbfuse.model import Model
        from hebbfuse.model.file import is_model
        from hebbfuse.tracking import Tracker

    if args.output is not None:
        attitude_options.check(args)
    elif not web_options.wanted(args):
        raise HebbfuseError("give -o OUT.csv to write the attitude, or --web to see it in a browser")
    if is_model(args.log):
        raise HebbfuseError(f"{args.log} is a model; give the log after it: hebbfuse replay MODEL LOG -o OUT.csv")
    tracker = Tracker(
        Model.load(args.model),
        args.frame,
        declination_deg=args.declination,
        zero_heading=args.zero_heading,
        nose=args.nose,
        up=args.up,
        trim_deg=args.trim,
        motion=args.output is not None and attitude_options.needs_motion(args),
    )
    (_serve if web_options.wanted(args) else _replay)(args, tracker)


def _replay(
    args: argparse.Namespace, tracker: "Tracker", watch: Callable[["Log", "Attitude"], object] = lambda *_: None
) -> None:
    """Run over the whole log, and write the output if there is one."""
    from hebbfuse.core.claims import ClaimTally
    from hebbfuse.logs.held_rows import HeldRows
    from hebbfuse.model.matching import missing_inputs

    pieces = log_options.stream(args, args.log)
    first = next(pieces)
    if missing := missing_inputs(tracker.model, first):
        note(f"{args.log}: it has no {', '.join(missing)}, so the tables learned from that are idle")
    tally = ClaimTally()

    def attitudes() -> Iterator["Attitude"]:
        held_rows = HeldRows()
        for piece in chain([first], pieces):
            fused = tracker.feed(piece)
            watch(piece, fused)
            attitude = held_rows.fill(fused, piece)
            tally.add(attitude.status)
            yield attitude
        log_options.say_notes(args.log, tracker.match.finish())

    if args.output is None:
        deque(attitudes(), maxlen=0)
    else:
        attitude_options.write(args, attitudes(), tracker.frame)
    note(str(tally))


def _serve(args: argparse.Namespace, tracker: "Tracker") -> None:
    from tempfile import TemporaryFile

    from hebbfuse.web.replayed import ReplayedLog
    from hebbfuse.web.server import serve

    names = Path(args.model).name, Path(args.log).name
    aligned = bool(args.nose or args.up or len(args.trim))
    with TemporaryFile() as file:
        replayed = ReplayedLog(file, tracker.model, tracker.frame, names, aligned=aligned, north=not args.zero_heading)
        _replay(args, tracker, replayed.add)
        with serve(replayed, args.web_port) as url, suppress(KeyboardInterrupt):
            say(url)
            note(web_options.HINT)
            while True:
                time.sleep(60)
