"""The options that tell a calibration what no motion can show."""

import argparse
from typing import Any


def add(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "sensor signs and axes", "Motion cannot always reveal these. An error asks for any that is needed."
    )
    group.add_argument("--hemisphere", choices=("north", "south"), type=str.lower, help="where the log was recorded")
    group.add_argument(
        "--reversed",
        choices=("accelerometer", "compass", "none"),
        type=str.lower,
        help="which sensor has all three signs reversed, as an iPhone's accelerometer has",
    )
    group.add_argument("--aligned", action="store_true", help="the x, y and z of all three sensors point the same ways")


def keywords(args: argparse.Namespace) -> dict[str, Any]:
    return {"hemisphere": args.hemisphere, "reversed_sensor": args.reversed, "aligned": args.aligned}
