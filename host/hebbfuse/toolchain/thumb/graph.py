"""A machine function as blocks of three-address steps. Variables 0 to 7 are the registers themselves."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

REGISTERS = 8
SCRATCH = (0, 1, 2, 3)  # what a call takes its arguments in, and may spoil
NLR_PUSH = 32  # the runtime helper that returns a second time if anything later raises
COMMUTATIVE = ("add", "and", "orr", "eor", "mul")
SHIFTS = ("lsl", "lsr", "asr")
EQUAL, UNEQUAL = 0, 1  # ARM's condition codes; flipping bit 0 of any gives its opposite
STORES = ("str", "strb")
_EFFECTS = (*STORES, "save", "call", "branch", "jump", "return")


@dataclass(eq=False, slots=True)
class Step:
    """One operation. Where a binary operator, an address or a comparison lacks its last source, `number` is that.

    | op                       | target | sources             | number              |
    | const                    | yes    |                     | the value           |
    | mov, neg, mvn            | yes    | a                   |                     |
    | sub, COMMUTATIVE, SHIFTS | yes    | a, b                |                     |
    | ldr, ldrh, ldrb          | yes    | base, offset        |                     |
    | STORES                   |        | value, base, offset |                     |
    | fetch, address           | yes    |                     | offset in the stack |
    | save                     |        | value               | offset in the stack |
    | call                     | 0      | helper, arguments   | the helper's place  |
    | branch                   |        | a, b                |                     |
    | jump                     |        |                     |                     |
    | return                   |        | 0                   |                     |
    """

    at: int  # the offset in viper's code that it came from
    op: str
    target: int | None = None
    sources: tuple[int, ...] = ()
    number: int = 0
    condition: int = EQUAL


@dataclass(eq=False, slots=True)
class Block:
    """Steps that end in a jump, a return, or a branch to the first exit if its condition holds and else the second."""

    steps: list[Step] = field(default_factory=list)
    exits: list["Block"] = field(default_factory=list)


@dataclass
class Function:
    """Blocks in the order of their code."""

    blocks: list[Block]
    wide: bool  # the core has Thumb-2
    stack_bytes: int
    fresh: Iterator[int] = field(default_factory=lambda: itertools.count(1 << 12))  # unused variables

    def steps(self) -> Iterator[Step]:
        """Every step, in order."""
        return (step for block in self.blocks for step in block.steps)

    def rename(self, name: Callable[[int], int]) -> None:
        """Replace every variable, and drop the copies that then do nothing."""
        for step in self.steps():
            step.sources = tuple(map(name, step.sources))
            step.target = None if step.target is None else name(step.target)
        for block in self.blocks:
            block.steps = [step for step in block.steps if step.op != "mov" or step.target != step.sources[0]]


class Merged(dict[int, int]):
    """Variables that have become one."""

    def find(self, name: int) -> int:
        """The variable that now stands for this one."""
        root = name
        while root in self:
            root = self[root]
        if root != name:
            self[name] = root
        return root


def needed(step: Step, alive: set[int]) -> bool:
    """Whether a step matters, given what is alive after it."""
    return step.target in alive or step.op in _EFFECTS


def backwards(block: Block, entries: dict[Block, set[int]]) -> Iterator[tuple[Step, set[int]]]:
    """Each step from the last, with one changing set of the variables that are alive after it."""
    alive = set[int]().union(*(entries[following] for following in block.exits))
    for step in reversed(block.steps):
        yield step, alive
        if needed(step, alive):
            alive.discard(step.target)
            alive.update(step.sources)
    entries[block] = alive


def alive_at_entries(function: Function) -> dict[Block, set[int]]:
    """The variables that matter at the start of each block."""
    entries = {block: set[int]() for block in function.blocks}
    earlier = defaultdict[Block, list[Block]](list)
    for block in function.blocks:
        for following in block.exits:
            earlier[following].append(block)
    stale = set(function.blocks)
    while stale:
        for block in filter(stale.__contains__, reversed(function.blocks)):
            stale.remove(block)
            before = entries[block]
            for _ in backwards(block, entries):
                pass
            if entries[block] != before:
                stale.update(earlier[block])
    return entries


def clashes(function: Function) -> dict[int, set[int]]:
    """For each variable, those that cannot share its register."""
    entries, found = alive_at_entries(function), defaultdict[int, set[int]](set)
    for block in function.blocks:
        for step, alive in backwards(block, entries):
            if step.op == "call":
                for register in SCRATCH:
                    found[register] |= alive
            elif step.target is not None:
                found[step.target] |= alive.difference(step.sources) if step.op == "mov" else alive
    for name, others in list(found.items()):
        others.discard(name)
        for other in others:
            found[other].add(name)
    return found
