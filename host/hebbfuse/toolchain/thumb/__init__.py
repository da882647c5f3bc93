"""Tightening the Cortex-M code that viper emits, which is about half copies, padding and needless trips to the stack.

A function is read into a graph in which registers and stack words are plain variables. It is simplified, given all
eight low registers, and written out again. Its arithmetic, its memory accesses and its calls to MicroPython stay.
"""

from hebbfuse.toolchain.thumb.colouring import colour
from hebbfuse.toolchain.thumb.decoding import UnknownCode, decode
from hebbfuse.toolchain.thumb.encoding import Encoded, encode
from hebbfuse.toolchain.thumb.reducing import reduce


def tighten(code: bytes, arch: str) -> Encoded:
    """A viper function that does the same in less. Code that is not wholly understood is left as it is."""
    try:
        function = decode(code, wide=arch != "armv6m")
    except UnknownCode:
        return Encoded(code, {at: at for at in range(0, len(code), 2)})
    reduce(function)
    colour(function)
    return encode(function)
