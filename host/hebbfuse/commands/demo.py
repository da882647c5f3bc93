"""hebbfuse demo"""

import argparse
from pathlib import Path

from hebbfuse.io.console import note, say


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("hebbfuse-demo"),
        metavar="FOLDER",
        help="where to write the recording, model and plot (default: %(default)s)",
    )
    parser.add_argument("--seed", type=int, default=0, help="another number gives other flights")


def run(args: argparse.Namespace) -> None:
    from hebbfuse.sim.demo import run_demo

    result = run_demo(args.output, args.seed, note)
    say("RMS error on the second flight     tilt   heading     total")
    for title, errors in (("before learning (blank model)", result.before), ("after learning", result.after)):
        say(f"{title:30}" + "".join(f"{value:9.2f}°" for value in errors.rms_deg))
    say(f"The plot is {result.plot}; the recording and the model are beside it.")
