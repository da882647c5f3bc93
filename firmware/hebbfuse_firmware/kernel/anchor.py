"""The field beside the learned one and the one at the start: wrong hard iron, a disturbance, or a drifted heading."""

import math

from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.fixed import arctan, limit, root, scale, wrap
from hebbfuse_firmware.kernel.vectors import move, weigh
from hebbfuse_firmware.viper import inline, ptr32, viper
from hebbfuse_protocol import layout
from hebbfuse_protocol.defaults import NORTH_SD
from hebbfuse_protocol.output import ANGLE_ONE

TURNED = 2  # in MENDABLE: until the body has turned, any iron would explain the field
TURNED_ALIKE = round((1 + 2 * math.cos(math.radians(35))) * (1 << 14))
USUAL_CHANGE = round(0.1 * layout.ONE)  # of the field's strength, from one place to another
LEAST_HORIZONTAL = 5 * layout.STRENGTH_UNIT
WIDEST_CUE = round(0.5 * ANGLE_ONE)


@viper
def coarse_field(s: ptr32, word: int) -> int:
    """A word of a field, in STRENGTH_UNIT and small enough to square."""
    return limit(s[word] >> at.FIELD_SHIFT, 14)


@viper
def horizontal_field(s: ptr32, field: int) -> int:
    """In STRENGTH_UNIT."""
    x, y = coarse_field(s, field), coarse_field(s, field + 1)
    return root(x * x + y * y)


@viper
def bearing(s: ptr32, field: int) -> int:
    """The heading at which a field in the level frame points north."""
    return arctan(s[field], s[field + 1])


@inline
def drop(s: ptr32, t: ptr32, strange: int) -> None:
    """Note what the heading starts from, and how far a field of that `strangeness` may have turned it."""
    s[at.FIRST_DOUBT] = min((strange << 11) // max(t[layout.HOME_FIELD], LEAST_HORIZONTAL), WIDEST_CUE)
    s[at.MENDED_TURN] = 0
    s[at.MENDABLE] = 1
    move(s, at.READING_TURN, at.ANCHOR_TURN, 9)
    move(s, at.HOME + at.LOCAL_FIELD, at.ANCHOR_FIELD, 3)
    move(s, at.HOME + at.IRON, at.ANCHOR_IRON, 3)


@inline
def strangeness(s: ptr32, t: ptr32) -> int:
    """How far the first field is from the learned one, beyond what a building or the tilt explains; FIELD_SPREAD."""
    if not t[layout.HOME_FIELD]:
        return 0
    apart = abs(horizontal_field(s, at.HOME + at.LOCAL_FIELD) - t[layout.HOME_FIELD])
    apart += abs((s[at.HOME + at.LOCAL_FIELD + 2] >> at.FIELD_SHIFT) - t[layout.HOME_FIELD + 1])
    apart -= t[layout.USUAL_FIELD] + 3 * scale(t[layout.HOME_FIELD] + abs(t[layout.HOME_FIELD + 1]), s[at.TILT_SD])
    return min(scale(max(apart, 0) << 5, t[layout.STRANGE_SHARE]), 10_000)


@inline
def doubt_strength(s: ptr32, t: ptr32) -> None:
    """Widen the heading cue's spread: what changes the field's strength can move its horizontal part by as much."""
    horizontal, up = limit(t[layout.HOME_FIELD], 14), limit(t[layout.HOME_FIELD + 1], 14)
    if horizontal and s[at.CHANNEL + layout.STRENGTH] >= 0:
        home = root(horizontal * horizontal + up * up)
        change = max(abs(s[at.CHANNEL + layout.STRENGTH] - home) - scale(home, USUAL_CHANGE), 0)
        spread = NORTH_SD + min((change << 14) // max(horizontal, LEAST_HORIZONTAL), WIDEST_CUE)
        s[at.SPREAD + layout.FIELD_TRUST] = max(s[at.SPREAD + layout.FIELD_TRUST], spread)


@viper
def has_turned(s: ptr32) -> int:
    """Whether the body now lies at a wide angle to where the heading started."""
    alike = 0  # 1 + 2 cos(that angle)
    for i in range(0, 9, 3):
        alike += weigh(s, at.ANCHOR_TURN + i, at.READING_TURN + i, 1)
    return alike < TURNED_ALIKE


@inline
def mend(s: ptr32, t: ptr32, offset: int) -> tuple[int, int]:
    """Turn the heading toward the cue, `offset` away, as far as new iron explains.

    Iron that was there all along explains how the field seems to have changed; a magnet that came later does not.
    Gives the offset that is left, and where the field of the start lies in the state.
    """
    if not s[at.MENDABLE]:
        return offset, at.MENDED_FIELD if s[at.MENDED_TURN] else at.ANCHOR_FIELD
    for i in range(3):
        s[at.NEW_IRON + i] = s[at.HOME + at.IRON + i] - s[at.ANCHOR_IRON + i]
    changed = unexplained = 0
    for i in range(3):
        s[at.MENDED_FIELD + i] = limit(s[at.ANCHOR_FIELD + i] - weigh(s, at.NEW_IRON, at.ANCHOR_TURN + 3 * i, 1), 26)
        changed += abs(s[at.HOME + at.LOCAL_FIELD + i] - s[at.ANCHOR_FIELD + i])
        unexplained += abs(s[at.HOME + at.LOCAL_FIELD + i] - s[at.MENDED_FIELD + i])
    s[at.MENDABLE] |= TURNED if has_turned(s) else 0
    explained = unexplained < scale(changed, t[layout.MEND_SHARE]) and s[at.MENDABLE] & TURNED
    start = at.MENDED_FIELD if explained else at.ANCHOR_FIELD
    turn = bearing(s, start) - bearing(s, at.ANCHOR_FIELD)
    turn = min(max(wrap(turn - s[at.MENDED_TURN]), min(offset, 0)), max(offset, 0))
    s[at.HOME + at.YAW] += turn << at.YAW_SHIFT
    s[at.MENDED_TURN] = wrap(s[at.MENDED_TURN] + turn)
    return offset - turn, start


@inline
def only_turned(s: ptr32, t: ptr32, start: int, offset: int) -> int:
    """Whether the field differs from the start's in its bearing and hardly otherwise.

    A building bends the field every way alike, so that shows a heading which has drifted.
    """
    horizontal = horizontal_field(s, at.HOME + at.LOCAL_FIELD)
    otherwise = abs(horizontal - horizontal_field(s, start))
    otherwise += abs(s[at.HOME + at.LOCAL_FIELD + 2] - s[start + 2]) >> at.FIELD_SHIFT
    otherwise = s[at.UNEVEN] = max(min(otherwise, 1 << 14), s[at.UNEVEN] - (s[at.UNEVEN] >> 4) - 1)
    return (
        otherwise < t[layout.MOST_UNEVEN]
        and scale(horizontal, abs(offset)) > scale(otherwise << 2, t[layout.TURNED_RATIO]) + t[layout.LEAST_TURNED]
    )
