"""Modules built one to one, the cache, and the host kernel's interface."""

import subprocess
import textwrap

import numpy as np
import pytest

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.toolchain.build import build_modules
from hebbfuse.toolchain.cache import cached
from hebbfuse.toolchain.native import NativeKernel
from hebbfuse.toolchain.sources import Sources, package_files
from hebbfuse.toolchain.stripping import strip

PACKAGE = {
    "__init__": "",
    "limits": """
        from hebbfuse_firmware.viper import inline
        LOW, HIGH = -4, 1 << 4
        @inline
        def clamp(x):
            if x < LOW:
                return LOW
            return min(x, HIGH)
    """,
    "main": '''
        """A docstring."""
        from __future__ import annotations
        from typing import TYPE_CHECKING, cast
        from hebbfuse_firmware.viper import ptr8, viper
        from hebbfuse_protocol import record
        from .limits import HIGH, LOW, clamp
        if TYPE_CHECKING:
            from pathlib import Path
        __all__ = ["KEPT"]
        KEPT = record.ACCEL + HIGH
        NAMES = ("a", "b")
        @viper
        def twice(record: int) -> int:
            return 2 * record
        @viper
        def total(data: ptr8, count: int) -> int:
            result: int = 0
            for i in range(count):
                result += twice(clamp(data[i] - 8)) + abs(LOW)
            return result
        class Box:
            size: int
            def __init__(self, value: int, step: int = HIGH) -> None:
                """Another."""
                self.value = cast(int, clamp(value)) + step
                self.items = [LOW**2 + n for n in range(2)]
                try:
                    self.names = {NAMES[0]: clamp(value * 2), "b": f"{value:3d}"}
                except KeyError:
                    pass
        box = Box(-9)
        print(total(bytes([0, 9, 200]), 3), box.value, box.items, sorted(box.names.items()), KEPT)
    ''',
}


NAMED = """
class Table:
    size = 3
class Shared(Table):
    pass
class Asked(Table):
    pass
value = 10
def _private(unasked, by_keyword):
    return [unasked + value for _ in range(1)][0] + by_keyword
def public(opening):
    return _private(opening, by_keyword=7) + Table.size + globals()["Asked"].size
"""


@pytest.fixture
def package(tmp_path, private_cache):
    (tmp_path / "extra").mkdir()
    for name, text in PACKAGE.items():
        (tmp_path / "extra" / f"{name}.py").write_text(textwrap.dedent(text))
    return tmp_path / "extra"


def test_stripping_leaves_only_what_the_board_needs(package):
    source = strip(Sources(dict(package_files([package]))), "extra.main")
    assert "KEPT = 20" in source
    assert not [word for word in ("import", "docstring", "Another", "HIGH", "clamp(", "cast", "size") if word in source]


@pytest.mark.parametrize("internal", [False, True])
def test_only_names_that_nothing_asks_for_are_replaced(package, monkeypatch, internal):
    (package / "main.py").write_text(NAMED)
    (package / "limits.py").write_text("from .main import Shared")
    monkeypatch.setattr("hebbfuse.toolchain.renaming.INTERNAL", {"extra.main"} if internal else set())
    source, built = strip(Sources(dict(package_files([package]))), "extra.main"), {}
    exec(source, built)
    assert built["public"](2) == 25
    assert "unasked" not in source and "by_keyword" in source and {"Shared", "Asked"} <= set(built)
    assert ("opening" not in source, "Table" not in source) == (internal, internal)


def test_no_new_name_takes_a_keyword_that_a_function_passes_on(package):
    (package / "main.py").write_text("def _pin(number, **options):\n return number, options\npin = _pin(5, value=1)")
    built = {}
    exec(strip(Sources(dict(package_files([package]))), "extra.main"), built)
    assert built["pin"] == (5, {"value": 1})


def test_built_modules_run_on_micropython(package, micropython, tmp_path):
    files = build_modules([package], "armv6m")
    assert set(files) == {"extra/__init__.mpy", "extra/main.mpy"}
    (tmp_path / "board/extra").mkdir(parents=True)
    for path, data in files.items():
        (tmp_path / "board" / path).write_bytes(data)
    done = subprocess.run([*micropython, "-c", "import extra.main"], cwd=tmp_path / "board", capture_output=True)
    assert done.stdout == b"38 12 [16, 17] [('a', -4), ('b', ' -9')] 20\n"


@pytest.mark.parametrize(
    ("source", "arch", "message"),
    [
        ("x = {**{}}", "armv6m", "mpy-cross refused extra.main"),
        ("from typing import Any\nx = Any", "armv6m", "a board has no typing.Any"),
        ("from .limits import clamp\nx = [clamp(n) for n in y]", "armv6m", "only from a function's own statements"),
        ("@viper\ndef f(p: ptr32):\n p[16 * 16] = 0", "xtensawin", "miscompiles the constant index 256"),
        ("x = 1", "x64", "does not run on"),
    ],
)
def test_bad_modules_are_refused(package, source, arch, message):
    (package / "main.py").write_text(source)
    with pytest.raises(HebbfuseError, match=message):
        build_modules([package], arch)


def test_cache_follows_its_inputs_and_survives_damage(tmp_path, private_cache):
    source = tmp_path / "source"
    source.write_text("1")
    assert [cached("a", [source], made.encode) for made in ("first", "again")] == [b"first", b"first"]
    (entry,) = (private_cache / "build").iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cached("a", [source], b"mended".lower) == b"mended"
    source.write_text("2")
    assert cached("a", [source], b"changed".lower) == b"changed"


def test_cache_that_cannot_be_written_is_no_error(private_cache):
    private_cache.write_text("a file in the way")
    assert cached("a", [], b"made".lower) == b"made"


def test_batches_continue_from_the_state(tiny):
    subject = tiny("s[0] += r[1]\no[0] = s[0]\nif r[1] == 1:\n    o[1] = 9")
    kernel = NativeKernel(subject.sources, "tiny", subject.sizes)
    state, image, output = np.zeros((3, 4), np.int32)
    records, outputs = np.arange(16, dtype=np.int32).reshape(4, 4), np.zeros((4, 2), np.int32)
    for part in (slice(0, 1), slice(1, 1), slice(1, 4)):
        kernel.run(state, image, records[part], outputs[part], output=output)
    assert outputs.tolist() == [[1, 9], [6, 9], [15, 9], [28, 9]]
    kernel.step(state, image, records[1], output)
    assert output[0] == 33
    for bad in (records.astype(np.int64), records[:, :3], records[::-1]):
        with pytest.raises(ValueError, match="expected"):
            kernel.run(state, image, bad, outputs)
    with pytest.raises(ValueError, match="at least 4 words"):
        kernel.run(state[:3], image, records, outputs)
