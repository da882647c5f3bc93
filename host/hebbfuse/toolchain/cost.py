"""What the estimator costs on a board, in instructions of emulated Cortex-M cores."""

from typing import NamedTuple

from hebbfuse.core.arrays import Words
from hebbfuse.toolchain.build import build_kernel
from hebbfuse.toolchain.emulator import CORES, Emulator, Trace
from hebbfuse.toolchain.native import kernel_sizes


class Cost(NamedTuple):
    """Instructions a sample, corrections and the call from bytecode included."""

    mean: int
    worst: int


def emulate(image: Words, records: Words, arch: str, refresh: bool = False) -> Trace:
    """Run a fresh estimator's machine code for `arch`, one of `CORES`, over the records."""
    return Emulator(build_kernel(arch), arch, kernel_sizes()).run(image, records, refresh)


def measure_cost(image: Words, records: Words) -> dict[str, Cost]:
    """The cost of these records on each core."""
    counts = {arch: emulate(image, records, arch).instructions for arch in CORES}
    return {arch: Cost(round(float(each.mean())), int(each.max())) for arch, each in counts.items()}
