"""`hebbfuse learn`."""

import argparse
from pathlib import Path

from hebbfuse.commands import log_options, sensor_options
from hebbfuse.commands.output_checks import check_model_output, check_report_output
from hebbfuse.commands.startup import loading
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import note, say


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", nargs="+", metavar="LOG", help="logs of the same sensors, the oldest first")
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write, such as model.hfm")
    parser.add_argument(
        "--frame",
        choices=("ned", "enu"),
        type=str.lower,
        help="the earth frame of the model's outputs (default: ned if z points down at rest, else enu)",
    )
    parser.add_argument("--report", metavar="FILE.html", help="also write a page that shows what was learned")
    sensor_options.add(parser)
    log_options.add(parser)


def run(args: argparse.Namespace) -> None:
    with loading():
        from hebbfuse.learning import learn
        from hebbfuse.model.description import outcome

    _check_outputs(args)
    logs = [log_options.read(args, path) for path in args.logs]
    model = learn(logs, progress=note, frame=args.frame, **sensor_options.keywords(args))
    model.save(args.output)
    say("\n".join(outcome(model)))
    note(f"wrote {args.output}")
    if args.report:
        from hebbfuse.reports.model import write_report

        write_report(model, args.report, ", ".join(Path(path).name for path in args.logs))
        note(f"wrote {args.report}")


def _check_outputs(args: argparse.Namespace) -> None:
    check_model_output(args.output, args.logs)
    if args.report is not None:
        if Path(args.report).resolve() == Path(args.output).resolve():
            raise HebbfuseError("the model and the report need different names")
        check_report_output(args.report, args.logs)
