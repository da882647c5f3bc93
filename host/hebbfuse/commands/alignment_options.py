"""The options that give a command's outputs in the vehicle's axes."""

import argparse


def add(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "alignment",
        "Output the vehicle's attitude instead of the sensor's. `hebbfuse info` shows a board's own values.",
    )
    group.add_argument(
        "--nose", type=str.lower, metavar="AXIS", help="the gyro axis that points forward, as in --nose=-y"
    )
    group.add_argument(
        "--up", type=str.lower, metavar="AXIS", help="the gyro axis that points up (default: as at rest)"
    )
    group.add_argument(
        "--trim",
        type=_angles,
        default=(),
        metavar="ROLL,PITCH[,YAW]",
        help="the degrees shown when the vehicle is level, to be removed, as in --trim=-2,1.5",
    )


def _angles(text: str) -> tuple[float, ...]:
    try:
        angles_deg = tuple(map(float, text.split(",")))
    except ValueError:
        angles_deg = ()
    if len(angles_deg) not in (2, 3):
        raise argparse.ArgumentTypeError("give a roll, a pitch and optionally a yaw in degrees, as in --trim=-2,1.5")
    return angles_deg
