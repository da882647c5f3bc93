"""`hebbfuse relate`: find and learn the relations among any numeric columns."""

import argparse
import json
import math
from pathlib import Path

from hebbfuse.commands.output_checks import check_report_output
from hebbfuse.commands.startup import loading
from hebbfuse.io.console import note, say


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, help="delimited text, one row a sample at an even rate")
    parser.add_argument("--json", action="store_true", help="print the links as JSON")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="write a page with the network and curves")
    for flag, meaning in (
        ("--columns", "use only these columns"),
        ("--radians", "these columns are angles that wrap at 2 pi"),
        ("--degrees", "these columns are angles that wrap at 360"),
    ):
        parser.add_argument(flag, nargs="+", action="extend", default=[], metavar="NAME", help=meaning)
    parser.add_argument(
        "--max-lag",
        type=int,
        metavar="N",
        help="the longest delay to try, in rows (default: a tenth of them, up to 200)",
    )
    parser.add_argument(
        "--neurons", type=int, metavar="N", help="the resolution of each curve (default: 12 to 100, by the row count)"
    )
    parser.add_argument("--unordered", action="store_true", help="rows are separate observations, not a time series")


def run(args: argparse.Namespace) -> None:
    with loading():
        from hebbfuse.relate import relate
        from hebbfuse.reports.links import as_json, describe

    if args.report:
        check_report_output(args.report, [args.table])
    findings = relate(
        args.table,
        columns=args.columns,
        periods=dict.fromkeys(args.radians, math.tau) | dict.fromkeys(args.degrees, 360.0),
        max_lag=args.max_lag,
        neurons=args.neurons,
        ordered=not args.unordered,
    )
    for remark in findings.notes:
        note(remark)
    if args.report:
        from hebbfuse.reports.network import write_network_report  # matplotlib is slow to import

        write_network_report(findings.network, findings.notes, args.report, f"Relations in {args.table.name}")
        note(f"wrote {args.report}")
    say(json.dumps(as_json(findings.network), indent=2) if args.json else "\n".join(describe(findings.network)))
