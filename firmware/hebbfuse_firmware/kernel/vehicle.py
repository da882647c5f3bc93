"""What a controller reads: the outputs in the vehicle's axes, the Euler angles, and the board's own flags."""

from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.fixed import TURN_BITS, arctan, root, rounded
from hebbfuse_firmware.kernel.quaternion import product
from hebbfuse_firmware.kernel.vectors import weigh
from hebbfuse_firmware.viper import inline, ptr32, unrolled, viper
from hebbfuse_protocol import layout, output, record

RATE_SHIFT = 4  # from RATE_UNIT to the output's RATE_ONE


@viper
def write_motion(s: ptr32, t: ptr32, o: ptr32) -> None:
    """Along the vehicle's axes. In north-east-down, y points right and z down."""
    for i in range(3):
        rate, up, force = s[at.LAST_RATE + i], s[at.LAST_TURN + at.UP + i], s[at.LAST_FORCE + i]
        if s[at.BOARD_FLAGS] & output.ALIGNED:
            axis, sign = at.MOUNTING_TURN + i, -1 if i and t[layout.FRAME] else 1
            rate = sign * weigh(s, at.LAST_RATE, axis, 3)
            up = sign * weigh(s, at.LAST_TURN + at.UP, axis, 3)
            force = sign * weigh(s, at.LAST_FORCE, axis, 3)
        o[output.RATE + i] = rounded(rate, RATE_SHIFT)
        gravity = rounded(up * at.GRAVITY, TURN_BITS)
        o[output.LINEAR + i] = 0 if s[at.STATE_FLAGS] & output.ACCEL_DEAD else force - gravity


@viper
def report(s: ptr32, t: ptr32, r: ptr32, o: ptr32) -> None:
    """Complete the output that `strapdown.publish` began."""
    flags = s[at.BOARD_FLAGS]
    if r[record.THROTTLE] > record.ABSENT:
        flags &= ~output.NO_THROTTLE
    if r[record.TEMPERATURE] > record.ABSENT:
        flags &= ~output.NO_TEMPERATURE
    o[output.STATUS] |= flags
    if flags & output.ALIGNED:
        w, x, y, z = s[at.MOUNTING], s[at.MOUNTING + 1], s[at.MOUNTING + 2], s[at.MOUNTING + 3]
        if t[layout.FRAME]:
            w, x, y, z = -x, w, z, -y
        turned = product((o[0], o[1], o[2], o[3]), (w, x, y, z))
        for i in unrolled(4):
            o[output.QUATERNION + i] = rounded(turned[i], TURN_BITS)
    _write_angles(t, o)
    write_motion(s, t, o)


@inline
def _write_angles(t: ptr32, o: ptr32) -> None:
    """From the rotation matrix's first column and last row, in Q13. Only their ratios count."""
    w, x, y, z = o[0] >> 1, o[1] >> 1, o[2] >> 1, o[3] >> 1
    east, north = (w * w + x * x - y * y - z * z) >> 15, (w * z + x * y) >> 14
    up_x, up_y, up_z = (x * z - w * y) >> 14, (w * x + y * z) >> 14, (w * w - x * x - y * y + z * z) >> 15
    if t[layout.FRAME]:
        east, north, up_x, up_y, up_z = north, east, -up_x, -up_y, -up_z
    o[output.ROLL] = arctan(up_y << 2, up_z << 2)
    o[output.PITCH] = arctan(-up_x << 2, root(up_y * up_y + up_z * up_z) << 2)
    o[output.YAW] = arctan(north << 2, east << 2)
