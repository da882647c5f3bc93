"""`hebbfuse cost`: count the estimator's instructions on emulated Cortex-M cores."""

import argparse
import json
from pathlib import Path

from hebbfuse.commands import log_options
from hebbfuse.core.errors import require
from hebbfuse.io.console import note, say

CORE_NAMES = {"armv7emsp": "Cortex-M4F", "armv6m": "Cortex-M0+"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model from `hebbfuse learn`")
    parser.add_argument("log", type=Path, metavar="LOG", help="the samples to run it on")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    log_options.add(parser)


def run(args: argparse.Namespace) -> None:
    from hebbfuse.model import Model
    from hebbfuse.toolchain.cost import measure_cost

    require("unicorn", "cost")
    model = Model.load(args.model)
    records = model.quantiser.records(log_options.read(args, args.log))
    note(f"Emulating {len(records):,} samples on each core")
    costs = measure_cost(model.image, records)
    if args.json:
        say(json.dumps({arch: cost._asdict() for arch, cost in costs.items()}))
        return
    for arch, cost in costs.items():
        say(f"{CORE_NAMES[arch]} ({arch}): mean {cost.mean:,}, worst {cost.worst:,} instructions a sample")
    say("No memory was allocated.")
