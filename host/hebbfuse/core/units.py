"""The usual units of a gyro and an accelerometer, with what each is worth in rad/s and m/s²."""

import math

from hebbfuse.core.frames import GRAVITY_M_S2

GYRO_UNITS = {"rad/s": 1.0, "deg/s": math.pi / 180}
ACCEL_UNITS = {"m/s²": 1.0, "g": GRAVITY_M_S2, "mg": GRAVITY_M_S2 / 1000}
