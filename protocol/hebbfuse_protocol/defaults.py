"""The gains and trust that suit a vehicle of which nothing is known, in the units of `layout`."""

from hebbfuse_protocol.layout import (
    ACTIVITY,
    BIAS_SPREAD,
    CYCLES_PER_S,
    DELAY_UNIT,
    DRAG_UNIT,
    FIELD_SPREAD,
    FORCE_UNIT,
    ONE,
    READINGS_PER_S,
    ROTATION,
    ROTATION_UNIT,
    SLIP_SPREAD,
    SPEED_SPREAD,
    STRENGTH,
    STRENGTH_UNIT,
    TILT_SPREAD,
)
from hebbfuse_protocol.output import ANGLE_ONE

LOOK_AHEAD = round(0.002 * DELAY_UNIT)  # about the delay of a MEMS gyro's low-pass filter, which no log reveals

# The words from BIAS_START on. A walk is given as its spread after one second.
BLANK_GAINS = (
    round((0.02 * BIAS_SPREAD) ** 2),
    round((2.4e-5 * BIAS_SPREAD) ** 2 / CYCLES_PER_S),
    round((0.18 * SPEED_SPREAD) ** 2 / CYCLES_PER_S),
    round((0.06 * SPEED_SPREAD) ** 2 / CYCLES_PER_S),
    round(0.65 * ONE),
    round(0.43 * ONE),
    round((4e-4 * BIAS_SPREAD) ** 2),
    round((1.1e-3 * SLIP_SPREAD) ** 2),
    round((0.045 * FIELD_SPREAD) ** 2 / READINGS_PER_S),
    round((0.25 * FIELD_SPREAD) ** 2 / READINGS_PER_S),
    round((0.16 * FIELD_SPREAD) ** 2),
    round((0.005 * FIELD_SPREAD) ** 2 / READINGS_PER_S),
    round(1.5e-3 * ONE),
    round(8e-5 * ONE),
    round(0.2 * ONE),
    round(0.3 * ONE),
    5 * 256,
    60 * READINGS_PER_S,
    round(1.0 * ANGLE_ONE),
    round(0.09 * ONE),
    round(0.004 * ANGLE_ONE),
    round(0.16 * ONE),
    round(0.01 * ANGLE_ONE),
    16,
)

# From TILT_TRUST on: channel, last input, and the spread at input 0 and at the last input.
BLANK_TRUST = (
    (ACTIVITY, 16 * FORCE_UNIT, round(3.0 * DRAG_UNIT), round(3.0 * DRAG_UNIT)),
    (ROTATION, 16 * ROTATION_UNIT, round(1.7e-4 * TILT_SPREAD), round(0.03 * TILT_SPREAD)),
    (ROTATION, 16 * ROTATION_UNIT, round(2.1 * FIELD_SPREAD), round(5.3 * FIELD_SPREAD)),
    (STRENGTH, 128 * STRENGTH_UNIT, round(0.02 * ANGLE_ONE), round(0.02 * ANGLE_ONE)),
)
