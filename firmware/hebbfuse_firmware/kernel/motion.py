"""The Causal Update Filter over claims about the motion (Sünderhauf and Protzel, Algorithm 3.1).

"Travels" allows almost any motion, and so is never pruned. The two narrower claims gain weight while the sensors
consent, lose it while they dissent, and once pruned are born again from "travels". The attitude is the weighted mean.
"""

from hebbfuse_firmware.kernel import bias, learned
from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.claims import tilt_spread, vertical_variance
from hebbfuse_firmware.kernel.fixed import limit, scale
from hebbfuse_firmware.kernel.gaussian import advance, copy, forget, reset, term, widen
from hebbfuse_firmware.kernel.vectors import lean, limit_vector, sideways
from hebbfuse_firmware.viper import inline, ptr32, viper
from hebbfuse_protocol import layout, output
from hebbfuse_protocol.layout import CYCLES_PER_S, ONE, SPEED_SPREAD, VARIANCE_CAP
from hebbfuse_protocol.output import WEIGHT_ONE

END = at.CLAIMS + output.CLAIMS * at.BLOCK_WORDS
PRUNED_VOTE = WEIGHT_ONE // 20
FIRST_NEAR_VOTE = round(0.7 * WEIGHT_ONE)
NEAR_START = round((0.15 * layout.TILT_SPREAD) ** 2)
LIFT_START = round((0.1 * layout.LIFT_SPREAD) ** 2)
FIRST_MISFIT = round(0.8 * 16 * SPEED_SPREAD)
OPEN = (10 * SPEED_SPREAD) ** 2  # variance of a velocity or position of which nothing is known
LEARNED_RISE = ONE // 12
LEARNED_FALL = ONE // 3
DISTRUSTED_CYCLES = 8 * CYCLES_PER_S  # for which the speed input is left out once its claim is pruned


@inline
def start(s: ptr32, t: ptr32, stage: int) -> int:
    """Put every claim at its start, in three jobs, while the attitude is levelled. What is known of the bias stays."""
    if stage == 0:
        forget(s, at.TRAVEL)
        reset(s, at.TRAVEL, at.ANGLE, 2, VARIANCE_CAP)
        reset(s, at.TRAVEL, at.VELOCITY, 3, SPEED_SPREAD * SPEED_SPREAD)
        reset(s, at.TRAVEL, at.LASTING, 3, SPEED_SPREAD * SPEED_SPREAD)
        reset(s, at.TRAVEL, at.LIFT, 1, LIFT_START)
        copy(s, at.TRAVEL, at.NEAR)
        reset(s, at.NEAR, at.ANGLE, 2, NEAR_START)
        s[at.NEAR + at.VOTE], s[at.NEAR + at.RECENT], s[at.NEAR + at.WEIGHT] = FIRST_NEAR_VOTE, 0, WEIGHT_ONE
        s[at.TRAVEL + at.RECENT], s[at.TRAVEL + at.WEIGHT] = FIRST_MISFIT, 0
    elif stage == 1:  # the velocity is unknown, but it is the lasting one
        widen(s, at.TRAVEL, at.LASTING, 3, t[layout.CRUISE_START])
        for i in range(3):
            for j in range(3):
                term(s, j, at.LASTING + j, s[at.LAST_TURN + 3 * i + j] << 1)
            advance(s, at.TRAVEL, at.VELOCITY + i)
    elif stage == 2:
        _renew(s, at.LEARNED, 0)
    return stage < 3


@viper
def _renew(s: ptr32, block: int, vote: int) -> None:
    """Give a claim the tilt and bias of "travels"."""
    copy(s, at.TRAVEL, block)
    s[block + at.VOTE], s[block + at.RECENT] = vote, 0
    if block == at.NEAR:
        reset(s, block, at.VELOCITY, 3, OPEN)
        reset(s, block, at.LASTING, 3, OPEN)
    else:
        s[at.REOPEN] = 1
        s[at.LEARNED_DISTANCE] = 0


@viper
def blend(s: ptr32, t: ptr32) -> None:
    """Lines 5 to 21: vote, prune and rescale; then move the claims' weighted mean into the attitude and the bias."""
    _vote_near(s, t)
    if t[layout.HAS_VELOCITY]:
        _vote_learned(s, t)
    left = WEIGHT_ONE - s[at.LEARNED + at.VOTE]
    s[at.LEARNED + at.WEIGHT] = s[at.LEARNED + at.VOTE]
    s[at.NEAR + at.WEIGHT] = (left * s[at.NEAR + at.VOTE]) >> 14
    s[at.TRAVEL + at.WEIGHT] = left - s[at.NEAR + at.WEIGHT]
    for i in range(2):
        s[at.CORRECTION + i] = _take_mean(s, at.ANGLE + i, 19)
    stir = 0
    for i in range(3):
        stir += bias.add(s, i, _take_mean(s, at.BIAS_ERROR + i, 21))
    bias.note_stir(s, stir)
    s[at.VERTICAL_BIAS] = vertical_variance(s, at.TRAVEL)
    _report(s, t)
    for i in range(2):
        s[at.CORRECTION + i] -= s[at.EARLY + i]
        s[at.EARLY + i] = 0


