"""The optional speed input: leaving it out while it is missing, stuck or absurd."""

from hebbfuse_firmware.kernel import learned
from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.vectors import weigh
from hebbfuse_firmware.viper import inline, ptr32
from hebbfuse_protocol import layout, output
from hebbfuse_protocol.layout import CYCLES_PER_S, UNKNOWN

LARGEST_JUMP = 1200  # cm/s, from one cycle to the next
CRAWLING = 250  # cm/s
STUCK_GAIN = round(2.0 * 16 * layout.SPEED_SPREAD)  # the speed gained, in m/s, that a live input would have shown
DOUBTED_CYCLES = 2 * CYCLES_PER_S


@inline
def check(s: ptr32, t: ptr32, events: int) -> None:
    """Fill the speed channel."""
    if not learned.reads_speed(t):
        return
    value = UNKNOWN if events & at.SPEED_ABSENT else s[at.MEAN + at.SPEED]
    before = s[at.LAST_SPEED]
    s[at.LAST_SPEED] = value
    if abs(value - before) > 1 or s[at.STATE_FLAGS] & output.AT_REST:  # a mean of equal values may be one off
        s[at.SPEED_GAIN] = STUCK_GAIN if before == UNKNOWN and abs(value) <= 1 else 0  # a first zero may be a cut wire
        s[at.SPEED_DOUBTED] = max(s[at.SPEED_DOUBTED] - 1, 0)  # a doubted value that stays the same stays doubted
    elif abs(s[at.SPEED_GAIN]) < STUCK_GAIN:
        learned.find_axis(s, t, 0)
        s[at.SPEED_GAIN] += weigh(s, at.GAINED, at.AXIS, 1) - (s[at.SPEED_GAIN] >> 4)
    outside = not t[learned.FIRST_TABLE + layout.LOW] <= value <= t[learned.FIRST_TABLE + layout.HIGH]
    blocked = abs(value) < CRAWLING and s[at.CRUISE] > 2 * at.AT_SPEED
    if value != UNKNOWN and (outside or blocked or (before != UNKNOWN and abs(value - before) > LARGEST_JUMP)):
        s[at.SPEED_DOUBTED] = max(s[at.SPEED_DOUBTED], DOUBTED_CYCLES)
    if s[at.SPEED_DOUBTED] or abs(s[at.SPEED_GAIN]) >= STUCK_GAIN:
        value = UNKNOWN
    flag = output.NO_SPEED if value == UNKNOWN else 0
    if flag != (s[at.STATE_FLAGS] & output.NO_SPEED):
        s[at.STATE_FLAGS] ^= output.NO_SPEED
        s[at.REOPEN] = 1
    s[at.CHANNEL + layout.SPEED_CHANNEL] = value
