"""The claim "it travels": the velocity lasts in the body's own axes, whatever it is. Those are its lasting states."""

from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.claims import REST_VARIANCE, measure_velocity
from hebbfuse_firmware.kernel.fixed import limit, root, scale
from hebbfuse_firmware.kernel.gaussian import fade, stretch, variance_at, widen
from hebbfuse_firmware.kernel.vectors import sideways, triple
from hebbfuse_firmware.viper import inline, ptr32
from hebbfuse_protocol import layout, output
from hebbfuse_protocol.layout import SPEED_SPREAD

SPEED_SHIFT = 7  # from a velocity's mean to Q6 m/s, whose squares fit
AIMLESS = 2 << 6  # at speeds below this, Q6 m/s, a change of velocity has no likely direction
LEAST_MISFIT = round(0.1 * SPEED_SPREAD)


@inline
def predict(s: ptr32, t: ptr32) -> None:
    """The speed changes freely, and more so under acceleration. The direction of travel hardly does."""
    x, y, z = triple(s, at.TRAVEL + at.LASTING)
    cruise = limit(x >> SPEED_SHIFT, 14), limit(y >> SPEED_SHIFT, 14), limit(z >> SPEED_SHIFT, 14)
    square = cruise[0] * cruise[0] + cruise[1] * cruise[1] + cruise[2] * cruise[2]
    s[at.CRUISE] = root(square) << 3
    if s[at.STATE_FLAGS] & output.AT_REST:
        return
    if (s[at.CYCLE] & 3) < 3:  # an axis in turn
        fade(s, at.TRAVEL, at.LASTING + (s[at.CYCLE] & 3), 4 * t[layout.CRUISE_FADE])
    pushed = (sideways(s, at.GAINED) + abs(s[at.GAINED + 2])) >> 3
    walk = min(t[layout.CRUISE_WALK] + scale(pushed, t[layout.CRUISE_PUSH]), 8000)
    share = (walk << 15) // root(square + AIMLESS * AIMLESS)
    stretch(s, at.TRAVEL, at.LASTING, scale(share, cruise[0]), scale(share, cruise[1]), scale(share, cruise[2]))
    falling = s[at.MEAN + at.LEVEL_FORCE + 2] < (at.GRAVITY >> 1)  # with nothing to hold it up, nothing steers it
    aimless = min(8 * walk, 8000) if falling else scale(share, AIMLESS)
    widen(s, at.TRAVEL, at.LASTING, 3, aimless * aimless)


@inline
def measure_axis(s: ptr32, t: ptr32, axis: int) -> None:
    """The scatter about the lasting velocity grows with the recent misfit, and with the speed."""
    if s[at.STATE_FLAGS] & output.AT_REST:
        variance = REST_VARIANCE
        for i in range(3):  # a tighter word on the difference of two unknown velocities would be lost in rounding
            variance += s[variance_at(at.TRAVEL, at.LASTING + i)] >> 11
    else:
        misfit = min((s[at.TRAVEL + at.RECENT] >> at.SPREAD_SHIFT) + LEAST_MISFIT, 16383)
        slip = scale(s[at.CRUISE], t[layout.CRUISE_SLIP])
        variance = 2 * misfit * t[layout.CRUISE_SCATTER] + slip * slip
    measure_velocity(s, at.TRAVEL, axis, at.MEAN + at.TURN + axis, 3, 0, variance)
