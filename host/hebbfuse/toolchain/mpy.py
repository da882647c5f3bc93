"""Reading and replacing the machine code in a `.mpy` file of format 6 (MicroPython's py/persistentcode.c)."""

import io
from typing import NamedTuple

_VERSION = 6
_VIPER = 2
_BUILT_IN = {149: "step"}  # names that every MicroPython has are stored by number


class Machine(NamedTuple):
    """A module's viper functions, and the table of names by which they call each other."""

    functions: dict[str, bytes]
    names: list[str]
    head: bytes  # the file up to its first function
    flags: list[bytes]  # what follows each function


def read_mpy(data: bytes) -> Machine:
    """Parse a module that holds only viper functions, then integer constants. The kernel is one."""
    stream = io.BytesIO(data)

    def number() -> int:
        value, more = 0, True
        while more:
            byte = stream.read(1)[0]
            value, more = value << 7 | byte & 0x7F, byte > 0x7F
        return value

    def text(length: int) -> str:
        return stream.read(length + 1)[:-1].decode()

    if stream.read(4)[:2] != bytes([ord("M"), _VERSION]):
        raise ValueError(f"not a .mpy file of format {_VERSION}")
    name_count, constant_count = number(), number()
    codes = (number() for _ in range(name_count))
    names = [_BUILT_IN.get(code >> 1, f"#{code >> 1}") if code & 1 else text(code >> 1) for code in codes]
    for _ in range(constant_count):
        if number():  # not the table of runtime helpers, so an integer too large for the bytecode
            stream.read(number())
    stream.read(number() >> 3)  # the module's own bytecode
    count, functions, flags = number(), [], []
    head = data[: stream.tell()]
    for _ in range(count):
        header = number()
        if header & 7 != _VIPER:
            raise ValueError("the module holds more than plain viper functions")
        functions.append(stream.read(header >> 3))
        flags.append(_number(number()))
    own_names = names[2:]  # after those of the file and the module
    return Machine(dict(zip(own_names, functions, strict=False)), names, head, flags)


def write_mpy(machine: Machine) -> bytes:
    """The file of a module that `read_mpy` parsed, whose functions may have changed."""
    pairs = zip(machine.functions.values(), machine.flags, strict=True)
    return machine.head + b"".join(_number(len(code) << 3 | _VIPER) + code + flags for code, flags in pairs)


def _number(value: int, more: int = 0) -> bytes:
    return (_number(value >> 7, 0x80) if value >> 7 else b"") + bytes([value & 0x7F | more])
