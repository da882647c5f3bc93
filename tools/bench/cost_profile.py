"""Where the kernel's instructions and bytes go, by source function and line.

The kernel is built with debugging information, whose line numbers index the statements. An instruction that serves
several statements counts for the one before it.
"""

import argparse
import bisect
from collections import Counter
from collections.abc import Callable, Iterable

from llvmlite import ir as llvm

from hebbfuse.core.arrays import Words
from hebbfuse.logs import read_log
from hebbfuse.model import Model
from hebbfuse.toolchain.board_code import TARGETS, BoardTranslator, object_file
from hebbfuse.toolchain.build import build_kernel
from hebbfuse.toolchain.emulator import CORES, ENTRY_CHARGE, Emulator
from hebbfuse.toolchain.flattening import flatten
from hebbfuse.toolchain.ir import Program, Routine, Statement
from hebbfuse.toolchain.mpy import read_mpy, write_mpy
from hebbfuse.toolchain.native import kernel_sizes
from hebbfuse.toolchain.sources import KERNEL, Origin, Sources


class Annotated(BoardTranslator):
    """Line n of the debugging information is `origins[n - 1]`."""

    def __init__(self, program: Program, arch: str) -> None:
        self.origins: list[Origin] = []
        super().__init__(program, arch)
        self.module.add_named_metadata("llvm.dbg.cu", self.unit)
        self.module.add_named_metadata(
            "llvm.module.flags", [llvm.IntType(32)(2), "Debug Info Version", llvm.IntType(32)(3)]
        )

    def start(self, function: llvm.Function, routine: Routine) -> None:
        super().start(function, routine)
        add = self.module.add_debug_info
        file = add("DIFile", {"filename": "kernel", "directory": ""})
        if not self.origins:
            facts = {"language": llvm.DIToken("DW_LANG_C"), "emissionKind": llvm.DIToken("LineTablesOnly")}
            self.unit = add("DICompileUnit", facts | {"file": file}, is_distinct=True)
        kind = add("DISubroutineType", {"types": self.module.add_metadata([])})
        about = {"name": function.name, "file": file, "type": kind, "unit": self.unit}
        self.scope = add("DISubprogram", about, is_distinct=True)
        function.set_metadata("dbg", self.scope)
        self.locate(routine.origin)

    def statement(self, statement: Statement) -> None:
        self.locate(statement.origin)
        super().statement(statement)

    def locate(self, origin: Origin) -> None:
        self.origins.append(origin)
        self.code.debug_metadata = self.module.add_debug_info(
            "DILocation", {"line": len(self.origins), "scope": self.scope}
        )


def profile(image: Words, records: Words, arch: str, refresh: bool) -> tuple[Counter[Origin], Counter[Origin]]:
    """The instructions run and the bytes of code, for each statement's origin."""
    program = flatten(Sources(markers=TARGETS[arch].markers))
    translator = Annotated(program, arch)
    files = [object_file(translator, routine.name) for routine in program.entries]
    functions = [file.get_section_by_name(".text").data() for file in files]
    emulator = Emulator(write_mpy(read_mpy(build_kernel(arch))._replace(functions=functions)), arch, kernel_sizes())
    owners = dict[int, Origin]()
    for file, start, routine in zip(files, emulator.starts, program.entries, strict=True):
        owners[start], dwarf = routine.origin, file.get_dwarf_info(relocate_dwarf_sections=False)
        for row in dwarf.line_program_for_CU(next(dwarf.iter_CUs())).get_entries():
            if row.state and row.state.line and not row.state.end_sequence:
                owners[start + row.state.address] = translator.origins[row.state.line - 1]
    starts, sizes, runs = sorted(owners), Counter[Origin](), Counter[Origin]()
    for start, end in zip(starts, [*starts[1:], len(emulator.code)], strict=True):
        sizes[owners[start]] += end - start
    for (offset, size, charge), times in emulator.run(image, records, refresh).blocks.items():
        for at, count in [(offset, charge), *((at, 1) for at in emulator.instructions_in(offset, size))]:
            runs[owners[starts[bisect.bisect(starts, at) - 1]]] += count * times
    return runs, sizes


def grouped(counts: Counter[Origin], names: Callable[[Origin], Iterable[str]]) -> Counter[str]:
    totals = Counter[str]()
    for origin, count in counts.items():
        totals.update(dict.fromkeys((name.removeprefix(KERNEL + ".") for name in names(origin)), count))
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log")
    parser.add_argument("--model", help="default: the blank model")
    parser.add_argument("--arch", choices=CORES, default="armv6m")
    parser.add_argument("--samples", type=int, help="default: all")
    parser.add_argument("--refresh", action="store_true", help="also refresh at every sample")
    parser.add_argument("--by-size", action="store_true", help="sort by bytes of code")
    parser.add_argument("--top", type=int, default=30)
    args = parser.parse_args()
    model = Model.load(args.model) if args.model else Model.blank()
    records = model.quantiser.records(read_log(args.log))[: args.samples]
    runs, sizes = profile(model.image, records, args.arch, args.refresh)
    print(f"{args.arch}: {runs.total() / len(records):,.0f} instructions a sample, and {ENTRY_CHARGE} for each entry")
    print(f"kernel.mpy: {len(build_kernel(args.arch)):,} bytes")
    views: dict[str, Callable[[Origin], Iterable[str]]] = {
        "function, with what it inlines": lambda origin: (f"{place.module}.{place.function}" for place in origin),
        "line, with what it inlines": lambda origin: map(str, origin),
    }
    for title, names in views.items():
        run, size = grouped(runs, names), grouped(sizes, names)
        print(f"\n{'a sample':>9} {'bytes':>7}  {title}")
        for name, _ in (size if args.by_size else run).most_common(args.top):
            print(f"{run[name] / len(records):9,.1f} {size[name]:7,}  {name}")


if __name__ == "__main__":
    main()