@inline
def correct_early(s: ptr32, t: ptr32) -> None:
    """Let the learned claim's part of the correction go ahead, since a gyro that needs tables cannot wait long.

    One that is far off loses weight at once instead.
    """
    if s[at.DISTANCE] > 2 * t[layout.LEARNED_GATE]:
        s[at.LEARNED + at.VOTE] >>= 1
        return
    for i in range(2):
        s[at.CORRECTION + i] = s[at.EARLY + i] = limit(
            scale(s[at.LEARNED + at.ANGLE + i], s[at.LEARNED + at.WEIGHT] << 1), 18
        )


@inline
def _vote_near(s: ptr32, t: ptr32) -> None:
    """It consents while the velocity that it finds goes to and fro, or is small."""
    vote, room = s[at.NEAR + at.VOTE], t[layout.NEAR_GATE] - sideways(s, at.NEAR_DRIFT)
    if room > 0:
        vote += scale(WEIGHT_ONE - vote, t[layout.NEAR_RISE] * min(room, t[layout.NEAR_GATE]) // t[layout.NEAR_GATE])
    else:
        vote -= scale(vote, t[layout.NEAR_FALL])
        if vote < PRUNED_VOTE:
            _renew(s, at.NEAR, vote)
    s[at.NEAR + at.VOTE] = vote


@inline
def _vote_learned(s: ptr32, t: ptr32) -> None:
    """It consents while its innovations and its tables' errors are as expected, unless "stays near" does far better."""
    vote = s[at.LEARNED + at.VOTE]
    if s[at.STATE_FLAGS] & output.AT_REST:  # what follows may be another kind of motion
        _renew(s, at.LEARNED, vote >> 1)
        return
    dissent = s[at.LEARNED_DISTANCE] > t[layout.LEARNED_GATE]
    for axis in range(3):
        dissent |= (abs(s[at.LEARNED + at.LASTING + axis]) >> 7) > s[at.SPREAD + layout.VELOCITY + axis]
    outdone = s[at.NEAR + at.VOTE] > (WEIGHT_ONE >> 1) and s[at.LEARNED + at.RECENT] > scale(
        (s[at.NEAR + at.RECENT] + FIRST_MISFIT // 8) << 3, t[layout.OUTDONE]
    )
    if dissent or outdone:
        vote -= scale(vote, LEARNED_FALL)
        if dissent and vote < PRUNED_VOTE:
            _renew(s, at.LEARNED, vote)
            if learned.reads_speed(t) and not s[at.STATE_FLAGS] & output.NO_SPEED:
                s[at.SPEED_DOUBTED] = DISTRUSTED_CYCLES
    else:
        vote += scale(WEIGHT_ONE - vote, min(vote + PRUNED_VOTE, LEARNED_RISE))
    s[at.LEARNED + at.VOTE] = vote


@viper
def _take_mean(s: ptr32, state: int, bits: int) -> int:
    """The claims' weighted mean of an error, which is then taken off each. It is limited to so many bits."""
    mean = 0
    for block in range(at.CLAIMS, END, at.BLOCK_WORDS):
        mean += scale(s[block + state], s[block + at.WEIGHT] << 1)
    mean = limit(mean, bits)
    for block in range(at.CLAIMS, END, at.BLOCK_WORDS):
        s[block + state] = limit(s[block + state] - mean, 22)
    return mean


@inline
def _report(s: ptr32, t: ptr32) -> None:
    """Turn each velocity with the level frame, find the leader, and add up the claims' doubt and disagreement."""
    x, y = s[at.CORRECTION] >> 5, s[at.CORRECTION + 1] >> 5
    spread, leader, share = t[layout.TILT_SD_FLOOR], at.NEAR, layout.NEAR_SD_SHARE
    for block in range(at.CLAIMS, END, at.BLOCK_WORDS):
        # A cycle's mean has yet to show half of the old tilt's leak.
        lean(s, block + at.VELOCITY, x, y, (at.GRAVITY * s[at.PERIOD]) >> 10)
        limit_vector(s, block + at.VELOCITY, 26)
        weight = s[block + at.WEIGHT] << 1
        if weight:
            spread += scale(scale(tilt_spread(s, block), t[share]), weight)
        apart = sideways(s, block + at.ANGLE) >> at.ANGLE_SHIFT
        spread += scale(apart, max(weight, t[layout.LEAST_HEARING]) if block == at.TRAVEL else weight)
        if s[block + at.WEIGHT] > s[leader + at.WEIGHT]:
            leader = block
        share += 1
    if s[at.LEVELLING] < bias.SETTLING_CYCLES and not s[at.STILL]:  # levelled on more than gravity
        spread = max(spread, s[at.TILT_SD] - (s[at.TILT_SD] >> 4))
    s[at.TILT_SD] = min(spread, 2 * output.ANGLE_ONE - 1)
    flags = s[at.STATE_FLAGS] & ~(output.TRAVELLING | output.LEARNED_MOTION)
    if leader != at.NEAR and not flags & output.AT_REST:
        flags |= output.TRAVELLING if leader == at.TRAVEL else output.LEARNED_MOTION
    s[at.STATE_FLAGS] = flags
