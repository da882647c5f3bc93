"""CPython stand-ins for MicroPython's viper, so that firmware source also runs as plain Python.

The build step removes every import of this module; it never reaches a board. See docs/kernel-dialect.md.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


class _Pointer:
    """A view of a buffer whose stores keep only the low bits, as on the board."""

    _word: ClassVar[Any]
    __getitem__: ClassVar[Callable[[Any, int], int]]
    __setitem__: ClassVar[Callable[[Any, int, int], None]]

    def __new__(cls, buffer: Any) -> Any:
        view = memoryview(buffer)
        words = cls._word * (view.nbytes // ctypes.sizeof(cls._word))
        return words.from_buffer_copy(view) if view.readonly else words.from_buffer(view)


class ptr8(_Pointer):
    """Unsigned bytes."""

    _word = ctypes.c_uint8


class ptr16(_Pointer):
    """Unsigned 16-bit words."""

    _word = ctypes.c_uint16


class ptr32(_Pointer):
    """Signed 32-bit words."""

    _word = ctypes.c_int32


class uint(int):
    """A 32-bit word read as unsigned, so that `>>` shifts zeros in."""

    def __new__(cls, value: int) -> Any:
        return value & 0xFFFFFFFF


_CASTS: dict[str, Callable[[Any], Any]] = {cast.__name__: cast for cast in (ptr8, ptr16, ptr32, uint)}


def viper(function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile to machine code on the board. Callers pass buffers where the function asks for pointers."""
    kinds = (getattr(kind, "__name__", kind) for kind in map(function.__annotations__.get, _arguments(function)))
    casts = [_CASTS.get(str(kind)) for kind in kinds]

    @functools.wraps(function)
    def call(*values: Any) -> Result:
        return function(*[cast(value) if cast else value for cast, value in zip(casts, values, strict=True)])

    return call


def inline(function: Function) -> Function:
    """Copy the body into each caller at build time."""
    return function


def outlined(function: Function) -> Function:
    """Above `@inline`: keep one copy, to be called, where LLVM compiles for a board and calls are cheap."""
    return function


def outlined_on_m0(function: Function) -> Function:
    """As `outlined`, for the Cortex-M0+ alone, whose few registers and short offsets make copies long."""
    return function


def intrinsic(function: Function) -> Function:
    """Above `@inline`: the other Cortex-M cores and RISC-V run its form in the toolchain's `intrinsics.py`."""
    return function


def native(function: Function) -> Function:
    """On Arm, compile with MicroPython's native emitter. Bytecode takes a frame of over 11 words from the heap."""
    return function


def unrolled(*bounds: int) -> range:
    """A `range` with constant bounds, whose loop the build step writes out."""
    return range(*bounds)


def unrolled_to(count: int, most: int | None = None) -> range:
    """`range(count)`, written out on all cores but the Cortex-M0+. A count that varies needs its constant `most`."""
    assert most is None or count <= most
    return range(count)


class Fields:
    """Hands out consecutive offsets in an array of words, at build time."""

    def __init__(self) -> None:
        self.size = 0

    def take(self, words: int = 1) -> int:
        """The offset of a new field of so many words."""
        self.size += words
        return self.size - words


def _arguments(function: Callable[..., Any]) -> tuple[str, ...]:
    return function.__code__.co_varnames[: function.__code__.co_argcount]
