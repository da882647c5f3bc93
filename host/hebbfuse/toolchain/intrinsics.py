"""The kernel's `@intrinsic` helpers, in the instructions that the Cortex-M3 and up, and RISC-V, have for them."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir as llvm

from hebbfuse.toolchain.codegen import WORD
from hebbfuse.toolchain.sources import KERNEL

_LONG = llvm.IntType(64)


def _bit_length(code: llvm.IRBuilder, value: Any) -> Any:
    return code.sub(WORD(32), code.ctlz(code.or_(value, WORD(1)), llvm.IntType(1)(1)))


def _narrow_scale(code: llvm.IRBuilder, value: Any, share: Any) -> Any:
    """The rounded high word of a long product: SMMULR, or SMMLAR with a sum, on a Cortex-M4."""
    product = code.mul(code.sext(code.shl(value, WORD(2)), _LONG), code.sext(code.shl(share, WORD(15)), _LONG))
    return code.trunc(code.lshr(code.add(product, _LONG(1 << 31)), _LONG(32)), WORD)


def _root(code: llvm.IRBuilder, square: Any) -> Any:
    """Newton's method, which falls from a power of two above the root until it stops falling."""
    square = code.select(code.icmp_signed("<", square, WORD(0)), WORD(0), square)
    first = code.shl(WORD(1), code.lshr(code.add(_bit_length(code, square), WORD(1)), WORD(1)))
    start, turn, end = code.block, code.append_basic_block(), code.append_basic_block()
    code.branch(turn)
    code.position_at_end(turn)
    guess = code.phi(WORD)
    better = code.lshr(code.add(guess, code.udiv(square, guess)), WORD(1))
    guess.add_incoming(first, start)
    guess.add_incoming(better, turn)
    code.cbranch(code.icmp_unsigned("<", code.sub(better, WORD(1)), code.sub(guess, WORD(1))), turn, end)
    code.position_at_end(end)
    least = code.select(code.icmp_unsigned("<", better, guess), better, guess)  # only the root 0 needs this
    return code.select(code.icmp_unsigned("<", least, WORD(32767)), least, WORD(32767))


INTRINSICS: dict[tuple[str, str], Callable[..., Any]] = {
    (KERNEL + ".fixed", "bit_length"): _bit_length,
    (KERNEL + ".fixed", "_root"): _root,
    (KERNEL + ".fixed", "narrow_scale"): _narrow_scale,
}
