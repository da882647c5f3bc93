"""`hebbfuse learn`."""

import argparse

from hebbfuse.commands import log_options
from hebbfuse.console import note, say
from hebbfuse.files import check_output


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", nargs="+", metavar="LOG", help="one or more logs of the same sensors")
    parser.add_argument("-o", "--output", required=True, metavar="MODEL")
    parser.add_argument("--hemisphere", choices=("north", "south"), type=str.lower, help="where the log was recorded")
    parser.add_argument("--report", metavar="FILE.html", help="also write a page that shows what was learned")
    log_options.add(parser)


def run(args: argparse.Namespace) -> None:
    from hebbfuse.learning import learn

    check_output(args.output, args.logs)
    if args.report:
        check_output(args.report, [*args.logs, args.output])
    model = learn([log_options.read(args, path) for path in args.logs], args.hemisphere, progress=note)
    model.save(args.output)
    say("\n".join(f"- {finding}" for finding in model.findings))
    note(f"wrote {args.output}")
    if args.report:
        from hebbfuse.report import write_report

        write_report(model, args.report)
        note(f"wrote {args.report}")
