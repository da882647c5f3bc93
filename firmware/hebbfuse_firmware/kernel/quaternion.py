"""Quaternions as tuples w, x, y, z."""

from hebbfuse_firmware.viper import inline, outlined_on_m0, ptr32, unrolled

Quaternion = tuple[int, int, int, int]


@inline
def read(s: ptr32, at: int) -> Quaternion:
    return s[at], s[at + 1], s[at + 2], s[at + 3]


@inline
def product(a: Quaternion, b: Quaternion) -> Quaternion:
    """Hamilton's product, not scaled down."""
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


@outlined_on_m0
@inline
def write_turn(s: ptr32, source: int, target: int) -> None:
    """The Q14 rotation matrix, by rows, of a Q15 unit quaternion."""
    w, x, y, z = read(s, source)
    xx, yy, zz = x * x, y * y, z * z
    xy, xz, yz = x * y, x * z, y * z
    wx, wy, wz = w * x, w * y, w * z
    turn = (
        16384 - ((yy + zz) >> 15),
        (xy - wz) >> 15,
        (xz + wy) >> 15,
        (xy + wz) >> 15,
        16384 - ((xx + zz) >> 15),
        (yz - wx) >> 15,
        (xz - wy) >> 15,
        (yz + wx) >> 15,
        16384 - ((xx + yy) >> 15),
    )
    for i in unrolled(9):
        s[target + i] = turn[i]
