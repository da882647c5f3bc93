"""CPython's objects as the words that machine code holds (MicroPython's py/obj.h)."""

from hebbfuse.toolchain.ir import SMALL_INT
from support.cores.memory import WORD_MASK, Fault, signed

_FIRST_HANDLE = 0x10000000  # outside the memory, since machine code must not look inside an object


class Objects:
    """A small integer is held shifted, with its lowest bit set. Any other object gets a word, and is kept alive."""

    def __init__(self):
        self._objects, self._words = {}, {}

    def add(self, value, word):
        """Give an object a chosen word."""
        self._objects[word], self._words[id(value)] = value, word
        return word

    def word(self, value):
        if type(value) is int and -SMALL_INT <= value < SMALL_INT:
            return (value << 1 | 1) & WORD_MASK
        return self._words.get(id(value)) or self.add(value, _FIRST_HANDLE + 4 * len(self._objects))

    def value(self, word):
        if word & 1:
            return signed(word) >> 1
        if word not in self._objects:
            raise Fault(f"{word:#x} is no object")
        return self._objects[word]
