"""Running one kernel's `step` and `refresh` over records in each of the ways that must agree."""

import json
import runpy
import subprocess
from functools import partial

import numpy as np

from hebbfuse.toolchain.build import build_kernel
from hebbfuse.toolchain.emulator import CORES, Emulator
from hebbfuse.toolchain.native import NativeKernel
from hebbfuse.toolchain.sources import Sources
from support.cores.runtime import Runtime

INSTRUCTION_SETS = (*CORES, "rv32imc", "xtensawin")  # an architecture for each; the other Arm ones differ little
WATCHED_SAMPLES = 300  # longer runs on unicorn go without its slow check of every access

DRIVER = """
import json, micropython
from array import array
import built_kernel as kernel

def main(sizes, image, records):
    state, record, output = (array("i", bytes(4 * sizes[n])) for n in (0, 2, 3))
    image, outputs = array("i", image), []
    for values in records:
        record[:] = array("i", values)
        micropython.heap_lock()
        kernel.step(state, image, record, output)
        kernel.refresh(state, image, record, output)
        micropython.heap_unlock()
        outputs.append(list(output))
    print(json.dumps(outputs))

main(*json.load(open("input.json")))
"""


class Subject:
    """A kernel: the module `name`, read from `path` unless it belongs to the firmware."""

    def __init__(self, name, sizes, path=None):
        self.name, self.sizes, self.path = name, sizes, path
        self.sources = Sources({name: path} if path else {})

    def fresh_state(self):
        return np.zeros(self.sizes.state, np.int32)

    def stepped(self, kernel, image, records, state=None):
        """The outputs of the functions in the mapping `kernel`. Here and below, a `state` that is given is updated."""
        state = self.fresh_state() if state is None else state
        output, outputs = np.zeros(self.sizes.output, np.int32), np.zeros((len(records), self.sizes.output), np.int32)
        for record, row in zip(records, outputs, strict=True):
            kernel["step"](state, image, record, output)
            kernel["refresh"](state, image, record, output)
            row[:] = output
        return outputs

    def as_python(self, image, records, state=None):
        kernel = runpy.run_path(self.path) if self.path else vars(__import__(self.name, fromlist=["step"]))
        return self.stepped(kernel, image, records, state)

    def on_host(self, image, records, state=None, checked=False):
        outputs = np.zeros((len(records), self.sizes.output), np.int32)
        kernel = NativeKernel(self.sources, self.name, self.sizes, checked)
        kernel.run(self.fresh_state() if state is None else state, image, records, outputs, refresh=True)
        return outputs

    def on_core(self, arch, image, records, state=None):
        runtime = Runtime(arch, watched=len(records) <= WATCHED_SAMPLES)
        return self.stepped(runtime.load(build_kernel(arch, self.sources, self.name)), image, records, state)

    def emulated(self, arch, image, records):
        """The trace of the emulator that counts instructions."""
        return Emulator(build_kernel(arch, self.sources, self.name), arch, self.sizes).run(image, records, refresh=True)

    def on_micropython(self, command, folder, arch, image, records):
        """The outputs. The heap is locked while the kernel runs, so an allocation fails the run."""
        (folder / "built_kernel.mpy").write_bytes(build_kernel(arch, self.sources, self.name))
        (folder / "input.json").write_text(json.dumps([self.sizes, image.tolist(), records.tolist()]))
        done = subprocess.run([*command, "-c", DRIVER], cwd=folder, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return np.array(json.loads(done.stdout), np.int32)

    def agreed_outputs(self, image, records, architectures=INSTRUCTION_SETS):
        """The outputs, having checked that Python, both host builds and the cores give the same, and the same state."""
        final_state = self.fresh_state()
        expected = self.as_python(image, records, final_state)
        runs = {"host": self.on_host, "checked host": partial(self.on_host, checked=True)}
        for where, run in (runs | {arch: partial(self.on_core, arch) for arch in architectures}).items():
            state = self.fresh_state()
            np.testing.assert_array_equal(run(image, records, state), expected, f"outputs on {where}")
            np.testing.assert_array_equal(state, final_state, f"state on {where}")
        return expected
