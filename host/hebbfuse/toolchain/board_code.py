"""A program as machine code for Cortex-M and RISC-V, each entry callable as a MicroPython viper function."""

import io
from typing import Any, NamedTuple

import llvmlite.binding as binding
from elftools.elf.elffile import ELFFile
from llvmlite import ir as llvm

from hebbfuse.toolchain import runtime
from hebbfuse.toolchain.codegen import WORD, WORDS, Translator, optimise
from hebbfuse.toolchain.intrinsics import INTRINSICS
from hebbfuse.toolchain.ir import Load, Program, Routine
from hebbfuse.toolchain.paging import page_starts, split_index
from hebbfuse.toolchain.sources import BuildError


class Target(NamedTuple):
    """A core, as LLVM names it."""

    triple: str
    cpu: str
    features: str
    is_m0: bool = False  # no division or long multiplication, and an offset reaches 32 words

    @property
    def markers(self) -> tuple[str, ...]:
        """As `Sources` takes them."""
        return ("outlined", "outlined_on_m0", "unrolled_to") if self.is_m0 else ("outlined", "intrinsic")


_CORTEX_M4 = Target("thumbv7em-none-eabi", "cortex-m4", "+strict-align,-fpregs")
TARGETS = {
    "armv6m": Target("thumbv6m-none-eabi", "cortex-m0plus", "+strict-align", is_m0=True),
    "armv7m": Target("thumbv7m-none-eabi", "cortex-m3", "+strict-align"),
    "armv7em": _CORTEX_M4,
    "armv7emsp": _CORTEX_M4,
    "armv7emdp": _CORTEX_M4,
    "rv32imc": Target("riscv32-none-elf", "generic-rv32", "+m,+c"),
}
# Nothing links this code, so it may need no library call and no table outside itself.
_ATTRIBUTES = ("nounwind", '"no-builtins"', '"no-jump-tables"="true"')


class BoardTranslator(Translator):
    """Every routine's context is MicroPython's table of runtime helpers."""

    def __init__(self, program: Program, arch: str) -> None:
        self.target = TARGETS[arch]
        super().__init__(program, checked=False)
        for routine in program.routines.values():
            if routine.is_entry:
                self.entry(routine)
        for function in self.module.functions:
            set.update(function.attributes, _ATTRIBUTES)  # llvmlite's own `add` refuses the quoted ones
            if self.target.is_m0:
                function.attributes.add("optsize")

    def define(self, routine: Routine) -> None:
        function, place = self.functions[routine.name], routine.origin[0]
        if intrinsic := INTRINSICS.get((place.module, place.function)):
            self.start(function, routine)
            self.code.ret(intrinsic(self.code, *function.args[1:]))
            function.attributes.add("alwaysinline")
            return
        self.pages = page_starts(routine) if self.target.is_m0 else {}
        super().define(routine)
        if not routine.is_entry:  # in one large function, LLVM keeps hundreds of addresses on the stack
            function.attributes.add("noinline")

    def address(self, place: Load) -> Any:
        pointer, (varying, offset) = self.pointers[place.base][0], split_index(place.index)
        start = self.pages.get((place.base, offset))
        if not start or pointer.type != WORDS:
            return super().address(place)
        page = self.code.gep(pointer, [WORD(start)], inbounds=True)
        # Empty assembly hides where the page lies, or LLVM would add the offsets up again.
        page = self.code.asm(llvm.FunctionType(WORDS, [WORDS]), "", "=r,0", [page], side_effect=False)
        set.update(page.attributes, ("readnone", "nounwind", "willreturn"))
        for index in (*varying, offset - start):
            page = self.code.gep(page, [self.value(index)])
        return page

    def helper(self, table: Any, index: int, *arguments: Any) -> Any:
        kind = llvm.FunctionType(WORD, [WORD] * len(arguments)).as_pointer()
        return self.code.call(self.code.inttoptr(self.word(table, index), kind), arguments)

    def word(self, pointer: Any, index: int) -> Any:
        if pointer.type == WORD:
            pointer = self.code.inttoptr(pointer, WORDS)
        return self.code.load(self.code.gep(pointer, [WORD(index)]))

    def divide(self, op: str, left: Any, right: Any) -> Any:
        by_shifting = isinstance(right, llvm.Constant) and right.constant.bit_count() == 1
        if not self.target.is_m0 or by_shifting:
            return self.code.udiv(left, right) if op == "//" else self.code.urem(left, right)
        return self.helper(self.context, runtime.DIVIDE if op == "//" else runtime.MODULO, left, right)

    def entry(self, routine: Routine) -> None:
        """function(self, count, keywords, arguments) -> object: what viper's own prologue and epilogue do."""
        function = llvm.Function(self.module, llvm.FunctionType(WORD, [WORDS, WORD, WORD, WORDS]), routine.name)
        itself, count, keywords, objects = function.args
        self.start(function, routine)
        code = self.code
        constants = self.word(self.word(itself, runtime.CONTEXT_WORD), runtime.CONSTANTS_WORD)
        table = code.inttoptr(self.word(constants, 0), WORDS)
        wanted = len(routine.parameters)
        wrong = code.icmp_signed("!=", code.or_(code.xor(count, WORD(wanted)), keywords), WORD(0))
        with code.if_then(wrong, likely=False):
            self.helper(table, runtime.CHECK_ARGUMENTS, count, keywords, WORD(wanted << 17 | wanted << 1))  # raises
            code.unreachable()
        values = [table]
        for position, name in enumerate(routine.parameters):
            kind = WORD(runtime.NATIVE_TYPES[routine.kind_of(name)])
            value = self.helper(table, runtime.FROM_OBJECT, self.word(objects, position), kind)
            if name in routine.pointers:
                values += [code.inttoptr(value, self.pointer_type(routine, name)), WORD(0)]  # only checks use a length
            else:
                values.append(value)
        result = code.call(self.functions[routine.name], values)
        if routine.gives_value:
            code.ret(self.helper(table, runtime.TO_OBJECT, result, WORD(runtime.NATIVE_TYPES["int"])))
        else:
            code.ret(self.word(table, runtime.NONE))


def object_file(translator: BoardTranslator, entry: str) -> Any:
    """An ELF file of one entry and all that it calls, with the entry first."""
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    triple, cpu, features, _ = translator.target
    machine = binding.Target.from_triple(triple).create_target_machine(cpu, features, 2, "static", "small")
    functions = translator.module.globals
    translator.module.globals = {entry: functions[entry]} | functions
    return ELFFile(io.BytesIO(machine.emit_object(optimise(translator.module, machine, [entry], vectorise=False))))


def machine_code(program: Program, arch: str) -> dict[str, bytes]:
    """Each entry's code, which runs at any address that is a multiple of four."""
    translator, functions = BoardTranslator(program, arch), {}
    for routine in program.entries:
        elf = object_file(translator, routine.name)
        symbols = {symbol.name: symbol for symbol in elf.get_section_by_name(".symtab").iter_symbols()}
        linked = any(part.name.startswith((".rel.text", ".rela.text")) for part in elf.iter_sections())
        if linked or symbols[routine.name]["st_value"] > 1:  # Thumb sets the lowest bit
            missing = [name for name, symbol in symbols.items() if name and symbol["st_shndx"] == "SHN_UNDEF"]
            tables = any(part.name.startswith(".rodata") for part in elf.iter_sections())
            need = missing or ("a table of constants" if tables else "its layout")
            raise BuildError(routine.origin, f"LLVM's code for {arch} needs a linker, for {need}")
        functions[routine.name] = elf.get_section_by_name(".text").data()
    return functions
