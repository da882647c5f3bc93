"""What every sample costs: calibrate, integrate the gyro, add to the cycle's sums, and write the attitude."""

from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.fixed import TURN_BITS, fold, limit, quick_limit, root, rounded, size
from hebbfuse_firmware.kernel.quaternion import Quaternion, product, read, write_turn
from hebbfuse_firmware.kernel.tables import between, locate
from hebbfuse_firmware.kernel.vectors import Vector, triple
from hebbfuse_firmware.viper import inline, outlined_on_m0, ptr32, unrolled, unrolled_to
from hebbfuse_protocol import layout, output, record

LONGEST_STEP_US = 124_000  # of a longer one, only so much is integrated
SLOW = round(1.0 * layout.ROTATION_UNIT)
UNSEEN_RATE = layout.ROTATION_UNIT  # how much the rate may change during a gap
FINE_BITS = 20  # after the point, in the time step that the gyro is integrated over
FINE_EXTRA = 12734  # 2^FINE_BITS / 10^6 = 1 + FINE_EXTRA / 2^EXTRA_BITS
EXTRA_BITS = 18
TICK_SHIFT = 6  # from that step to ticks
COARSE_SHIFT = 14  # from ATTITUDE to Q15
NUDGE_SHIFT = 12  # from NUDGE to Q15
NUDGE_MASK = (1 << NUDGE_SHIFT) - 1


@inline
def time_step(s: ptr32, r: ptr32) -> tuple[int, int]:
    """The step in Q20 seconds and in ticks. Remainders carry over, so none drifts."""
    dt_us = max(r[record.DT_US], 0)
    if dt_us > (min(3 * s[at.LAST_DT] + 20_000, LONGEST_STEP_US) if s[at.LAST_DT] else LONGEST_STEP_US):
        s[at.EVENTS] |= output.GAP
        unseen = min((max(dt_us - LONGEST_STEP_US, 0) >> 10) + (min(dt_us, LONGEST_STEP_US) >> 12), 4096)  # Q10 s
        _doubt(s, ((s[at.MEAN + at.SPIN] + UNSEEN_RATE) * unseen) >> 5)
        dt_us = min(dt_us, LONGEST_STEP_US)
    s[at.LAST_DT] = max(dt_us, s[at.LAST_DT] - dt_us)  # outlasts a burst of samples that were stamped on arrival
    extra = dt_us * FINE_EXTRA + s[at.FINE_CARRY]
    s[at.FINE_CARRY] = extra & ((1 << EXTRA_BITS) - 1)
    fine = dt_us + (extra >> EXTRA_BITS)
    coarse = fine + s[at.TICK_CARRY]
    s[at.TICK_CARRY] = coarse & ((1 << TICK_SHIFT) - 1)
    s[at.USUAL_TICKS] += (coarse >> TICK_SHIFT) - (s[at.USUAL_TICKS] >> at.USUAL_SHIFT)
    return fine, coarse >> TICK_SHIFT


@inline
def _doubt(s: ptr32, angle: int) -> None:
    s[at.DOUBT] = min(s[at.DOUBT] + angle, 16383)


@outlined_on_m0
@inline
def _calibrate(s: ptr32, t: ptr32, r: ptr32, accel: int) -> None:
    """Put the gyro's sample into CALIBRATED, or with `accel` 1 the accelerometer's."""
    triad = _choose(accel, layout.GYRO_TRIAD, layout.ACCEL_TRIAD)
    health = _choose(accel, at.GYRO_HEALTH, at.ACCEL_HEALTH)
    x, y, z = triple(r, _choose(accel, record.GYRO, record.ACCEL))
    if (size(x) | size(y) | size(z)) >= t[triad + layout.CLIP]:
        x, y, z = limit(x, 15), limit(y, 15), limit(z, 15)
        if max(size(x), max(size(y), size(z))) >= t[triad + layout.CLIP]:
            s[at.EVENTS] |= _choose(accel, output.GYRO_CLIPPED, output.ACCEL_CLIPPED)
    change = fold(x, y, z) - s[health + at.PRINT]
    s[health + at.BEND] = change - s[health + at.SLOPE]
    s[health + at.SLOPE] = change
    if change:
        s[health + at.PRINT] += change
        s[health + at.CHANGES] = (s[health + at.CHANGES] + 1) & 0xFFFF
    for i in unrolled(3):
        s[at.CALIBRATED + i] = _row(t, triad, i, x, y, z)


@inline
def _choose(which: int, first: int, second: int) -> int:
    return first + which * (second - first)


