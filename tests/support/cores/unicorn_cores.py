"""Cortex-M and RV32 cores, on unicorn."""

import struct

import unicorn
from unicorn import arm_const, riscv_const

from support.cores.convention import LONGEST_RUN, Convention
from support.cores.memory import BUFFERS, END, READ, STACK, START, STUB_BYTES, STUBS_END, WRITE, Fault


def _arm(names):
    return tuple(getattr(arm_const, f"UC_ARM_REG_{name}") for name in names.split())


def _riscv(names):
    return tuple(getattr(riscv_const, f"UC_RISCV_REG_{name}") for name in names.split())


def _is_cbz_or_it(halfword):
    return halfword & 0xF500 == 0xB100 or (halfword & 0xFF00 == 0xBF00 and halfword & 0xF != 0)


def _is_floating_point(halfword):
    return halfword & 0xEC00 == 0xEC00


# Unicorn's nearest model, and a test of an instruction's first half for what the model has and the architecture lacks.
ARM_MODELS = {
    "armv6m": (arm_const.UC_CPU_ARM_CORTEX_M0, _is_cbz_or_it),
    "armv7m": (arm_const.UC_CPU_ARM_CORTEX_M3, None),
    "armv7em": (arm_const.UC_CPU_ARM_CORTEX_M4, _is_floating_point),
    "armv7emsp": (arm_const.UC_CPU_ARM_CORTEX_M4, None),
    "armv7emdp": (arm_const.UC_CPU_ARM_CORTEX_M7, None),
}


class _UnicornCore:
    """If `watched`, each access to a buffer is checked to the byte, which is slow; otherwise only its region is."""

    def __init__(self, engine, model, memory, watched):
        self.engine, self.memory, self._fault = engine, memory, None
        engine.ctl_set_cpu_model(model)
        self._map(START, STACK, unicorn.UC_PROT_EXEC)
        self._map(STACK, BUFFERS if watched else END, unicorn.UC_PROT_WRITE)
        if watched:  # as a device, since unicorn's memory hooks upset Thumb's IT blocks
            engine.mmio_map(BUFFERS, END - BUFFERS, self._load, None, self._store, None)
        engine.mem_write(START, self.STUB * ((STUBS_END - START) // STUB_BYTES))

    def read(self, registers):
        return list(map(self.engine.reg_read, registers))

    def write(self, registers, words):
        for register, word in zip(registers, words, strict=False):
            self.engine.reg_write(register, word)

    def run(self, address):
        try:
            self.engine.emu_start(address | self.convention.pointer_tag, 0, count=LONGEST_RUN)
        except unicorn.UcError as error:
            raise Fault(f"{error} near {self.engine.reg_read(self.PC):#x}") from None
        if self._fault:
            raise self._fault
        stub = self.engine.reg_read(self.PC) - STUB_BYTES
        if not START <= stub < STUBS_END:
            raise Fault("the code does not return")
        return stub

    def _map(self, start, end, right):
        data = self.memory.data[start - START : end - START]
        self.engine.mem_map_ptr(start, len(data), unicorn.UC_PROT_READ | right, data.ctypes.data)

    def _load(self, engine, offset, size, _):
        try:
            return int.from_bytes(self.memory.access(BUFFERS + offset, size, READ), "little")
        except Fault as fault:  # unicorn needs a value even so
            self._fault = fault
            engine.emu_stop()
            return 0

    def _store(self, engine, offset, size, value, _):
        self.memory.access(BUFFERS + offset, size, WRITE)[:] = value.to_bytes(8, "little")[:size]


class Arm(_UnicornCore):
    PC = arm_const.UC_ARM_REG_PC
    STUB = struct.pack("<2H", 0xBF00, 0xBF30)  # nop; wfi, at which unicorn stops
    convention = Convention(
        arguments=_arm("R0 R1 R2 R3"),
        link=arm_const.UC_ARM_REG_LR,
        stack=arm_const.UC_ARM_REG_SP,
        preserved=_arm("R4 R5 R6 R7 R8 R9 R10 R11 SP"),
        scratch=_arm("R1 R2 R3 R12 LR APSR_NZCV"),
        jump_buffer=_arm("LR R4 R5 R6 R7 R8 R9 R10 R11 SP"),
        pointer_tag=1,
        link_tag=1,
    )

    def __init__(self, arch, memory, watched):
        model, self._is_absent = ARM_MODELS[arch]
        super().__init__(unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB), model, memory, watched)
        self._checked_blocks = set()
        if watched and self._is_absent:
            self.engine.hook_add(unicorn.UC_HOOK_BLOCK, self._check_block)

    def _check_block(self, engine, address, size, _):
        if address in self._checked_blocks:
            return
        self._checked_blocks.add(address)
        halfwords = iter(struct.unpack(f"<{size // 2}H", engine.mem_read(address, size)))
        for halfword in halfwords:
            if self._is_absent(halfword):
                raise Fault(f"Invalid instruction {halfword:#06x} near {address:#x}")
            if halfword >= 0xE800:  # the first half of a wide one
                next(halfwords)


class Rv32(_UnicornCore):
    PC = riscv_const.UC_RISCV_REG_PC
    STUB = struct.pack("<I", 0x10500073)  # wfi
    convention = Convention(
        arguments=_riscv("A0 A1 A2 A3"),
        link=riscv_const.UC_RISCV_REG_RA,
        stack=riscv_const.UC_RISCV_REG_SP,
        preserved=_riscv("S0 S1 S2 S3 S4 S5 S6 S7 S8 S9 S10 S11 SP GP TP"),
        scratch=_riscv("A1 A2 A3 A4 A5 A6 A7 T0 T1 T2 T3 T4 T5 T6 RA"),
        jump_buffer=_riscv("RA S0 S1 S2 S3 S4 S5 S6 S7 S8 S9 S10 S11 SP"),
    )

    def __init__(self, memory, watched):
        engine = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        super().__init__(engine, riscv_const.UC_CPU_RISCV32_SIFIVE_E31, memory, watched)  # RV32IMAC
