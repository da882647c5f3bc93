"""`hebbfuse learn`."""

import argparse
from pathlib import Path

from hebbfuse.commands import log_options
from hebbfuse.commands.startup import loading
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import note, say
from hebbfuse.io.files import check_output

LOG_SUFFIXES = ".csv .tsv .txt .log .gz .zip .ulg .bin .tlog .bbl .bfl .bag .db3 .mcap"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", nargs="+", metavar="LOG", help="one or more logs of the same sensors")
    parser.add_argument("-o", "--output", required=True, metavar="MODEL")
    parser.add_argument("--hemisphere", choices=("north", "south"), type=str.lower, help="where the log was recorded")
    parser.add_argument("--report", metavar="FILE.html", help="also write a page that shows what was learned")
    log_options.add(parser)


def run(args: argparse.Namespace) -> None:
    with loading():
        from hebbfuse.learning import learn

    _check_outputs(args)
    model = learn([log_options.read(args, path) for path in args.logs], args.hemisphere, progress=note)
    model.save(args.output)
    say("\n".join(f"- {finding}" for finding in model.findings))
    note(f"wrote {args.output}")
    if args.report:
        from hebbfuse.reports.model import write_report

        write_report(model, args.report)
        note(f"wrote {args.report}")


def _check_outputs(args: argparse.Namespace) -> None:
    """`learn -o *.csv` would otherwise write the model over the first log."""
    from hebbfuse.model.file import is_model

    outputs = [Path(name) for name in (args.output, args.report) if name is not None]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise HebbfuseError("the model and the report need different names")
    for path in outputs:
        check_output(path, args.logs)
        if path.suffix.lower() in LOG_SUFFIXES.split() and path.is_file() and not is_model(path):
            raise HebbfuseError(f"{path} looks like a log and would be lost; name the output, as in -o model.hfm")
