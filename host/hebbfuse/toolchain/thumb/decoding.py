"""Reading the instructions that viper emits for integer code (ARMv7-M Architecture Reference Manual, A5.2 and A5.3)."""

from collections.abc import Iterator
from typing import NamedTuple

from hebbfuse.toolchain.ir import wrap
from hebbfuse.toolchain.thumb.graph import REGISTERS, SCRATCH, SHIFTS, STORES, Block, Function, Step


class Access(NamedTuple):
    """A load or store: its bytes, and its instruction with a short offset, with a register and with a long offset."""

    size: int
    short: int
    indexed: int
    long: int


ACCESSES = {
    "ldr": Access(4, 0x6800, 0x5800, 0xF8D0),
    "ldrh": Access(2, 0x8800, 0x5A00, 0xF8B0),
    "ldrb": Access(1, 0x7800, 0x5C00, 0xF890),
    "str": Access(4, 0x6000, 0x5000, 0xF8C0),
    "strb": Access(1, 0x7000, 0x5400, 0xF880),
}
ALU = {0: "and", 1: "eor", 2: "lsl", 3: "lsr", 4: "asr", 9: "neg", 12: "orr", 13: "mul", 15: "mvn"}

# How many arguments each runtime helper takes, by its place in mp_fun_table (py/nativeglue.h).
_ARGUMENTS = {3: 2, 4: 2, 5: 1, 7: 1, 27: 3, 32: 1, 33: 0, 34: 1, 44: 3, 46: 2, 47: 2}
_CALL = 27  # takes a function, a count, and the address of that many values
_PROLOGUE, _EPILOGUE, _NOP = 0xB5FE, 0xBDFE, 0xBF00
_R = REGISTERS  # viper's register n is the variable _R + n
_TABLE = _R + 7  # points at mp_fun_table
_STACK = 2 * _R  # the stack's word n is the variable _STACK + n

_Decoded = tuple[list[Step], list[int]]  # an instruction's steps, and the offsets where control goes next


class UnknownCode(Exception):
    """An instruction or a call that viper is not known to emit for integer code."""


def decode(code: bytes, wide: bool) -> Function:
    """The graph of a viper function, found by following its jumps, since constants lie among its instructions."""
    reader, found, pending = _Reader(code), dict[int, _Decoded](), [2]
    if reader.half(0) != _PROLOGUE:
        raise UnknownCode
    while pending:
        if (at := pending.pop()) not in found:
            found[at] = reader.instruction(at)
            pending += found[at][1]
    starts = {2} | {to for steps, exits in found.values() if _ends(steps) for to in exits}
    blocks = {start: Block() for start in sorted(starts)}
    for at, block in blocks.items():
        while True:
            steps, exits = found[at]
            block.steps += steps
            if _ends(steps):
                break
            if (at := exits[0]) in starts:
                block.steps.append(Step(at, "jump"))
                break
        block.exits = [blocks[to] for to in exits]
    blocks[2].steps[:0] = [Step(0, "mov", _R + register, (register,)) for register in SCRATCH]
    function = Function(list(blocks.values()), wide, 0)
    _lift_stack(function)
    for block in function.blocks:
        block.steps = list(_lift_calls(function, block.steps))
    return function


def _ends(steps: list[Step]) -> bool:
    return bool(steps) and steps[-1].op in ("branch", "jump", "return")


def _signed(value: int, bits: int) -> int:
    return (value & (1 << bits) - 1 ^ 1 << bits - 1) - (1 << bits - 1)


