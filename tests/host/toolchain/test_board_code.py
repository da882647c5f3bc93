"""Machine code for the boards, at the edges of what their instructions reach. test_agreement.py runs whole kernels."""

import runpy
import subprocess

import numpy as np
import pytest

from hebbfuse.model.image import blank_image
from hebbfuse.toolchain.board_code import TARGETS
from hebbfuse.toolchain.build import ARCHITECTURES, build_kernel, build_modules, compile_source
from hebbfuse.toolchain.emulator import CORES
from hebbfuse.toolchain.mpy import read_mpy, write_mpy
from hebbfuse.toolchain.native import Sizes, kernel_sizes
from hebbfuse.toolchain.sources import KERNEL, BuildError
from hebbfuse.toolchain.viper.emitting import FAR_INDEX
from support.cores.runtime import Runtime
from support.hostile import extreme_image, hostile_records
from support.kernel_runs import INSTRUCTION_SETS, Subject

NUMBERS = [0, 1, 7, 8, 255, 256, 257, 510, 511, 513, 4095, 4096, 4097, 32767, 65535, 65536, 0x12345678, 0x7FFFFFFF]
NUMBERS += [0xAB00, 0x3FC00000, 0x00FFFFFF, 1 << 30]
NUMBERS += [-number for number in NUMBERS]
FAR_WORDS = (255, 256, 257, 511, 512, 513, 1023, 1024, 2100)
IMAGE = np.zeros(4, np.int32)

MISUSE = """
import tiny
from array import array
words = array("i", [1, 2, 3, 4])
for arguments, keywords in (([words] * 3, {}), ([words] * 5, {}), ([words] * 4, {"s": 1}), ([words] * 3 + [None], {})):
    try:
        tiny.step(*arguments, **keywords)
    except TypeError:
        print("refused")
print(tiny.step(*[array("i", words) for _ in range(3)], words), words[0])
"""


@pytest.mark.parametrize("operator", ["+", "*", "&", "|", "^", "<", "=="])
def test_every_kind_of_constant_is_encoded(tiny, operator):
    subject = tiny("\n".join(f"o[{i}] = r[0] {operator} {number}" for i, number in enumerate(NUMBERS)))
    subject.sizes = Sizes(4, 4, 4, len(NUMBERS))
    records = np.array([[value, 0, 0, 0] for value in (*NUMBERS, -(1 << 31), 0x5A5AA5A5)], np.int32)
    expected = subject.on_host(IMAGE, records)
    for arch in INSTRUCTION_SETS:
        np.testing.assert_array_equal(subject.on_core(arch, IMAGE, records), expected, arch)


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


@pytest.fixture(params=["o[{n}] = t[{far}] - r[{far}]", "o[{far}] = s[{far}] = r[{n}]"], ids=["loads", "stores"])
def far_words(tiny, request):
    """A kernel with constant indexes on both sides of each instruction's reach, an image and records.

    On Xtensa, mpy-cross's far load loses a pointer that it keeps on the stack, as it does `r`. Its far store overwrites
    the register in which the next call finds its function's name.
    """
    lines = [request.param.format(n=n, far=far) for n, far in enumerate(FAR_WORDS)]
    subject = tiny("\n".join([*lines, "s[0] = same(r[0])"]), "@viper\ndef same(x: int) -> int:\n    return x")
    subject.sizes = Sizes(*[FAR_WORDS[-1] + 1] * 4)
    words = np.arange(subject.sizes.image, dtype=np.int32)
    return subject, 7 * words, np.array([words + 1])


def test_far_constant_indexes(far_words):
    subject, image, records = far_words
    subject.agreed_outputs(image, records)


def test_far_constant_indexes_go_wrong_on_xtensa_without_the_workaround(far_words, monkeypatch):
    subject, image, records = far_words
    monkeypatch.setattr("hebbfuse.toolchain.viper.emitting.FAR_INDEX", 1 << 20)
    with pytest.raises(AssertionError, match="on xtensawin"):
        subject.agreed_outputs(image, records)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_mpy_cross_reaches_every_constant_index_that_other_modules_may_use(arch, tmp_path, private_cache):
    indexes = (0, 1, 15, 16, 31, 32, 63, 64, 127, 128, FAR_INDEX - 1)
    source = "from hebbfuse_firmware.viper import ptr8, ptr16, ptr32, viper\n"
    for kind in ("ptr8", "ptr16", "ptr32"):
        source += f"@viper\ndef mix_{kind}(p: {kind}, q: {kind}, x: int):\n"
        source += "".join(f" p[{i}] = q[{i}] ^ p[{i}] >> 1\n q[{i}] = x\n" for i in indexes)
    (tmp_path / "near.py").write_text(source)
    built = Runtime(arch).load(build_modules([tmp_path / "near.py"], arch)["near.mpy"])
    plain = runpy.run_path(tmp_path / "near.py")
    for name in ("mix_ptr8", "mix_ptr16", "mix_ptr32"):
        there = np.random.default_rng(0).integers(0, 256, (2, 4 * FAR_INDEX), np.uint8)
        here = there.copy()
        built[name](*there, -12345)
        plain[name](*here, -12345)
        np.testing.assert_array_equal(there, here, name)


@pytest.mark.parametrize("arch", CORES)
def test_an_entry_refuses_wrong_arguments_as_viper_does(tiny, arch, micropython, tmp_path):
    (tmp_path / "board").mkdir()
    (tmp_path / "board/tiny.mpy").write_bytes(build_kernel(arch, tiny("o[0] = r[3] * 2").sources, "tiny"))
    done = subprocess.run([*micropython, "-c", MISUSE], cwd=tmp_path / "board", capture_output=True, text=True)
    assert done.stdout == "refused\n" * 4 + "None 8\n", done.stderr


def test_code_that_needs_a_library_is_refused(tiny):
    """LLVM turns this loop into a division, for which the Cortex-M0+ has no instruction."""
    subject = tiny("x = r[0]\nwhile x >= 1000:\n    x -= 1000\no[0] = x")
    with pytest.raises(BuildError, match=r"needs a linker.*__umodsi3"):
        build_kernel("armv6m", subject.sources, "tiny")


def test_code_that_needs_a_table_is_refused(tiny):
    """LLVM turns this division into a shift, and on RV32 looks up how far."""
    subject = tiny("o[0] = r[0] // ((r[1] & 1) + 1)")
    with pytest.raises(BuildError, match="needs a linker, for a table of constants"):
        build_kernel("rv32imc", subject.sources, "tiny")


def test_a_module_is_written_as_it_was_read():
    mpy = compile_source("@micropython.viper\ndef step(s: ptr32):\n s[0] = 1\nSIZE = 4", "tiny", "armv6m")
    assert write_mpy(read_mpy(mpy)) == mpy


@pytest.mark.parametrize("arch", TARGETS)
def test_the_kernel_is_small(arch):
    assert len(build_kernel(arch)) < (25_700 if arch == "rv32imc" else 20_700)


@pytest.mark.full
@pytest.mark.parametrize("arch", CORES)
@pytest.mark.parametrize("seed", range(4))
def test_the_counting_emulator_agrees_with_the_host_on_hostile_input(arch, seed):
    rng, subject = np.random.default_rng(seed), Subject(KERNEL, kernel_sizes())
    image, records = extreme_image(rng) if seed & 1 else blank_image(), hostile_records(rng, 2500)
    np.testing.assert_array_equal(subject.emulated(arch, image, records).outputs, subject.on_host(image, records))
