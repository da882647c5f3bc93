"""The kernel's state: one array of words, all zeros at the start. docs/estimator.md defines the frames.

`Fields` derives every offset. A record's fields are added to the offset of a copy of it, as in `s[HOME + AGE]`.
Qn means n bits after the point, angle units are Q14 rad, and a turn is a Q14 rotation matrix by rows, body to level.
"""

from hebbfuse_firmware.viper import Fields
from hebbfuse_protocol.layout import CHANNELS, CYCLE_SOCKETS, CYCLES_PER_S, DELAY_UNIT, FORCE_UNIT, SPEED_SPREAD

TICKS_PER_S = DELAY_UNIT
CYCLE_TICKS = TICKS_PER_S // CYCLES_PER_S
LEVELLING_CYCLES = CYCLES_PER_S  # for which the mean force sets the attitude, at the start or once it is lost
GRAVITY_CYCLES = 16 * CYCLES_PER_S  # that the mean force then spans
AT_SPEED = 4 * SPEED_SPREAD  # a vehicle that is faster is outdoors
CLOCK_MASK = (1 << 24) - 1
GRAVITY = round(9.81 * FORCE_UNIT)
TERMS = 4  # in a sparse row h
USUAL_SHIFT = 5
UP = 6  # a turn's last row: the vertical, in the body's axes

# Flags in EVENTS, above the output's STATUS bits.
STATUS_MASK = (1 << 16) - 1
MOVED = 1 << 16
NO_THROTTLE = 1 << 17
SPEED_ABSENT = 1 << 18
FOREVER = 1 << 14  # cycles; counters stop here

# Sums over a cycle, each term weighted by its ticks. The units are those of the means.
SUMS = Fields()
TURN = SUMS.take(9)
BODY_FORCE = SUMS.take(3)  # FORCE_UNIT
LEVEL_FORCE = SUMS.take(3)  # FORCE_UNIT; summed at a quarter of its size
SO_FAR = SUMS.take(2)  # horizontal velocity gained since the cycle began, Q10 m/s
SLOW_RATE = SUMS.take(3)  # Q16 rad/s, with the bias still in; each sample is cut to 2 rad/s
SPIN = SUMS.take()  # the three rates' sizes added up, ROTATION_UNIT
SHAKE = SUMS.take()  # an eighth of the force's change from the sample before, FORCE_UNIT
POWER = SUMS.take()  # the record's throttle
SPEED = SUMS.take()  # the record's speed
STRAIGHT = SUMS.take()  # STRAIGHT_RUN
SUM_WORDS = SUMS.size

# A sensor's health.
HEALTH = Fields()
QUIET = HEALTH.take()  # cycles since its samples last changed
CHANGES = HEALTH.take()  # samples in this cycle that differ from the one before
BUSY = HEALTH.take()  # a bit for each of the last cycles with any change: whether most samples had one
NOISY = HEALTH.take()  # busy cycles in a row while still; it stays once it reaches `health.NOISY_CYCLES`
PRINT = HEALTH.take()  # the last sample's counts, folded into one word
SLOPE = HEALTH.take()  # that less the one before
BEND = HEALTH.take()  # and SLOPE less the one before

# A remembered attitude, for a compass whose samples come late.
MOMENT = Fields()
PAST_TIME = MOMENT.take()  # NOW, as it was
PAST_ATTITUDE = MOMENT.take(4)  # Q15
PAST_WORDS = MOMENT.size
PAST_PLACES = 16  # a power of two

# The states of a claim about the motion, with the units of their means. A standard deviation has four bits fewer.
MOTION_STATES = Fields()
ANGLE = MOTION_STATES.take(2)  # the attitude's error about level x and y, Q20 rad
BIAS_ERROR = MOTION_STATES.take(3)  # of the gyro, in the body, Q23 rad/s
VELOCITY = MOTION_STATES.take(3)  # in the level frame, Q13 m/s
LASTING = MOTION_STATES.take(3)  # position, velocity in the body, or the tables' error, by the claim; Q13 m or m/s
LIFT = MOTION_STATES.take()  # the vertical force's error, Q16 m/s²

# A heading hypothesis's states, likewise.
HEADING_STATES = Fields()
YAW = HEADING_STATES.take()  # from level to east-north-up, Q19 rad
SLIPPED = HEADING_STATES.take()  # what YAW gained in this prediction, Q22 rad
DRIFT = HEADING_STATES.take()  # YAW's steady rate, Q23 rad/s
SLIP = HEADING_STATES.take()  # what YAW gains for each radian turned, Q26
LOCAL_FIELD = HEADING_STATES.take(3)  # the surrounding field in the level frame, FIELD_UNIT
IRON = HEADING_STATES.take(3)  # hard iron in the body, FIELD_UNIT

