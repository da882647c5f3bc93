"""Where the kernel's instructions and bytes go, by source function and line.

The kernel is built with a mark before each statement, which tightening then removes. A value that is used once
moves to its use and is counted there.
"""

import argparse
import bisect
import re
from collections import Counter
from collections.abc import Callable, Iterable

from hebbfuse.core.arrays import Words
from hebbfuse.logs import read_log
from hebbfuse.model import Model
from hebbfuse.toolchain.build import build_kernel, compile_source
from hebbfuse.toolchain.emitting import MARK, emit
from hebbfuse.toolchain.emulator import CORES, ENTRY_CHARGE, Emulator
from hebbfuse.toolchain.flattening import flatten
from hebbfuse.toolchain.mpy import read_mpy, write_mpy
from hebbfuse.toolchain.native import kernel_sizes
from hebbfuse.toolchain.optimising import optimise
from hebbfuse.toolchain.sources import KERNEL, Origin, Sources
from hebbfuse.toolchain.thumb import tighten

MARK_CODE = re.compile(b"".join(bytes([value]) + b"\x20.\x90" for value in MARK), re.DOTALL)  # movs r0; str r0, [sp]


def profile(image: Words, records: Words, arch: str, refresh: bool) -> tuple[Counter[Origin], Counter[Origin]]:
    """The instructions run and the bytes of code, for each statement's origin."""
    program, marks = optimise(flatten(Sources()), arch), dict[str, list[Origin]]()
    machine = read_mpy(compile_source(emit(program, marks), KERNEL, arch))
    tight = {name: tighten(code, arch) for name, code in machine.functions.items()}
    mpy = write_mpy(machine._replace(functions={name: each.code for name, each in tight.items()}))
    emulator, owners = Emulator(mpy, arch, kernel_sizes()), dict[int, Origin]()
    for name, code in machine.functions.items():
        found = [match.start() for match in MARK_CODE.finditer(code)]
        origins = [program.routines[name].origin, *marks[name]]
        assert len(found) == len(marks[name])
        for offset, before in tight[name].origins.items():
            owners[emulator.starts[name] + offset] = origins[bisect.bisect(found, before)]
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
