"""The emulator's counts beside those of a real MicroPython, traced one instruction at a time under qemu.

The kernel's own instructions must be equal. The runtime's differ: the emulator charges what a microcontroller port
spends, while Debian's interpreter has threads, divides in software, and here also runs the calling loop.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from hebbfuse.core.arrays import Words
from hebbfuse.logs import read_log
from hebbfuse.model import Model
from hebbfuse.sim.interpreter import find_micropython
from hebbfuse.toolchain.build import build_kernel
from hebbfuse.toolchain.emulator import CORES, ENTRY_CHARGE, Emulator
from hebbfuse.toolchain.mpy import read_mpy
from hebbfuse.toolchain.native import kernel_sizes

DRIVER = """
import kernel, struct, uctypes
def main(names, sizes, count):
    objects = [uctypes.bytes_at(id(getattr(kernel, name)) & 0x7FFFFFFF, 16) for name in names]  # id() has 31 bits
    print([struct.unpack("4I", words)[3] for words in objects])  # where each function's code lies
    step, state, output, words = kernel.step, bytearray(4 * sizes[0]), bytearray(4 * sizes[3]), open("words", "rb")
    image, records = words.read(4 * sizes[1]), [words.read(4 * sizes[2]) for _ in range(count)]
    for record in records:
        step(state, image, record, output)
main({}, {}, {})
"""


def traced(mpy: bytes, image: Words, records: Words) -> tuple[int, int]:
    """The instructions run inside the kernel, and elsewhere between its first and its last."""
    qemu, *rest = find_micropython() or sys.exit("run tools/get_micropython.py first")
    functions = read_mpy(mpy).functions
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.mpy").write_bytes(mpy)
        Path(folder, "words").write_bytes(image.tobytes() + records.tobytes())
        script = DRIVER.format(["step", "refresh"], list(kernel_sizes()), len(records))
        command = [qemu, "-one-insn-per-tb", "-d", "exec,nochain", *rest, "-c", script]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            assert process.stdout and process.stderr
            path = np.fromiter((int(line.split(b"/")[1], 16) for line in process.stderr), np.uint32)
            starts = json.loads(process.stdout.read())
    inside = np.zeros(len(path), bool)
    for start, code in zip(starts, functions, strict=True):
        inside |= (start <= path) & (path < start + len(code))
    places = np.flatnonzero(inside)
    return len(places), int(places[-1] + 1 - places[0]) - len(places)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log")
    parser.add_argument("--model", help="default: the blank model")
    parser.add_argument("--samples", type=int, default=200)
    args = parser.parse_args()
    model = Model.load(args.model) if args.model else Model.blank()
    records = model.quantiser.records(read_log(args.log))[: args.samples]
    print(f"{'a sample':10} {'kernel, emulated':>17} {'traced':>9} {'runtime, charged':>17} {'traced':>9}")
    for arch in CORES:
        mpy, count = build_kernel(arch), len(records)
        trace = Emulator(mpy, arch, kernel_sizes()).run(model.image, records)
        charged = ENTRY_CHARGE * count + sum(charge * times for (_, _, charge), times in trace.blocks.items())
        own, runtime = traced(mpy, model.image, records)
        emulated = trace.instructions.sum() - charged
        print(
            f"{arch:10} {emulated / count:17,.2f} {own / count:9,.2f} {charged / count:17,.0f} {runtime / count:9,.0f}"
        )


if __name__ == "__main__":
    main()
