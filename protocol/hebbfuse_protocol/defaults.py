"""The gains and trust that suit a vehicle of which nothing is known. docs/estimator.md has the equations.

Each entry's first number is in the unit that its comment gives; the rest turns it into the image's word. SD is a
standard deviation, and a random walk is given as its SD after one second. The build folds all this to integers, as it
must: a board's own floats would round differently.
"""

from hebbfuse_protocol import layout
from hebbfuse_protocol.layout import BIAS_SPREAD, CYCLES_PER_S, FIELD_SPREAD, ONE, READINGS_PER_S, SPEED_SPREAD
from hebbfuse_protocol.output import ANGLE_ONE

# Seconds that the output is carried forward: about the delay of a MEMS gyro's low-pass filter, which no log reveals.
LOOK_AHEAD = round(0.002 * layout.DELAY_UNIT)

BLANK_GAINS = {
    # SD of the gyro's bias at power-up, rad/s. Higher finds a large bias sooner, and takes more motion for bias.
    layout.BIAS_START: round((0.02 * BIAS_SPREAD) ** 2),
    # Random walk of that bias, rad/s/√s. Higher follows a warming gyro sooner, with a noisier bias.
    layout.BIAS_WALK: round((2.4e-5 * BIAS_SPREAD) ** 2 / CYCLES_PER_S),
    # Random walk of horizontal velocity out of flight, m/s/√s. Higher corrects tilt more slowly.
    layout.SPEED_WALK: round((0.18 * SPEED_SPREAD) ** 2 / CYCLES_PER_S),
    # The same while the drag tables hold, m/s/√s. Higher corrects tilt more slowly in flight.
    layout.FLYING_WALK: round((0.06 * SPEED_SPREAD) ** 2 / CYCLES_PER_S),
    # Variance of "position is zero" over that of "velocity is zero", s². Higher lets the vehicle travel further.
    layout.PLACE_SHARE: round(0.65 * ONE),
    # The gyro's SD in heading for each reading, over that in tilt for each cycle. Higher leans more on the compass.
    layout.TURN_SHARE: round(0.43 * ONE),
    # SD of the heading's steady drift in motion, rad/s. Higher lets the compass correct a faster drift.
    layout.DRIFT_VARIANCE: round((4e-4 * BIAS_SPREAD) ** 2),
    # SD of the heading's error for each radian turned, rad/rad. Higher leans more on the compass in fast rotation.
    layout.SLIP_VARIANCE: round((1.1e-3 * layout.SLIP_SPREAD) ** 2),
    # Random walk of the surrounding field in motion, µT/√s. Higher puts a change down to the field, not the heading.
    layout.FIELD_WALK: round((0.045 * FIELD_SPREAD) ** 2 / READINGS_PER_S),
    # The same for 15 s after a rest, µT/√s. Higher lets go of the resting place's field sooner.
    layout.FIELD_LEAVING: round((0.25 * FIELD_SPREAD) ** 2 / READINGS_PER_S),
    # SD of hard iron beyond the calibration's, at the start, µT. Higher learns it sooner, with a looser first heading.
    layout.IRON_START: round((0.16 * FIELD_SPREAD) ** 2),
    # Random walk of hard iron in motion, µT/√s. Higher follows changing iron sooner.
    layout.IRON_WALK: round((0.005 * FIELD_SPREAD) ** 2 / READINGS_PER_S),
    # Share of the recent misfit (half the squared innovation) that the field gains as variance at each reading.
    # Higher follows an uneven field sooner.
    layout.FIELD_FOLLOW: round(1.5e-3 * ONE),
    # The same share for hard iron. Higher puts a lasting misfit down to the vehicle.
    layout.IRON_FOLLOW: round(8e-5 * ONE),
    # Share of a rejected reading's misfit that a new rival's field gains as variance. Higher blames the surroundings.
    layout.FIELD_BLAME: round(0.2 * ONE),
    # The same share for the rival's hard iron. Higher blames a magnet on the vehicle.
    layout.IRON_BLAME: round(0.3 * ONE),
    # The gate on a compass reading, as a squared Mahalanobis distance. Higher fuses more, and founds fewer rivals.
    layout.CONSENT: 5 * layout.DISTANCE_UNIT,
    # The most agreement that the home hypothesis can save up, s. Higher outlasts a longer disturbance.
    layout.MEMORY: 60 * READINGS_PER_S,
    # SD of "the field points north" in motion, taken once a second, rad. Higher pulls to north more slowly.
    layout.NORTH_SPREAD: round(1.0 * ANGLE_ONE),
    # The reported tilt SD, as a share of twice the filter's. Higher reports more; the attitude does not change.
    layout.TILT_SD_SHARE: round(0.09 * ONE),
    # Added to the reported tilt SD, rad.
    layout.TILT_SD_FLOOR: round(0.004 * ANGLE_ONE),
    # The reported heading SD, as a share of twice the filter's. Higher reports more; the attitude does not change.
    layout.HEADING_SD_SHARE: round(0.16 * ONE),
    # Added to the reported heading SD, rad.
    layout.HEADING_SD_FLOOR: round(0.01 * ANGLE_ONE),
    # The largest factor on the gyro's SD in flight, 1 to 63. Higher recovers sooner from a gyro that vibration spoils.
    layout.WARINESS: 16,
}

# The blank trust tables are straight lines, from an input of zero to these.
FULL_ACTIVITY = 16 * layout.FORCE_UNIT  # m/s²
FULL_ROTATION = 16 * layout.ROTATION_UNIT  # rad/s
FULL_STRENGTH = 128 * layout.STRENGTH_UNIT  # µT

# SD of "velocity is zero", m/s. Higher lets acceleration disturb tilt less, and corrects tilt more slowly.
NO_SPEED_SD = round(3.0 * layout.DRAG_UNIT)
# SD of the gyro's angle over one cycle, when still and at FULL_ROTATION, rad. Higher leans more on the other sensors.
GYRO_STILL_SD = round(1.7e-4 * layout.TILT_SPREAD)
GYRO_FAST_SD = round(0.03 * layout.TILT_SPREAD)
# SD of a compass reading on each axis, likewise, µT. Higher leans more on the gyro, and passes more through the gate.
MAG_STILL_SD = round(2.1 * FIELD_SPREAD)
MAG_FAST_SD = round(5.3 * FIELD_SPREAD)
# SD of "the field points north" at rest, rad. Higher believes a resting place less.
NORTH_SD = round(0.02 * ANGLE_ONE)
