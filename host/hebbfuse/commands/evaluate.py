"""`hebbfuse evaluate`."""

import argparse
import json
from dataclasses import asdict

from hebbfuse.commands.startup import loading
from hebbfuse.io.console import note, say


def configure(parser: argparse.ArgumentParser) -> None:
    frames = ("ned", "enu", "nwu")
    parser.add_argument("attitude", metavar="ATTITUDE.csv", help="the estimate, with columns t, qw, qx, qy, qz")
    parser.add_argument(
        "reference",
        metavar="REFERENCE.csv",
        help="the ground truth, with the same columns or ref_qw to ref_qz; a column `scored` picks rows",
    )
    for option, whose in (("--frame", "attitude"), ("--reference-frame", "reference")):
        text = f"the {whose}'s earth frame, if it has no `frame` column (default: enu)"
        parser.add_argument(option, choices=frames, type=str.lower, default="enu", help=text)
    parser.add_argument("--shift", type=float, default=0.0, metavar="S", help="seconds to add to the reference's times")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> None:
    with loading():
        from hebbfuse.scoring import evaluate

    found = evaluate(args.attitude, args.reference, args.frame, args.reference_frame, args.shift, remark=note)
    if args.json:
        say(json.dumps(asdict(found)))
        return
    say(f"RMS error over {found.rows:,} rows")
    say(f"total        {found.total_deg:7.2f}°")
    say(f"inclination  {found.inclination_deg:7.2f}°  (tilt: roll and pitch together)")
    say(f"heading      {found.heading_deg:7.2f}°")
    say(f"relative     {found.relative_deg:7.2f}°  (total, less a constant heading offset of {found.offset_deg:z.2f}°)")
