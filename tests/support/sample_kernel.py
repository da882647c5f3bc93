"""A small kernel that uses the whole dialect: a quaternion, a table, and matrix loops on 32-bit products."""

from hebbfuse_firmware.viper import inline, ptr32, unrolled, viper

__all__ = ["STATE_WORDS", "refresh", "step"]

ONE = 1 << 30
NEXT = (1, 2, 0)
STARTED, TICK, QUATERNION = range(3)
MEAN = QUATERNION + 4
MATRIX = 40
PRODUCT = 150
STATE_WORDS = PRODUCT + 9
TABLE = 1100
IMAGE_WORDS = TABLE + 33


@inline
def clamp(value, limit=32767):
    return max(-limit, min(value, limit))


@inline
def scale(wide, narrow):
    """wide * narrow / 2^15."""
    return (wide >> 15) * narrow + ((wide & 0x7FFF) * narrow >> 15)


@inline
def vector(p, at):
    return clamp(p[at]), clamp(p[at + 1]), clamp(p[at + 2])


@inline
def look_up(t, table, value):
    place = value + 32768
    low = t[table + (place >> 11)]
    return low + ((t[table + (place >> 11) + 1] - low) * (place & 2047) >> 11)


@inline
def sign(value):
    if value < 0:
        return -1
    return 1 if value else 0


@inline
def turn(s, rate):
    w, x, y, z = s[QUATERNION], s[QUATERNION + 1], s[QUATERNION + 2], s[QUATERNION + 3]
    a, b, c = rate[0] >> 5, rate[1] >> 5, rate[2] >> 5
    w, x, y, z = (
        w - scale(x, a) - scale(y, b) - scale(z, c),
        x + scale(w, a) + scale(y, c) - scale(z, b),
        y + scale(w, b) - scale(x, c) + scale(z, a),
        z + scale(w, c) + scale(x, b) - scale(y, a),
    )
    excess = ONE - (w >> 15) * (w >> 15) - (x >> 15) * (x >> 15) - (y >> 15) * (y >> 15) - (z >> 15) * (z >> 15) >> 16
    s[QUATERNION], s[QUATERNION + 1] = w + scale(w, excess), x + scale(x, excess)
    s[QUATERNION + 2], s[QUATERNION + 3] = y + scale(y, excess), z + scale(z, excess)


@viper
def square(s: ptr32, shift: int) -> int:
    trace = 0
    for row in range(0, 9, 3):
        for column in range(3):
            total = 0
            for k in unrolled(3):
                total += scale(s[MATRIX + row + k], s[MATRIX + 3 * k + column] >> shift)
            s[PRODUCT + row + column] = total
            if row != 3 * column:
                continue
            trace += abs(total) // 7
    return trace


@viper
def step(s: ptr32, t: ptr32, r: ptr32, o: ptr32) -> None:
    if not s[STARTED]:
        s[STARTED], s[QUATERNION] = 1, ONE
    rate, force = vector(r, 1), vector(r, 4)
    turn(s, (look_up(t, TABLE, rate[0]), *(rate[1], rate[2])))
    for i in unrolled(3):
        s[MEAN + i] += (force[i] << 8) - s[MEAN + i] >> 4
        s[MATRIX + 3 * i + NEXT[i]] = s[MEAN + i]
        s[MATRIX + 4 * i] = force[NEXT[i]] * sign(rate[i])
    s[TICK] = (s[TICK] + 1) % 5
    if s[TICK] == 0 and sign(r[10]) >= 0:
        o[4] = square(s, 9)
    for i in unrolled(4):
        o[i] = s[QUATERNION + i] + 16384 >> 15


@viper
def refresh(s: ptr32, t: ptr32, r: ptr32, o: ptr32) -> None:
    size, bits = abs(s[PRODUCT]), 0
    while clamp(size >> bits, 100) > 1:
        bits += 1
    o[5], o[6] = bits, 0 < bits < 12
