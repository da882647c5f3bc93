"""What `record` and `pull` share: the log that they write."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import say
from hebbfuse.io.files import check_table_output

if TYPE_CHECKING:
    from hebbfuse.board.recording import RecordingProgress


def check_log_output(args: argparse.Namespace) -> None:
    check_table_output(args.output)
    if args.output.is_file() and args.output.stat().st_size and not args.overwrite:
        raise HebbfuseError(f"{args.output} exists, and a recording cannot be made again; rename it or add --overwrite")


def say_recorded(path: Path, recording: "RecordingProgress") -> None:
    say(f"{path}: {recording}")
    say(str(recording.coverage()))
