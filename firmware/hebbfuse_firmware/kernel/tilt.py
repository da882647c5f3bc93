"""Roll, pitch and gyro bias.

An error in tilt leaks gravity into the horizontal velocity. The evidence is therefore about velocity: none at rest,
what the drag tables say in flight, and otherwise little of it and little travel.
"""

from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.fixed import arctan, limit, rounded, scale, triple, weigh
from hebbfuse_firmware.kernel.gaussian import OPEN_GATE, advance, forget, measure, term, variance_at, widen
from hebbfuse_firmware.viper import inline, ptr32
from hebbfuse_protocol import layout, output
from hebbfuse_protocol.layout import CYCLES_PER_S, ONE

LEVELLING_CYCLES = CYCLES_PER_S
GRAVITY_CYCLES = 4 * CYCLES_PER_S
HOPELESS = round(0.25 * output.ANGLE_ONE)  # more missed rotation than the linear filter can mend
START_TILT = round((0.08 * layout.TILT_SPREAD) ** 2)
START_SPEED = round((0.7 * layout.SPEED_SPREAD) ** 2)
REST_SPEED = round((0.06 * layout.SPEED_SPREAD) ** 2)
REST_RATE = round((0.001 * layout.BIAS_SPREAD) ** 2)
DRAG_CONSENT = 25 * layout.DISTANCE_UNIT
LEAST_WARY = 1 << 8
PLACE_FADE = round(ONE / 50 / CYCLES_PER_S)


@inline
def levelling(s: ptr32) -> int:
    return s[at.LEVELLING] < LEVELLING_CYCLES


@inline
def follow_gravity(s: ptr32) -> None:
    """Keep the mean force as a rival to the filter's vertical. It takes over when the attitude has been lost."""
    dissent = abs(s[at.MEAN_GRAVITY]) + abs(s[at.MEAN_GRAVITY + 1]) > s[at.MEAN_GRAVITY + 2] + 4 * at.GRAVITY
    if dissent or s[at.LOST] > HOPELESS or s[at.STATE_FLAGS] & output.GYRO_DEAD:
        s[at.LEVELLING] = 0
    if not s[at.STATE_FLAGS] & output.ACCEL_DEAD:
        s[at.LEVELLING] = min(s[at.LEVELLING] + 1, GRAVITY_CYCLES)
        share = ONE // s[at.LEVELLING]
        for i in range(3):
            s[at.MEAN_GRAVITY + i] += scale((s[at.MEAN + at.LEVEL_FORCE + i] << 4) - s[at.MEAN_GRAVITY + i], share)


@inline
def level(s: ptr32) -> None:
    """Turn the mean force upright, and hold the filter at its start."""
    forget(s, at.TILT)
    for i in range(at.SIZE):
        s[at.TILT + at.MEANS + i] = 0
    s[variance_at(at.TILT, at.ANGLE)] = s[variance_at(at.TILT, at.ANGLE + 1)] = START_TILT
    s[variance_at(at.TILT, at.VELOCITY)] = s[variance_at(at.TILT, at.VELOCITY + 1)] = START_SPEED
    s[variance_at(at.TILT, at.PLACE)] = s[variance_at(at.TILT, at.PLACE + 1)] = START_SPEED
    s[at.TILT + at.ANGLE] = arctan(s[at.MEAN_GRAVITY + 1], s[at.MEAN_GRAVITY + 2]) << at.ANGLE_SHIFT
    s[at.TILT + at.ANGLE + 1] = arctan(-s[at.MEAN_GRAVITY], abs(s[at.MEAN_GRAVITY + 2])) << at.ANGLE_SHIFT
    s[at.MEAN_GRAVITY] = s[at.MEAN_GRAVITY + 1] = 0
    s[at.MEAN_GRAVITY + 2] = at.GRAVITY << 4
    if (abs(s[at.TILT + at.ANGLE]) + abs(s[at.TILT + at.ANGLE + 1])) >> 21:  # a radian: more than one step can turn
        s[at.LEVELLING] = 0


