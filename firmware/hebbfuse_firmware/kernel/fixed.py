"""Fixed-point arithmetic that never leaves 32 bits."""

import math

from hebbfuse_firmware.viper import inline, intrinsic, outlined, outlined_on_m0, viper
from hebbfuse_protocol.output import ANGLE_ONE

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
