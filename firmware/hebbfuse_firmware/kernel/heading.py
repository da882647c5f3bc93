"""Tying the winning hypothesis to north, and publishing its heading and the uncertainties."""

import math

from hebbfuse_firmware.kernel import anchor
from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.fixed import HALF_TURN, QUARTER_TURN, half_sine, limit, root, scale, wrap
from hebbfuse_firmware.kernel.gaussian import measure, reset, term, variance_at, widen
from hebbfuse_firmware.viper import inline, ptr32, viper
from hebbfuse_protocol import layout, output
from hebbfuse_protocol.layout import ONE, VARIANCE_CAP
from hebbfuse_protocol.output import ANGLE_ONE, WEIGHT_ONE

DEGREE = math.radians(1) * ANGLE_ONE
DISSENT = round(20 * DEGREE)
SAME_CUE = round(8 * DEGREE)
HALF_TRUSTED = round(3 * DEGREE)
ADRIFT = round(6 * DEGREE)
FRESH_CYCLES = 8 * layout.CYCLES_PER_S  # near the edge of a rest the gyro has not drifted, but motors may start
ANY_HEADING = round(180 / math.sqrt(3) * DEGREE)  # the spread of a heading that could be anything


@inline
def _heading_spread(s: ptr32) -> int:
    return root(s[variance_at(s[at.WINNER], at.YAW)]) >> 1


@inline
def tie_to_north(s: ptr32, t: ptr32) -> None:
    """The heading cue says that the surrounding field points north. How far to believe it depends on the place.

    A resting place is believed, once. In motion the cue only pulls slowly, since a building bends the field by the
    same few degrees for minutes. A cue that dissents becomes a hypothesis of its own, so heading is never locked out.
    """
    block = s[at.WINNER]
    cue = anchor.bearing(s, block + at.LOCAL_FIELD)
    offset = wrap(cue - (s[block + at.YAW] >> at.YAW_SHIFT))
    drifted = 0
    if block == at.HOME:
        offset, start = anchor.mend(s, t, offset)
        drifted = anchor.only_turned(s, t, start, offset)
    spread = s[at.SPREAD + layout.FIELD_TRUST] + s[at.SPREAD + layout.HEADING]
    trust = (HALF_TRUSTED << 14) // (HALF_TRUSTED + spread)
    held = _heading_spread(s)
    resting = s[at.STATE_FLAGS] & output.AT_REST
    if abs(offset) < DISSENT + 2 * held:
        s[at.HELD_WEIGHT] += (trust - s[at.HELD_WEIGHT]) >> 3
        s[at.CUE_WEIGHT] = (s[at.CUE_WEIGHT] * 7) >> 3
        if s[at.FIRST_DOUBT] and abs(offset) < DISSENT and anchor.has_turned(s):
            s[at.FIRST_DOUBT] = (s[at.FIRST_DOUBT] * 15) >> 4
        if resting and held > 3 * spread:
            pass
        elif not resting and held > ADRIFT + spread:
            spread += 2 * ADRIFT
        elif drifted and max(s[at.SINCE_REST], s[at.STILL] >> 2) > FRESH_CYCLES:
            doubt = min(scale(abs(offset) << 1, t[layout.TURNED_SHARE]), 8191)
            widen(s, block, at.YAW, 1, doubt * doubt)
            widen(s, block, at.DRIFT, 1, (doubt * doubt) >> 2)
            spread += 2 * ADRIFT
        elif resting:
            spread = 0
        else:  # once a second
            usual = t[layout.NORTH_SPREAD_AT_SPEED] if s[at.CRUISE] > at.AT_SPEED else t[layout.NORTH_SPREAD]
            spread = 0 if s[at.CYCLE] & (layout.CYCLES_PER_S - 1) else usual + 2 * spread
        if spread:
            _measure_north(s, block, offset, spread)
    else:
        if abs(wrap(offset - s[at.CUE_OFFSET])) > SAME_CUE:
            s[at.CUE_WEIGHT] = 0
        s[at.CUE_WEIGHT] += (((trust * 3) >> 2) - s[at.CUE_WEIGHT] + 63) >> 6
        s[at.HELD_WEIGHT] -= 2 if resting else (s[at.HELD_WEIGHT] >> 8) + 1  # at rest the gyro stays right for long
        if s[at.CUE_WEIGHT] > s[at.HELD_WEIGHT]:
            reset(s, block, at.YAW, 1, VARIANCE_CAP)
            s[block + at.YAW] = cue << at.YAW_SHIFT
            s[at.HELD_WEIGHT] = s[at.CUE_WEIGHT]
            s[at.CUE_WEIGHT] = 0
    s[at.CUE_OFFSET] = offset


