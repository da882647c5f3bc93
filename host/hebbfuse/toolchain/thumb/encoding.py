"""Writing a function whose variables are registers as Thumb code. Instructions are lists of halfwords."""

import functools
import itertools
import struct
from typing import NamedTuple

from hebbfuse.toolchain.ir import wrap
from hebbfuse.toolchain.thumb.decoding import ACCESSES, ALU
from hebbfuse.toolchain.thumb.graph import COMMUTATIVE, EQUAL, SHIFTS, STORES, UNEQUAL, Block, Function, Step

_PUSH, _POP = 0xB5F0, 0xBDF0  # r4 to r7, and the return address
_ALU = {op: 0x4000 | code << 6 for code, op in ALU.items()}
_WIDE_OPERATORS = {"and": 0, "orr": 2, "eor": 4, "add": 8, "sub": 13}
_STACK = {"save": 0x9000, "fetch": 0x9800, "address": 0xA800}
_SETS_FLAGS = ("sub", "neg", "mvn", *COMMUTATIVE, *SHIFTS)  # in their 16-bit forms
_ALWAYS = 14
_PATTERNS = {  # the constants that Thumb-2 holds within an instruction, but for repeated bytes
    **{wrap((0x80 | bits) << 32 - turn): turn << 7 | bits for turn in range(8, 32) for bits in range(128)},
    **{value: value for value in range(256)},
}


class Encoded(NamedTuple):
    """Machine code, and for offsets in it the offset in viper's code that the stretch from there stands for."""

    code: bytes
    origins: dict[int, int]


class _Jump(NamedTuple):
    condition: int
    to: Block


def takes_number(op: str, number: int, wide: bool) -> bool:
    """Whether this constant is better in the instruction than in a register."""
    if op in SHIFTS:
        return 0 <= number < 32
    if op in ACCESSES:
        size = ACCESSES[op].size
        return number % size == 0 and 0 <= number < (4096 if wide else 32 * size)
    if op == "add":
        return abs(number) < (4096 if wide else 256) or (wide and abs(number) in _PATTERNS)
    if op == "and" and number > 0 and not number & number + 1:
        return True
    if op == "branch" and 0 <= number < 256:
        return True
    return wide and op in ("and", "orr", "eor", "branch") and number in _PATTERNS


def encode(function: Function) -> Encoded:
    """Lay the blocks out in their order, with each jump as short as it can be."""
    frame_words = function.stack_bytes // 4 | 1  # with the five pushed, the stack stays aligned to 8 bytes
    moves = [min(frame_words - done, 127) for done in range(0, frame_words, 127)]
    pieces: list[tuple[int, list[int] | _Jump]] = [(0, [_PUSH, *(0xB080 | words for words in moves)])]
    starts = {}
    for block, following in itertools.zip_longest(function.blocks, function.blocks[1:]):
        starts[block] = len(pieces)
        *body, last = block.steps
        codes = [_step(step, function.wide) for step in body]
        pieces += zip((step.at for step in body), codes, strict=True)
        if last.op == "return":
            pieces.append((last.at, [*(0xB000 | words for words in moves), _POP]))
            continue
        *taken, otherwise = block.exits
        if taken:
            condition = last.condition
            if taken[0] is following:
                condition, taken, otherwise = condition ^ 1, [otherwise], following
            if not (body and _leaves_flags(body[-1], codes[-1], last)):
                pieces.append((last.at, _compare(last)))
            pieces.append((last.at, _Jump(condition, taken[0])))
        if otherwise is not following:
            pieces.append((last.at, _Jump(_ALWAYS, otherwise)))
    halves = [[0] if isinstance(piece, _Jump) else piece for _, piece in pieces]
    while True:  # jumps only grow, so this ends
        places = list(itertools.accumulate(map(len, halves), initial=0))
        for i, (_, piece) in enumerate(pieces):
            if isinstance(piece, _Jump):
                halves[i] = _jump(piece.condition, places[starts[piece.to]] - places[i] - 2, function.wide)
        if sum(map(len, halves)) == places[-1]:
            code = struct.pack(f"<{places[-1]}H", *itertools.chain.from_iterable(halves))
            return Encoded(code, {2 * place: at for place, (at, _) in zip(places, pieces, strict=False)})


def _leaves_flags(step: Step, code: list[int], branch: Step) -> bool:
    """Whether a step's last instruction has already told whether the branch's operand is zero."""
    tests_zero = branch.sources == (step.target,) and not branch.number and branch.condition in (EQUAL, UNEQUAL)
    return tests_zero and step.op in _SETS_FLAGS and code[0] < 0xB000


def _compare(step: Step) -> list[int]:
    first, *second = step.sources
    if second:
        return [0x4280 | second[0] << 3 | first]
    if 0 <= step.number < 256:
        return [0x2800 | first << 8 | step.number]
    return _with_twelve(0xF1B0 | first, 15, _PATTERNS[step.number])


