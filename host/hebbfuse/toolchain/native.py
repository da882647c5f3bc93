"""The kernel compiled for this computer, with the board's 32-bit arithmetic."""

import ctypes
import functools
from collections.abc import Callable
from typing import NamedTuple

import llvmlite.binding as llvm
import numpy as np

from hebbfuse.core.arrays import Words
from hebbfuse.toolchain.jit import Jit
from hebbfuse.toolchain.sources import KERNEL, Sources

_BUFFERS = [ctypes.c_void_p, *[ctypes.c_void_p, ctypes.c_int32] * 4]  # the fault words, then s, t, r and o
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, *_BUFFERS)
_BATCH = ctypes.CFUNCTYPE(ctypes.c_int64, *_BUFFERS, *[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 2, ctypes.c_int32)


class KernelFault(ArithmeticError):
    """The checked kernel did something whose result on a board is wrong, undefined or allocated."""


class Sizes(NamedTuple):
    """The words in each of a kernel's four arrays."""

    state: int
    image: int
    record: int
    output: int


def kernel_sizes() -> Sizes:
    """The sizes for the firmware's own kernel."""
    from hebbfuse_firmware.kernel import STATE_WORDS
    from hebbfuse_protocol.image import IMAGE_WORDS
    from hebbfuse_protocol.output import OUTPUT_WORDS
    from hebbfuse_protocol.record import RECORD_WORDS

    return Sizes(STATE_WORDS, IMAGE_WORDS, RECORD_WORDS, OUTPUT_WORDS)


@functools.cache
def load_kernel(checked: bool = False) -> "NativeKernel":
    """The firmware's kernel. If `checked`, an overflow or a bad division, shift or index raises `KernelFault`."""
    return NativeKernel(Sources(), KERNEL, kernel_sizes(), checked)


class NativeKernel:
    """A compiled kernel. Arrays are C-contiguous int32, and do not overlap. Calls release the interpreter's lock."""

    def __init__(self, sources: Sources, name: str, sizes: Sizes, checked: bool = False) -> None:
        self.sizes = sizes
        self._jit = Jit(name, sources.files.values(), functools.partial(_compile, sources, name, checked), not checked)
        self.entries = self._jit.address("kernel_step"), self._jit.address("kernel_refresh")
        self._step, self._refresh = map(_ENTRY, self.entries)
        self._batch = _BATCH(self._jit.address("batch"))

    def step(self, state: Words, image: Words, record: Words, output: Words) -> None:
        """Consume one record."""
        self._call(self._step, (state, image, record, output))

    def refresh(self, state: Words, image: Words, record: Words, output: Words) -> None:
        """Fill the outputs that are written on request."""
        self._call(self._refresh, (state, image, record, output))

    def run(
        self,
        state: Words,
        image: Words,
        records: Words,
        outputs: Words,
        refresh: bool = False,
        output: Words | None = None,
    ) -> None:
        """Step through `records`, continuing from `state`. Each row of `outputs` takes a sample's first output words.

        `output` is the kernel's own output array; pass it to keep, across calls, words that a step does not rewrite.
        """
        count, sizes = len(records), self.sizes
        kept = outputs.shape[-1]
        if records.shape != (count, sizes.record) or outputs.shape != (count, kept) or not 0 < kept <= sizes.output:
            raise ValueError(f"expected records (n, {sizes.record}) and outputs (n, 1 to {sizes.output})")
        if not outputs.flags.writeable:
            raise ValueError("the outputs are read-only")
        output = np.zeros(sizes.output, np.int32) if output is None else output
        arrays = state, image, np.zeros(sizes.record, np.int32), output
        self._call(self._batch, arrays, _address(records, 0), _address(outputs, 0), kept, count, refresh)

    def _call(self, function: Callable[..., int], arrays: tuple[Words, ...], *more: int) -> None:
        fault = (ctypes.c_int32 * 2)()
        buffers = [n for array, size in zip(arrays, self.sizes, strict=True) for n in (_address(array, size), size)]
        sample = function(fault, *buffers, *more)
        if fault[0]:
            raise KernelFault(f"sample {sample}: " * bool(more) + self._jit.facts[fault[0] - 1].format(fault[1]))


def _address(array: Words, least_words: int) -> int:
    array = np.asarray(array)
    if array.dtype != np.int32 or not array.flags.c_contiguous or array.size < least_words:
        raise ValueError(f"expected a contiguous int32 array of at least {least_words} words")
    return array.ctypes.data


def _compile(sources: Sources, name: str, checked: bool, machine: llvm.TargetMachine) -> tuple[bytes, list[str]]:
    from hebbfuse.toolchain.flattening import flatten  # a warm start needs neither
    from hebbfuse.toolchain.host_code import compile_for_host

    return compile_for_host(flatten(sources, name), checked, machine)
