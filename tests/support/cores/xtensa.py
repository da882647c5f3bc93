"""An interpreter for the Xtensa instructions that viper emits (py/asmxtensa.h), with windowed calls.

Fields have the names of Xtensa's manual. From the lowest bits up, an instruction is op0, t, s, r, op1 and op2, of four
bits each. One whose op0 is 8 or more is narrow, and ends after r.
"""

import numpy as np

from hebbfuse.core.compiling import cached_jit
from support.cores.convention import LONGEST_RUN, Convention
from support.cores.memory import END, EXECUTE, READ, START, STUBS_END, WORD_MASK, WRITE, Fault

# The registers are a0 to a15, then these.
PC, SAR, DEPTH = 16, 17, 18
DEEPEST = 32  # windows
CALL8 = 2 << 30  # the top bits of a return address say how far the window moved
STALE = 0xDEAD0BAD  # in the registers that a moved window uncovers

# Values of op0.
QRST, L32R, LSAI, CALLN, SI, BRANCH, L32I_N, S32I_N, ADD_N, MOVI_N, ST3 = 0, 1, 2, 5, 6, 7, 8, 9, 10, 12, 13

UNKNOWN = "Invalid instruction"

_jit = cached_jit(inline="always")


class Xtensa:
    convention = Convention(
        arguments=(10, 11, 12, 13),
        link=8,
        stack=1,
        preserved=tuple(range(8)),
        scratch=(8, 9, *range(11, 16), SAR),
        jump_buffer=(*range(9), DEPTH),
        link_tag=CALL8,
    )

    def __init__(self, memory):
        registers, windows = np.zeros(DEPTH + 1, np.int64), np.zeros((DEEPEST, 8), np.int64)
        self._registers, self._machine = memoryview(registers), (registers, windows, memory.data, memory.rights)

    def read(self, registers):
        return [self._registers[register] for register in registers]

    def write(self, registers, words):
        for register, word in zip(registers, words, strict=False):
            self._registers[register] = word

    def run(self, address):
        self._registers[PC] = address
        try:
            return _run(*self._machine)
        except Fault as fault:
            raise Fault(f"{fault} near {self._registers[PC]:#x}") from None


@_jit
def _signed(value, bits=32):
    sign = 1 << bits - 1
    return (value & 2 * sign - 1 ^ sign) - sign


@_jit
def _locate(rights, address, size, right):
    """An address as an index of the memory."""
    address &= WORD_MASK
    if address & size - 1:
        raise Fault("unaligned access")
    if not (START <= address < END and rights[address - START] & rights[address - START + size - 1] & right):
        raise Fault("access out of range")
    return address - START


@_jit
def _load(data, rights, address, size, right):
    at, value = _locate(rights, address, size, right), 0
    for byte in range(size):
        value |= np.int64(data[at + byte]) << 8 * byte
    return value


@_jit
def _store(data, rights, address, size, value):
    at = _locate(rights, address, size, WRITE)
    for byte in range(size):
        data[at + byte] = value >> 8 * byte & 0xFF


@_jit
def _calculate(op1, op2, s, t, left, right, shift):
    """The result of an instruction on a[s] and a[t]. A field that it does not use must be zero."""
    if op1 == 0 and op2 == 1:  # and
        return left & right
    if op1 == 0 and op2 == 2:  # or
        return left | right
    if op1 == 0 and op2 == 3:  # xor
        return left ^ right
    if op1 == 0 and op2 == 6 and s == 0:  # neg
        return -right
    if op1 == 0 and 8 <= op2 <= 10:  # add, addx2, addx4
        return (left << op2 - 8) + right
    if op1 == 0 and op2 == 12:  # sub
        return left - right
    if op1 == 1 and op2 == 9 and s == 0:  # srl
        return right >> shift
    if op1 == 1 and op2 == 10 and t == 0:  # sll
        return left << 32 - shift
    if op1 == 1 and op2 == 11 and s == 0:  # sra
        return _signed(right) >> shift
    if op1 == 2 and op2 == 8:  # mull
        return _signed(left) * _signed(right)
    raise Fault(UNKNOWN)


@_jit
def _holds(condition, left, right):
    """Whether a branch on two registers is taken. The condition's top bit inverts it."""
    if condition & 7 == 1:  # beq, bne
        holds = left == right
    elif condition & 7 == 2:  # blt, bge
        holds = _signed(left) < _signed(right)
    elif condition & 7 == 3:  # bltu, bgeu
        holds = left < right
    else:
        raise Fault(UNKNOWN)
    return holds != (condition >= 8)


