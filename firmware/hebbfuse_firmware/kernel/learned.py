"""The learned claim: the velocity along each of the vehicle's axes is what its table says.

A table's error lasts for seconds or minutes, so it is a state and not noise.
"""

from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.claims import measure_velocity
from hebbfuse_firmware.kernel.fixed import TURN_BITS, limit, rounded, scale
from hebbfuse_firmware.kernel.gaussian import fade, reset, widen
from hebbfuse_firmware.kernel.vectors import weigh
from hebbfuse_firmware.viper import inline, ptr32, viper
from hebbfuse_protocol import layout, output
from hebbfuse_protocol.layout import ONE

FIRST_TABLE = layout.TABLES + layout.VELOCITY * layout.TABLE_WORDS
UNSEEN_WIND = (4 * layout.SPEED_SPREAD) ** 2
UNMEASURED_FADE = ONE // (60 * layout.CYCLES_PER_S)  # of the first table's error, while its speed input is left out
UNMEASURED_SCATTER = layout.VELOCITY_UNIT


@inline
def reads_speed(t: ptr32) -> int:
    return t[layout.HAS_VELOCITY] and t[FIRST_TABLE + layout.SOURCE] == layout.SPEED_CHANNEL


@inline
def _unmeasured(s: ptr32, axis: int) -> int:
    return not axis and s[at.STATE_FLAGS] & output.NO_SPEED


@inline
def _variance(s: ptr32, axis: int) -> int:
    spread = min(s[at.SPREAD + layout.VELOCITY + axis], 4000) << 1
    return spread * spread


@viper
def find_axis(s: ptr32, t: ptr32, axis: int) -> None:
    """Put one of the vehicle's axes, as it lay in the level frame, into AXIS."""
    for i in range(3):
        total = 0
        for j in range(3):
            total += s[at.MEAN + at.TURN + 3 * i + j] * t[layout.AXES + 3 * axis + j]
        s[at.AXIS + i] = rounded(total, TURN_BITS)


@inline
def predict(s: ptr32, t: ptr32) -> None:
    if s[at.REOPEN]:  # the tables' errors are new, and their velocity is against other air
        s[at.REOPEN] = 0
        widen(s, at.LEARNED, at.VELOCITY, 3, UNSEEN_WIND)
        for axis in range(3):
            reset(s, at.LEARNED, at.LASTING + axis, 1, _variance(s, axis))
        return
    for axis in range(3):
        share = UNMEASURED_FADE if _unmeasured(s, axis) else t[layout.FADE + axis]
        fade(s, at.LEARNED, at.LASTING + axis, share)
        widen(s, at.LEARNED, at.LASTING + axis, 1, scale(_variance(s, axis), scale(share, 2 * ONE - share)))


@inline
def measure_axis(s: ptr32, t: ptr32, axis: int) -> None:
    find_axis(s, t, axis)
    value, scatter = s[at.DECODED + layout.VELOCITY + axis] << at.VELOCITY_SHIFT, t[layout.SCATTER + axis]
    if _unmeasured(s, axis):
        scatter = max(scatter, UNMEASURED_SCATTER)
    elif not axis:  # what was gained since a late speed input was true
        value += scale(limit(weigh(s, at.GAINED, at.AXIS, 1), 20) << 3, t[layout.SPEED_DELAY])
    measure_velocity(s, at.LEARNED, axis, at.AXIS, 1, value, 4 * scatter * scatter)
