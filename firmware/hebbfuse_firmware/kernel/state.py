"""Where everything lies in the kernel's state. All zeros is the start.

Two frames appear. The body frame is the gyro's axes. The level frame has z up and keeps the heading that the gyro
alone gives; the compass only decides the turn from there to east-north-up, so it can never move roll or pitch.
"""

from hebbfuse_protocol.layout import CHANNELS, CYCLE_SOCKETS, CYCLES_PER_S, DELAY_UNIT, FORCE_UNIT

TICKS_PER_S = DELAY_UNIT
CYCLE_TICKS = TICKS_PER_S // CYCLES_PER_S
GRAVITY = round(9.81 * FORCE_UNIT)

# At every sample.
ATTITUDE = 0  # w, x, y, z from body to level, Q29
NUDGE = 4  # what the next sample adds to its half turn: a correction, and the last one's remainder; Q27 rad
BIAS = 7  # rad/s in RATE_UNIT, thermal part included
ACCEL_BIAS = 10  # from the thermal tables
YAW_COS = 13  # of half the turn from level to east-north-up, Q15
YAW_SIN = 14
FINE_CARRY = 15  # remainders of the conversions from µs
TICK_CARRY = 16
NOW = 17  # in ticks, wrapping at CLOCK_MASK
EVENTS = 18  # STATUS bits and the flags below, seen since the cycle began
STATE_FLAGS = 19  # STATUS bits that hold for a cycle
JOB = 20  # the next job of this cycle; 0 when all are done
STARTED = 21
LAST_DT = 22
DOUBT = 23  # rotation that the gyro may have missed, Q14 rad
LAST_RATE = 24  # x, y, z
LAST_FORCE = 27
SAMPLES = 30  # in this cycle; the host finds the cycles by it
ELAPSED = 31  # ticks in this cycle
CLOCK_MASK = (1 << 24) - 1
MOVED = 1 << 16  # flags in EVENTS
NO_THROTTLE = 1 << 17
GYRO_CHANGED = 1 << 18
ACCEL_CHANGED = 1 << 19

# Sums over the cycle, each term weighted by its ticks. MEAN holds the last cycle's means in the same order.
SUM = 32
TURN = 0  # 3 x 3 by rows, from body to level, Q14
BODY_FORCE = 9
LEVEL_FORCE = 12  # summed at a quarter of its size
SLOW_RATE = 15  # before the bias is removed, Q16 rad/s; whole only if not MOVED
SPIN = 18
SHAKE = 19
POWER = 20
SUM_WORDS = 21
GYRO_PRINT = 53  # the last samples, each folded into one word
ACCEL_PRINT = 54
LAST_TURN = 55  # 3 x 3 of the last sample
MEAN = 64
PERIOD = 85  # ticks in the last cycle, at most twice CYCLE_TICKS
INFERRED_RATE = 86  # x, y, z, in place of a dead gyro's
HEADING_OFFSET = 89  # the user's declination or zero, in angle units
CLIMB = 90  # vertical speed, without its slow part, Q16 m/s
CLIMB_BIAS = 91  # what is taken to be the vertical force's error, Q16 m/s²

# The compass's samples since the last reading.
MAG_COUNT = 96
MAG_SUM = 97  # x, y, z counts plus 2^15
MAG_TURN_SUM = 100  # 3 x 3 at the moments that they were measured
MAG_TAKEN_AT = 109
MAG_PRINT = 110
NEWEST = 111  # its place in PAST
MAG_CHANGED = 112
MAG_MEAN = 113  # x, y, z in Q8 counts
SURROUNDINGS = 116  # x, y, z: the reading less the known iron, in STRENGTH_UNIT