@_jit
def _enter(a, windows, frame_bytes):
    """The caller's a8 to a15 become a0 to a7."""
    if a[DEPTH] == DEEPEST or a[8] >> 30 != CALL8 >> 30:
        raise Fault("an entry that is too deep, or follows no call8")
    for n in range(8):
        windows[a[DEPTH], n], a[n], a[8 + n] = a[n], a[8 + n], STALE
    a[1] = windows[a[DEPTH], 1] - frame_bytes
    a[DEPTH] += 1


@_jit
def _leave(a, windows):
    """Move the window back, and give the address to return to."""
    if a[DEPTH] == 0 or a[0] >> 30 != CALL8 >> 30:
        raise Fault("a retw without the return address of a call8")
    a[DEPTH] -= 1
    for n in range(8):
        a[8 + n], a[n] = a[n], windows[a[DEPTH], n]
    return a[8] ^ CALL8


@cached_jit()
def _run(a, windows, data, rights):
    for _ in range(LONGEST_RUN):
        pc = a[PC]
        if START <= pc < STUBS_END:
            return pc
        size = 2 if _load(data, rights, pc, 1, EXECUTE) & 8 else 3
        word = 0
        for byte in range(size):
            word |= np.int64(data[pc - START + byte]) << 8 * byte
        op0, t, s, r, imm8 = word & 15, word >> 4 & 15, word >> 8 & 15, word >> 12 & 15, word >> 16
        following = pc + size

        if op0 == L32I_N:
            a[t] = _load(data, rights, a[s] + 4 * r, 4, READ)
        elif op0 == S32I_N:
            _store(data, rights, a[s] + 4 * r, 4, a[t])
        elif op0 == ADD_N:
            a[r] = a[s] + a[t] & WORD_MASK
        elif op0 == MOVI_N and t < 8:  # from -32 to 95
            a[s] = ((t << 4 | r) + 32 & 127) - 32 & WORD_MASK
        elif op0 == ST3 and r == 0:  # mov.n
            a[t] = a[s]
        elif word == 0xF01D:  # retw.n
            following = _leave(a, windows)
        elif op0 == L32R:  # always looks backwards
            a[t] = _load(data, rights, (pc + 3 & ~3) + 4 * ((word >> 8) - 0x10000), 4, EXECUTE)
        elif op0 == LSAI and r <= 2:  # l8ui, l16ui, l32i
            a[t] = _load(data, rights, a[s] + (imm8 << r), 1 << r, READ)
        elif op0 == LSAI and 4 <= r <= 6:  # s8i, s16i, s32i
            _store(data, rights, a[s] + (imm8 << r - 4), 1 << r - 4, a[t])
        elif op0 == LSAI and r == 10:  # movi
            a[t] = _signed(s << 8 | imm8, 12) & WORD_MASK
        elif op0 == LSAI and r == 12:  # addi
            a[t] = a[s] + _signed(imm8, 8) & WORD_MASK
        elif word & 0xFFF0FF == 0x0000A0:  # jx
            following = a[s]
        elif word & 0xFFF0FF == 0x0000E0:  # callx8
            following, a[8] = a[s], following | CALL8
        elif word & 0xFFF0FF == 0x400000:  # ssr
            a[SAR] = a[s] & 31
        elif word & 0xFFF0FF == 0x401000:  # ssl
            a[SAR] = 32 - (a[s] & 31)
        elif op0 == QRST:
            a[r] = _calculate(imm8 & 15, imm8 >> 4, s, t, a[s], a[t], a[SAR] & 63) & WORD_MASK
        elif op0 == CALLN and t & 3 == 0:  # call0, by which viper learns its own address
            following, a[0] = (pc & ~3) + 4 + 4 * _signed(word >> 6, 18), following
        elif op0 == SI and t & 3 == 0:  # j
            following = pc + 4 + _signed(word >> 6, 18)
        elif op0 == SI and (t == 1 or t == 5):  # beqz, bnez
            if (a[s] == 0) == (t == 1):
                following = pc + 4 + _signed(word >> 12, 12)
        elif op0 == SI and t == 3 and s == 1:  # entry
            _enter(a, windows, 8 * (word >> 12))
        elif op0 == BRANCH:
            if _holds(r, a[s], a[t]):
                following = pc + 4 + _signed(imm8, 8)
        else:
            raise Fault(UNKNOWN)
        a[PC] = following
    raise Fault("the code does not return")
