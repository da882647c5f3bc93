"""Closing a cycle: its means, and the channels that feed the tables."""

from hebbfuse_firmware.kernel import health, speed
from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.fixed import arctan, limit, quick_scale, rounded, scale
from hebbfuse_firmware.kernel.strapdown import coarse_attitude
from hebbfuse_firmware.kernel.vectors import sideways
from hebbfuse_firmware.viper import inline, ptr32, viper
from hebbfuse_protocol import layout, output, record

PASSING = output.GYRO_CLIPPED | output.ACCEL_CLIPPED | output.GAP | at.MOVED  # flags that a cycle's samples set
HURRYING_LOSS = round(0.01 * output.ANGLE_ONE)
HURRIED_CYCLES = 24
HURRIED_BY = 7 * at.CYCLE_TICKS // 10  # what is left must be over a quarter, which bounds the means' arithmetic


@viper
def close_cycle(s: ptr32, t: ptr32, r: ptr32) -> None:
    """Turn the sums into means and channels, and start them again."""
    elapsed = s[at.ELAPSED]
    inverse = (1 << 26) // elapsed
    for i in range(at.SUM_WORDS):
        s[at.MEAN + i] = rounded(quick_scale(s[at.SUM + i], inverse), 11)
        s[at.SUM + i] = 0
    s[at.PERIOD] = elapsed
    s[at.ELAPSED] = 0
    s[at.CYCLE] = (s[at.CYCLE] + 1) & 255
    events = s[at.EVENTS]
    s[at.EVENTS] = 0
    clipping = s[at.MEAN + at.SPIN] << 2 if events & output.GYRO_CLIPPED else 0  # a quarter of the turn
    _normalise(s)
    _fill_channels(s, t, r, events)
    s[at.STATE_FLAGS] = (s[at.STATE_FLAGS] & ~PASSING) | (events & PASSING)
    filled = health.filled_in(s, t)
    s[at.LOST] = min(s[at.DOUBT] + clipping + filled, 16383)
    s[at.DOUBT] = 0
    # A gyro that keeps dropping out leaves the tilt to the learned claim, whose word then cannot wait a whole cycle.
    s[at.HURRY] = HURRIED_CYCLES if filled > HURRYING_LOSS else max(s[at.HURRY] - 1, 0)
    s[at.EARLIER] = HURRIED_BY if s[at.HURRY] and s[at.STATE_FLAGS] & output.LEARNED_MOTION else 0
    health.check(s)
    speed.check(s, t, events)
    s[at.SAMPLES] = 0


@inline
def _normalise(s: ptr32) -> None:
    w, x, y, z = coarse_attitude(s)
    shortfall = ((1 << 30) - w * w - x * x - y * y - z * z) >> 16
    for i in range(4):
        s[at.ATTITUDE + i] += scale(s[at.ATTITUDE + i], shortfall)


@inline
def _fill_channels(s: ptr32, t: ptr32, r: ptr32, events: int) -> None:
    for i in range(3):
        force = rate = 0
        for j in range(3):
            share = t[layout.AXES + 3 * i + j] << 1
            force += scale(s[at.MEAN + at.BODY_FORCE + j], share)
            rate += scale((s[at.MEAN + at.SLOW_RATE + j] >> 4) - (s[at.BIAS + j] >> 8), share)
        s[at.CHANNEL + layout.FORCE_CHANNEL + i] = force
        s[at.CHANNEL + layout.RATE_CHANNEL + i] = rate
        s[at.MEAN + at.LEVEL_FORCE + i] <<= 2
    for i in range(2):  # the ratio cues Ay/Az and Ax/Az of Axenie et al.
        s[at.CHANNEL + layout.ROLL_CUE + i] = arctan(s[at.MEAN + at.BODY_FORCE + 1 - i], s[at.MEAN + at.BODY_FORCE + 2])
    s[at.CHANNEL + layout.THROTTLE_CHANNEL] = layout.UNKNOWN if events & at.NO_THROTTLE else s[at.MEAN + at.POWER]
    temperature = limit(r[record.TEMPERATURE], 15)
    s[at.CHANNEL + layout.TEMPERATURE_CHANNEL] = layout.UNKNOWN if temperature == record.ABSENT else temperature
    s[at.CHANNEL + layout.ROTATION] = s[at.MEAN + at.SPIN]
    s[at.CHANNEL + layout.VIBRATION] = s[at.MEAN + at.SHAKE] << 3
    s[at.CHANNEL + layout.ACTIVITY] += (sideways(s, at.MEAN + at.LEVEL_FORCE) - s[at.CHANNEL + layout.ACTIVITY]) >> 1