@inline
def predict_velocity(s: ptr32, t: ptr32) -> None:
    period = s[at.PERIOD]
    if s[at.DECODED + layout.ROLL] | s[at.DECODED + layout.PITCH]:
        _decode_force(s)
    _follow_climb(s)
    for i in range(2):
        if s[at.STATE_FLAGS] & output.ACCEL_DEAD:
            s[at.MEAN + at.LEVEL_FORCE + i] = 0
        gained = scale(s[at.MEAN + at.LEVEL_FORCE + i] << 8, period << 1)
        s[at.TILT + at.VELOCITY + i] = limit(s[at.TILT + at.VELOCITY + i] + gained, 26)
        term(s, 0, at.ANGLE + 1 - i, (1 - 2 * i) * ((at.GRAVITY * period) >> 12))
        advance(s, at.TILT, at.VELOCITY + i)
        if _wandering(s):
            term(s, 0, at.VELOCITY + i, period << 1)
            term(s, 1, at.PLACE + i, -PLACE_FADE)
            advance(s, at.TILT, at.PLACE + i)
        else:
            s[at.TILT + at.PLACE + i] = 0
    walk = t[layout.FLYING_WALK] if s[at.IN_FLIGHT] else t[layout.SPEED_WALK]
    if s[at.STATE_FLAGS] & output.AT_REST:
        walk = REST_SPEED >> 4
    widen(s, at.TILT, at.VELOCITY, 2, START_SPEED if s[at.STATE_FLAGS] & output.ACCEL_CLIPPED else walk)


@inline
def predict_angles(s: ptr32, t: ptr32) -> None:
    period = s[at.PERIOD]
    for i in range(3):
        for j in range(3):
            term(s, j, at.BIAS_ERROR + j, -rounded(s[at.MEAN + at.TURN + 3 * i + j] * period, 15))
        advance(s, at.TILT, at.ANGLE + i)
    spread = s[at.SPREAD + layout.GYRO_TRUST]
    if s[at.IN_FLIGHT]:
        spread = (spread * s[at.WARY]) >> 8
    spread = min(spread + (s[at.LOST] << 3), 16383)
    widen(s, at.TILT, at.ANGLE, 3, spread * spread)
    widen(s, at.TILT, at.BIAS_ERROR, 3, t[layout.BIAS_WALK])


@inline
def _wandering(s: ptr32) -> int:
    return not (s[at.IN_FLIGHT] | (s[at.STATE_FLAGS] & output.AT_REST))


@inline
def _decode_force(s: ptr32) -> None:
    """Turn the mean force by the roll and pitch tables. The change fades where a cue's components do."""
    roll = s[at.DECODED + layout.ROLL]
    pitch = s[at.DECODED + layout.PITCH]
    x, y, z = s[at.MEAN + at.BODY_FORCE], s[at.MEAN + at.BODY_FORCE + 1], s[at.MEAN + at.BODY_FORCE + 2]
    s[at.FORCE_CHANGE] = scale(z << 1, pitch)
    s[at.FORCE_CHANGE + 1] = scale(z << 1, roll)
    s[at.FORCE_CHANGE + 2] = -scale(y << 1, roll) - scale(x << 1, pitch)
    for i in range(2):
        s[at.MEAN + at.LEVEL_FORCE + i] += weigh(s, at.FORCE_CHANGE, at.MEAN + at.TURN + 3 * i, 1)


@inline
def _gained(s: ptr32, axis: int) -> int:
    """Half the velocity that the last cycle added: a cue is a mean, and so half a cycle old."""
    return (s[at.MEAN + at.LEVEL_FORCE + axis] * s[at.PERIOD]) >> 7


@inline
def fuse_velocity(s: ptr32, t: ptr32, axis: int) -> None:
    if s[at.IN_FLIGHT]:
        speed, spread = _drag_cue(s, ((t[layout.THRUST_AXIS] & 3) + 1 + axis) % 3)
    else:
        speed, spread = _gained(s, axis), s[at.SPREAD + layout.TILT_TRUST]
        term(s, 0, at.VELOCITY + axis, ONE)
    spread = min(spread + ((s[at.SPREAD + layout.ROLL] + s[at.SPREAD + layout.PITCH]) >> 2), 5000) << 2
    variance = REST_SPEED if s[at.STATE_FLAGS] & output.AT_REST else spread * spread
    gate = DRAG_CONSENT if s[at.IN_FLIGHT] else OPEN_GATE
    innovation, distance = measure(s, at.TILT, speed, variance, gate)
    if _wandering(s):
        term(s, 0, at.PLACE + axis, ONE)
        measure(s, at.TILT, 0, scale(variance, t[layout.PLACE_SHARE]))
    elif distance >= gate:  # a knock or a landing, after which the speed is open again
        widen(s, at.TILT, at.VELOCITY, 2, START_SPEED)
    elif s[at.IN_FLIGHT]:
        _adapt(s, t, axis, innovation)


