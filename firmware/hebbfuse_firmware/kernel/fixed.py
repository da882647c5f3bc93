"""Fixed-point arithmetic that never leaves 32 bits."""

import math

from hebbfuse_firmware.viper import inline, intrinsic, outlined, outlined_on_m0, ptr32, unrolled_to, viper
from hebbfuse_protocol.output import ANGLE_ONE

Vector = tuple[int, int, int]
HALF_TURN = round(math.pi * ANGLE_ONE)
QUARTER_TURN = round(math.pi / 2 * ANGLE_ONE)
TURN_BITS = 14  # after the point, in a rotation matrix


@inline
def quick_scale(value: int, share: int) -> int:
    """value * share / 2^15, rounded. The share may be as large as 2^16 if the result fits."""
    return (value >> 15) * share + (((value & 32767) * share + 16384) >> 15)


@outlined
@inline
def scale(value: int, share: int) -> int:
    """`quick_scale` in fewer bytes, for all but the innermost loops."""
    return quick_scale(value, share)


@intrinsic
@inline
def narrow_scale(value: int, share: int) -> int:
    """`quick_scale` for operands that leave room for one long multiplication."""
    assert not (size(value) >> 29) | (size(share) >> 16)
    return quick_scale(value, share)


@inline
def rounded(value: int, bits: int) -> int:
    """value / 2^bits, to the nearest."""
    return (value + ((1 << bits) >> 1)) >> bits


@inline
def size(value: int) -> int:
    """The absolute value, one less for negative values, so that -2^31 has one too."""
    return value ^ (value >> 31)


@inline
def quick_limit(value: int, bits: int) -> int:
    """Saturate to -2^bits .. 2^bits - 1."""
    return min(max(value, -(1 << bits)), (1 << bits) - 1)


@outlined_on_m0
@inline
def limit(value: int, bits: int) -> int:
    """`quick_limit` in fewer bytes."""
    return quick_limit(value, bits)


@intrinsic
@inline
def bit_length(value: int) -> int:
    """Of a value that is not negative; 1 for 0."""
    bits = 0
    stride = 16
    while stride:
        if value >> (bits + stride):
            bits += stride
        stride >>= 1
    return bits + 1


@inline
def fold(x: int, y: int, z: int) -> int:
    """Three counts in one word, which changes when they do."""
    return x + (y << 7) + (z << 13)


@inline
def triple(s: ptr32, at: int, stride: int = 1) -> Vector:
    return s[at], s[at + stride], s[at + 2 * stride]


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


@viper
def root(square: int) -> int:
    """The integer square root, from 0 to 32767."""
    return _root(square)


@intrinsic
@inline
def _root(square: int) -> int:
    result = 0
    bit = 1 << 14
    while bit:
        if (result + bit) * (result + bit) <= square:
            result += bit
        bit >>= 1
    return result


@viper
def arctan(y: int, x: int) -> int:
    """The angle of a ratio cue: the smaller component over the larger, in the octant that the signs give."""
    small = min(abs(x), abs(y))
    large = max(abs(x), abs(y)) | 1
    while large >> 16:
        small >>= 1
        large >>= 1
    ratio = (small << 15) // large
    square = (ratio * ratio) >> 15
    series = ((-639 * square) >> 15) + 2396  # a polynomial that is within 0.01°
    series = ((series * square) >> 15) - 5262
    series = ((series * square) >> 15) + 16371
    angle = (series * ratio) >> 15
    if abs(y) > abs(x):
        angle = QUARTER_TURN - angle
    if x < 0:
        angle = HALF_TURN - angle
    return -angle if y < 0 else angle


@viper
def wrap(angle: int) -> int:
    """The same angle, within a half turn of zero."""
    return (angle + 4001 * HALF_TURN) % (2 * HALF_TURN) - HALF_TURN


@viper
def half_sine(angle: int) -> int:
    """The sine of half an angle that is within a half turn of zero, Q15."""
    square = (angle * (angle >> 1)) >> 15  # (angle / 2)², Q14
    series = ((-6 * square) >> 14) + 272
    series = ((series * square) >> 14) - 5461
    series = ((series * square) >> 14) + 32768
    return (series * angle) >> 15
