"""Quaternions as tuples w, x, y, z."""

from hebbfuse_firmware.viper import inline

Quaternion = tuple[int, int, int, int]


@inline
def product(a: Quaternion, b: Quaternion) -> Quaternion:
    """Hamilton's product, not scaled down."""
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


@inline
def turn_matrix(q: Quaternion) -> tuple[int, int, int, int, int, int, int, int, int]:
    """The Q14 rotation matrix, by rows, of a Q15 unit quaternion."""
    w, x, y, z = q
    xx, yy, zz = x * x, y * y, z * z
    xy, xz, yz = x * y, x * z, y * z
    wx, wy, wz = w * x, w * y, w * z
    return (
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