# Shifts from a mean's unit down to a coarser one.
ANGLE_SHIFT = 6  # ANGLE to angle units
VELOCITY_SHIFT = 5  # VELOCITY to the tables' VELOCITY_UNIT
SPREAD_SHIFT = 4  # any mean to its standard deviation's unit
YAW_SHIFT = 5  # YAW to angle units
BIAS_SHIFT = 3  # BIAS_ERROR to RATE_UNIT
FIELD_SHIFT = 7  # FIELD_UNIT to STRENGTH_UNIT

# A block: the Gaussian over either set of states, and its standing as a hypothesis.
SIZE = max(MOTION_STATES.size, HEADING_STATES.size)
BLOCK = Fields()
MEANS = BLOCK.take(SIZE)  # must come first: the code reads a state's mean as s[block + state]
AGE = BLOCK.take()  # readings of consent saved up; 0 for no hypothesis
ENERGY = BLOCK.take()  # a running mean of the misfit, in the unit of MISFIT
AGREED = BLOCK.take()  # 1 if it took in the last reading
COVARIANCE = BLOCK.take(SIZE * SIZE)  # by rows
BLOCK_WORDS = BLOCK.size
NARROW = LASTING + 2  # "stays near" and the heading hypotheses use no more states than this. Like SIZE, it is even
# A claim about the motion keeps other things in those three words.
VOTE = AGE  # its standing against "travels", over WEIGHT_ONE
RECENT = ENERGY  # a running mean of its innovations' sizes added up, Q13 m/s
WEIGHT = AGREED  # its part in the attitude, over WEIGHT_ONE

STATE = Fields()

# The 32 words that most routines use come first, where the M0+ reaches them in one instruction. It reaches the rest
# a page at a time, so words that are used together lie together.
STATE_FLAGS = STATE.take()  # STATUS bits and MOVED, held for a cycle
EVENTS = STATE.take()  # STATUS bits and the flags above, seen since the cycle began
STARTED = STATE.take()  # 1 after the first sample
JOB = STATE.take()  # the cycle's next job; 0 when all are done
NOW = STATE.take()  # ticks, wrapping at CLOCK_MASK
ELAPSED = STATE.take()  # ticks in this cycle
SAMPLES = STATE.take()  # in this cycle; the host finds the cycles by it
USUAL_TICKS = STATE.take()  # a running mean of the time step, times 2^USUAL_SHIFT
DOUBT = STATE.take()  # rotation that the gyro may have missed in this cycle, angle units
MAG_COUNT = STATE.take()  # the compass's samples since the last reading
EARLIER = STATE.take()  # the ticks by which cycles are short, while HURRY lasts
PERIOD = STATE.take()  # the last cycle's ticks, under twice CYCLE_TICKS
CYCLE = STATE.take()  # its number, wrapping at 256
LOST = STATE.take()  # its DOUBT, and a share of a clipped rotation, angle units
STILL = STATE.take()  # cycles without movement
CALM = STATE.take()  # 1 while the mean rate is taken for the bias
SINCE_REST = STATE.take()  # cycles
LEVELLING = STATE.take()  # cycles since the attitude was lost, up to GRAVITY_CYCLES
TILT_SD = STATE.take()  # as reported, angle units
VERTICAL_BIAS = STATE.take()  # variance of the gyro's bias about the vertical, BIAS_SPREAD²
CRUISE = STATE.take()  # the speed of "travels", SPEED_SPREAD
REOPEN = STATE.take()  # 1 when the learned claim's tables' errors must start afresh
HAS_READING = STATE.take()  # samples in the compass's reading; 0 for no reading
SETTLED = STATE.take()  # 1 once a reading has started the heading; 0 again when the attitude is lost
WINNER = STATE.take()  # the heading hypothesis in the lead: HOME or RIVAL
SHARE = STATE.take()  # the rival's weight; the home hypothesis has the rest of WEIGHT_ONE
MENDABLE = STATE.take()  # 0 once the field has changed without the body turning
TERM = STATE.take(TERMS)  # the row h, as `gaussian.term` packs it
INNOVATION = STATE.take()  # of the last measurement

