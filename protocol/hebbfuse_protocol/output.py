"""The estimator's output: one array('i'). The earth frame is east-north-up.

The body's axes are the gyro's, or the vehicle's while ALIGNED is set.
"""

# Written at every sample.
QUATERNION = 0  # w, x, y, z over QUATERNION_ONE; turns the body's axes into the earth frame
STATUS = 4
TILT_SD = 5  # standard deviations of the error, in angle units
HEADING_SD = 6
ATTITUDE_WORDS = 7

# Written at every sample on a board, and on request on the host.
RATE = 7  # corrected x, y, z rates in the body's axes, over RATE_ONE rad/s
LINEAR = 10  # x, y, z acceleration without gravity in the body's axes, over ACCEL_ONE m/s²

# Diagnostics, written on request, and always in the gyro's axes.
CUE = 13  # what the roll, pitch and heading cues claim, less the fused value, in angle units
FIELD = 16  # the x, y, z compass reading that the winning hypothesis infers, over FIELD_ONE µT
RIVAL_HEADING = 19  # each hypothesis's heading less the winner's, in angle units
HYPOTHESES = 3  # home, a changed field or magnet, and the heading cue alone
RIVAL_WEIGHT = RIVAL_HEADING + HYPOTHESES  # over WEIGHT_ONE; 0 for an empty place
MOTION_WEIGHT = RIVAL_WEIGHT + HYPOTHESES  # of each claim about the motion, over WEIGHT_ONE
CLAIMS = 3  # it stays near, it travels, and it moves as its tables say

# Written at every sample on a board: Euler angles in the model's own frame, in angle units.
ROLL = MOTION_WEIGHT + CLAIMS
PITCH = ROLL + 1
YAW = ROLL + 2

# Where the tables are being read, written on request.
CHANNEL = ROLL + 3  # each of the 16 channels of `layout`, in its own unit
CURVE_RATE = CHANNEL + 16  # x, y, z in the gyro's axes, after the gyro curves; over layout.CURVE_RATE_UNIT rad/s
OUTPUT_WORDS = CURVE_RATE + 3

QUATERNION_ONE = 1 << 15
ANGLE_ONE = 1 << 14  # angle units in a radian
RATE_ONE = 1 << 16
ACCEL_ONE = 1 << 8
FIELD_ONE = 1 << 8
WEIGHT_ONE = 1 << 14

# Bits of STATUS.
STARTING = 1
AT_REST = 2
NO_COMPASS = 4  # heading is relative
MAG_DISTURBED = 8
GYRO_CLIPPED = 16
ACCEL_CLIPPED = 32
GAP = 64
GYRO_DEAD = 128
ACCEL_DEAD = 256
MAG_DEAD = 512
TRAVELLING = 1024  # the claim that leads; with neither of these, it is "stays near"
LEARNED_MOTION = 2048
NO_SPEED = 4096  # the model reads a speed, which is missing, stuck or absurd
# These are set only on a board.
NO_IMU = 1 << 13  # no sample has come lately, so the outputs are stale
BLANK_MODEL = 1 << 14
PASSED_OVER = 1 << 15  # the blank model runs in place of tables that are damaged or for other sensors
NO_THROTTLE = 1 << 16  # the model reads a throttle, and there is none
NO_TEMPERATURE = 1 << 17
SAVED_DAMAGED = 1 << 18  # the saved alignment could not be read
ALIGNED = 1 << 19
RECORDING = 1 << 20

# A board is ready while it has none of these flags, and TILT_SD is under READY_SD, which is 5°.
_FAULTS = GYRO_CLIPPED | ACCEL_CLIPPED | GAP | GYRO_DEAD | ACCEL_DEAD | MAG_DEAD | NO_IMU | PASSED_OVER | SAVED_DAMAGED
NOT_READY = STARTING | _FAULTS | NO_SPEED | NO_THROTTLE | NO_TEMPERATURE
READY_SD = 1430

STATUS_NAMES = (
    "starting",
    "at_rest",
    "no_compass",
    "mag_disturbed",
    "gyro_clipped",
    "accel_clipped",
    "gap",
    "gyro_dead",
    "accel_dead",
    "mag_dead",
    "travelling",
    "learned_motion",
    "no_speed",
    "no_imu",
    "blank_model",
    "passed_over",
    "no_throttle",
    "no_temperature",
    "saved_damaged",
    "aligned",
    "recording",
)


def status_names(status: int) -> list[str]:
    """The flags that are set in a STATUS word."""
    return [name for bit, name in enumerate(STATUS_NAMES) if status >> bit & 1]
