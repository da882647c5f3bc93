"""Tightened machine code does what viper's did. test_agreement.py also runs it, on generated kernels."""

import subprocess

import numpy as np
import pytest

from hebbfuse.model.image import blank_image
from hebbfuse.toolchain.build import build_kernel, compile_source
from hebbfuse.toolchain.emulator import CORES
from hebbfuse.toolchain.mpy import read_mpy, write_mpy
from hebbfuse.toolchain.native import Sizes, kernel_sizes
from hebbfuse.toolchain.sources import KERNEL
from hebbfuse.toolchain.thumb import tighten
from support.hostile import extreme_image, hostile_records
from support.kernel_runs import Subject

NUMBERS = [0, 1, 7, 8, 255, 256, 257, 510, 511, 513, 4095, 4096, 4097, 32767, 65535, 65536, 0x12345678, 0x7FFFFFFF]
NUMBERS += [0xAB00, 0x3FC00000, 0x00FFFFFF, 1 << 30]
NUMBERS += [-number for number in NUMBERS]
IMAGE = np.zeros(4, np.int32)

RAISING = """
import tiny
from array import array
here = "the caller's globals"
def run():
    try:
        tiny.step(*[array("i", [1, 2, 3, 4])] * 4)
    except NameError:
        print(here)
delattr(tiny, [name for name in dir(tiny) if "twice" in name][0])
run()
"""


@pytest.mark.parametrize("operator", ["+", "*", "&", "|", "^", "<", "=="])
def test_every_kind_of_constant_is_encoded(tiny, operator):
    subject = tiny("\n".join(f"o[{i}] = r[0] {operator} {number}" for i, number in enumerate(NUMBERS)))
    subject.sizes = Sizes(4, 4, 4, len(NUMBERS))
    records = np.array([[value, 0, 0, 0] for value in (*NUMBERS, -(1 << 31), 0x5A5AA5A5)], np.int32)
    for arch in CORES:
        np.testing.assert_array_equal(subject.emulated(arch, IMAGE, records).outputs, subject.on_host(IMAGE, records))


@pytest.mark.parametrize("length", [8, 40, 200])
def test_near_and_far_jumps_and_words(tiny, length):
    subject = tiny(f"""
        for turn in range(r[0]):
            if r[1] & turn:
                for i in unrolled({length}):
                    s[37 * i % 1100] = s[53 * i % 1100] + i + turn & 65535
                    o[i & 3] ^= s[37 * i % 1100]
            else:
                s[1099] = 1 << 14
    """)
    subject.sizes = Sizes(1100, 4, 4, 4)
    assert subject.agreed_outputs(IMAGE, np.array([[0, 1, 0, 0], [4, 1, 0, 0], [5, 6, 0, 0]], np.int32)).any()


@pytest.mark.parametrize("arch", CORES)
def test_an_exception_restores_the_caller_s_globals(tiny, arch, micropython, tmp_path):
    """The handler reads values from the function's start, which many later ones must leave alone."""
    names = [f"x{i}" for i in range(12)]
    body = [f"{name} = r[{i & 3}] * {i + 3} + s[0]\ns[0] = {name}" for i, name in enumerate(names)]
    body += ["s[1] = twice(r[0])", f"o[0] = {' ^ '.join(names)}"]
    subject = tiny("\n".join(body), "@viper\ndef twice(x: int) -> int:\n    return 2 * x")
    (tmp_path / "board").mkdir()
    (tmp_path / "board/tiny.mpy").write_bytes(build_kernel(arch, subject.sources, "tiny"))
    done = subprocess.run([*micropython, "-c", RAISING], cwd=tmp_path / "board", capture_output=True, text=True)
    assert done.stdout == "the caller's globals\n", done.stderr


def test_code_that_is_not_understood_is_kept():
    mpy = compile_source("@micropython.viper\ndef step(s: ptr32):\n x = [s[0]]", "tiny", "armv6m")
    machine = read_mpy(mpy)
    assert tighten(machine.functions["step"], "armv6m").code == machine.functions["step"]
    assert write_mpy(machine) == mpy


@pytest.mark.parametrize("arch", CORES)
def test_the_kernel_is_tightened(arch):
    assert len(build_kernel(arch)) < 22_000


@pytest.mark.full
@pytest.mark.parametrize("arch", CORES)
@pytest.mark.parametrize("seed", range(4))
def test_the_cores_agree_with_the_host_on_hostile_input(arch, seed):
    rng, subject = np.random.default_rng(seed), Subject(KERNEL, kernel_sizes())
    image, records = extreme_image(rng) if seed & 1 else blank_image(), hostile_records(rng, 2500)
    np.testing.assert_array_equal(subject.emulated(arch, image, records).outputs, subject.on_host(image, records))
