"""The kernel's own `.mpy` machine code, run on an emulated Cortex-M core.

Every instruction of the kernel is executed and counted. MicroPython's runtime is not there: the few helpers that the
kernel may call are stood in for and charged a fixed count. Reaching any other raises `KernelFault`, so a run that
finishes has allocated nothing.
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
from hebbfuse.toolchain import runtime
from hebbfuse.toolchain.mpy import read_mpy
from hebbfuse.toolchain.native import KernelFault, Sizes

CORES = {"armv7emsp": "UC_CPU_ARM_CORTEX_M4", "armv6m": "UC_CPU_ARM_CORTEX_M0"}

# Instructions spent in the runtime; tools/bench/cost_check.py compares the totals with a real interpreter's.
ENTRY_CHARGE = 390  # calling the kernel from bytecode, with its four arrays
DIVISION_CHARGE = 137  # on a core that has no instruction for it

_STUBS, _CODE, _RAM, _REGION_BYTES = 0x10000, 0x11000, 0x20000000, 0x100000
_RETURN = struct.pack("<H", 0x4770)  # bx lr
_STOP = _STUBS + runtime.HELPERS * len(_RETURN)
_LONGEST_BLOCKS = 1_000_000  # in one call, beyond which the kernel is taken to hang


@dataclass
class Trace:
    """What a run gave and cost."""

    outputs: Words  # (samples, output words)
    instructions: NDArray[np.int64]  # for each sample, the runtime's share included
    blocks: Counter[tuple[int, int, int]]  # runs of each straight stretch of code: its offset, bytes and charge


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
        self._free = _RAM
        self._path: list[tuple[int, int, int]] = []
        self._link(mpy)
        self._arrays = [self._place(bytes(4 * words)) for words in sizes]
        self._arguments = self._place(struct.pack("<4I", *self._arrays))

    def _place(self, data: bytes) -> int:
        address, self._free = self._free, self._free + len(data)
        self._core.mem_write(address, data)
        return address

    def _link(self, mpy: bytes) -> None:
        """Lay out the code, and the parts of MicroPython's module and function objects that it reads."""
        self._core.mem_write(_STUBS, _RETURN * runtime.HELPERS)
        link = self._place(struct.pack(f"<{runtime.HELPERS}I", *range(_STUBS | 1, _STOP, len(_RETURN))))
        for word in (0, runtime.CONSTANTS_WORD, runtime.CONTEXT_WORD):  # from the table of helpers back to a function
            link = self._place(bytes(4 * word) + struct.pack("<I", link))
        self._function, self.starts, self.code = link, list[int](), bytearray()
        for function in read_mpy(mpy).functions:
            self.starts.append(len(self.code))
            self.code += function + bytes(-len(function) % 4)
        self._core.mem_write(_CODE, bytes(self.code))

    def run(self, image: Words, records: Words, refresh: bool = False) -> Trace:
        """Step through the records, with a refresh after each if asked. These are the module's first two entries."""
        _, image_at, record_at, output_at = self._arrays
        if len(image) != self._sizes.image or records.shape[1:] != (self._sizes.record,):
            raise ValueError(f"expected an image of {self._sizes.image} words and records of {self._sizes.record}")
        self._core.mem_write(image_at, np.asarray(image, "<i4").tobytes())
        outputs = np.zeros((len(records), self._sizes.output), np.int32)
        instructions, blocks = np.zeros(len(records), np.int64), Counter[tuple[int, int, int]]()
        entries = self.starts[: 2 if refresh else 1]
        cost = functools.cache(lambda block: len(self.instructions_in(*block[:2])) + block[2])
        for sample, record in enumerate(np.asarray(records, "<i4")):
            self._path.clear()
            self._core.mem_write(record_at, record.tobytes())
            for start in entries:
                self._call(start)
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

    def _call(self, start: int) -> None:
        call = {"R0": self._function, "R1": len(self._arrays), "R2": 0, "R3": self._arguments}
        for name, value in (call | {"SP": _RAM + _REGION_BYTES, "LR": _STOP | 1}).items():
            self._core.reg_write(getattr(self._arm, "UC_ARM_REG_" + name), value)
        self._core.emu_start(_CODE + start | 1, _STOP)

    def _enter_block(self, core: Any, address: int, size: int, _: None) -> None:
        self._path.append((address - _CODE, size, 0))
        if len(self._path) > _LONGEST_BLOCKS:
            raise KernelFault("the kernel does not return")

    def _enter_helper(self, core: Any, address: int, size: int, _: None) -> None:
        """Do a helper's work. An array is its own address here, and unwrapping it is part of the entry's charge."""
        helper = (address - _STUBS) // len(_RETURN)
        if helper in (runtime.DIVIDE, runtime.MODULO):
            caller, caller_size, _charge = self._path[-1]
            self._path.append((caller + caller_size - 2, 0, DIVISION_CHARGE))
            left, right = (core.reg_read(register) for register in (self._arm.UC_ARM_REG_R0, self._arm.UC_ARM_REG_R1))
            core.reg_write(self._arm.UC_ARM_REG_R0, divmod(left, right)[helper == runtime.MODULO] if right else 0)
        elif helper != runtime.FROM_OBJECT:
            raise KernelFault(f"the kernel called MicroPython's runtime helper {helper}, which may allocate or raise")
