"""Stillness, and whether it is rest: a slow turn and a steady acceleration are still too."""

from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.claims import UP, take_vertical, tilt_spread, vertical
from hebbfuse_firmware.kernel.fixed import arctan, scale
from hebbfuse_firmware.kernel.gaussian import reset, variance_at, widen
from hebbfuse_firmware.kernel.vectors import cross, dot, move
from hebbfuse_firmware.viper import inline, ptr32, viper
from hebbfuse_protocol import layout, output
from hebbfuse_protocol.layout import CYCLES_PER_S

REST_CYCLES = CYCLES_PER_S
CREEP_CYCLES = 10 * CYCLES_PER_S  # a rate that dissents for so long is the bias, unless the compass shows the turn
STEADY_CYCLES = 16 * CYCLES_PER_S  # and a force that does is gravity
WATCHED_CYCLES = 30 * CYCLES_PER_S
LARGEST_SWAY = round(0.25 * layout.FORCE_UNIT)
LARGEST_CREEP = round(0.035 * layout.CORRECTION_UNIT)
SMALLEST_CREEP = round(0.004 * layout.CORRECTION_UNIT)
LEAST_PUSH = round(0.08 * layout.FORCE_UNIT)
SHOWN_TURN = round(0.035 * output.ANGLE_ONE)


@viper
def detect(s: ptr32, t: ptr32) -> None:
    """Set CALM where the mean rate is the bias, and AT_REST where the force is also gravity alone."""
    excess = _follow_means(s, t)
    _watch_compass(s)
    s[at.CREEP] = min(s[at.CREEP] + 1, at.FOREVER) if s[at.STILL] and excess > SMALLEST_CREEP * SMALLEST_CREEP else 0
    if s[at.CREEP] > CREEP_CYCLES and not s[at.TURNING]:
        for block in range(at.NEAR, at.LEARNED, at.BLOCK_WORDS):
            widen(s, block, at.BIAS_ERROR, 3, layout.VARIANCE_CAP)
    dissent = s[at.CREEP] | s[at.TURNING] | (s[at.STATE_FLAGS] & output.GYRO_DEAD)
    s[at.CALM] = s[at.STILL] >= REST_CYCLES and not dissent
    s[at.STATE_FLAGS] &= ~output.AT_REST
    s[at.SINCE_REST] = min(s[at.SINCE_REST] + 1, at.FOREVER)
    if s[at.CALM] and (s[at.STILL] > STEADY_CYCLES or _unpushed(s)):
        s[at.STATE_FLAGS] |= output.AT_REST
        s[at.SINCE_REST] = 0


@inline
def _follow_means(s: ptr32, t: ptr32) -> int:
    """Count the still cycles. Gives the square of the rate beyond the bias, less that of four standard deviations."""
    wobble = sway = creep = doubt = 0
    share = layout.ONE // min(s[at.STILL] + 1, CREEP_CYCLES)
    for i in range(3):
        change = (s[at.MEAN + at.SLOW_RATE + i] << 4) - s[at.SMOOTH_RATE + i]
        s[at.SMOOTH_RATE + i] += scale(change, max(share, layout.ONE // 3))
        wobble += abs(change) >> 4
        creep = max(creep, abs(s[at.SMOOTH_RATE + i] - s[at.BIAS + i]) >> 4)
        change = (s[at.MEAN + at.BODY_FORCE + i] << 4) - s[at.SMOOTH_FORCE + i]
        s[at.SMOOTH_FORCE + i] += scale(change, share)
        sway += abs(change) >> 4
        doubt = max(doubt, s[variance_at(at.TRAVEL, at.BIAS_ERROR + i)] >> 2)
    s[at.SWAY] = sway
    creep = min(creep, 32767)
    excess = creep * creep - doubt
    steady = min(t[layout.STILL_FORCE] + (s[at.CHANNEL + layout.VIBRATION] >> 2), LARGEST_SWAY)
    moved = s[at.STATE_FLAGS] & at.MOVED
    if moved or wobble > t[layout.STILL_RATE] or sway > steady or excess > LARGEST_CREEP * LARGEST_CREEP:
        s[at.STILL] = 0
    else:
        s[at.STILL] = min(s[at.STILL] + 1, at.FOREVER)
        jitter = min(3 * wobble, 8191)  # on one axis, in BIAS_SPREAD
        s[at.JITTER] += (jitter * jitter - s[at.JITTER]) >> 2
    return excess


@inline
def _unpushed(s: ptr32) -> int:
    """Whether the horizontal force is no more than the doubt in tilt explains."""
    push = 0
    for i in range(2):
        leak = scale(s[at.TRAVEL + at.ANGLE + 1 - i] >> 5, at.GRAVITY)
        push += abs(s[at.MEAN + at.LEVEL_FORCE + i] + (1 - 2 * i) * leak)
    return push < LEAST_PUSH + scale(tilt_spread(s, at.TRAVEL) << 1, at.GRAVITY)


@inline
def _watch_compass(s: ptr32) -> None:
    """While still, set the compass's turn beside the one that the gyro claims by its bias from before."""
    if not s[at.STILL]:
        s[at.TURNING] = s[at.WATCHED] = 0
    if s[at.TURNING] or not (s[at.STILL] and s[at.HOME + at.AGE]):
        return
    bias = vertical(s, at.BIAS)
    if not s[at.WATCHED] or s[at.WATCHED] > WATCHED_CYCLES:
        s[at.WATCHED] = s[at.CLAIMED] = 0
        s[at.STILL_BIAS] = bias
        move(s, at.EAST, at.STILL_EAST, 3)
    s[at.WATCHED] += 1
    s[at.CLAIMED] += scale((vertical(s, at.MEAN + at.SLOW_RATE) << 4) - s[at.STILL_BIAS], s[at.PERIOD] << 1)
    if not s[at.HAS_READING] or s[at.WATCHED] < REST_CYCLES:
        return
    across = 0
    for i in range(3):
        across += cross(s, at.EAST, at.STILL_EAST, i) * s[UP + i]
    shown = arctan(across >> 1, dot(s, at.EAST, at.STILL_EAST) >> 1)
    claimed = s[at.CLAIMED] >> at.ANGLE_SHIFT
    before = dot(s, at.STILL_EAST, at.STILL_EAST)
    only_turned = abs(dot(s, at.EAST, at.EAST) - before) < (before >> 2)
    if abs(shown) > SHOWN_TURN and 2 * abs(shown - claimed) < abs(shown) and only_turned:
        s[at.TURNING] = 1
        if s[at.CALM]:
            _undo_rest(s, (bias - s[at.STILL_BIAS]) << at.BIAS_SHIFT)
    elif abs(claimed) > 2 * SHOWN_TURN + 2 * abs(shown):  # refuted, so that a magnet cannot seem to bear it out later
        s[at.WATCHED] = 0


@inline
def _undo_rest(s: ptr32, absorbed: int) -> None:
    """Give back the part of a slow turn that went into the bias, and start the heading again."""
    take_vertical(s, at.LEARNED_BIAS, absorbed)
    doubt = min(abs(absorbed) >> 5, 15000)
    for block in range(at.NEAR, at.LEARNED, at.BLOCK_WORDS):
        reset(s, block, at.BIAS_ERROR, 3, doubt * doubt)
    s[at.SETTLED] = 0
