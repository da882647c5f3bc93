"""What the three claims about the motion share: a Kalman filter over tilt, gyro bias and velocity.

An error in tilt leaks gravity into the velocity, so a claim about the velocity corrects the tilt. Each claim keeps its
own errors against the one integrated attitude.
"""

from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.fixed import TURN_BITS, limit, root, rounded, scale
from hebbfuse_firmware.kernel.gaussian import advance, measure, measure_state, stretch, term, variance_at, widen
from hebbfuse_firmware.kernel.vectors import limit_vector, weigh
from hebbfuse_firmware.viper import inline, ptr32, viper
from hebbfuse_protocol import layout, output
from hebbfuse_protocol.layout import ONE, SPEED_SPREAD, VARIANCE_CAP

REST_VARIANCE = round((0.06 * SPEED_SPREAD) ** 2)  # of the velocity at rest
LEAST_WALK = round((0.03 * SPEED_SPREAD) ** 2 / layout.CYCLES_PER_S)
CLIPPED_WALK = round((1.0 * SPEED_SPREAD) ** 2)
STOPPED = 3 * SPEED_SPREAD  # at rest, a speed below this is an error, and one above it a smooth ride
STOPPED_VARIANCE = round((0.3 * SPEED_SPREAD) ** 2)
UP = at.MEAN + at.TURN + at.UP


@viper
def vertical(s: ptr32, vector: int) -> int:
    """The vertical part of a vector in the body."""
    return weigh(s, vector, UP, 1)


@viper
def take_vertical(s: ptr32, vector: int, part: int) -> None:
    """Take so much off that part."""
    for i in range(3):
        s[vector + i] -= scale(part, s[UP + i] << 1)


@viper
def tilt_spread(s: ptr32, block: int) -> int:
    """In angle units."""
    return root(s[variance_at(block, at.ANGLE)] + s[variance_at(block, at.ANGLE + 1)]) >> 2


@inline
def predict_velocity(s: ptr32, t: ptr32, block: int) -> None:
    """v += (force - gravity + gravity × tilt error + lift error + bias error × v) · period."""
    period = s[at.PERIOD]
    for i in range(2 if block == at.NEAR else 3):
        s[block + at.VELOCITY + i] = limit(s[block + at.VELOCITY + i] + s[at.GAINED + i], 26)
        if i < 2:
            term(s, 3, at.ANGLE + 1 - i, (1 - 2 * i) * ((at.GRAVITY * period) >> 14))
        else:
            term(s, 3, at.LIFT, period >> 2)
        if block != at.NEAR:
            after = 0 if i == 2 else i + 1
            before = 3 - i - after
            first, second = (
                limit(s[block + at.VELOCITY + before] >> 6, 15),
                limit(s[block + at.VELOCITY + after] >> 6, 15),
            )
            for j in range(3):
                turned = s[at.MEAN + at.TURN + 3 * after + j] * first - s[at.MEAN + at.TURN + 3 * before + j] * second
                term(s, j, at.BIAS_ERROR + j, rounded((turned >> TURN_BITS) * period, 16))
        advance(s, block, at.VELOCITY + i)
    walk = LEAST_WALK
    if s[at.STATE_FLAGS] & (output.ACCEL_CLIPPED | output.ACCEL_DEAD | output.GAP):
        walk = CLIPPED_WALK
    elif block != at.TRAVEL and not s[at.STATE_FLAGS] & output.AT_REST:
        walk = t[layout.NEAR_WALK] if block == at.NEAR else t[layout.WIND_WALK]
    widen(s, block, at.VELOCITY, 3, walk)
    shaken = min(scale(s[at.CHANNEL + layout.VIBRATION] << 3, t[layout.LIFT_WALK]), 2047)
    widen(s, block, at.LIFT, 1, shaken * shaken + 1)


