"""Levelling the attitude when it is lost, and moving each cycle's corrections into it."""

from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.fixed import arctan, limit, rounded, scale, wrap
from hebbfuse_firmware.kernel.vectors import follow, lean, sideways, triple, weigh
from hebbfuse_firmware.viper import inline, ptr32, viper
from hebbfuse_protocol import layout, output
from hebbfuse_protocol.layout import ONE

# With more missed rotation than this, levelling is better than the linear filter. At speed it is a poorer start.
HOPELESS = round(0.25 * output.ANGLE_ONE)
HOPELESS_AT_SPEED = round(0.7 * output.ANGLE_ONE)
LOST_SD = round(0.3 * output.ANGLE_ONE)  # reported until the attitude has been levelled


@inline
def levelling(s: ptr32) -> int:
    return s[at.LEVELLING] < at.LEVELLING_CYCLES


@inline
def read_force(s: ptr32) -> None:
    """Find the velocity that the cycle added, with the mean force turned by the roll and pitch tables."""
    roll, pitch = s[at.DECODED + layout.ROLL], s[at.DECODED + layout.PITCH]
    if roll | pitch:  # the change fades where a cue's components do
        x, y, z = triple(s, at.MEAN + at.BODY_FORCE)
        s[at.FORCE_CHANGE] = scale(z << 1, pitch)
        s[at.FORCE_CHANGE + 1] = scale(z << 1, roll)
        s[at.FORCE_CHANGE + 2] = -scale(y << 1, roll) - scale(x << 1, pitch)
        for i in range(2):
            s[at.MEAN + at.LEVEL_FORCE + i] += weigh(s, at.FORCE_CHANGE, at.MEAN + at.TURN + 3 * i, 1)
    for i in range(3):
        force = s[at.MEAN + at.LEVEL_FORCE + i] - (at.GRAVITY if i == 2 else 0)
        gained = scale(force << 6, s[at.PERIOD])
        lately = gained >> 1 if i == 2 else gained - (s[at.MEAN + at.SO_FAR + i] << 3)
        s[at.GAINED + i], s[at.LATELY + i] = (0, 0) if s[at.STATE_FLAGS] & output.ACCEL_DEAD else (gained, lately)


@inline
def follow_gravity(s: ptr32) -> None:
    """Keep the mean force as a rival to the filter's vertical. It takes over when the attitude has been lost."""
    dissent = sideways(s, at.MEAN_GRAVITY) > s[at.MEAN_GRAVITY + 2] + 8 * at.GRAVITY
    if s[at.STATE_FLAGS] & output.AT_REST:
        dissent |= sideways(s, at.MEAN + at.LEVEL_FORCE) > (at.GRAVITY >> 2)
    hopeless = HOPELESS_AT_SPEED if s[at.CRUISE] > at.AT_SPEED else HOPELESS
    if (dissent and not levelling(s)) or s[at.LOST] > hopeless or s[at.STATE_FLAGS] & output.GYRO_DEAD:
        s[at.LEVELLING] = 0
    if not s[at.STATE_FLAGS] & output.ACCEL_DEAD:
        s[at.LEVELLING] = min(s[at.LEVELLING] + 1, at.GRAVITY_CYCLES)
        share = ONE // (s[at.LEVELLING] if levelling(s) else at.GRAVITY_CYCLES)
        for i in range(3):
            follow(s, at.MEAN_GRAVITY + i, s[at.MEAN + at.LEVEL_FORCE + i] << 4, share)


@inline
def level(s: ptr32) -> None:
    """Turn the mean force upright. With a dead gyro, the body has also turned by whatever moves the heading cue."""
    s[at.CORRECTION] = arctan(s[at.MEAN_GRAVITY + 1], s[at.MEAN_GRAVITY + 2]) << at.ANGLE_SHIFT
    s[at.CORRECTION + 1] = arctan(-s[at.MEAN_GRAVITY], abs(s[at.MEAN_GRAVITY + 2])) << at.ANGLE_SHIFT
    s[at.MEAN_GRAVITY] = s[at.MEAN_GRAVITY + 1] = 0
    s[at.MEAN_GRAVITY + 2] = at.GRAVITY << 4
    s[at.TILT_SD] = LOST_SD
    if sideways(s, at.CORRECTION) >> 20:  # a radian: more than one step can turn
        s[at.LEVELLING] = 0
    if s[at.STATE_FLAGS] & output.GYRO_DEAD and s[at.HAS_READING]:
        level_yaw = arctan(s[at.READING_TURN + 3], s[at.READING_TURN])
        turned = wrap(s[at.CHANNEL + layout.HEADING_CUE] - level_yaw - s[at.HEADING_NOW])
        s[at.CORRECTION + 2] = turned << at.ANGLE_SHIFT


@viper
def correct(s: ptr32) -> None:
    """Move CORRECTION into the attitude, and bring the sensors' biases up to date."""
    for i in range(3):
        nudge = limit(weigh(s, at.CORRECTION, at.LAST_TURN + i, 3), 20) << 6
        s[at.INFERRED_RATE + i] = 0
        if s[at.STATE_FLAGS] & output.GYRO_DEAD:  # turn toward the cues at a rate, which stands in for the gyro's
            s[at.INFERRED_RATE + i] = (nudge >> 5) + (nudge >> 7)
        else:
            s[at.NUDGE + i] += nudge
        learned = s[at.LEARNED_BIAS + i] = limit(s[at.LEARNED_BIAS + i], 21)
        s[at.BIAS + i] = rounded(learned, at.BIAS_SHIFT) + (limit(s[at.DECODED + layout.GYRO_THERMAL + i], 14) << 4)
        s[at.ACCEL_BIAS + i] = limit(s[at.DECODED + layout.ACCEL_THERMAL + i], 10)
    # The next cycle's sum was begun in the uncorrected frame.
    lean(s, at.SUM + at.LEVEL_FORCE, limit(s[at.CORRECTION] >> 5, 13), limit(s[at.CORRECTION + 1] >> 5, 13), 0)
    s[at.CORRECTION] = s[at.CORRECTION + 1] = s[at.CORRECTION + 2] = 0