@inline
def _row(t: ptr32, triad: int, axis: int, x: int, y: int, z: int) -> int:
    a, b, c = triple(t, triad + layout.MATRIX + 3 * axis)
    total = ((a * x) >> 2) + ((b * y) >> 2) + ((c * z) >> 2)
    return (total >> (t[triad + layout.SHIFT] & 31)) - t[triad + layout.OFFSET + axis]


@outlined_on_m0
@inline
def read_rate(s: ptr32, t: ptr32, r: ptr32, ticks: int) -> None:
    """LAST_RATE becomes the corrected rate, under 64 rad/s on each axis."""
    _calibrate(s, t, r, 0)
    for i in unrolled(3):
        s[at.LAST_RATE + i] = quick_limit(s[at.CALIBRATED + i] - s[at.BIAS + i], 26)
    if t[layout.HAS_CURVES]:
        for axis in range(3):
            rate = s[at.LAST_RATE + axis]
            knot, way = locate(t, layout.TABLES + (layout.GYRO_CURVE + axis) * layout.TABLE_WORDS, rate >> 11)
            s[at.LAST_RATE + axis] = rate + between((t[knot] >> 16) << 2, (t[knot + 1] >> 16) << 2, way) * 4
    if s[at.STATE_FLAGS] & output.GYRO_DEAD:
        for i in unrolled_to(3):
            s[at.LAST_RATE + i] = s[at.INFERRED_RATE + i]
    spin = 0
    for i in unrolled(3):
        spin += abs(s[at.LAST_RATE + i])
        s[at.SUM + at.SLOW_RATE + i] += quick_limit((s[at.LAST_RATE + i] + s[at.BIAS + i]) >> 4, 17) * ticks
    spin >>= 12
    s[at.SUM + at.SPIN] += spin * ticks
    if spin >= SLOW:
        s[at.EVENTS] |= at.MOVED


@outlined_on_m0
@inline
def read_force(s: ptr32, t: ptr32, r: ptr32, ticks: int) -> None:
    """LAST_FORCE becomes the corrected specific force, under 256 m/s² on each axis, turned to where the body is now."""
    _calibrate(s, t, r, 1)
    raw = triple(s, at.CALIBRATED)
    x, y, z = raw[0] - s[at.ACCEL_BIAS], raw[1] - s[at.ACCEL_BIAS + 1], raw[2] - s[at.ACCEL_BIAS + 2]
    if t[layout.ACCEL_TRIAD + layout.DELAY]:
        a, b, c = _swept(s, t[layout.ACCEL_TRIAD + layout.DELAY], 13)
        x, y, z = x - ((b * z - c * y) >> 12), y - ((c * x - a * z) >> 12), z - ((a * y - b * x) >> 12)
    force, shake = (x, y, z), 0
    for i in unrolled(3):
        value = quick_limit(force[i], 16)
        shake += abs(value - s[at.LAST_FORCE + i])
        s[at.LAST_FORCE + i] = value
        s[at.SUM + at.BODY_FORCE + i] += value * ticks
    s[at.SUM + at.SHAKE] += (shake >> 3) * ticks


@inline
def _swept(s: ptr32, ticks: int, shift: int) -> Vector:
    """The angle that the rate turns in a short time, in 2^(shift - 25) rad."""
    rate = triple(s, at.LAST_RATE)
    return (
        rounded((rate[0] >> 9) * ticks, shift),
        rounded((rate[1] >> 9) * ticks, shift),
        rounded((rate[2] >> 9) * ticks, shift),
    )


@inline
def start(s: ptr32) -> None:
    """Take the first force for gravity: the shortest turn that makes it point up, from upright or upside down."""
    force = triple(s, at.LAST_FORCE)
    x, y, z = force[0] >> 2, force[1] >> 2, force[2] >> 2
    if abs(x) + abs(y) + abs(z) < (at.GRAVITY >> 4):  # free fall, or no sample yet
        z = at.GRAVITY
    along = (root(x * x + y * y + z * z) + abs(z)) >> 1
    x >>= 1
    y >>= 1
    inverse = (1 << 29) // root(along * along + x * x + y * y)
    along *= inverse
    s[at.ATTITUDE] = along
    s[at.ATTITUDE + 1] = y * inverse
    s[at.ATTITUDE + 2] = -x * inverse
    if z < 0:
        s[at.ATTITUDE] = y * inverse
        s[at.ATTITUDE + 1] = along
        s[at.ATTITUDE + 2] = 0
        s[at.ATTITUDE + 3] = x * inverse


@inline
def coarse_attitude(s: ptr32) -> Quaternion:
    """In Q15."""
    return (
        rounded(s[at.ATTITUDE], COARSE_SHIFT),
        rounded(s[at.ATTITUDE + 1], COARSE_SHIFT),
        rounded(s[at.ATTITUDE + 2], COARSE_SHIFT),
        rounded(s[at.ATTITUDE + 3], COARSE_SHIFT),
    )


