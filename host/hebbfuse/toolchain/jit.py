"""Machine code for this computer: compiled once, kept in the cache, and loaded into the process."""

import marshal
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from hebbfuse.toolchain.cache import cached


class Jit:
    """A loaded object file. Its functions last as long as this does."""

    def __init__(
        self,
        name: str,
        files: Iterable[Path],
        make: Callable[[llvm.TargetMachine], tuple[bytes, Any]],
        optimised: bool = True,
    ) -> None:
        """`make` gives the object file, and plain values to keep with it as `facts`. Both depend only on `files`."""
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        target = llvm.Target.from_triple(llvm.get_process_triple())
        machine = target.create_target_machine(cpu, features, opt=2 if optimised else 0, jit=True)
        settings = f"native {name} {optimised} {machine.triple} {cpu} {features} {llvm.llvm_version_info}"
        product = cached(settings, files, lambda: marshal.dumps(make(machine)), "the estimator")
        self._code, self.facts = marshal.loads(product)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(self._code))
        self._engine.finalize_object()

    def address(self, function: str) -> int:
        return self._engine.get_function_address(function)
