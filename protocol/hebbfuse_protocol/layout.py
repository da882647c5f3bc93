"""Where everything lies in the table image, and the fixed-point units of its words.

A spread or a variance here is that of one correction: one cycle for tilt, and two for heading, field and iron.
"""

CYCLES_PER_S = 8
READINGS_PER_S = 4

# Units: how many make one SI unit (one µT for fields).
RATE_UNIT = 1 << 20  # a calibrated gyro sample
FORCE_UNIT = 1 << 8  # a calibrated accelerometer sample
FIELD_UNIT = 1 << 13  # a calibrated compass sample
DELAY_UNIT = 1 << 14
ONE = 1 << 15  # shares and coefficients
DISTANCE_UNIT = 1 << 8  # squared Mahalanobis distances
# Units of spread, one for each kind of state. A variance is the square of a spread, and at most VARIANCE_CAP.
TILT_SPREAD = 1 << 17
SPEED_SPREAD = 1 << 12  # also of places, in metres
BIAS_SPREAD = 1 << 19  # also of heading drift
HEADING_SPREAD = 1 << 15
FIELD_SPREAD = 1 << 9
SLIP_SPREAD = 1 << 22  # heading error for each radian turned
VARIANCE_CAP = 15 << 24

# Header.
MAGIC = 0
VERSION = 1
CRC = 2  # of every later word
SENSORS = 3  # sensors_id() of the chips and ranges; 0 when learned on samples from another system
FRAME = 4  # the earth frame that the host shows by default: 0 ENU, 1 NED
HAS_COMPASS = 5
HAS_CURVES = 6  # the gyro curve tables are worth reading
THRUST_AXIS = 7  # 0 to 2; the drag tables of the other two are read

# A triad: value = (sum of (MATRIX * counts >> 2) >> SHIFT) - OFFSET.
MATRIX = 0  # 3 x 3 by rows, each under 2^15 in size
SHIFT = 9
OFFSET = 10  # x, y, z, each under 2^28 in size
CLIP = 13  # counts from which a sample is taken as clipped
DELAY = 14  # behind the gyro; the gyro's own is how far the output looks ahead
COUNTS_PER_VALUE = 15  # a float32, for programs that supply values as the learning log had them
TRIAD_WORDS = 16
GYRO_TRIAD = 8
ACCEL_TRIAD = GYRO_TRIAD + TRIAD_WORDS
MAG_TRIAD = ACCEL_TRIAD + TRIAD_WORDS
LONGEST_DELAY = 1 << 9  # of the gyro and the accelerometer
LONGEST_MAG_DELAY = 1 << 12

# The filter's gains, as they are stored. `defaults` gives each one's physical unit and effect.
GAINS = MAG_TRIAD + TRIAD_WORDS
BIAS_START = GAINS  # variance of the gyro's bias at power-up
BIAS_WALK = GAINS + 1  # variance that it gains
SPEED_WALK = GAINS + 2  # variance that horizontal velocity gains
FLYING_WALK = GAINS + 3  # the same under the drag cue
PLACE_SHARE = GAINS + 4  # variance of the cue "it stays in place", as a share of that of "it has no speed"
TURN_SHARE = GAINS + 5  # the gyro's spread in heading, as a share of that in tilt
DRIFT_VARIANCE = GAINS + 6  # of steady heading drift in motion
SLIP_VARIANCE = GAINS + 7  # of heading drift that goes with the rate of rotation
FIELD_WALK = GAINS + 8  # variance that the surrounding field gains in motion
FIELD_LEAVING = GAINS + 9  # the same just after a rest, as the vehicle leaves its place
IRON_START = GAINS + 10  # variance of hard iron beyond the calibration's
IRON_WALK = GAINS + 11
FIELD_FOLLOW = GAINS + 12  # share of the recent squared misfit that the field gains as variance
IRON_FOLLOW = GAINS + 13
FIELD_BLAME = GAINS + 14  # share of a dissenting reading's squared misfit that a rival's field gains
IRON_BLAME = GAINS + 15
CONSENT = GAINS + 16  # largest squared Mahalanobis distance of a consenting reading, in DISTANCE_UNIT
MEMORY = GAINS + 17  # readings of consent that a hypothesis can save up against being replaced
NORTH_SPREAD = GAINS + 18  # of the heading cue in motion, taken once a second, in the output's angle units
TILT_SD_SHARE = GAINS + 19  # the real error in tilt, as a share of twice the filter's spread
TILT_SD_FLOOR = GAINS + 20  # in the output's angle units
HEADING_SD_SHARE = GAINS + 21
HEADING_SD_FLOOR = GAINS + 22
WARINESS = GAINS + 23  # the most by which the gyro's spread may be multiplied in flight
GAIN_WORDS = 24

# Channels: what a table can take as its input. Each is a mean over one cycle.
ROLL_CUE = 0  # angles of the ratio cues, in the output's angle units; the kernel reads roll and pitch as a pair
PITCH_CUE = 1
HEADING_CUE = 2
THROTTLE_CHANNEL = 3  # as in the record
TEMPERATURE_CHANNEL = 4
FORCE_CHANNEL = 5  # x, y, z in the body, in FORCE_UNIT
ROTATION = 8  # sum of the three rates' sizes, in ROTATION_UNIT
VIBRATION = 9  # change in force from one sample to the next, in FORCE_UNIT
ACTIVITY = 10  # horizontal acceleration, in FORCE_UNIT
STRENGTH = 11  # of the field, in STRENGTH_UNIT
CHANNELS = 16
ROTATION_UNIT = 1 << 8
STRENGTH_UNIT = 1 << 6
UNKNOWN = -(1 << 20)  # a channel that the record does not supply

# A table: a mean (signed, high half) and a spread (15 bits, low half) at evenly spaced knots.
SOURCE = 0  # the channel
LOW = 1  # the input at the first knot
HIGH = 2  # and at the last; beyond them the end knots hold
SCALE = 3  # ((CELLS << 24) - 1) // (HIGH - LOW)
FALLBACK = 4  # the knot to use while the channel is UNKNOWN
KNOTS = 5
CELLS = 16
TABLE_WORDS = KNOTS + CELLS + 1

# Sockets, with the units of mean and spread.
ROLL = 0  # the angle less plain geometry's, in angle units; the same. The kernel reads ROLL and PITCH as a pair
PITCH = 1
HEADING = 2
COMPASS_OFFSET = 3  # x, y, z; OFFSET_UNIT; the same
GYRO_THERMAL = 6  # x, y, z; CORRECTION_UNIT
ACCEL_THERMAL = 9  # x, y, z; FORCE_UNIT
DRAG = 12  # x, y, z speed; DRAG_UNIT; the same
FLYING = 15  # positive where the drag tables hold
TILT_TRUST = 16  # spread alone: of the cue "it has no speed", in DRAG_UNIT
GYRO_TRUST = 17  # of the integrated gyro, in TILT_SPREAD
MAG_TRUST = 18  # of a compass reading, in FIELD_SPREAD
FIELD_TRUST = 19  # of the heading cue, in angle units
CYCLE_SOCKETS = 20
GYRO_CURVE = 20  # x, y, z; read at every sample, against that axis's rate in CURVE_RATE_UNIT; CORRECTION_UNIT
SOCKETS = 23
CORRECTION_UNIT = 1 << 16
OFFSET_UNIT = 1 << 7
CURVE_RATE_UNIT = 1 << 9
DRAG_UNIT = 1 << 10

TABLES = GAINS + GAIN_WORDS
IMAGE_WORDS = TABLES + SOCKETS * TABLE_WORDS