@inline
def _drag_cue(s: ptr32, axis: int) -> tuple[int, int]:
    """The drag table gives the speed along a body axis. Sets h, and returns the horizontal part and its spread."""
    speed = (s[at.DECODED + layout.DRAG + axis] << 6) - scale(s[at.CLIMB], s[at.MEAN + at.TURN + at.UP + axis] << 1)
    for i in range(2):
        share = s[at.MEAN + at.TURN + 3 * i + axis] << 1
        term(s, i, at.VELOCITY + i, share)
        term(s, 2 + i, at.ANGLE + 1 - i, (2 * i - 1) * scale(s[at.CLIMB] >> 6, share))  # tilt turns a climb sideways
        speed += scale(_gained(s, i), share)
    return speed, s[at.SPREAD + layout.DRAG + axis]


@inline
def _follow_climb(s: ptr32) -> None:
    """Integrate the vertical force, letting whatever lasts for more than some ten seconds fade."""
    rise = ((s[at.MEAN + at.LEVEL_FORCE + 2] - at.GRAVITY) << 8) - s[at.CLIMB_BIAS] - (s[at.CLIMB] >> 3)
    s[at.CLIMB] = limit(s[at.CLIMB] + scale(rise, s[at.PERIOD] << 1), 19) if s[at.IN_FLIGHT] else 0
    s[at.CLIMB_BIAS] = limit(s[at.CLIMB_BIAS] + (s[at.CLIMB] >> 10), 18)


@inline
def _adapt(s: ptr32, t: ptr32, axis: int, innovation: int) -> None:
    """Vibration spoils a gyro more in one flight than another. A misfit that keeps its sign shows too much trust."""
    wary = s[at.WARY]
    wary += wary >> 4 if (innovation ^ s[at.SURPRISE + axis]) >= 0 else -(wary >> 4)
    s[at.WARY] = min(max(wary, LEAST_WARY), (t[layout.WARINESS] & 63) << 8)
    s[at.SURPRISE + axis] += (innovation - s[at.SURPRISE + axis]) >> 1


@inline
def fuse_rest(s: ptr32) -> None:
    """At rest the mean rate is the bias."""
    for i in range(3):
        term(s, 0, at.BIAS_ERROR + i, ONE)
        measure(s, at.TILT, (s[at.MEAN + at.SLOW_RATE + i] << 7) + 64 - (s[at.BIAS + i] << at.BIAS_SHIFT), REST_RATE)


@inline
def correct(s: ptr32) -> None:
    """Move the estimated errors into the attitude and the bias."""
    vertical = 0
    x, y, z = triple(s, at.TILT + at.ANGLE)
    for i in range(3):
        a, b, c = triple(s, at.LAST_TURN + i, 3)
        nudge = limit(scale(x, a) + scale(y, b) + scale(z, c), 20) << 6
        s[at.INFERRED_RATE + i] = 0
        if s[at.STATE_FLAGS] & output.GYRO_DEAD:  # turn toward the cues at a rate, which stands in for the gyro's
            s[at.INFERRED_RATE + i] = nudge >> 4
        else:
            s[at.NUDGE + i] += nudge
        bias = limit(s[at.LEARNED_BIAS + i] + s[at.TILT + at.BIAS_ERROR + i], 21)
        s[at.TILT + at.BIAS_ERROR + i] = 0
        s[at.LEARNED_BIAS + i] = bias
        s[at.BIAS + i] = rounded(bias, at.BIAS_SHIFT) + (limit(s[at.DECODED + layout.GYRO_THERMAL + i], 14) << 4)
        s[at.ACCEL_BIAS + i] = limit(s[at.DECODED + layout.ACCEL_THERMAL + i], 10)
        up = s[at.MEAN + at.TURN + at.UP + i]
        vertical += scale(s[variance_at(at.TILT, at.BIAS_ERROR + i)], (up * up) >> 13)
    s[at.VERTICAL_BIAS] = vertical
    for i in range(2):  # the next cycle's sum was begun in the uncorrected frame
        angle = limit(s[at.TILT + at.ANGLE + 1 - i] >> 6, 13)
        s[at.SUM + at.LEVEL_FORCE + i] += (1 - 2 * i) * scale(s[at.SUM + at.LEVEL_FORCE + 2], angle)
    for i in range(3):
        s[at.TILT + at.ANGLE + i] = 0
