"""The output of the commands that write an attitude."""

import argparse
from collections.abc import Iterable
from typing import TYPE_CHECKING

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import note

if TYPE_CHECKING:
    from hebbfuse.core.attitude import Attitude


def add(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "-o",
        "--output",
        required=required,
        metavar="OUT.csv",
        help="the attitude as CSV, or as OUT.mcap, a ROS 2 bag of sensor_msgs/Imu in ENU",
    )
    parser.add_argument("--motion", action="store_true", help="add corrected rates and acceleration without gravity")


def check(args: argparse.Namespace) -> None:
    """Refuse, before any work, an output that cannot be written."""
    from hebbfuse.logs.attitude_csv import is_attitude_csv
    from hebbfuse.logs.attitude_file import check_attitude_output
    from hebbfuse.logs.own_csv import is_board_recording
    from hebbfuse.logs.reading import files_within

    parts = (path for path in files_within(args.log) if not is_attitude_csv(path))
    check_attitude_output(args.output, filter(None, [args.model, args.log, *parts]))
    if is_board_recording(args.output):
        raise HebbfuseError(f"{args.output} is a board's recording and would be lost; name another output")


def needs_motion(args: argparse.Namespace) -> bool:
    from hebbfuse.logs.attitude_file import is_bag

    return args.motion or is_bag(args.output)


def write(args: argparse.Namespace, attitudes: "Iterable[Attitude]", frame: str) -> None:
    """Write consecutive pieces, which are in `frame`, and say what was written."""
    from hebbfuse.logs.attitude_file import is_bag, write_attitude

    rows = write_attitude(args.output, attitudes, remark=note)
    kind, frame = ("sensor_msgs/Imu messages", "enu") if is_bag(args.output) else ("rows", frame)
    note(f"wrote {rows:,} {kind} to {args.output}, in the {frame.upper()} frame")
