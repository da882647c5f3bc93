"""`hebbfuse check`."""

import argparse
import json
from typing import TYPE_CHECKING

from hebbfuse.commands import log_options
from hebbfuse.commands.startup import loading
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import say

if TYPE_CHECKING:
    from hebbfuse.checking import Check

VERDICTS = {
    "good": "The model still fits.",
    "relearn": "The model no longer fits; run `hebbfuse learn` on this log.",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model from `hebbfuse learn`")
    parser.add_argument("log", metavar="LOG", help="a new log of the same sensors")
    parser.add_argument("--json", action="store_true", help='print JSON, whose "verdict" is "good" or "relearn"')
    log_options.add(parser)


def run(args: argparse.Namespace) -> None:
    with loading():
        from hebbfuse.checking import check
        from hebbfuse.model import Model
        from hebbfuse.model.file import is_model

    if is_model(args.log):
        raise HebbfuseError(f"{args.log} is a model; give the model first and then the log: hebbfuse check MODEL LOG")
    result = check(Model.load(args.model), log_options.read(args, args.log))
    say(json.dumps(result.as_json(), indent=2) if args.json else "\n".join(_lines(result)))


def _lines(result: "Check") -> list[str]:
    lines = [f"Verdict: {result.verdict}. {VERDICTS[result.verdict]}", ""]
    lines += [f"- {change.text}" for change in result.changes] or ["This log shows no change."]
    lines += ["", f"{'Misfit (RMS)':14}{'this model':>12}{'blank model':>13}"]
    for angle in ("tilt", "heading"):
        ours, blank = (getattr(misfit, f"{angle}_deg") for misfit in (result.model, result.blank))
        if ours is not None:
            lines.append(f"{angle:14}{ours:11.2f}°{blank:12.2f}°")
    return lines
