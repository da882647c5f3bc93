"""Closing a cycle: its means, the channels that feed the tables, the sensors' health, and rest."""

from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.fixed import arctan, limit, rounded, scale
from hebbfuse_firmware.kernel.gaussian import variance_at, widen
from hebbfuse_firmware.kernel.strapdown import coarse_attitude
from hebbfuse_firmware.viper import inline, ptr32, viper
from hebbfuse_protocol import layout, output, record
from hebbfuse_protocol.layout import CYCLES_PER_S

LASTING = output.STARTING | output.AT_REST | output.NO_COMPASS | output.MAG_DISTURBED  # later jobs decide these
FOREVER = 1 << 14  # cycles; counters stop here
STUCK_CYCLES = CYCLES_PER_S // 2
PATIENT_CYCLES = 4 * CYCLES_PER_S  # for a slow compass, and for a quiet sensor at rest
LIVELY_CYCLES = CYCLES_PER_S
REST_CYCLES = CYCLES_PER_S
FLIGHT_CYCLES = CYCLES_PER_S
CREEP_CYCLES = 10 * CYCLES_PER_S
STEADY_RATE = round(0.02 * (1 << 16))
STEADY_FORCE = round(0.25 * layout.FORCE_UNIT)
LARGEST_CREEP = round(0.035 * (1 << 16))
SMALLEST_CREEP = round(0.004 * (1 << 16))


@inline
def close_cycle(s: ptr32, r: ptr32) -> None:
    """Turn the sums into means and channels, and start them again."""
    elapsed = s[at.ELAPSED]
    inverse = (1 << 26) // elapsed
    for i in range(at.SUM_WORDS):
        s[at.MEAN + i] = rounded(scale(s[at.SUM + i], inverse), 11)
        s[at.SUM + i] = 0
    s[at.PERIOD] = min(elapsed, 2 * at.CYCLE_TICKS)
    s[at.ELAPSED] = 0
    s[at.SAMPLES] = 0
    s[at.CYCLE] = (s[at.CYCLE] + 1) & 255
    events = s[at.EVENTS]
    s[at.EVENTS] = 0
    clipping = s[at.MEAN + at.SPIN] << 1 if events & output.GYRO_CLIPPED else 0  # a quarter of the turn
    s[at.LOST] = min(s[at.DOUBT] + clipping, 16383)
    s[at.DOUBT] = 0
    s[at.HEADING_LOST] = min(s[at.HEADING_LOST] + s[at.LOST], 16383)
    _normalise(s)
    _fill_channels(s, r, events)
    _check_health(s, events)


@inline
def _normalise(s: ptr32) -> None:
    w, x, y, z = coarse_attitude(s)
    shortfall = ((1 << 30) - w * w - x * x - y * y - z * z) >> 16
    for i in range(4):
        s[at.ATTITUDE + i] += scale(s[at.ATTITUDE + i], shortfall)


@inline
def _fill_channels(s: ptr32, r: ptr32, events: int) -> None:
    for i in range(3):
        s[at.CHANNEL + layout.FORCE_CHANNEL + i] = s[at.MEAN + at.BODY_FORCE + i]
        s[at.MEAN + at.LEVEL_FORCE + i] <<= 2
    for i in range(2):  # the ratio cues Ay/Az and Ax/Az of Axenie et al.
        s[at.CHANNEL + layout.ROLL_CUE + i] = arctan(s[at.MEAN + at.BODY_FORCE + 1 - i], s[at.MEAN + at.BODY_FORCE + 2])
    s[at.CHANNEL + layout.THROTTLE_CHANNEL] = layout.UNKNOWN if events & at.NO_THROTTLE else s[at.MEAN + at.POWER]
    temperature = limit(r[record.TEMPERATURE], 15)
    s[at.CHANNEL + layout.TEMPERATURE_CHANNEL] = layout.UNKNOWN if temperature == record.ABSENT else temperature
    s[at.CHANNEL + layout.ROTATION] = s[at.MEAN + at.SPIN]
    s[at.CHANNEL + layout.VIBRATION] = s[at.MEAN + at.SHAKE] << 3
    sideways = abs(s[at.MEAN + at.LEVEL_FORCE]) + abs(s[at.MEAN + at.LEVEL_FORCE + 1])
    s[at.CHANNEL + layout.ACTIVITY] += (sideways - s[at.CHANNEL + layout.ACTIVITY]) >> 2