def _lift_stack(function: Function) -> None:
    """Make variables of the stack's words. Those below any that is written are the runtime's record of an exception."""
    function.stack_bytes = min((step.number for step in function.steps() if step.op == "save"), default=0)
    pushed: list[int] = []  # viper saves registers around a far access, and does not use the stack meanwhile
    for step in function.steps():
        if pushed and step.op in ("save", "fetch", "address", "call", "branch", "return"):
            raise UnknownCode
        if step.op == "push":
            pushed.append(next(function.fresh))
            step.op, step.target = "mov", pushed[-1]
        elif step.op == "pop":
            step.op, step.sources = "mov", (pushed.pop(),)
        elif step.op == "save":
            step.op, step.target = "mov", _STACK + step.number // 4
        elif step.op == "fetch" and step.number >= function.stack_bytes:
            step.op, step.sources = "mov", (_STACK + step.number // 4,)


def _lift_calls(function: Function, steps: list[Step]) -> Iterator[Step]:
    """Spell out what each call reads: registers, and for a call of another function its values on the stack."""
    known: dict[int | None, int] = {}  # constants, and offsets in the stack or the table
    for step in steps:
        known[_TABLE] = 0
        if step.op == "call":
            helper = known.get(step.sources[0], -1) // 4
            if helper not in _ARGUMENTS or (helper == _CALL and not {_R + 1, _R + 2} <= known.keys()):
                raise UnknownCode
            if helper == _CALL:
                first, end = known[_R + 2], known[_R + 2] + 4 * known[_R + 1]
                yield from (Step(step.at, "save", None, (_STACK + at // 4,), at) for at in range(first, end, 4))
                function.stack_bytes = max(function.stack_bytes, end)
            arguments = SCRATCH[: _ARGUMENTS[helper]]
            yield from (Step(step.at, "mov", register, (_R + register,)) for register in arguments)
            yield Step(step.at, "call", 0, (*step.sources, *arguments), helper)
            yield Step(step.at, "mov", _R, (0,))
            known.clear()
            continue
        if step.op in ("const", "address"):
            known[step.target] = step.number
        elif step.op in ("mov", "add", "ldr") and len(step.sources) == 1 and step.sources[0] in known:
            known[step.target] = known[step.sources[0]] + step.number * (step.op != "mov")
        else:
            known.pop(step.target, None)
        yield step


class _Reader:
    def __init__(self, code: bytes) -> None:
        self.code = code
        self.first_moves: set[int] = set()  # after `ite`; each skips the move that follows it

    def half(self, at: int) -> int:
        if not 0 <= at < len(self.code):
            raise UnknownCode
        return int.from_bytes(self.code[at : at + 2], "little")

    def instruction(self, at: int) -> _Decoded:
        code = self.half(at)
        if code == _EPILOGUE:
            return [Step(at, "mov", 0, (_R,)), Step(at, "return", None, (0,))], []
        if code == _NOP or code >> 8 == 0xB0:  # the frame is laid out anew
            return [], [at + 2]
        if code >> 11 == 0b11100:
            return [Step(at, "jump")], [at + 4 + 2 * _signed(code, 11)]
        if code >> 11 == 0b00101:
            return self.comparison(Step(at, "branch", None, (_R + (code >> 8 & 7),), code & 255))
        if code >> 6 == 0b0100001010:
            return self.comparison(Step(at, "branch", None, (_R + (code & 7), _R + (code >> 3 & 7))))
        if code >> 11 == 0b01001:
            place, register = (at + 4 & ~3) + 4 * (code & 255), code >> 8 & 7
            value = wrap(self.half(place) | self.half(place + 2) << 16)
            if self.half(at + 2) == 0x4487 | register << 3:  # added to pc: the Cortex-M0's long jump
                return [Step(at, "jump")], [at + 6 + value & ~1]
            return [Step(at, "const", _R + register, (), value)], [at + 2]
        if code >= 0xE800:
            return self.wide(at, code, self.half(at + 2))
        if at in self.first_moves:
            return [_narrow(at, code), Step(at, "jump")], [at + 4]
        return [_narrow(at, code)], [at + 2]

    def comparison(self, step: Step) -> _Decoded:
        """Flags never outlive the instruction after a comparison, so the two are one step."""
        at = step.at + 2
        code, second = self.half(at), self.half(at + 2)
        if code >> 12 == 0b1101:
            step.condition = code >> 8 & 15
            return [step], [at + 4 + 2 * _signed(code, 8), at + 2]
        if code >> 11 == 0b11110 and second & 0xD000 == 0x8000:
            step.condition = code >> 6 & 15
            high = (code >> 10 & 1) << 8 | (second >> 11 & 1) << 7 | (second >> 13 & 1) << 6 | code & 63
            return [step], [at + 4 + 2 * _signed(high << 11 | second & 0x7FF, 20), at + 4]
        if code & 0xFF1F in (0xBF0C, 0xBF14) and second >> 11 == self.half(at + 4) >> 11 == 0b00100:  # ite, two moves
            step.condition = code >> 4 & 15
            self.first_moves.add(at + 2)
            return [step], [at + 2, at + 4]
        raise UnknownCode

    def wide(self, at: int, code: int, second: int) -> _Decoded:
        target, base, moved = _R + (second >> 8 & 15), _R + (code & 15), _R + (second >> 12)
        number = (code & 15) << 12 | (code >> 10 & 1) << 11 | (second >> 12 & 7) << 8 | second & 255
        if code >> 11 == 0b11110 and second & 0xF800 == 0xB800:  # within 4 MB
            return [Step(at, "jump")], [at + 4 + 2 * _signed(code << 11 | second & 0x7FF, 22)]
        if code & 0xFBF0 == 0xF240 and not second & 0x8800:  # movw, perhaps with movt
            if self.half(at + 4) & 0xFBF0 == 0xF2C0 and self.half(at + 6) & 0x8F00 == second & 0xF00:
                top = self.wide(at + 4, self.half(at + 4) ^ 0x80, self.half(at + 6))[0][0].number
                return [Step(at, "const", target, (), wrap(top << 16 | number))], [at + 8]
            return [Step(at, "const", target, (), number)], [at + 4]
        for op, access in ACCESSES.items():
            if code & 0xFFF8 == access.long and not second >> 15:
                return [_access(at, op, moved, (base,), second & 0xFFF)], [at + 4]
        raise UnknownCode


def _access(at: int, op: str, moved: int, address: tuple[int, ...], offset: int) -> Step:
    return Step(at, op, None, (moved, *address), offset) if op in STORES else Step(at, op, moved, address, offset)


def _narrow(at: int, code: int) -> Step:
    """A 16-bit instruction that goes on to the next."""
    low, middle, high, upper = (_R + (code >> shift & 7) for shift in (0, 3, 6, 8))
    five, byte = code >> 6 & 31, code & 255
    for op, access in ACCESSES.items():
        if code & 0xF800 == access.short:
            return _access(at, op, low, (middle,), access.size * five)
        if code & 0xFE00 == access.indexed:
            return _access(at, op, low, (middle, high), 0)
    match code >> 11:
        case 0 | 1 | 2 as kind if five or not kind:
            return Step(at, SHIFTS[kind], low, (middle,), five)
        case 3 if code & 0x400:
            return Step(at, "add", low, (middle,), _R - high if code & 0x200 else high - _R)
        case 3:
            return Step(at, "sub" if code & 0x200 else "add", low, (middle, high))
        case 4:
            return Step(at, "const", upper, (), byte)
        case 6 | 7 as kind:
            return Step(at, "add", upper, (upper,), byte if kind == 6 else -byte)
        case 8 if five in ALU:
            op = ALU[five]
            return Step(at, op, low, (middle,) if op in ("neg", "mvn") else (low, middle))
        case 8 if code & 0xFFC0 == 0x4600:
            return Step(at, "mov", low, (middle,))
        case 8 if code & 0xFFC7 == 0x4780:
            return Step(at, "call", None, (middle,))
        case 18:
            return Step(at, "save", None, (upper,), 4 * byte)
        case 19:
            return Step(at, "fetch", upper, (), 4 * byte)
        case 21:
            return Step(at, "address", upper, (), 4 * byte)
        case 22 if code >> 8 == 0xB4 and byte.bit_count() == 1:
            return Step(at, "push", None, (_R + byte.bit_length() - 1,))
        case 23 if code >> 8 == 0xBC and byte.bit_count() == 1:
            return Step(at, "pop", _R + byte.bit_length() - 1)
    raise UnknownCode