@inline
def predict_angles(s: ptr32, t: ptr32, block: int) -> None:
    """Tilt error -= turn · bias error · period."""
    for i in range(2):
        for j in range(3):
            term(s, j, at.BIAS_ERROR + j, -rounded(s[at.MEAN + at.TURN + 3 * i + j] * s[at.PERIOD], 16))
        advance(s, block, at.ANGLE + i)
    spread = min(s[at.SPREAD + layout.GYRO_TRUST] + (s[at.LOST] << 2), 15000)
    widen(s, block, at.ANGLE, 2, spread * spread)
    widen(s, block, at.BIAS_ERROR, 3, t[layout.BIAS_WALK] + (s[at.WARM_UP] >> 4))
    s[at.HELD_BIAS] = vertical(s, block + at.BIAS_ERROR)
    s[at.HELD_VARIANCE] = vertical_variance(s, block)
    s[at.MISSED] = s[at.DISTANCE] = 0


@viper
def vertical_variance(s: ptr32, block: int) -> int:
    """Of the gyro's bias about the vertical."""
    total = 0
    for i in range(3):
        total += scale(vertical(s, variance_at(block, at.BIAS_ERROR + i) - i), s[UP + i] << 1)
    return min(max(total, 0), VARIANCE_CAP)


@viper
def measure_velocity(s: ptr32, block: int, axis: int, direction: int, stride: int, value: int, variance: int) -> None:
    """The cycle's mean velocity along a direction in the level frame is `value` plus this axis's lasting state."""
    for j in range(3):  # both sides are halved, to keep h small
        term(s, j, at.VELOCITY + j, s[direction + j * stride])
    term(s, 3, at.LASTING + axis, -(ONE >> 1))
    value += weigh(s, at.LATELY, direction, stride)
    innovation, distance = measure(s, block, value >> 1, variance >> 2)
    s[at.MISSED] += min(abs(innovation), 1 << 20) << 1
    s[at.DISTANCE] += min(distance, 1 << 16)


@inline
def bound(s: ptr32, t: ptr32, block: int) -> int:
    """Keep what nothing observes from running away: the lasting velocity, an axis in turn, or else the climb."""
    axis = s[at.CYCLE] & 3
    state, value, variance = at.LASTING + axis, 0, STOPPED_VARIANCE
    if axis == 3 or not (s[at.STATE_FLAGS] & output.AT_REST and s[at.CRUISE] < STOPPED):
        if axis < 3 and s[variance_at(block, state)] > (VARIANCE_CAP >> 2):  # before the cap spoils its correlations
            value, variance = s[block + state], VARIANCE_CAP
        elif not axis & 1:
            return 0
        else:  # a rocket's climb pulls no harder than a fast lift's
            state, climb = at.VELOCITY + 2, s[block + at.VELOCITY + 2]
            value, variance = climb - limit(climb, 17), t[layout.CLIMB_SPREAD] * t[layout.CLIMB_SPREAD]
    measure_state(s, block, state, value, variance)
    return 1


@inline
def conclude(s: ptr32, block: int) -> None:
    """Take back what the velocity said of the bias about the vertical, which it cannot tell from its own misfit.

    This is Schmidt's update: that part of the bias keeps its mean and variance, and still counts in the others.
    """
    take_vertical(s, block + at.BIAS_ERROR, vertical(s, block + at.BIAS_ERROR) - s[at.HELD_BIAS])
    limit_vector(s, block + at.BIAS_ERROR, 22)
    lost = min(root(max(s[at.HELD_VARIANCE] - vertical_variance(s, block), 0)), 8000) << 1
    stretch(s, block, at.BIAS_ERROR, scale(lost, s[UP]), scale(lost, s[UP + 1]), scale(lost, s[UP + 2]))
    if block == at.LEARNED:
        s[at.LEARNED_DISTANCE] += (s[at.DISTANCE] - s[at.LEARNED_DISTANCE]) >> 2
    s[block + at.RECENT] += (s[at.MISSED] - s[block + at.RECENT]) >> (4 if block == at.TRAVEL else 2)
