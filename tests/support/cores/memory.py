"""A board's address space, which knows for each byte whether machine code may touch it."""

import struct

import numpy as np

from hebbfuse.toolchain.runtime import HELPERS

READ, WRITE, EXECUTE = 1, 2, 4
WORD_MASK = 0xFFFFFFFF

# Code and constant tables, then the stack, then the buffers of Python objects. An ESP32-S3 has its RAM about here.
START = 0x3FC00000
STACK = START + 0x80000
BUFFERS = STACK + 0x2000
END = BUFFERS + 0x20000

# A core stops when it reaches a stub. There is one for each helper, and one to which every call returns.
STUB_BYTES = 4
RETURN = START + STUB_BYTES * HELPERS
STUBS_END = RETURN + STUB_BYTES

_GAP_BYTES = 64  # forbidden, between neighbours


class Fault(AssertionError):
    """Machine code did what would crash a board, or corrupt or use its heap."""


def signed(word):
    return word - (word >> 31 << 32)


class Memory:
    """`data` and `rights` have an item for each byte from START to END."""

    def __init__(self):
        self.data, self.rights = np.full(END - START, 0xA5, np.uint8), np.zeros(END - START, np.uint8)
        self._data, self._rights = memoryview(self.data), memoryview(self.rights)  # quicker, for a few bytes
        self.rights[STACK - START : BUFFERS - START] = READ | WRITE
        self._placed_end, self._lent_end = STUBS_END, BUFFERS
        self._lent = {}  # by the owner's id: its bytes, and where their copy is

    def access(self, address, size, right):
        """A view of so many bytes, if the first and the last have the right."""
        at = address - START
        if not (START <= address <= END - size and self._rights[at] & self._rights[at + size - 1] & right):
            raise Fault(f"access out of range at {address:#x}")
        return self._data[at : at + size]

    def read_words(self, address, count):
        return struct.unpack(f"<{count}I", self.access(address, 4 * count, READ)) if count else ()

    def write_words(self, address, words):
        if words:
            self.access(address, 4 * len(words), WRITE)[:] = struct.pack(f"<{len(words)}I", *words)

    def place(self, data, rights=READ):
        """The address of something constant."""
        address, self._placed_end = self._reserve(self._placed_end, len(data), rights, STACK)
        self._data[address - START : address - START + len(data)] = data
        return address

    def place_words(self, words):
        return self.place(struct.pack(f"<{len(words)}I", *words))

    def lend(self, buffer):
        """The address of a copy of a buffer, until `take_back`. Views of one object overlap here as they do there."""
        owner = buffer.obj if isinstance(buffer, memoryview) else buffer
        if id(owner) not in self._lent:
            view = memoryview(owner).cast("B")
            rights = READ if view.readonly else READ | WRITE
            address, self._lent_end = self._reserve(self._lent_end, len(view), rights, END)
            copy = self._data[address - START : address - START + len(view)]
            copy[:] = view
            self._lent[id(owner)] = view, copy, address
        view, _, address = self._lent[id(owner)]
        return address if buffer is owner else address + _host_address(buffer) - _host_address(view)

    def copy_in(self):
        """Show machine code what Python wrote to the lent buffers."""
        for view, copy, _ in self._lent.values():
            copy[:] = view

    def copy_out(self):
        """Show Python what machine code wrote to them."""
        for view, copy, _ in self._lent.values():
            if not view.readonly:
                view[:] = copy

    def take_back(self):
        self.rights[BUFFERS - START : self._lent_end - START] = 0
        self._lent, self._lent_end = {}, BUFFERS

    def _reserve(self, after, size, rights, limit):
        address = after + _GAP_BYTES + -after % 4
        assert address + size <= limit, "the emulated memory is full"
        self.rights[address - START : address - START + size] = rights
        return address, address + size


def _host_address(buffer):
    return np.frombuffer(buffer, np.uint8).ctypes.data
