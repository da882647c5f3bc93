"""`hebbfuse inspect`."""

import argparse
from pathlib import Path

from hebbfuse.commands import log_options
from hebbfuse.commands.output_checks import check_report_output
from hebbfuse.commands.startup import loading
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import note, say


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="LOG_OR_MODEL", help="a log in any supported format, or a model")
    parser.add_argument("-o", "--report", metavar="FILE.html", help="for a model, also write its report page")
    log_options.add(parser)


def run(args: argparse.Namespace) -> None:
    with loading():
        from hebbfuse.model import Model
        from hebbfuse.model.file import is_model

    if not (is_model(args.file) or args.file.lower().endswith(".hfm")):
        if args.report:
            raise HebbfuseError(f"{args.file} is not a model; for a log's page, run `hebbfuse learn` with --report")
        return _describe_log(args)
    model = Model.load(args.file)
    if args.report:
        check_report_output(args.report, [args.file])
        note("drawing the page")
        with loading():
            from hebbfuse.reports.model import write_report

        write_report(model, args.report, Path(args.file).name)
    say("\n".join(model.describe()))
    if args.report:
        note(f"wrote {args.report}")


def _describe_log(args: argparse.Namespace) -> None:
    with loading():
        from hebbfuse.calibration.coverage import coverage
        from hebbfuse.logs import describe

    log = log_options.read(args, args.file, quiet=True)
    say("\n".join(describe(log)))
    say(str(coverage(log) or "motion coverage needs the gyro's unit; `hebbfuse learn` finds it and reports both"))
