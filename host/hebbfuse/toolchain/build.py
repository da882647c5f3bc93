"""Building the firmware into the `.mpy` files of one architecture."""

import marshal
import re
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import llvmlite
import mpy_cross

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.toolchain.board_code import TARGETS, machine_code
from hebbfuse.toolchain.cache import cached
from hebbfuse.toolchain.flattening import flatten
from hebbfuse.toolchain.ir import Program
from hebbfuse.toolchain.joining import home_of, join, members
from hebbfuse.toolchain.mpy import read_mpy, write_mpy
from hebbfuse.toolchain.sources import KERNEL, Sources, package_files
from hebbfuse.toolchain.stripping import strip
from hebbfuse.toolchain.viper.emitting import emit

ARCHITECTURES = (*TARGETS, "xtensawin")
NATIVE_TESTED = [arch for arch in TARGETS if arch.startswith("arm")]  # a real MicroPython runs these in the tests


def build_firmware(arch: str) -> dict[str, bytes]:
    """The firmware and protocol packages, by their paths on a board, such as "hebbfuse_firmware/kernel.mpy"."""
    sources = Sources()
    return _build(sources, [name for name in sources.files if not name.startswith(KERNEL + ".")], arch)


def build_modules(paths: Iterable[Path], arch: str) -> dict[str, bytes]:
    """Build further files or package folders as the firmware is built. They may import it and its constants."""
    extra = dict(package_files(paths))
    return _build(Sources(extra), list(extra), arch)


def build_kernel(arch: str, sources: Sources | None = None, name: str = KERNEL) -> bytes:
    """A module in the kernel's dialect, with all that it calls, as one `.mpy` file."""
    sources = Sources(sources.files if sources else None, TARGETS[arch].markers if arch in TARGETS else ())
    settings = f"kernel {name} {arch} {_compilers()}"
    return cached(settings, sources.files.values(), lambda: _compile_program(flatten(sources, name), name, arch))


def _compile_program(program: Program, name: str, arch: str) -> bytes:
    constants = "".join(f"{key} = {value}\n" for key, value in program.constants.items())
    if arch not in TARGETS:
        return compile_source(emit(program) + constants, name, arch)
    functions = machine_code(program, arch)
    # mpy-cross writes the file around empty functions, whose code is then replaced.
    shell = "".join(f"@micropython.viper\ndef {entry}():\n pass\n" for entry in functions)
    return write_mpy(
        read_mpy(compile_source(shell + constants, name, arch))._replace(functions=list(functions.values()))
    )


def compile_source(source: str, name: str, arch: str) -> bytes:
    """Run mpy-cross on the source of the module `name`. Line numbers are left out, since stripping changes them.

    Tracebacks give the module's own name for the file, which a board holds anyway.
    """
    if arch not in ARCHITECTURES:
        raise HebbfuseError(f'the firmware does not run on "{arch}"; it needs one of {", ".join(ARCHITECTURES)}')
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.py")
        path.write_text(source, encoding="utf-8")
        options = [f"-march={arch}", "-O3", "-X", "heapsize=16000000", "-s", name.rpartition(".")[2]]
        process = mpy_cross.run(*options, str(path), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        said = process.communicate()[0].strip()
        if process.returncode:
            lines = [source.splitlines()[int(number) - 1].strip() for number in re.findall(r"line ([1-9]\d*)", said)]
            raise HebbfuseError("\n".join([f"mpy-cross refused {name}: {said}", *lines]))
        return path.with_suffix(".mpy").read_bytes()


def _build(sources: Sources, names: list[str], arch: str) -> dict[str, bytes]:
    def make() -> bytes:
        files = {}
        for name in (name for name in names if home_of(name) == name):
            module, path = sources.module(name), name.replace(".", "/")
            if module.entries():
                files[path + ".mpy"] = build_kernel(arch, sources, name)
                continue
            source = join(name, [strip(sources, member, arch in NATIVE_TESTED) for member in members(name)])
            if source or module.is_package:
                files[path + ("/__init__.mpy" if module.is_package else ".mpy")] = compile_source(source, name, arch)
        return marshal.dumps(files)

    return marshal.loads(cached(f"modules {names} {arch} {_compilers()}", sources.files.values(), make))


def _compilers() -> str:
    """Enough to tell one release of mpy-cross or of LLVM from another."""
    binary = Path(mpy_cross.mpy_cross).stat()
    return f"{binary.st_size} {binary.st_mtime} {llvmlite.__version__}"
