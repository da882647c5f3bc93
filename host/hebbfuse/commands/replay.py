"""`hebbfuse replay`."""

import argparse
from collections.abc import Iterator
from itertools import chain

from hebbfuse.commands import alignment_options, attitude_options, log_options
from hebbfuse.commands.startup import loading
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import note


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("log", metavar="LOG")
    attitude_options.add(parser)
    parser.add_argument("--frame", choices=("ned", "enu", "nwu"), type=str.lower, help="default: the model's")
    parser.add_argument(
        "--declination", type=float, default=0.0, metavar="DEG", help="of magnetic north, east positive"
    )
    parser.add_argument("--zero-heading", action="store_true", help="count yaw from the heading at the start")
    alignment_options.add(parser)
    log_options.add(parser)


def run(args: argparse.Namespace) -> None:
    with loading():
        from hebbfuse.core.attitude import Attitude
        from hebbfuse.core.claims import ClaimTally
        from hebbfuse.logs.held_rows import HeldRows
        from hebbfuse.model import Model
        from hebbfuse.model.file import is_model
        from hebbfuse.model.matching import missing_inputs
        from hebbfuse.tracking import Tracker

    attitude_options.check(args)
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
        motion=attitude_options.needs_motion(args),
    )
    pieces = log_options.stream(args, args.log)
    first = next(pieces)
    if missing := missing_inputs(tracker.model, first):
        note(f"{args.log}: it has no {', '.join(missing)}, so the tables learned from that are idle")
    tally = ClaimTally()

    def attitudes() -> Iterator[Attitude]:
        held_rows = HeldRows()
        for piece in chain([first], pieces):
            attitude = held_rows.fill(tracker.feed(piece), piece)
            tally.add(attitude.status)
            yield attitude
        log_options.say_notes(args.log, tracker.match.finish())

    attitude_options.write(args, attitudes(), tracker.frame)
    note(str(tally))
