"""hebbfuse selftest"""

import argparse

from hebbfuse.commands import board_options
from hebbfuse.io.console import say


def configure(parser: argparse.ArgumentParser) -> None:
    board_options.add(parser)


def run(args: argparse.Namespace) -> None:
    from hebbfuse.board import Board

    with Board(args.port, args.baud) as board:
        result, info = board.selftest(), board.info()
    say(f"passed: {result.vectors} vectors give the same bits on the board and here")
    say(f"time per sample: mean {result.mean_us:.0f} us, worst {result.worst_us} us, on {info.board}")