@inline
def _measure_north(s: ptr32, block: int, offset: int, spread: int) -> None:
    """yaw = arctan(x / y), made linear and scaled by half the horizontal field to keep h small."""
    x, y = anchor.coarse_field(s, block + at.LOCAL_FIELD), anchor.coarse_field(s, block + at.LOCAL_FIELD + 1)
    length = anchor.horizontal_field(s, block + at.LOCAL_FIELD) + 1
    inverse = (1 << 28) // length
    share = min(length << 2, ONE >> 1)
    term(s, 0, at.YAW, share)
    term(s, 1, at.LOCAL_FIELD, -((y * inverse) >> 14))
    term(s, 2, at.LOCAL_FIELD + 1, (x * inverse) >> 14)
    spread = min(scale(spread << 1, share), 23000)
    measure(s, block, scale(s[block + at.YAW] + (offset << at.YAW_SHIFT), share), spread * spread)


@viper
def publish(s: ptr32, t: ptr32, o: ptr32) -> None:
    flags = s[at.STATE_FLAGS] & ~(output.STARTING | output.NO_COMPASS | output.MAG_DISTURBED)
    block = s[at.WINNER]
    o[output.TILT_SD] = max(s[at.TILT_SD], t[layout.LEAST_TILT_SD])
    if s[at.HOME + at.AGE]:
        turns = s[block + at.YAW] >> at.YAW_SHIFT
        heading = wrap(turns)
        s[block + at.YAW] += (heading - turns) << at.YAW_SHIFT
        held = _heading_spread(s)
        spread = scale(held << 1, t[layout.HEADING_SD_SHARE]) + t[layout.HEADING_SD_FLOOR]
        spread += max(held - 2 * ADRIFT, 0)  # the share suits only a heading that is held
        if s[at.CRUISE] > at.AT_SPEED or not s[at.SETTLED] or s[at.TILT_SD] > ADRIFT // 3:
            spread += scale(s[at.TILT_SD] << 1, t[layout.HEADING_TILT_SHARE])
        apart = abs(s[at.CUE_OFFSET])
        spread += scale(apart, s[at.CUE_WEIGHT]) + scale(min(apart, ADRIFT), t[layout.HEADING_CUE_SHARE])
        spread += s[at.FIRST_DOUBT]
        if s[at.MENDABLE] | s[at.FIRST_DOUBT]:  # a wide gap may then lie in the first heading, and not in a disturbance
            spread += max(apart - ADRIFT, 0) >> 1
        o[output.HEADING_SD] = min(max(spread, t[layout.LEAST_HEADING_SD]), ANY_HEADING)
        if s[at.SHARE] or s[at.CUE_WEIGHT] > (WEIGHT_ONE >> 6):
            flags |= output.MAG_DISTURBED
    else:  # yaw starts at zero in the model's own frame
        heading = QUARTER_TURN if t[layout.FRAME] else 0
        o[output.HEADING_SD] = ANY_HEADING
        flags |= output.NO_COMPASS
    s[at.STATE_FLAGS] = flags | output.STARTING if s[at.LEVELLING] <= at.LEVELLING_CYCLES else flags
    s[at.HEADING_NOW] = heading
    angle = wrap(heading + limit(s[at.HEADING_OFFSET], 20))
    s[at.YAW_SIN] = half_sine(angle)
    s[at.YAW_COS] = half_sine(HALF_TURN - abs(angle))
