"""Vectors where they lie in an array. Each is named by the offset of its x, which y and z follow."""

from hebbfuse_firmware.kernel.fixed import TURN_BITS, limit, narrow_scale, scale
from hebbfuse_firmware.viper import inline, ptr32, unrolled_to, viper

Vector = tuple[int, int, int]


@inline
def triple(s: ptr32, at: int) -> Vector:
    return s[at], s[at + 1], s[at + 2]


@viper
def move(s: ptr32, source: int, target: int, count: int) -> None:
    for i in range(count):
        s[target + i] = s[source + i]


@viper
def follow(s: ptr32, at: int, target: int, share: int) -> None:
    """Move a word a Q15 share of the way to a target."""
    s[at] += scale(target - s[at], share)


@viper
def sideways(s: ptr32, vector: int) -> int:
    """The sizes of a vector's x and y, added up."""
    return abs(s[vector]) + abs(s[vector + 1])


@viper
def lean(s: ptr32, vector: int, x: int, y: int, rise: int) -> None:
    """Turn a vector by small Q15 angles about x and y. Its x and y change as if its z were higher by `rise`."""
    east, north, up = triple(s, vector)
    s[vector] = east + scale(up + rise, y)
    s[vector + 1] = north - scale(up + rise, x)
    s[vector + 2] = up + scale(north, x) - scale(east, y)


@viper
def limit_vector(s: ptr32, vector: int, bits: int) -> None:
    for i in range(3):
        s[vector + i] = limit(s[vector + i], bits)


@viper
def dot(s: ptr32, a: int, b: int) -> int:
    """Of two short vectors in the state."""
    total = 0
    for i in range(3):
        total += s[a + i] * s[b + i]
    return total


@viper
def cross(s: ptr32, a: int, b: int, axis: int) -> int:
    """One axis of their cross product, over 2^TURN_BITS."""
    after = 0 if axis == 2 else axis + 1
    before = 3 - axis - after
    return (s[a + after] * s[b + before] - s[a + before] * s[b + after]) >> TURN_BITS


@viper
def weigh(s: ptr32, vector: int, shares: int, stride: int) -> int:
    """The dot product of a vector under 2^28 with Q14 shares, such as a row (stride 1) or column (3) of a turn."""
    total = 0
    for i in unrolled_to(3):
        total += narrow_scale(s[vector + i], s[shares + i * stride] * 2)
    return total
