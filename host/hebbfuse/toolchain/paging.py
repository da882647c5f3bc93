"""Reaching far words on the Cortex-M0+, whose loads and stores take an offset of under 32 words.

LLVM builds each larger offset on its own. Here the words that a routine uses share a few base addresses instead.
"""

from hebbfuse.toolchain.ir import Expr, Load, Op, Routine, parts, statements

PAGE_WORDS = 32
_STEP_WORDS = 8  # a page starts at a multiple of this, which two short instructions can build


def split_index(index: Expr) -> tuple[list[Expr], int]:
    """The terms of a sum that vary, and the total of its constants."""
    if isinstance(index, Op) and index.op == "+":
        (left, first), (right, second) = split_index(index.left), split_index(index.right)
        return left + right, first + second
    return ([], index) if isinstance(index, int) else ([index], 0)


def page_starts(routine: Routine) -> dict[tuple[str, int], int]:
    """For each pointer and constant offset that a routine uses, the word at which its page starts."""
    values = [value for statement in statements(routine.body) for value in statement.values]
    used = {(part.base, split_index(part.index)[1]) for part in parts(*values) if isinstance(part, Load)}
    starts, latest = {}, dict.fromkeys(routine.pointers, 0)
    for pointer, offset in sorted(used):
        if offset >= latest[pointer] + PAGE_WORDS:
            latest[pointer] = offset - offset % _STEP_WORDS
        starts[pointer, offset] = latest[pointer]
    return starts
