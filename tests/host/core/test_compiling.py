"""Compiled functions whose cache is damaged, or cannot be written."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
from hebbfuse.core.compiling import cached_jit

@cached_jit()
def add(x):
    return x + 0x12345678

print(hex(add(1)), "cached" if add.stats.cache_hits else "compiled")
"""
CONSTANT = (0x12345678).to_bytes(4, "little")
DAMAGE = {
    "cut index": ("nbi", lambda data: data[: len(data) // 2]),
    "empty index": ("nbi", lambda data: b""),
    "cut code": ("nbc", lambda data: data[: len(data) // 2]),
    "zeroed code": ("nbc", lambda data: bytes(len(data))),
    "altered code": ("nbc", lambda data: data.replace(CONSTANT, bytes(4)).replace(b"\x7fELF", b"\x7fELG")),
}


def run(folder, **environment):
    if not (script := folder / "add.py").exists():
        script.write_text(SCRIPT)
    return subprocess.check_output([sys.executable, script], env=os.environ | environment, text=True).strip()


def test_functions_compile_with_no_writable_folder(tmp_path):
    (tmp_path / "__pycache__").touch()  # a file in the way stops even root
    nowhere = dict.fromkeys(("XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "HOME"), str(tmp_path / "add.py" / "cache"))
    assert run(tmp_path, **nowhere) == "0x12345679 compiled"


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_costs_one_compile(damage, tmp_path):
    suffix, spoil = DAMAGE[damage]
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    run(tmp_path, **cache)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(spoil(file.read_bytes()))
    assert [run(tmp_path, **cache) for _ in range(2)] == ["0x12345679 compiled", "0x12345679 cached"]
