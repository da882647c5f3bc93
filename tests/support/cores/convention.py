"""What the runtime needs to know of a core.

Besides a `convention`, a core has `read(registers)`, `write(registers, words)`, and `run(address)`, which executes
until it reaches a stub and gives that stub's address.
"""

from typing import NamedTuple

LONGEST_RUN = 500_000  # instructions between two stubs, beyond which the code is taken to hang


class Convention(NamedTuple):
    """Which registers do what in a call, as the caller sees them."""

    arguments: tuple[int, ...]  # four; the first also takes the result
    link: int
    stack: int
    preserved: tuple[int, ...]  # by the callee
    scratch: tuple[int, ...]  # all that the callee may change, but for the result
    jump_buffer: tuple[int, ...]  # in the order of an `nlr_buf_t`, one word of which viper overwrites
    pointer_tag: int = 0  # bits that are set in a function's address
    link_tag: int = 0  # and in a return address