# What the jobs of a cycle pass on.
CYCLE = 128  # counts up and wraps
LEVELLING = 129  # cycles since the attitude was lost, up to GRAVITY_CYCLES
LOST = 130  # DOUBT of the last cycle
STILL = 131  # cycles without movement
CREEP = 132  # cycles for which a still gyro has dissented from its bias
SINCE_REST = 133
IN_FLIGHT = 134  # cycles for which the drag cue still holds
HAS_READING = 135
READING = 136  # x, y, z in FIELD_UNIT
EAST = 139  # x, y, z in the body, as long as the horizontal field
READING_TURN = 142  # 3 x 3
OFFSET_SPREAD = 151
IRON_STEP = 152  # variance that the motors add to hard iron in this cycle
VERTICAL_BIAS = 153  # variance of the gyro's bias about the vertical
LEARNED_BIAS = 154  # x, y, z, Q23 rad/s
MEAN_GRAVITY = 157  # x, y, z in the level frame, times 16
STEADY = 160  # slowly following SLOW_RATE and BODY_FORCE, 6 words
QUIET = 166  # cycles since the gyro, accelerometer and compass last changed
LIVELY = 169  # cycles in which each has changed
SHARE = 172  # the rival's weight; the home hypothesis has the rest of WEIGHT_ONE
WINNER = 173  # its block
STREAK = 174  # readings to which the outvoted home hypothesis has consented in a row
MISFIT = 175  # half the winner's, squared, in FIELD_SPREAD
CUE_OFFSET = 176  # the heading cue less the winner's heading, in angle units
CUE_WEIGHT = 177  # of the cue as a hypothesis of its own
HELD_WEIGHT = 178  # of the heading that the gyro has carried
HEADING_NOW = 179  # from level to east-north-up, in angle units
HEADING_LOST = 180  # LOST since the hypotheses were last predicted
SETTLED = 181  # 1 once a reading has started the heading; 0 again when the attitude is lost
SURPRISE = 182  # x, y: the recent misfit of the drag cue
WARY = 184  # multiplies the gyro's spread in flight, Q8
MOTOR_FIELD = 185  # x, y, z from the compass offset tables, a cycle ago
SQUARES = 188  # of the reading's misfit so far
FORCE_CHANGE = 189  # x, y, z from the roll and pitch tables

# Arguments and scratch of the Gaussian operations.
BLOCK = 192
TERM = 193  # up to TERMS words
TERMS = 4
VALUE = 197
NOISE = 198
ALLOWANCE = 199
COMMIT = 200
INNOVATION = 201
CROSS = 202  # SIZE words
GAIN = 212  # SIZE words
OPERATION = 222

CHANNEL = 224
DECODED = CHANNEL + CHANNELS  # each socket's mean
SPREAD = DECODED + CYCLE_SOCKETS

PAST = SPREAD + CYCLE_SOCKETS  # a ring of times and Q15 attitudes, for a late compass
PAST_PLACES = 16
PAST_WORDS = 5

# A block is a Gaussian. Its means are in sixteenths of each state's unit of spread.
SIZE = 10
COVARIANCE = SIZE
AGE = COVARIANCE + SIZE * SIZE  # a hypothesis's saved-up consent; 0 for an empty place
ENERGY = AGE + 1  # its recent squared misfit
AGREED = AGE + 2
BLOCK_WORDS = AGE + 3
TILT = PAST + PAST_PLACES * PAST_WORDS
HOME = TILT + BLOCK_WORDS
RIVAL = HOME + BLOCK_WORDS
STATE_WORDS = RIVAL + BLOCK_WORDS

# States of the tilt block.
ANGLE = 0  # x, y, z error in the level frame
VELOCITY = 3  # x, y
BIAS_ERROR = 5  # x, y, z
PLACE = 8  # x, y

# States of a heading hypothesis.
YAW = 0  # from level to east-north-up
SLIPPED = 1  # what YAW gained in this cycle, in eighths of its unit
DRIFT = 2
SLIP = 3
LOCAL_FIELD = 4  # x, y, z in the level frame
IRON = 7  # x, y, z in the body
