"""The kernel's own `.mpy` machine code, run on an emulated Cortex-M core.

Every instruction of the kernel is executed and counted. MicroPython's runtime is not there: the few helpers that the
kernel may call are stood in for and charged a fixed count. Reaching any other, or boxing a large integer, raises
`KernelFault`, so a run that finishes has allocated nothing.
"""

import functools
import struct
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hebbfuse.core.arrays import Words
from hebbfuse.core.errors import require
from hebbfuse.toolchain.ir import SMALL_INT, wrap
from hebbfuse.toolchain.mpy import read_mpy
from hebbfuse.toolchain.native import KernelFault, Sizes

CORES = {"armv7emsp": "UC_CPU_ARM_CORTEX_M4", "armv6m": "UC_CPU_ARM_CORTEX_M0"}

# Places in MicroPython's mp_fun_table (py/nativeglue.h).
_FROM_OBJECT, _TO_OBJECT, _SWAP_GLOBALS, _LOAD_GLOBAL, _CALL = 3, 4, 5, 7, 27
_NLR_PUSH, _NLR_POP, _DIVIDE, _MODULO = 32, 33, 46, 47
_HELPERS = 50

# Instructions spent in the runtime; tools/bench/cost_check.py compares the totals with a real interpreter's.
ENTRY_CHARGE = 390  # calling the kernel from bytecode, with its four arrays
_CHARGES = {
    _FROM_OBJECT: 10,
    _TO_OBJECT: 20,
    _SWAP_GLOBALS: 15,
    _LOAD_GLOBAL: 90,
    _CALL: 60,
    _NLR_PUSH: 25,
    _NLR_POP: 10,
}
_DIVISION_CHARGE = {"armv7emsp": 15, "armv6m": 137}  # the Cortex-M0+ divides in software

_STUBS, _CODE, _RAM, _REGION_BYTES = 0x10000, 0x11000, 0x20000000, 0x100000
_STUB_BYTES = 16
_STOP = _STUBS + _HELPERS * _STUB_BYTES
_RETURN = struct.pack("<H", 0x4770)  # bx lr
_TAIL_CALL = struct.pack("<5H", 0x4613, 0x6882, 0x4694, 0x2200, 0x4760)  # fun->code(fun, count, 0, arguments)
_LONGEST_BLOCKS = 1_000_000  # in one call, beyond which the kernel is taken to hang


@dataclass
class Trace:
    """What a run gave and cost."""

    outputs: Words  # (samples, output words)
    instructions: NDArray[np.int64]  # for each sample, the runtime's share included
    blocks: Counter[tuple[int, int, int]]  # runs of each straight stretch of code: its address, bytes and charge


