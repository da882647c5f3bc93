"""Decoding the compiled relations."""

from hebbfuse_firmware.kernel.fixed import rounded
from hebbfuse_firmware.kernel.state import CHANNEL, DECODED, SPREAD
from hebbfuse_firmware.viper import inline, ptr32, viper
from hebbfuse_protocol.layout import (
    CELLS,
    CHANNELS,
    FALLBACK,
    HIGH,
    KNOTS,
    LOW,
    SCALE,
    SOURCE,
    TABLE_WORDS,
    TABLES,
    UNKNOWN,
)

WAY_BITS = 12  # of the way from one knot to the next
WAY_ONE = 1 << WAY_BITS
CELL_BITS = 24  # after the point, in an input times SCALE


@inline
def locate(t: ptr32, table: int, value: int) -> tuple[int, int]:
    """The knot below a value, and the Q12 way to the next. The mask keeps any image's index inside its table."""
    place = (max(min(value, t[table + HIGH]), t[table + LOW]) - t[table + LOW]) * t[table + SCALE]
    return table + KNOTS + ((place >> CELL_BITS) & (CELLS - 1)), (place >> (CELL_BITS - WAY_BITS)) & (WAY_ONE - 1)


@inline
def between(below: int, above: int, way: int) -> int:
    return below + rounded((above - below) * way, WAY_BITS)


@viper
def decode(s: ptr32, t: ptr32, first: int, stop: int) -> None:
    """Turn this cycle's channels into some sockets' means and spreads."""
    table = TABLES + first * TABLE_WORDS
    for socket in range(first, stop):
        if t[table + SCALE]:  # an empty socket stays at zero
            value = s[CHANNEL + (t[table + SOURCE] & (CHANNELS - 1))]
            knot, way = (table + FALLBACK, 0) if value == UNKNOWN else locate(t, table, value)
            below = t[knot]
            above = t[knot + 1]
            s[DECODED + socket] = between(below >> 16, above >> 16, way)
            s[SPREAD + socket] = between(below & 32767, above & 32767, way)
        table += TABLE_WORDS