@inline
def _turn_by(s: ptr32, axis: int, fine: int, coarse: int) -> None:
    """HALF_ANGLE becomes a Q27 angle plus a Q15 one. The bits below wait for the next sample, so that none is lost."""
    s[at.NUDGE + axis] = fine & NUDGE_MASK
    s[at.HALF_ANGLE + axis] = coarse + (fine >> NUDGE_SHIFT)


@outlined_on_m0
@inline
def integrate(s: ptr32, fine: int) -> None:
    """q += q ⊗ (cos|h| - 1, h sinc|h|), for the half angle h."""
    square = 0
    for i in unrolled_to(3):
        rate = s[at.LAST_RATE + i]
        _turn_by(s, i, quick_limit((rate >> 14) * fine + (((rate & 16383) * fine) >> 14) + s[at.NUDGE + i], 26), 0)
        square += s[at.HALF_ANGLE + i] * s[at.HALF_ANGLE + i]
    w = rounded(square, 16)
    if w:
        fourth = (w * w) >> 13
        w -= (fourth * 43) >> 10
        shrink = (square >> 14) - ((fourth * 13) >> 7)
        shrink = (shrink * 10923) >> 14  # 1 - sinc|h|, Q18
        for i in unrolled_to(3):
            _turn_by(s, i, s[at.NUDGE + i] - ((s[at.HALF_ANGLE + i] * shrink) >> 6), s[at.HALF_ANGLE + i])
    change = product(coarse_attitude(s), (-w, *triple(s, at.HALF_ANGLE)))
    for i in unrolled(4):
        s[at.ATTITUDE + i] += change[i] >> 1
        s[at.COARSE + i] = rounded(s[at.ATTITUDE + i], COARSE_SHIFT)


@outlined_on_m0
@inline
def accumulate(s: ptr32, r: ptr32, ticks: int) -> None:
    write_turn(s, at.COARSE, at.LAST_TURN)
    for i in unrolled(9):
        s[at.SUM + at.TURN + i] += s[at.LAST_TURN + i] * ticks
    x, y, z = triple(s, at.LAST_FORCE)
    for i in unrolled(3):
        a, b, c = triple(s, at.LAST_TURN + 3 * i)
        level = rounded(a * x + b * y + c * z, TURN_BITS)
        s[at.SUM + at.LEVEL_FORCE + i] += (level * ticks) >> 2
        if i < 2:
            s[at.SUM + at.SO_FAR + i] += (s[at.SUM + at.LEVEL_FORCE + i] >> 10) * ticks
    _add_input(s, r[record.THROTTLE], at.POWER, at.NO_THROTTLE, ticks)
    _add_input(s, r[record.SPEED], at.SPEED, at.SPEED_ABSENT, ticks)
    bends = (s[at.GYRO_HEALTH + at.BEND] + fold(1, 1, 1)) | (s[at.ACCEL_HEALTH + at.BEND] + fold(1, 1, 1))
    run = 0
    if not bends & ~fold(3, 3, 3):  # all six axes go straight on, but for rounding
        run = min(s[at.STRAIGHT_RUN] + ticks, at.CYCLE_TICKS)
        s[at.SUM + at.STRAIGHT] += run * ticks
    s[at.STRAIGHT_RUN] = run
    s[at.ELAPSED] += ticks
    s[at.SAMPLES] = (s[at.SAMPLES] + 1) & 0xFFFF
    s[at.NOW] = (s[at.NOW] + ticks) & at.CLOCK_MASK


@inline
def _add_input(s: ptr32, value: int, total: int, absent: int, ticks: int) -> None:
    if value <= record.ABSENT:
        s[at.EVENTS] |= absent
    else:
        s[at.SUM + total] += min(value, 32767) * ticks


@outlined_on_m0
@inline
def publish(s: ptr32, t: ptr32, o: ptr32) -> None:
    """Look ahead by the gyro's delay, then turn from the level frame to east-north-up."""
    q = read(s, at.COARSE)
    ahead = product(q, (0, *_swept(s, t[layout.GYRO_TRIAD + layout.DELAY], 12)))
    w, x, y, z = q[0] + (ahead[0] >> 14), q[1] + (ahead[1] >> 14), q[2] + (ahead[2] >> 14), q[3] + (ahead[3] >> 14)
    turned = product((s[at.YAW_COS], 0, 0, s[at.YAW_SIN]), (w, x, y, z))
    for i in unrolled(4):
        o[output.QUATERNION + i] = rounded(turned[i], 15)
    o[output.STATUS] = (s[at.STATE_FLAGS] | s[at.EVENTS]) & at.STATUS_MASK
