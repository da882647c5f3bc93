"""The gyro's bias: measuring it while still, and following a warm-up."""

from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.claims import UP, vertical
from hebbfuse_firmware.kernel.fixed import limit, scale
from hebbfuse_firmware.kernel.gaussian import measure, term, variance_at
from hebbfuse_firmware.viper import inline, ptr32
from hebbfuse_protocol import layout
from hebbfuse_protocol.layout import CYCLES_PER_S, ONE
from hebbfuse_protocol.output import WEIGHT_ONE

REST_VARIANCE = round((0.0007 * layout.BIAS_SPREAD) ** 2)  # of a cycle's mean rate, beyond its jitter
LEAST_LAG = round((1e-4 * layout.BIAS_SPREAD) ** 2)
FASTEST_WARM_UP = 16 * round((1e-3 * layout.BIAS_SPREAD) ** 2 / CYCLES_PER_S)
SETTLING_CYCLES = 3 * CYCLES_PER_S
WARM_UP_FADE = ONE // (47 * CYCLES_PER_S)
TUMBLING = layout.ROTATION_UNIT // 2
COMPASS_CYCLES = 2 * CYCLES_PER_S  # a power of two


@inline
def _lag(s: ptr32, axis: int) -> int:
    """The mean rate less the bias, Q23 rad/s. The sums round down, by half a unit."""
    return (s[at.MEAN + at.SLOW_RATE + axis] << 7) + 64 - (s[at.BIAS + axis] << at.BIAS_SHIFT)


@inline
def measure_axis(s: ptr32, block: int, axis: int) -> int:
    """While calm the mean rate is the bias. Otherwise, tell a claim now and then what the compass has made certain."""
    value, noise = _lag(s, axis), REST_VARIANCE + s[at.JITTER]
    if s[at.CALM]:
        term(s, 0, at.BIAS_ERROR + axis, ONE)
    elif axis or s[at.CYCLE] & (COMPASS_CYCLES - 1) or not (s[at.SETTLED] and s[at.HOME + at.AGREED]):
        return 0
    else:
        value, noise = vertical(s, block + at.BIAS_ERROR), min(s[variance_at(at.HOME, at.DRIFT)], 1 << 24) << 5
        for i in range(3):
            term(s, i, at.BIAS_ERROR + i, s[UP + i] << 1)
    measure(s, block, value, noise)
    return 1


@inline
def follow_warm_up(s: ptr32, t: ptr32) -> None:
    """A bias that is seen to move is expected to go on moving: its walk widens, and narrows again over minutes."""
    s[at.WARM_UP] -= scale(s[at.WARM_UP], WARM_UP_FADE)
    if s[at.CALM] and s[at.STILL] > SETTLING_CYCLES:
        squares = 0
        for i in range(3):
            s[at.REST_LAG + i] += (limit(_lag(s, i), 17) - s[at.REST_LAG + i]) >> 3
            lag = s[at.REST_LAG + i] >> at.SPREAD_SHIFT
            squares += lag * lag
        excess = (squares - (s[at.JITTER] >> 1) - 3 * LEAST_LAG) >> 2
        wanted = scale(min(max(excess, 0), FASTEST_WARM_UP) << 4, t[layout.WARM_UP_SHARE])
        s[at.WARM_UP] += max(wanted - s[at.WARM_UP], 0) >> 3
    elif not s[at.CALM]:
        trend = 0
        for i in range(3):
            s[at.REST_LAG + i] = 0
            trend += abs(s[at.BIAS_TREND + i])
        if s[at.MEAN + at.SPIN] > TUMBLING and s[at.NEAR + at.WEIGHT] > (WEIGHT_ONE >> 1):
            trend <<= 1  # no misfit of "stays near" keeps its sign in a body that tumbles
        if trend > scale(s[at.BIAS_STIR], t[layout.TREND_SHARE]) + t[layout.LEAST_TREND]:
            s[at.WARM_UP] += scale(s[at.WARM_UP] + 16 * t[layout.BIAS_WALK], t[layout.TREND_RISE])
    s[at.WARM_UP] = min(s[at.WARM_UP], FASTEST_WARM_UP)


@inline
def add(s: ptr32, axis: int, correction: int) -> int:
    """Correct the bias on one axis, and note the trend. Gives the correction's size, for `note_stir`."""
    s[at.LEARNED_BIAS + axis] += correction
    seen = 0 if s[at.CALM] or s[at.LEVELLING] < SETTLING_CYCLES else limit(correction, 12) << 8
    s[at.BIAS_TREND + axis] += (seen - s[at.BIAS_TREND + axis]) >> 6
    return abs(seen)


@inline
def note_stir(s: ptr32, sizes: int) -> None:
    s[at.BIAS_STIR] += (sizes - s[at.BIAS_STIR]) >> 6
