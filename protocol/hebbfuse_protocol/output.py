"""The estimator's output: one array('i'). The earth frame is east-north-up."""

# Written at every sample.
QUATERNION = 0  # w, x, y, z over QUATERNION_ONE; turns the gyro's axes into the earth frame
STATUS = 4
TILT_SD = 5  # standard deviations of the error, in angle units
HEADING_SD = 6
ATTITUDE_WORDS = 7

# Written on request.
RATE = 7  # corrected x, y, z rates in the gyro's axes, over RATE_ONE rad/s
LINEAR = 10  # x, y, z acceleration without gravity in the gyro's axes, over ACCEL_ONE m/s²
CUE = 13  # what the roll, pitch and heading cues claim, less the fused value, in angle units
FIELD = 16  # the x, y, z compass reading that the winning hypothesis infers, over FIELD_ONE µT
RIVAL_HEADING = 19  # each hypothesis's heading less the winner's, in angle units
HYPOTHESES = 3  # home, a changed field or magnet, and the heading cue alone
RIVAL_WEIGHT = RIVAL_HEADING + HYPOTHESES  # over WEIGHT_ONE; 0 for an empty place
MOTION_WEIGHT = RIVAL_WEIGHT + HYPOTHESES  # of each claim about the motion, over WEIGHT_ONE
CLAIMS = 3  # it stays near, it travels, and it moves as its tables say
OUTPUT_WORDS = MOTION_WEIGHT + CLAIMS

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
)
