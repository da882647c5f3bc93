"""hebbfuse flash"""

import argparse
from pathlib import Path

from hebbfuse.commands import board_options
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import say


def configure(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("model", nargs="?", type=Path, metavar="MODEL", help="a model from `hebbfuse learn`")
    what.add_argument("--rollback", action="store_true", help="return to the tables that ran before")
    parser.add_argument(
        "--frame",
        choices=("ned", "enu"),
        type=str.lower,
        help="change the board's earth frame, which it otherwise keeps",
    )
    board_options.add(parser)


def run(args: argparse.Namespace) -> None:
    from hebbfuse.board import Board
    from hebbfuse.model import Model
    from hebbfuse.model.description import frame_name

    if args.rollback and args.frame:
        raise HebbfuseError("a rollback returns to the earlier tables as they were; leave out --frame")
    model = None if args.rollback else Model.load(args.model)
    with Board(args.port, args.baud) as board:
        before = board.info()
        if model is None:
            board.rollback()
        else:
            with board_options.progress("uploading") as progress:
                changed = board.flash(model, args.model.name, progress, args.frame)
        after = board.info()
    if model is None:
        say(f"rolled back: the board runs {after.model or 'the blank model'}")
    else:
        say(f"{args.model.name} is {'flashed' if changed else 'already on the board'}, verified and active")
    frame = f"the board's earth frame is {frame_name(after.frame)}"
    if after.frame != before.frame:
        frame += f"; it was {before.frame.upper()}"
    elif model and model.frame != after.frame:
        frame += f", as before; for the model's own, flash again with --frame {model.frame}"
    say(frame)