# Used at every sample.
FINE_CARRY = STATE.take()  # left over from turning µs into Q20 s, Q38 s
TICK_CARRY = STATE.take()  # left over from turning those into ticks, Q20 s
LAST_DT = STATE.take()  # the usual time step, µs
ATTITUDE = STATE.take(4)  # w, x, y, z from body to level, Q29
NUDGE = STATE.take(3)  # what the next sample adds to its half angle: a correction, and a remainder; Q27 rad
HALF_ANGLE = STATE.take(3)  # of the last sample, Q15 rad
COARSE = STATE.take(4)  # ATTITUDE at the last sample, Q15
YAW_COS = STATE.take()  # of half the angle from level to east-north-up, Q15
YAW_SIN = STATE.take()  # Q15
BIAS = STATE.take(3)  # of the gyro, thermal part included, RATE_UNIT
ACCEL_BIAS = STATE.take(3)  # from the thermal tables, FORCE_UNIT
CALIBRATED = STATE.take(3)  # one sensor's sample, with its bias still in
LAST_RATE = STATE.take(3)  # RATE_UNIT
LAST_FORCE = STATE.take(3)  # FORCE_UNIT
LAST_TURN = STATE.take(9)  # COARSE, as a turn
SUM = STATE.take(SUMS.size)  # over this cycle
STRAIGHT_RUN = STATE.take()  # ticks for which the samples have lain on a line, up to CYCLE_TICKS
GYRO_HEALTH = STATE.take(HEALTH.size)
ACCEL_HEALTH = STATE.take(HEALTH.size)

# The compass's samples since the last reading.
MAG_SUM = STATE.take(3)  # of counts plus 2^15
MAG_TURN_SUM = STATE.take(9)  # of the turns at the moments that they were measured
MAG_TAKEN_AT = STATE.take()  # NOW at the last one
MAG_HEALTH = STATE.take(HEALTH.size)
MAG_ATTITUDE = STATE.take(4)  # when the last one was measured, Q15
MAG_TURN = STATE.take(9)  # the same, as a turn
NEWEST = STATE.take()  # the latest moment's index in PAST

# The Gaussian operations' scratch.
CROSS = STATE.take(SIZE)  # P hᵀ
GAIN = STATE.take(SIZE)  # the Kalman gain, scaled to 15 bits
EXPECTED = STATE.take()  # h·x

# The last cycle.
MEAN = STATE.take(SUMS.size)  # its means
HURRY = STATE.take()  # cycles for which cycles stay short, after a dropout that was filled in
CHANNEL = STATE.take(CHANNELS)  # the tables' inputs, in the units that `layout` gives
DECODED = STATE.take(CYCLE_SOCKETS)  # each table's mean, likewise
SPREAD = STATE.take(CYCLE_SOCKETS)  # each table's standard deviation, likewise
USUALLY_STRAIGHT = STATE.take()  # a running mean of STRAIGHT, times 256
LEAST_STRAIGHT = STATE.take()  # its recent least

# Rest.
SMOOTH_RATE = STATE.take(3)  # slowly follows SLOW_RATE, Q20 rad/s
SMOOTH_FORCE = STATE.take(3)  # the mean of BODY_FORCE since the body became still, Q12 m/s²
SWAY = STATE.take()  # how far the last BODY_FORCE is from it, FORCE_UNIT
JITTER = STATE.take()  # variance of SLOW_RATE on one axis while still, BIAS_SPREAD²
CREEP = STATE.take()  # cycles for which a still gyro has dissented from its bias
WATCHED = STATE.take()  # cycles since the next two were noted
STILL_EAST = STATE.take(3)  # EAST, as it was
STILL_BIAS = STATE.take()  # BIAS about the vertical, as it was
CLAIMED = STATE.take()  # the turn since then by that bias, Q20 rad
TURNING = STATE.take()  # 1 once the compass has shown that this stillness is a slow turn

# Tilt and bias.
MEAN_GRAVITY = STATE.take(3)  # a running mean of LEVEL_FORCE, Q12 m/s²
FORCE_CHANGE = STATE.take(3)  # from the roll and pitch tables, in the body, FORCE_UNIT
GAINED = STATE.take(3)  # the velocity that the last cycle added, in the level frame, Q13 m/s
EARLY = STATE.take(2)  # the part of the cycle's correction that has gone ahead, Q20 rad
LATELY = STATE.take(3)  # the velocity at its end less the mean velocity, likewise
CORRECTION = STATE.take(3)  # the rotation to add to the attitude, about the level axes, Q20 rad
LEARNED_BIAS = STATE.take(3)  # BIAS without its thermal part, Q23 rad/s
INFERRED_RATE = STATE.take(3)  # in place of a dead gyro's, RATE_UNIT
WARM_UP = STATE.take()  # variance that the bias gains in a cycle beyond BIAS_WALK, BIAS_SPREAD² times 16
REST_LAG = STATE.take(3)  # a running mean of the rate less the bias while calm, Q23 rad/s
BIAS_TREND = STATE.take(3)  # a running mean of the bias's corrections in motion, Q31 rad/s
BIAS_STIR = STATE.take()  # a running mean of those corrections' sizes added up, Q31 rad/s

