"""The firmware's machine code, as `install` would put it on a board."""

import functools
import importlib
from collections import ChainMap

from hebbfuse.toolchain.build import build_firmware
from hebbfuse.toolchain.joining import members
from support.cores.mpy_files import read_contents
from support.cores.runtime import Runtime


@functools.cache
def files_with_machine_code(arch):
    """The built files that hold any, by the names of their modules."""
    return {
        path.removesuffix(".mpy").removesuffix("/__init__").replace("/", "."): mpy
        for path, mpy in build_firmware(arch).items()
        if read_contents(mpy).functions
    }


class Firmware:
    """A build on a core of its architecture."""

    def __init__(self, arch, watched=True):
        self.files, self.runtime, self._loaded = files_with_machine_code(arch), Runtime(arch, watched), {}

    def load(self, name, namespace=None):
        """The viper functions of a module, as `Runtime.load` gives them."""
        functions = self.runtime.load(self.files[name], namespace)
        self._loaded.setdefault(name, []).append(functions)
        return functions

    def patch(self, module):
        """Replace the viper functions and methods of a module that CPython imported with their machine code."""
        parts = [vars(importlib.import_module(name)) for name in members(module.__name__)]
        for name, function in self.load(module.__name__, namespace := ChainMap(*parts)).items():
            first, *rest = name.split(".")
            if rest:
                setattr(functools.reduce(getattr, rest[:-1], namespace[first]), rest[-1], function)
            else:
                setattr(module, first, function)

    def never_called(self, package):
        """The viper functions of a module or package that have not run."""
        return [
            f"{module}.{name}"
            for module, mpy in self.files.items()
            if is_within(module, package)
            for name in read_contents(mpy).functions
            if not any(functions[name].calls for functions in self._loaded.get(module, ()))
        ]


def is_within(module, package):
    return f"{module}.".startswith(f"{package}.")
