"""`hebbfuse reproduce`: rerun the experiments of the two papers."""

import argparse
from pathlib import Path

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import note, say
from hebbfuse.reproduce import EXPERIMENTS, check_folders, reproduce


def configure(parser: argparse.ArgumentParser) -> None:
    choices = "; ".join(f"{name}: {experiment.title}" for name, experiment in EXPERIMENTS.items())
    parser.add_argument("name", nargs="?", choices=EXPERIMENTS, metavar="NAME", help=f"{choices} (default: all)")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER", help="where to write the figures")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="the real recordings; see docs/papers.md")


def run(args: argparse.Namespace) -> int:
    check_folders(args.output, args.data)
    failed = False
    for name in [args.name] if args.name else EXPERIMENTS:
        experiment = EXPERIMENTS[name]
        if experiment.needs_data and not (args.data or args.name):
            note(f"skipped {name}: it needs real recordings, given with --data")
            continue
        say(f"{name}: {experiment.title}")
        try:
            say("\n".join(f"  {line}" for line in reproduce(name, args.output, args.data)))
        except HebbfuseError as error:  # the other experiments can still run
            note(f"hebbfuse: error: {error}")
            failed = True
    if not failed:
        note(f"the figures are in {args.output}")
    return int(failed)