@inline
def _check_health(s: ptr32, events: int) -> None:
    """A real sensor's noise never stops. One that never had any is synthetic, and dead only if it reads nothing."""
    flags = events & (at.STATUS_MASK | at.MOVED)
    patience = PATIENT_CYCLES if s[at.STILL] else STUCK_CYCLES
    if _stuck(s, at.GYRO_HEALTH, events & at.GYRO_CHANGED, patience):
        flags |= output.GYRO_DEAD
    if _stuck(s, at.ACCEL_HEALTH, events & at.ACCEL_CHANGED, patience):
        flags |= output.ACCEL_DEAD
    if _stuck(s, at.MAG_HEALTH, s[at.MAG_CHANGED], PATIENT_CYCLES):
        flags |= output.MAG_DEAD
    s[at.MAG_CHANGED] = 0
    if not s[at.ACCEL_PRINT] and s[at.ACCEL_HEALTH + at.QUIET]:
        flags |= output.ACCEL_DEAD
    if not s[at.GYRO_PRINT] and min(s[at.GYRO_HEALTH + at.QUIET], s[at.ACCEL_HEALTH + at.LIVELY]) >= PATIENT_CYCLES:
        flags |= output.GYRO_DEAD
    s[at.STATE_FLAGS] = flags | (s[at.STATE_FLAGS] & LASTING)


@viper
def _stuck(s: ptr32, health: int, changed: int, patience: int) -> int:
    """Count this cycle. Gives 1 if a sensor that once had noise has had none for `patience` cycles."""
    s[health + at.QUIET] = min(s[health + at.QUIET] + 1, FOREVER)
    if changed:
        s[health + at.QUIET] = 0
        s[health + at.LIVELY] = min(s[health + at.LIVELY] + 1, FOREVER)
    return int(s[health + at.QUIET] >= patience and s[health + at.LIVELY] >= LIVELY_CYCLES)


@inline
def detect_flight(s: ptr32) -> None:
    """Flight outlasts a short dip in throttle. Each kind of speed cue has its own zero, so a change frees the speed."""
    was = s[at.IN_FLIGHT]
    s[at.IN_FLIGHT] = FLIGHT_CYCLES if s[at.DECODED + layout.FLYING] > 0 else max(was - 1, 0)
    if (was > 0) != (s[at.IN_FLIGHT] > 0):
        widen(s, at.TILT, at.VELOCITY, 2, layout.VARIANCE_CAP)


@inline
def detect_rest(s: ptr32) -> None:
    """Rest is a steady force and a steady rate that could be the gyro's bias."""
    wobble = 0
    sway = 0
    creep = 0
    for i in range(3):
        change = s[at.MEAN + at.SLOW_RATE + i] - s[at.SMOOTH_RATE + i]
        s[at.SMOOTH_RATE + i] += change >> 2 if s[at.STILL] else change
        wobble += abs(change)
        creep = max(creep, abs(s[at.SMOOTH_RATE + i] - (s[at.BIAS + i] >> 4)))
        change = s[at.MEAN + at.BODY_FORCE + i] - s[at.SMOOTH_FORCE + i]
        s[at.SMOOTH_FORCE + i] += change >> 2 if s[at.STILL] else change
        sway += abs(change)
    doubt = 0  # the square of four spreads of the bias, Q16 rad/s
    for i in range(3):
        doubt = max(doubt, s[variance_at(at.TILT, at.BIAS_ERROR + i)] >> 2)
    creep = min(creep, 32767)
    excess = creep * creep - doubt
    s[at.STILL] = min(s[at.STILL] + 1, FOREVER)
    moving = (s[at.STATE_FLAGS] & at.MOVED) | s[at.IN_FLIGHT]
    if moving or wobble > STEADY_RATE or sway > STEADY_FORCE or excess > LARGEST_CREEP * LARGEST_CREEP:
        s[at.STILL] = 0
    s[at.STATE_FLAGS] &= ~output.AT_REST
    s[at.SINCE_REST] = min(s[at.SINCE_REST] + 1, FOREVER)
    # A rate that dissents from the bias is a slow turn, until it has gone on for longer than turns do.
    s[at.CREEP] = s[at.CREEP] + 1 if s[at.STILL] and excess > SMALLEST_CREEP * SMALLEST_CREEP else 0
    if s[at.CREEP] > CREEP_CYCLES:
        widen(s, at.TILT, at.BIAS_ERROR, 3, layout.VARIANCE_CAP)
    if s[at.STILL] >= REST_CYCLES and not s[at.CREEP] and not s[at.STATE_FLAGS] & output.GYRO_DEAD:
        s[at.STATE_FLAGS] |= output.AT_REST
        s[at.SINCE_REST] = 0
