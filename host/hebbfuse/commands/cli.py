"""The `hebbfuse` command. Only the chosen command's module is imported, which keeps start-up short."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from hebbfuse.commands.startup import showing_progress
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.wording import sentence
from hebbfuse.io.console import note, tolerate_any_encoding

COMMANDS = {
    "demo": "record, learn, flash and fly a simulated quadrotor",
    "learn": "calibrate the sensors from one or more logs, and write a model",
    "check": "say whether a model still fits, from a new log",
    "replay": "run the board's estimator over a log",
    "smooth": "give the best offline attitude for a whole log",
    "evaluate": "score an attitude file against a reference",
    "inspect": "describe a log or a model",
    "convert": "write any supported log as hebbfuse's CSV",
    "install": "put the firmware on a MicroPython board",
    "record": "record raw samples from a board",
    "pull": "fetch a recording that the board made by itself",
    "flash": "upload a model's tables to a board",
    "monitor": "watch a board's attitude live",
    "info": "show a board's firmware, sensors and model",
    "selftest": "check a board's arithmetic against the host's",
    "sim": "run a virtual board behind a serial port",
    "cost": "count the estimator's instructions on emulated Cortex-M cores",
    "relate": "find and learn the relations among any numeric columns",
    "slam": "build a map from a video, or from odometry and place matches",
    "reproduce": "rerun the experiments of the two papers",
}
INTERMIXED = ("learn", "smooth")  # take a varying count of files, with options between them
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    tolerate_any_encoding()
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="hebbfuse", description="An attitude estimator that calibrates itself.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    try:
        for name, summary in COMMANDS.items():
            command = commands.add_parser(name, help=summary, description=sentence(summary))
            if words[:1] == [name]:
                module = importlib.import_module(f"hebbfuse.commands.{name}")
                module.configure(command)
                command.set_defaults(run=module.run)
        if words and words[0] in INTERMIXED:
            args = commands.choices[words[0]].parse_intermixed_args(words[1:])
        else:
            args = parser.parse_args(words)
        with showing_progress():
            return args.run(args) or 0
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (HebbfuseError, OSError) as error:
        note(f"hebbfuse: error: {error}")
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
