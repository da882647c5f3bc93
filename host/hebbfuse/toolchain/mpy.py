"""Reading the machine code out of a `.mpy` file of format 6 (MicroPython's py/persistentcode.c)."""

import io
from typing import NamedTuple

_VERSION = 6
_VIPER = 2
_BUILT_IN = {149: "step"}  # names that every MicroPython has are stored by number


class Machine(NamedTuple):
    """A module's viper functions, and the table of names by which they call each other."""

    functions: dict[str, bytes]
    names: list[str]


def read_mpy(data: bytes) -> Machine:
    """Parse a module that holds only viper functions, then integer constants. The kernel is built so."""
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
    names = [_BUILT_IN.get(code >> 1, "") if (code := number()) & 1 else text(code >> 1) for _ in range(name_count)]
    for _ in range(constant_count):
        if number():  # not the table of runtime helpers, so an integer too large for the bytecode
            stream.read(number())
    stream.read(number() >> 3)  # the module's own bytecode
    functions = []
    for _ in range(number()):
        header = number()
        if header & 7 != _VIPER:
            raise ValueError("the module holds more than plain viper functions")
        functions.append(stream.read(header >> 3))
        number()  # scope flags
    return Machine(dict(zip(names[2:], functions, strict=False)), names)  # after those of the file and the module
