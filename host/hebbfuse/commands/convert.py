"""`hebbfuse convert`: write any supported log as hebbfuse's CSV."""

import argparse
from pathlib import Path

from hebbfuse.commands import log_options
from hebbfuse.commands.startup import loading
from hebbfuse.io.console import say
from hebbfuse.io.files import check_table_output


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, metavar="LOG", help="a log in any supported format")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT.csv",
        help="the file to write, gzipped if it ends in .gz",
    )
    log_options.add(parser)


def run(args: argparse.Namespace) -> None:
    with loading():
        from hebbfuse.logs import write_log
        from hebbfuse.logs.reading import files_within

    check_table_output(args.output, [args.log, *files_within(args.log)])
    rows = write_log(log_options.stream(args, args.log), args.output)
    say(f"Wrote {rows:,} rows to {args.output}")
