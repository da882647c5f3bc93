"""The estimator's output as MAVLink has it: north-east-down earth, forward-right-down body, and sensor health.

The board's UART and the host's bridge both send these fields. The numbers are those of MAVLink's common.xml.
"""

from hebbfuse_firmware.kernel.fixed import HALF_TURN, QUARTER_TURN, rounded, wrap
from hebbfuse_firmware.viper import Fields, inline, ptr32
from hebbfuse_protocol import output

FIELDS = Fields()
ANGLES = FIELDS.take(3)  # roll, pitch and yaw in radians, over ONE
QUATERNION = FIELDS.take(4)  # over ONE
RATES = FIELDS.take(3)  # in rad/s, over ONE
PRESENT = FIELDS.take()  # bits of MAV_SYS_STATUS_SENSOR
HEALTHY = FIELDS.take()
STATE = FIELDS.take()  # a MAV_STATE
FIELD_WORDS = FIELDS.size
ONE_BITS = 16
ONE = 1 << ONE_BITS
ROOT_HALF = 23170  # Q15

SYSTEM_ID = 1
COMPONENT_ID = 1  # an autopilot's, for QGroundControl shows no other as a vehicle
GYRO = 1
ACCEL = 2
MAG = 4
AHRS = 1 << 21
PREARM_CHECK = 1 << 28
CALIBRATING = 2
STANDBY = 3
CRITICAL = 5


@inline
def convert(fields: ptr32, words: ptr32, ned: int, inverted: int) -> None:
    """Fill the fields from the output `words` of a model whose frame is north-east-down, or is not.

    The body's z points down in that frame, and otherwise up. `inverted` says that the gyro's z rests the other way.
    """
    if words[output.STATUS] & output.ALIGNED:
        inverted = 0
    roll, pitch, yaw = words[output.ROLL], words[output.PITCH], words[output.YAW]
    if not ned:
        pitch, yaw = -pitch, wrap(QUARTER_TURN - yaw)
    if inverted:
        roll = wrap(roll + HALF_TURN)
    fields[ANGLES], fields[ANGLES + 1], fields[ANGLES + 2] = roll << 2, pitch << 2, yaw << 2
    w, x, y, z = words[0], words[1], words[2], words[3]
    if ned == inverted:  # z is up
        turned, sign = (w + z, x + y, x - y, w - z), -1
    else:
        turned, sign = (-x - y, w + z, w - z, y - x), 1
    fields[RATES] = words[output.RATE]
    fields[RATES + 1], fields[RATES + 2] = sign * words[output.RATE + 1], sign * words[output.RATE + 2]
    fields[QUATERNION], fields[QUATERNION + 1], fields[QUATERNION + 2], fields[QUATERNION + 3] = turned
    excess = (w * w + x * x + y * y + z * z - (1 << 30)) >> 15  # the kernel's length is only nearly 1
    factor = ROOT_HALF - rounded(ROOT_HALF * excess, 16)
    if turned[0] < 0:
        factor = -factor
    for i in range(QUATERNION, QUATERNION + 4):
        fields[i] = rounded(fields[i] * factor, 14)
    _judge(fields, words[output.STATUS], words[output.TILT_SD])


@inline
def _judge(fields: ptr32, status: int, tilt_sd: int) -> None:
    present = GYRO | ACCEL | AHRS | PREARM_CHECK
    if status & output.MAG_DEAD or not status & output.NO_COMPASS:
        present |= MAG
    healthy, state = present, STANDBY
    if status & (output.GYRO_DEAD | output.GYRO_CLIPPED):
        healthy &= ~GYRO
    if status & (output.ACCEL_DEAD | output.ACCEL_CLIPPED):
        healthy &= ~ACCEL
    if status & (output.MAG_DEAD | output.MAG_DISTURBED):
        healthy &= ~MAG
    if status & output.NOT_READY or tilt_sd >= output.READY_SD:
        healthy &= ~(AHRS | PREARM_CHECK)
        state = CALIBRATING if status & output.STARTING else CRITICAL
    if status & output.NO_IMU:
        healthy, state = 0, CRITICAL
    fields[PRESENT], fields[HEALTHY], fields[STATE] = present, healthy, state
