"""`hebbfuse smooth`."""

import argparse

from hebbfuse.commands import alignment_options, attitude_options, log_options, sensor_options
from hebbfuse.commands.startup import loading
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import note


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        nargs="?",
        metavar="MODEL",
        help="a model from `hebbfuse learn`; without one, the log calibrates itself",
    )
    parser.add_argument("log", metavar="LOG", help="a log in any supported format")
    attitude_options.add(parser)
    parser.add_argument(
        "--frame",
        choices=("ned", "enu", "nwu"),
        type=str.lower,
        help="the earth frame (default: ned if z points down at rest, else enu)",
    )
    sensor_options.add(parser)
    alignment_options.add(parser)
    log_options.add(parser)


def run(args: argparse.Namespace) -> None:
    with loading():
        from hebbfuse.core.alignment import choose_alignment, usual_up
        from hebbfuse.logs.held_rows import HeldRows
        from hebbfuse.model import Model
        from hebbfuse.model.file import is_model
        from hebbfuse.model.matching import check_match
        from hebbfuse.offline import smooth_attitude

    attitude_options.check(args)
    if is_model(args.log):
        raise HebbfuseError(f"{args.log} is a model; give the log after it: hebbfuse smooth MODEL LOG -o OUT.csv")
    answers = sensor_options.keywords(args)
    if args.model and any(answers.values()):
        raise HebbfuseError("the model already holds the sensors' signs; leave out --hemisphere, --reversed, --aligned")
    model = Model.load(args.model) if args.model else None
    log = log_options.read(args, args.log)
    log_options.say_notes(args.log, check_match(model, log) if model else ())
    note(f"smoothing {len(log):,} rows")
    attitude = smooth_attitude(log, model, args.frame, motion=attitude_options.needs_motion(args), **answers)
    resting_up = model.up_axis if model else usual_up(attitude)
    if alignment := choose_alignment(args.nose, args.up, args.trim, attitude.frame, resting_up):
        attitude = alignment.apply(attitude)
    attitude_options.write(args, [HeldRows(look_ahead=True).fill(attitude, log)], attitude.frame)