# The claims about the motion.
HELD_BIAS = STATE.take()  # a claim's bias about the vertical before its measurements, Q23 rad/s
HELD_VARIANCE = STATE.take()  # its variance
MISSED = STATE.take()  # a claim's innovations' sizes added up so far, Q13 m/s
DISTANCE = STATE.take()  # their squared Mahalanobis distances, DISTANCE_UNIT
NEAR_DRIFT = STATE.take(2)  # a running mean of the velocity that "stays near" finds, Q13 m/s
LEARNED_DISTANCE = STATE.take()  # a running mean of the learned claim's DISTANCE
AXIS = STATE.take(3)  # one of the vehicle's axes in the level frame, Q14
LAST_SPEED = STATE.take()  # the last cycle's SPEED, or UNKNOWN
SPEED_GAIN = STATE.take()  # a leaking sum of the speed gained since that last changed, Q13 m/s
SPEED_DOUBTED = STATE.take()  # cycles for which the speed input is still left out

# The compass's reading.
MAG_MEAN = STATE.take(3)  # the mean of the cycle's samples, Q8 counts
READING = STATE.take(3)  # calibrated, in the body, FIELD_UNIT
READING_TURN = STATE.take(9)  # the mean of those samples' turns
SURROUNDINGS = STATE.take(3)  # the reading less the known iron, STRENGTH_UNIT
EAST = STATE.take(3)  # in the body, as long as the horizontal field, STRENGTH_UNIT
OFFSET_SPREAD = STATE.take()  # the compass offset tables' standard deviations added up, OFFSET_UNIT
IRON_STEP = STATE.take()  # variance that the motors add to hard iron in this prediction, FIELD_SPREAD²

# The hypotheses.
GATE_LEFT = STATE.take()  # the gate less the squared distances of the axes weighed so far, DISTANCE_UNIT
SQUARES = STATE.take()  # those axes' squared innovations added up, Q12 µT²
MISFIT = STATE.take()  # half the winner's squared innovation, FIELD_SPREAD²
STREAK = STATE.take()  # readings to which the outvoted home hypothesis has consented in a row
CUE_OFFSET = STATE.take()  # the heading cue less the winner's heading, angle units
CUE_WEIGHT = STATE.take()  # of the cue as a hypothesis of its own, over WEIGHT_ONE
HELD_WEIGHT = STATE.take()  # of the heading that the gyro has carried, over WEIGHT_ONE
HEADING_NOW = STATE.take()  # from level to east-north-up, angle units
HEADING_OFFSET = STATE.take()  # the user's declination or zero, angle units
FIRST_DOUBT = STATE.take()  # of a heading that began in a strange field, until a turn bears it out; angle units
ANCHOR_TURN = STATE.take(9)  # READING_TURN when the heading started
ANCHOR_FIELD = STATE.take(3)  # the field that it started from, FIELD_UNIT
ANCHOR_IRON = STATE.take(3)  # the iron that this field allows for, FIELD_UNIT
NEW_IRON = STATE.take(3)  # the winner's iron less that
MENDED_FIELD = STATE.take(3)  # ANCHOR_FIELD, had the new iron been known
MENDED_TURN = STATE.take()  # what that has added to the heading, angle units
UNEVEN = STATE.take()  # the recent peak of the field's change other than in bearing, STRENGTH_UNIT

PAST = STATE.take(PAST_PLACES * MOMENT.size)  # a ring
CLAIMS = STATE.take(3 * BLOCK.size)  # in the order of the output's MOTION_WEIGHT
NEAR = CLAIMS
TRAVEL = CLAIMS + BLOCK.size
LEARNED = CLAIMS + 2 * BLOCK.size
HOME = STATE.take(BLOCK.size)
RIVAL = STATE.take(BLOCK.size)

# The controller's outputs. These come last, since a restart keeps them.
BOARD_FLAGS = STATE.take()  # STATUS bits that the board adds. Those of an input show only while it is absent
REPORTING = STATE.take()  # 1 if each step writes the angles and the motion too, as on a board
MOUNTING = STATE.take(4)  # w, x, y, z from the vehicle's axes (forward, left, up) to the body's, Q14; if ALIGNED
MOUNTING_TURN = STATE.take(9)  # the same, as a turn
MOUNTING_END = STATE.size
STATE_WORDS = STATE.size
