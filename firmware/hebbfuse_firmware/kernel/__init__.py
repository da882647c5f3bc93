"""The estimator's arithmetic: integers only, and no allocation.

Both entries take the state (all zeros at the start), the table image, the sample's record and the output words.
Qn means n bits after the point. docs/estimator.md has the equations.
"""

from hebbfuse_firmware.kernel import compass, cycle, strapdown, tilt, vehicle
from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.fixed import arctan, wrap
from hebbfuse_firmware.kernel.gaussian import widen
from hebbfuse_firmware.kernel.state import HEADING_OFFSET, STATE_WORDS
from hebbfuse_firmware.viper import inline, ptr32, viper
from hebbfuse_protocol import layout, output

__all__ = ["HEADING_OFFSET", "STATE_WORDS", "refresh", "step"]

READING_SHIFT = 5  # from FIELD_UNIT to the output's FIELD_ONE


@viper
def step(s: ptr32, t: ptr32, r: ptr32, o: ptr32) -> None:
    """Fuse one sample, and write the attitude."""
    first = not s[at.STARTED]
    fine, ticks = 0, 0
    if not first:
        fine, ticks = strapdown.time_step(s, r)
    strapdown.read_rate(s, t, r, ticks)
    strapdown.read_force(s, t, r, ticks)
    if first:
        strapdown.start(s)
        _start_filter(s, t)
    strapdown.integrate(s, fine)
    strapdown.accumulate(s, r, ticks)
    if t[layout.HAS_COMPASS]:
        compass.collect(s, t, r, first)
    if first or (s[at.MAG_COUNT] and not s[at.HOME + at.AGE]):  # a compass that starts late gives its heading at once
        cycle.start_heading(s, t, o)
    if s[at.JOB] or s[at.ELAPSED] + s[at.EARLIER] >= at.CYCLE_TICKS:
        cycle.run_jobs(s, t, r, o)
    strapdown.publish(s, t, o)
    if s[at.REPORTING]:
        vehicle.report(s, t, r, o)


@inline
def _start_filter(s: ptr32, t: ptr32) -> None:
    s[at.STARTED] = 1
    s[at.WINNER] = at.HOME
    s[at.SINCE_REST] = at.FOREVER
    s[at.TILT_SD] = tilt.LOST_SD
    s[at.NEAR + at.WEIGHT] = output.WEIGHT_ONE
    s[at.CHANNEL + layout.STRENGTH] = s[at.LAST_SPEED] = layout.UNKNOWN
    for i in range(3):
        widen(s, at.TRAVEL, at.BIAS_ERROR + i, 1, t[layout.BIAS_START + i])
        s[at.VERTICAL_BIAS] = max(s[at.VERTICAL_BIAS], t[layout.BIAS_START + i])


@viper
def refresh(s: ptr32, t: ptr32, r: ptr32, o: ptr32) -> None:
    """Write the diagnostic outputs, and the motion for a host that has not asked for it at every step."""
    vehicle.write_motion(s, t, o)
    for i in range(layout.CHANNELS):
        o[output.CHANNEL + i] = s[at.CHANNEL + i]
    for i in range(3):
        o[output.CURVE_RATE + i] = s[at.LAST_RATE + i] >> 11
        o[output.MOTION_WEIGHT + i] = s[at.CLAIMS + i * at.BLOCK_WORDS + at.WEIGHT]
        o[output.FIELD + i] = compass.inferred_reading(s, i) >> READING_SHIFT
    for i in range(2):
        fused = arctan(s[at.MEAN + at.TURN + at.UP + 1 - i], s[at.MEAN + at.TURN + at.UP + 2])
        cue = s[at.CHANNEL + layout.ROLL_CUE + i] + s[at.DECODED + layout.ROLL + i]
        o[output.CUE + i] = (1 - 2 * i) * wrap(cue - fused)  # Ax/Az falls as pitch rises
        block = at.RIVAL if i else at.HOME
        yaw = s[block + at.YAW] >> at.YAW_SHIFT
        o[output.RIVAL_HEADING + i] = wrap(yaw - s[at.HEADING_NOW]) if s[block + at.AGE] else 0
    o[output.CUE + 2] = o[output.RIVAL_HEADING + 2] = s[at.CUE_OFFSET]
    o[output.RIVAL_WEIGHT] = output.WEIGHT_ONE - s[at.SHARE] if s[at.HOME + at.AGE] else 0
    o[output.RIVAL_WEIGHT + 1] = s[at.SHARE]
    o[output.RIVAL_WEIGHT + 2] = s[at.CUE_WEIGHT]