def _jump(condition: int, halves: int, wide: bool) -> list[int]:
    """A jump by so many halfwords from two past its start."""
    if condition == _ALWAYS:
        if -1024 <= halves < 1024:
            return [0xE000 | halves & 0x7FF]
        return [0xF000 | halves >> 11 & 0x7FF, (0xB800 if wide else 0xF800) | halves & 0x7FF]  # `bl` may spoil lr
    if -128 <= halves < 128:
        return [0xD000 | condition << 8 | halves & 255]
    if wide:
        sign = halves < 0
        return [0xF000 | sign << 10 | condition << 6 | halves >> 11 & 63, 0x8000 | sign * 0x2800 | halves & 0x7FF]
    far = _jump(_ALWAYS, halves - 1, wide)
    return [0xD000 | (condition ^ 1) << 8 | len(far) - 1, *far]


def _with_twelve(first: int, target: int, bits: int) -> list[int]:
    """A Thumb-2 instruction with its scattered 12-bit field."""
    return [first | (bits >> 11 & 1) << 10, (bits >> 8 & 7) << 12 | target << 8 | bits & 255]


def _move(target: int, source: int) -> list[int]:
    return [0x4600 | source << 3 | target] * (target != source)


def _step(step: Step, wide: bool) -> list[int]:
    op, target, sources, number = step.op, step.target or 0, step.sources, step.number
    if op == "const":
        return _constant(target, number, wide)
    if op == "mov":
        return _move(target, sources[0])
    if op == "call":
        return [0x4780 | sources[0] << 3]
    if op in _STACK:
        assert number < 1024, "the frame is too large"
        return [_STACK[op] | (sources[0] if sources else target) << 8 | number // 4]
    if op in ACCESSES:
        size, short, indexed, long = ACCESSES[op]
        moved, base, *offset = sources if op in STORES else (target, *sources)
        if offset:
            return [indexed | offset[0] << 6 | base << 3 | moved]
        if number < 32 * size:
            return [short | number // size << 6 | base << 3 | moved]
        return [long | base, moved << 12 | number]
    if op in ("neg", "mvn"):
        return [_ALU[op] | sources[0] << 3 | target]
    if len(sources) == 1:
        return _with_number(op, target, sources[0], number, wide)
    return _with_register(op, target, sources[0], sources[1], wide)


def _with_register(op: str, target: int, first: int, second: int, wide: bool) -> list[int]:
    if op in ("add", "sub"):
        return [(0x1800 if op == "add" else 0x1A00) | second << 6 | first << 3 | target]
    if op in COMMUTATIVE and target == second:
        first, second = second, first
    if target == second != first and not wide:  # shift the value where it is, and restore it from r12
        return [0x4684 | first << 3, _ALU[op] | second << 3 | first, *_move(target, first), *_move(first, 12)]
    if target == first or not wide:
        return [*_move(target, first), _ALU[op] | second << 3 | target]
    if op in _WIDE_OPERATORS:
        return [0xEA00 | _WIDE_OPERATORS[op] << 5 | first, target << 8 | second]
    return [(0xFB00 if op == "mul" else 0xFA00 | SHIFTS.index(op) << 5) | first, 0xF000 | target << 8 | second]


def _with_number(op: str, target: int, source: int, number: int, wide: bool) -> list[int]:
    if op in SHIFTS:  # a right shift by 0 would mean 32
        return [(SHIFTS.index(op) if number else 0) << 11 | number << 6 | source << 3 | target]
    if op == "add":
        negative, number = number < 0, abs(number)
        if number < 8:
            return [0x1C00 | negative << 9 | number << 6 | source << 3 | target]
        if number < 256 and (target == source or not wide):
            return [*_move(target, source), 0x3000 | negative << 11 | target << 8 | number]
        if number < 4096:
            return _with_twelve((0xF2A0 if negative else 0xF200) | source, target, number)
        op = "sub" if negative else "add"
    if wide and number in _PATTERNS:
        return _with_twelve(0xF000 | _WIDE_OPERATORS[op] << 5 | source, target, _PATTERNS[number])
    bits = number.bit_length()  # what is left is a mask of low bits
    if wide:
        return [0xF3C0 | source, target << 8 | bits - 1]
    return _with_number("lsl", target, source, 32 - bits, wide) + _with_number("lsr", target, target, 32 - bits, wide)


@functools.cache
def _constant(target: int, value: int, wide: bool) -> list[int]:
    if 0 <= value < 256:
        return [0x2000 | target << 8 | value]
    if wide:
        if value in _PATTERNS or ~value in _PATTERNS:
            first, pattern = (0xF04F, value) if value in _PATTERNS else (0xF06F, ~value)
            return _with_twelve(first, target, _PATTERNS[pattern])
        low = _with_twelve(0xF240 | value >> 12 & 15, target, value)
        return low + _with_twelve(0xF2C0 | value >> 28 & 15, target, value >> 16) * bool(value >> 16)
    if value < 0:
        op, inner = ("mvn", ~value) if value & 1 or value == -(1 << 31) else ("neg", -value)
        return [*_constant(target, inner, wide), _ALU[op] | target << 3 | target]
    zeros = (value & -value).bit_length() - 1
    ways = [(value >> zeros, "lsl", zeros)] if zeros else []
    if low_byte := value & 255:
        ways.append((value - low_byte, "add", low_byte))
        if 512 < value < 1 << 30:
            ways.append((value - low_byte + 256, "add", low_byte - 256))
    if value <= 510:
        ways = [(255, "add", value - 255)]
    codes = [_constant(target, inner, wide) + _with_number(op, target, target, by, wide) for inner, op, by in ways]
    return min(codes, key=len)
