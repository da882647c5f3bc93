"""The claim "it stays near": little speed and little travel. Its lasting states are the horizontal position."""

from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.claims import REST_VARIANCE
from hebbfuse_firmware.kernel.fixed import limit, scale
from hebbfuse_firmware.kernel.gaussian import advance, measure_state, term
from hebbfuse_firmware.kernel.vectors import follow
from hebbfuse_firmware.viper import inline, ptr32
from hebbfuse_protocol import layout, output
from hebbfuse_protocol.layout import ONE

POSITION_FADE = round(ONE / 200 / layout.CYCLES_PER_S)


@inline
def predict(s: ptr32, t: ptr32) -> None:
    for i in range(2):
        if s[at.STATE_FLAGS] & output.AT_REST:
            s[at.NEAR + at.LASTING + i] = 0
        else:
            term(s, 0, at.VELOCITY + i, s[at.PERIOD] << 1)
            term(s, 1, at.LASTING + i, -POSITION_FADE)
            advance(s, at.NEAR, at.LASTING + i)
            s[at.NEAR + at.LASTING + i] = limit(
                s[at.NEAR + at.LASTING + i] - scale(s[at.LATELY + i], s[at.PERIOD] << 1), 26
            )


@inline
def measure_part(s: ptr32, t: ptr32, part: int) -> int:
    """Velocity along x and y, then position."""
    axis = part & 1
    spread = s[at.SPREAD + layout.NEAR_TRUST] + ((s[at.SPREAD + layout.ROLL] + s[at.SPREAD + layout.PITCH]) >> 5)
    spread = min(spread, 5000) << 1
    state, value, variance = at.VELOCITY + axis, s[at.LATELY + axis], spread * spread
    if s[at.STATE_FLAGS] & output.AT_REST:
        if part > 1:
            return 0
        variance = REST_VARIANCE
    elif part > 1:
        state, value, variance = at.LASTING + axis, 0, scale(variance, t[layout.POSITION_SHARE])
    innovation = measure_state(s, at.NEAR, state, value, variance)
    if part < 2:
        s[at.MISSED] += min(abs(innovation), 1 << 21)
        follow(s, at.NEAR_DRIFT + axis, limit(innovation, 21), t[layout.NEAR_FOLLOW])
    return 1
