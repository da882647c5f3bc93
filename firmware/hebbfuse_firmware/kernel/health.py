"""Telling a dead sensor from a quiet one, and made-up samples from real ones."""

from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.fixed import scale
from hebbfuse_firmware.viper import inline, ptr32, viper
from hebbfuse_protocol import layout, output
from hebbfuse_protocol.layout import CYCLES_PER_S

STUCK_CYCLES = CYCLES_PER_S // 2
PATIENT_CYCLES = 4 * CYCLES_PER_S  # for a slow compass, and for any sensor at rest
NOISY_CYCLES = CYCLES_PER_S
BUSY_CHANGES = 12  # in a cycle, or three quarters of its samples
OFTEN_STRAIGHT = round(0.008 * at.TICKS_PER_S) << 8
MOST_FILLED = round(0.1 * output.ANGLE_ONE)
SWAYING = round(0.25 * layout.FORCE_UNIT)
SPINNING = round(0.1 * layout.ROTATION_UNIT)


@inline
def check(s: ptr32) -> None:
    """Noise that stops abruptly shows a dead sensor. A synthetic one has none, and is dead only if it reads nothing."""
    patience = PATIENT_CYCLES if s[at.STILL] else STUCK_CYCLES
    busy = min((3 * s[at.SAMPLES]) >> 2, BUSY_CHANGES)
    swaying, spinning = s[at.SWAY] > SWAYING, s[at.MEAN + at.SPIN] > SPINNING
    _judge(s, at.GYRO_HEALTH, output.GYRO_DEAD, busy, patience, swaying)
    _judge(s, at.ACCEL_HEALTH, output.ACCEL_DEAD, busy, patience, spinning)
    _judge(s, at.MAG_HEALTH, output.MAG_DEAD, 1, PATIENT_CYCLES, spinning)
    if not s[at.ACCEL_HEALTH + at.PRINT] and s[at.ACCEL_HEALTH + at.QUIET]:
        s[at.STATE_FLAGS] |= output.ACCEL_DEAD
    if not s[at.GYRO_HEALTH + at.PRINT] and s[at.GYRO_HEALTH + at.QUIET] >= PATIENT_CYCLES and swaying:
        s[at.STATE_FLAGS] |= output.GYRO_DEAD


@inline
def filled_in(s: ptr32, t: ptr32) -> int:
    """The rotation, in angle units, that may be missing where a dropout was filled with held or interpolated samples.

    Those run straight in a sensor that is otherwise rough. A quiet sensor's often do, and so say nothing.
    """
    usual = s[at.USUALLY_STRAIGHT]
    s[at.USUALLY_STRAIGHT] += ((s[at.MEAN + at.STRAIGHT] << 8) - usual) >> 6
    starting, least = s[at.LEVELLING] < at.LEVELLING_CYCLES, s[at.LEAST_STRAIGHT]
    s[at.LEAST_STRAIGHT] = min(s[at.MEAN + at.STRAIGHT], at.CYCLE_TICKS if starting else least + (least >> 4) + 1)
    if usual > OFTEN_STRAIGHT or s[at.STILL] or starting:
        return 0
    rate = min(s[at.MEAN + at.SPIN] + t[layout.FILLED_RATE], 4096)
    unusual = max(s[at.MEAN + at.STRAIGHT] - 2 * least, 0)  # a loop that outruns its sensor repeats every sample
    return min(scale((unusual * rate) >> 3, t[layout.FILLED_SHARE]), MOST_FILLED)


@viper
def _judge(s: ptr32, health: int, flag: int, busy: int, patience: int, moving: int) -> None:
    """A coarse sensor at rest falls silent too, so one that has shown no noise at rest is dead only in motion."""
    changes = s[health + at.CHANGES]
    s[health + at.CHANGES] = 0
    s[health + at.QUIET] = min(s[health + at.QUIET] + 1, at.FOREVER)
    if changes:
        s[health + at.QUIET] = 0
        s[health + at.BUSY] = ((s[health + at.BUSY] << 1) | int(changes >= busy)) & 3
        s[at.STATE_FLAGS] &= ~flag
    if s[health + at.NOISY] < NOISY_CYCLES:
        s[health + at.NOISY] = s[health + at.NOISY] + 1 if s[at.STILL] and changes >= max(busy, 1) else 0
    if s[health + at.QUIET] >= patience and s[health + at.BUSY] and (moving or s[health + at.NOISY] >= NOISY_CYCLES):
        s[at.STATE_FLAGS] |= flag
