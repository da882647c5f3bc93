"""One source gives the same words as Python, on the host, on emulated cores and on 32-bit MicroPython."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

from hebbfuse.model import Model
from hebbfuse.toolchain.build import build_firmware
from hebbfuse.toolchain.emulator import CORES
from hebbfuse.toolchain.native import Sizes, kernel_sizes
from hebbfuse.toolchain.sources import KERNEL, BuildError
from hebbfuse_protocol import record
from support import sample_kernel
from support.cores.unicorn_cores import ARM_MODELS
from support.kernel_runs import INSTRUCTION_SETS, Subject
from support.random_kernels import SIZES, random_kernel


def noise(seed, sizes, samples):
    rng = np.random.default_rng(seed)
    return (rng.integers(-32768, 32768, shape, np.int32) for shape in (sizes.image, (samples, sizes.record)))


def generated(seed, folder):
    (folder / "generated.py").write_text(random_kernel(seed))
    return Subject("generated", SIZES, folder / "generated.py"), *noise(seed, SIZES, 12)


def sample():
    sizes = Sizes(sample_kernel.STATE_WORDS, sample_kernel.IMAGE_WORDS, 13, 7)
    return Subject("sample_kernel", sizes, Path(sample_kernel.__file__)), *noise(0, sizes, 100)


def estimator():
    """Rest, a sway, then full-scale noise."""
    _, records = noise(1, kernel_sizes(), 900)
    calm = np.sin(np.arange(700)[:, None] / [40, 55, 70]) * (np.arange(700)[:, None] > 300)
    records[:, record.DT_US], records[:, record.FRESH] = 5000, np.arange(900) % 2
    records[:700, record.GYRO : record.MAG + 3] >>= 13
    for first, rest, sway in (
        (record.GYRO, 0, 600),
        (record.ACCEL, (0, 0, 2048), 400),
        (record.MAG, (0, 400, -800), 150),
    ):
        records[:700, first : first + 3] += (sway * calm + rest).astype(np.int32)
    return Subject(KERNEL, kernel_sizes()), Model.blank().image, records


@pytest.mark.parametrize("seed", [*range(7), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(7, 80))])
def test_generated_kernels_agree(seed, tmp_path, private_cache):
    subject, image, records = generated(seed, tmp_path)
    architectures = list(INSTRUCTION_SETS if seed < 40 else CORES)  # compiling takes most of the time
    try:
        subject.agreed_outputs(image, records, architectures)
    except BuildError as error:  # a few of them divide by a varying power of two; see test_board_code.py
        assert "rv32imc needs a linker, for a table of constants" in str(error)
        architectures.remove("rv32imc")
        subject.agreed_outputs(image, records, architectures)


@pytest.mark.parametrize("case", [sample, estimator])
def test_kernels_agree(case):
    subject, image, records = case()
    assert len(np.unique(subject.agreed_outputs(image, records), axis=0)) > len(records) / 2


@pytest.mark.parametrize(("case", "arch"), [*product([estimator], ARM_MODELS), *product([sample, 4, 6], CORES)])
def test_micropython_agrees_and_allocates_nothing(case, arch, micropython, tmp_path):
    subject, image, records = case() if callable(case) else generated(case, tmp_path)
    outputs = subject.on_micropython(micropython, tmp_path, arch, image, records)
    np.testing.assert_array_equal(outputs, subject.on_host(image, records))


@pytest.mark.parametrize(("arch", "code"), [("armv6m", 4), ("armv7emsp", 7), ("xtensawin", 10), ("rv32imc", 11)])
def test_firmware_builds_for_every_architecture(arch, code):
    files = build_firmware(arch)
    assert files["hebbfuse_firmware/kernel.mpy"][:3] == bytes([ord("M"), 6, code << 2 | 3])
    assert "hebbfuse_firmware/estimator.mpy" in files
    assert not any("viper" in path or "kernel/" in path for path in files)
