"""The kernel's channels by name, and the choice of which extra column feeds its throttle input."""

import math
import re
from collections.abc import Sequence

from hebbfuse.core.log import SPEEDS, Log
from hebbfuse.model.quantiser import Channel
from hebbfuse_protocol import layout
from hebbfuse_protocol.output import ANGLE_ONE

DEGREE = math.radians(1) * ANGLE_ONE
CIRCULAR = (layout.ROLL_CUE, layout.PITCH_CUE, layout.HEADING_CUE)
AXIS_NAMES = ("forward", "sideways", "upward")  # the vehicle's
RATE_NAMES = ("roll", "pitch", "yaw")

# Each channel's title, and its integer units in one of the title's.
CHANNEL_NAMES: dict[int, tuple[str, float]] = {
    layout.ROLL_CUE: ("roll cue (°)", DEGREE),
    layout.PITCH_CUE: ("pitch cue (°)", DEGREE),
    layout.HEADING_CUE: ("heading cue (°)", DEGREE),
    layout.THROTTLE_CHANNEL: ("throttle (counts)", 1.0),
    layout.TEMPERATURE_CHANNEL: ("temperature (°C)", 100.0),
    **{layout.FORCE_CHANNEL + i: (f"{axis} force (m/s²)", layout.FORCE_UNIT) for i, axis in enumerate(AXIS_NAMES)},
    **{layout.RATE_CHANNEL + i: (f"{name} rate (rad/s)", layout.TURN_RATE_UNIT) for i, name in enumerate(RATE_NAMES)},
    layout.ROTATION: ("rotation (rad/s)", layout.ROTATION_UNIT),
    layout.VIBRATION: ("vibration (m/s²)", layout.FORCE_UNIT),
    layout.ACTIVITY: ("acceleration (m/s²)", layout.FORCE_UNIT),
    layout.STRENGTH: ("field strength (µT)", layout.STRENGTH_UNIT),
}
POWER_NAMES = ("current", "throttle", "motors")  # the likeliest drivers of a compass offset, best first
NOT_DRIVERS = ("temperature", *SPEEDS)  # these have inputs of their own


def extra_channels(logs: Sequence[Log]) -> dict[str, Channel]:
    """The columns that every log has and that might drive something. Motor columns count as one."""
    names = [name for name in logs[0].extras if name not in NOT_DRIVERS and all(name in log.extras for log in logs)]
    if logs[0].sensors:  # a board has the one input
        names = [name for name in names if name == "throttle"]
    motors = tuple(name for name in names if re.fullmatch(r"motor\d+", name))
    channels = {name: Channel((name,)) for name in names if name not in motors}
    return channels | ({"motors": Channel(motors)} if motors else {})