class Emulator:
    """A kernel loaded on one core. Its state starts as zeros and lasts from run to run."""

    def __init__(self, mpy: bytes, arch: str, sizes: Sizes) -> None:
        unicorn = require("unicorn", "cost")
        self._arm, self._sizes = unicorn.arm_const, sizes
        self._core = core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        core.ctl_set_cpu_model(getattr(self._arm, CORES[arch]))
        core.mem_map(_STUBS, _REGION_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        core.mem_map(_RAM, _REGION_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        core.hook_add(unicorn.UC_HOOK_BLOCK, self._enter_block, begin=_CODE, end=_STUBS + _REGION_BYTES)
        core.hook_add(unicorn.UC_HOOK_BLOCK, self._enter_helper, begin=_STUBS, end=_STOP - 1)
        self._charges = _CHARGES | dict.fromkeys((_DIVIDE, _MODULO), _DIVISION_CHARGE[arch])
        self._free = _RAM
        self._path: list[tuple[int, int, int]] = []
        self._globals, self._unpacking = 2, 0
        self._link(mpy)
        self._arrays = [self._place(bytes(4 * words)) for words in sizes]
        self._arguments = self._place(struct.pack("<4I", *self._arrays))

    def _place(self, data: bytes) -> int:
        address, self._free = self._free, self._free + len(data) + -len(data) % 4
        self._core.mem_write(address, data)
        return address

    def _link(self, mpy: bytes) -> None:
        """Lay out the code, and the parts of MicroPython's module and function objects that it reads."""
        machine = read_mpy(mpy)
        stubs = [_STUBS + helper * _STUB_BYTES for helper in range(_HELPERS)]
        for helper, address in enumerate(stubs):
            self._core.mem_write(address, _TAIL_CALL if helper == _CALL else _RETURN)
        helpers = self._place(struct.pack(f"<{_HELPERS}I", *(address | 1 for address in stubs)))
        names = self._place(struct.pack(f"<{len(machine.names)}H", *range(len(machine.names))))
        context = self._place(struct.pack("<4I", 0, 1, names, self._place(struct.pack("<I", helpers))))
        self.starts, self._objects, self.code = dict[str, int](), dict[str, int](), bytearray()
        for name, function in machine.functions.items():
            self.starts[name] = len(self.code)
            self._objects[name] = self._place(struct.pack("<3I", 0, context, _CODE + len(self.code) | 1))
            self.code += function + bytes(-len(function) % 4)
        self._core.mem_write(_CODE, bytes(self.code))
        self._names = machine.names

    def run(self, image: Words, records: Words, refresh: bool = False) -> Trace:
        """Step through the records, with a refresh after each if asked."""
        _, image_at, record_at, output_at = self._arrays
        if len(image) != self._sizes.image or records.shape[1:] != (self._sizes.record,):
            raise ValueError(f"expected an image of {self._sizes.image} words and records of {self._sizes.record}")
        self._core.mem_write(image_at, np.asarray(image, "<i4").tobytes())
        outputs = np.zeros((len(records), self._sizes.output), np.int32)
        instructions, blocks = np.zeros(len(records), np.int64), Counter[tuple[int, int, int]]()
        entries = ("step", "refresh")[: 1 + refresh]
        cost = functools.cache(lambda block: len(self.instructions_in(*block[:2])) + block[2])
        for sample, record in enumerate(np.asarray(records, "<i4")):
            self._path.clear()
            self._core.mem_write(record_at, record.tobytes())
            for entry in entries:
                self._call(entry)
            outputs[sample] = np.frombuffer(self._core.mem_read(output_at, 4 * self._sizes.output), "<i4")
            instructions[sample] = sum(map(cost, self._path)) + ENTRY_CHARGE * len(entries)
            blocks.update(self._path)
        return Trace(outputs, instructions, blocks)

    def instructions_in(self, offset: int, size: int) -> list[int]:
        """The offsets in `code` of the instructions in a straight stretch. Those that IT skips count too."""
        found, end = [], offset + size
        while offset < end:
            found.append(offset)
            offset += 4 if self.code[offset + 1] >= 0xE8 else 2
        return found

    def _call(self, entry: str) -> None:
        call = {"R0": self._objects[entry], "R1": len(self._arrays), "R2": 0, "R3": self._arguments}
        for name, value in (call | {"SP": _RAM + _REGION_BYTES, "LR": _STOP | 1}).items():
            self._core.reg_write(getattr(self._arm, "UC_ARM_REG_" + name), value)
        self._unpacking = len(self._arrays)
        self._core.emu_start(_CODE + self.starts[entry] | 1, _STOP)

    def _enter_block(self, core: Any, address: int, size: int, _: None) -> None:
        self._path.append((address - _CODE, size, 0))
        if len(self._path) > _LONGEST_BLOCKS:
            raise KernelFault("the kernel does not return")

    def _enter_helper(self, core: Any, address: int, size: int, _: None) -> None:
        """Do a helper's work. An array is its address here, and a small integer is tagged as in MicroPython."""
        helper, r0 = (address - _STUBS) // _STUB_BYTES, self._arm.UC_ARM_REG_R0
        if helper not in self._charges:
            raise KernelFault(f"the kernel called MicroPython's runtime helper {helper}, which may allocate or raise")
        if helper == _FROM_OBJECT and self._unpacking:  # part of the entry's charge
            self._unpacking -= 1
            return
        caller, caller_size, _charge = self._path[-1]
        self._path.append((caller + caller_size - 2, 0, self._charges[helper]))
        first = wrap(core.reg_read(r0))
        if helper == _TO_OBJECT:
            if not -SMALL_INT <= first < SMALL_INT:
                raise KernelFault(f"the kernel passed {first} through a call, which allocates")
            core.reg_write(r0, (first << 1 | 1) & 0xFFFFFFFF)
        elif helper == _FROM_OBJECT:
            core.reg_write(r0, first >> 1 & 0xFFFFFFFF)
        elif helper == _SWAP_GLOBALS:  # the caller's globals are 2, the kernel's 1; an unchanged set gives 0
            core.reg_write(r0, 0 if first == self._globals else self._globals)
            self._globals = first
        elif helper == _LOAD_GLOBAL:
            core.reg_write(r0, self._objects[self._names[first]])
        elif helper == _NLR_PUSH:
            core.reg_write(r0, 0)
        elif helper in (_DIVIDE, _MODULO):
            divisor = wrap(core.reg_read(self._arm.UC_ARM_REG_R1))
            core.reg_write(r0, divmod(first, divisor)[helper == _MODULO] & 0xFFFFFFFF if divisor else 0)
