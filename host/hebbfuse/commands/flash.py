"""hebbfuse flash"""

import argparse
from pathlib import Path

from hebbfuse.commands import board_options
from hebbfuse.io.console import say


def configure(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("model", nargs="?", type=Path, metavar="MODEL", help="a model from `hebbfuse learn`")
    what.add_argument("--rollback", action="store_true", help="return to the tables that ran before")
    board_options.add(parser)


def run(args: argparse.Namespace) -> None:
    from hebbfuse.board import Board
    from hebbfuse.model import Model

    model = None if args.rollback else Model.load(args.model)
    with Board(args.port) as board:
        if model is None:
            board.rollback()
            say(f"rolled back: the board runs {board.info().model or 'the blank model'}")
            return
        with board_options.progress("uploading") as progress:
            changed = board.flash(model, args.model.name, progress)
    say(f"{args.model.name} is {'flashed' if changed else 'already on the board'}, verified and active")
