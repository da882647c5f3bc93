"""Building the firmware into the `.mpy` files of one architecture."""

import ast
import marshal
import re
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import mpy_cross

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.toolchain.cache import cached
from hebbfuse.toolchain.emitting import emit
from hebbfuse.toolchain.flattening import flatten
from hebbfuse.toolchain.mpy import read_mpy, write_mpy
from hebbfuse.toolchain.optimising import optimise
from hebbfuse.toolchain.sources import KERNEL, Sources, package_files
from hebbfuse.toolchain.stripping import strip
from hebbfuse.toolchain.thumb import tighten

ARCHITECTURES = ("armv6m", "armv7m", "armv7em", "armv7emsp", "armv7emdp", "xtensawin", "rv32imc")


def build_firmware(arch: str) -> dict[str, bytes]:
    """The firmware and protocol packages, by their paths on a board, such as "hebbfuse_firmware/kernel.mpy"."""
    sources = Sources()
    files = _build(sources, [name for name in sources.files if not (name + ".").startswith(KERNEL + ".")], arch)
    if KERNEL in sources.files:
        files[KERNEL.replace(".", "/") + ".mpy"] = build_kernel(arch)
    return files


def build_modules(paths: Iterable[Path], arch: str) -> dict[str, bytes]:
    """Build further files or package folders as the firmware is built. They may import it and its constants."""
    extra = dict(package_files(paths))
    return _build(Sources(extra), list(extra), arch)


def build_kernel(arch: str, sources: Sources | None = None, name: str = KERNEL) -> bytes:
    """The kernel package, flattened and optimised, as one module."""
    sources = sources or Sources()
    return cached(
        f"kernel {name} {arch} {_compiler()}",
        sources.files.values(),
        lambda: _tightened(compile_source(emit(optimise(flatten(sources, name), arch)), name, arch), arch),
    )


def compile_module(source: str, name: str, arch: str) -> bytes:
    """Compile a stripped module, and tighten it if it holds only viper functions."""
    mpy, nodes = compile_source(source, name, arch), ast.parse(source).body
    marks = [list(map(ast.unparse, node.decorator_list)) if isinstance(node, ast.FunctionDef) else [] for node in nodes]
    return _tightened(mpy, arch) if marks and all(mark == ["micropython.viper"] for mark in marks) else mpy


def _tightened(mpy: bytes, arch: str) -> bytes:
    if not arch.startswith("arm"):
        return mpy
    machine = read_mpy(mpy)
    functions = {function: tighten(code, arch).code for function, code in machine.functions.items()}
    return write_mpy(machine._replace(functions=functions))


def compile_source(source: str, name: str, arch: str) -> bytes:
    """Run mpy-cross on the source of the module `name`."""
    if arch not in ARCHITECTURES:
        raise HebbfuseError(f'the firmware does not run on "{arch}"; it needs one of {", ".join(ARCHITECTURES)}')
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.py")
        path.write_text(source, encoding="utf-8")
        options = [f"-march={arch}", "-X", "heapsize=16000000", "-s", name.rpartition(".")[2] + ".py"]
        process = mpy_cross.run(*options, str(path), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        said = process.communicate()[0].strip()
        if process.returncode:
            lines = [source.splitlines()[int(number) - 1].strip() for number in re.findall(r"line ([1-9]\d*)", said)]
            raise HebbfuseError("\n".join([f"mpy-cross refused {name}: {said}", *lines]))
        return path.with_suffix(".mpy").read_bytes()


def _build(sources: Sources, names: list[str], arch: str) -> dict[str, bytes]:
    def make() -> bytes:
        files = {}
        for name in names:
            is_package = sources.module(name).is_package
            if (source := strip(sources, name)) or is_package:
                files[name.replace(".", "/") + "/__init__" * is_package + ".mpy"] = compile_module(source, name, arch)
        return marshal.dumps(files)

    return marshal.loads(cached(f"modules {names} {arch} {_compiler()}", sources.files.values(), make))


def _compiler() -> str:
    """Enough to tell one release of mpy-cross from another."""
    binary = Path(mpy_cross.mpy_cross).stat()
    return f"{binary.st_size} {binary.st_mtime}"
