"""Running one kernel's `step` and `refresh` over records in each of the ways that must agree."""

import json
import runpy
import subprocess
from array import array

import numpy as np

from hebbfuse.toolchain.build import build_kernel
from hebbfuse.toolchain.emulator import CORES, Emulator
from hebbfuse.toolchain.native import NativeKernel
from hebbfuse.toolchain.sources import Sources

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

    def as_python(self, image, records):
        kernel = runpy.run_path(self.path) if self.path else vars(__import__(self.name, fromlist=["step"]))
        state, output, outputs = array("i", bytes(4 * self.sizes.state)), array("i", bytes(4 * self.sizes.output)), []
        for record in records:
            kernel["step"](state, image, record, output)
            kernel["refresh"](state, image, record, output)
            outputs.append(list(output))
        return np.array(outputs, np.int32)

    def on_host(self, image, records, checked=False):
        outputs = np.zeros((len(records), self.sizes.output), np.int32)
        kernel = NativeKernel(self.sources, self.name, self.sizes, checked)
        kernel.run(np.zeros(self.sizes.state, np.int32), image, records, outputs, refresh=True)
        return outputs

    def emulated(self, arch, image, records):
        return Emulator(build_kernel(arch, self.sources, self.name), arch, self.sizes).run(image, records, refresh=True)

    def on_micropython(self, command, folder, arch, image, records):
        """The outputs. The heap is locked while the kernel runs, so an allocation fails the run."""
        (folder / "built_kernel.mpy").write_bytes(build_kernel(arch, self.sources, self.name))
        (folder / "input.json").write_text(json.dumps([self.sizes, image.tolist(), records.tolist()]))
        done = subprocess.run([*command, "-c", DRIVER], cwd=folder, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return np.array(json.loads(done.stdout), np.int32)

    def agreed_outputs(self, image, records):
        """The outputs, having checked that Python, both host builds and both cores give the same."""
        expected = self.as_python(image, records)
        for checked in (False, True):
            np.testing.assert_array_equal(self.on_host(image, records, checked), expected, f"host, {checked=}")
        for arch in CORES:
            np.testing.assert_array_equal(self.emulated(arch, image, records).outputs, expected, arch)
        return expected
