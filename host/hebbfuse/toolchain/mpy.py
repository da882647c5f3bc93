"""Reading and replacing the machine code in a `.mpy` file of format 6 (MicroPython's py/persistentcode.c)."""

import functools
import io
from typing import NamedTuple

_VERSION = 6
_VIPER = 2


class Native(NamedTuple):
    """A module that holds only viper functions, then small integer constants."""

    head: bytes  # the file up to its first function
    functions: list[bytes]  # in the order of the source
    flags: list[bytes]  # what follows each function


def read_mpy(data: bytes) -> Native:
    """Take such a module apart."""
    stream = io.BytesIO(data)
    number = functools.partial(read_number, stream)
    if stream.read(4)[:2] != bytes([ord("M"), _VERSION]):
        raise ValueError(f"not a .mpy file of format {_VERSION}")
    name_count, constant_count = number(), number()
    for _ in range(name_count):
        if not (code := number()) & 1:  # names that every MicroPython has are stored by number
            stream.read((code >> 1) + 1)
    if constant_count != 1 or number():
        raise ValueError("the module's only constant object must be the table of runtime helpers")
    stream.read(number() >> 3)  # the module's own bytecode
    count, functions, flags = number(), [], []
    head = data[: stream.tell()]
    for _ in range(count):
        header = number()
        if header & 7 != _VIPER:
            raise ValueError("the module holds more than plain viper functions")
        functions.append(stream.read(header >> 3))
        flags.append(_number(number()))
    return Native(head, functions, flags)


def write_mpy(module: Native) -> bytes:
    """The file of a module that `read_mpy` took apart, whose functions may have changed."""
    pairs = zip(module.functions, module.flags, strict=True)
    return module.head + b"".join(_number(len(code) << 3 | _VIPER) + code + flags for code, flags in pairs)


def read_number(stream: io.BytesIO) -> int:
    """An unsigned integer, stored seven bits to a byte with the highest first."""
    value, more = 0, True
    while more:
        byte = stream.read(1)[0]
        value, more = value << 7 | byte & 0x7F, byte > 0x7F
    return value


def _number(value: int, more: int = 0) -> bytes:
    low = bytes([value & 0x7F | more])
    return _number(value >> 7, 0x80) + low if value >> 7 else low
