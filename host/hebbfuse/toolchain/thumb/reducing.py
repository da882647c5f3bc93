"""Removing the copies, the constants in registers and the roundabout jumps that viper leaves."""

import operator
from collections import Counter

from hebbfuse.toolchain.ir import wrap
from hebbfuse.toolchain.thumb.encoding import takes_number
from hebbfuse.toolchain.thumb.graph import (
    COMMUTATIVE,
    EQUAL,
    REGISTERS,
    STORES,
    UNEQUAL,
    Block,
    Function,
    Merged,
    Step,
    alive_at_entries,
    backwards,
    clashes,
    needed,
)

_MIRRORED = {0: 0, 1: 1, 10: 13, 13: 10, 11: 12, 12: 11}  # eq, ne, ge and le, lt and gt, with the operands swapped
_FOLDED = {"add": operator.add, "lsl": operator.lshift}  # how viper builds a large constant, with the negations


def reduce(function: Function) -> None:
    """Simplify a function in place."""
    _straighten(function)
    _separate(function)
    for block in function.blocks:
        _propagate(block, function.wide)
    _prune(function)
    _straighten(function)
    _separate(function)
    _share_constants(function)
    _coalesce(function)
    _straighten(function)


def _straighten(function: Function) -> None:
    """Send each jump to where it ends up, drop what is then out of reach, and join blocks that only follow another."""
    for block in function.blocks:
        block.exits = [_destination(block, following) for following in block.exits]
    arrivals, pending = Counter(function.blocks[:1]), function.blocks[:1]
    while pending:
        for following in pending.pop().exits:
            arrivals[following] += 1
            pending += [following] * (arrivals[following] == 1)
    kept: list[Block] = []
    for block in filter(arrivals.__contains__, function.blocks):
        if kept and kept[-1].exits == [block] and arrivals[block] == 1:
            kept[-1].steps[-1:], kept[-1].exits = block.steps, block.exits
        else:
            kept.append(block)
    function.blocks = kept


def _destination(block: Block, following: Block) -> Block:
    """Pass over bare jumps, and over a test of the 0 or 1 that a comparison has just been made into."""
    last = block.steps[-2] if len(block.steps) > 1 else block.steps[0]
    seen = set()
    while len(following.steps) == 1 and following not in seen:
        seen.add(following)
        step = following.steps[0]
        if step.op == "jump":
            following = following.exits[0]
        elif last.op == "const" and step.sources == (last.target,) and step.condition in (EQUAL, UNEQUAL):
            following = following.exits[(last.number == step.number) == (step.condition == UNEQUAL)]
        else:
            break
    return following


def _separate(function: Function) -> None:
    """Give unrelated uses of one variable their own names."""
    _prune(function)
    merged = Merged()
    starts = {
        block: {name: next(function.fresh) for name in sorted(alive) if name >= REGISTERS}
        for block, alive in alive_at_entries(function).items()
    }
    for block in function.blocks:
        names = dict(starts[block])
        for step in block.steps:
            step.sources = tuple(names.get(source, source) for source in step.sources)
            if step.target is not None and step.target >= REGISTERS:
                names[step.target] = next(function.fresh)
                step.target = names[step.target]
        for following in block.exits:
            for name, there in starts[following].items():
                first, second = sorted((merged.find(names[name]), merged.find(there)))
                if first != second:
                    merged[second] = first
    function.rename(merged.find)


def _prune(function: Function) -> None:
    entries = alive_at_entries(function)
    for block in function.blocks:
        block.steps = [step for step, alive in backwards(block, entries) if needed(step, alive)][::-1]


def _propagate(block: Block, wide: bool) -> None:
    """Read values where they first stood, and put constants into the instructions that use them."""
    copies, constants = dict[int, int](), dict[int, int]()
    for step in block.steps:
        step.sources = tuple(copies.get(source, source) for source in step.sources)
        _fold(step, constants, wide)
        if (target := step.target) is None or target < REGISTERS:
            continue
        constants.pop(target, None)
        copies = {copy: source for copy, source in copies.items() if target not in (copy, source)}
        if step.op == "const":
            constants[target] = step.number
        elif step.op == "mov" and step.sources[0] >= REGISTERS:
            copies[target] = step.sources[0]


def _fold(step: Step, constants: dict[int, int], wide: bool) -> None:
    if len(step.sources) == 2 and step.sources[0] in constants and step.sources[1] not in constants:
        if step.op in COMMUTATIVE:
            step.sources = step.sources[::-1]
        elif step.op == "branch" and step.condition in _MIRRORED:
            step.sources, step.condition = step.sources[::-1], _MIRRORED[step.condition]
    if len(step.sources) == 2 + (step.op in STORES) and step.sources[-1] in constants:
        op, number = step.op, constants[step.sources[-1]]
        if op == "sub":
            op, number = "add", wrap(-number)
        elif op == "mul" and number > 0 and number.bit_count() == 1:
            op, number = "lsl", number.bit_length() - 1
        if takes_number(op, number, wide):
            step.op, step.sources, step.number = op, step.sources[:-1], number
    if len(step.sources) == 1 and step.sources[0] in constants:
        value = constants[step.sources[0]]
        if step.op in _FOLDED:
            step.op, step.sources, step.number = "const", (), wrap(_FOLDED[step.op](value, step.number))
        elif step.op in ("mov", "neg", "mvn"):
            step.op, step.sources, step.number = (
                "const",
                (),
                wrap({"mov": value, "neg": -value, "mvn": ~value}[step.op]),
            )


def _share_constants(function: Function) -> None:
    """Let a block build each constant once. Where registers are short, `colour` builds it again."""
    settings, merged = Counter(step.target for step in function.steps()), Merged()
    for block in function.blocks:
        first: dict[int, int] = {}
        for step in block.steps:
            name = step.target or 0
            lasting = step.op == "const" and name >= REGISTERS and settings[name] == 1
            if lasting and first.setdefault(step.number, name) != name:
                merged[name] = first[step.number]
            elif step.op == "call":
                first.clear()
        block.steps = [step for step in block.steps if step.target not in merged]
    function.rename(merged.find)


def _coalesce(function: Function) -> None:
    """Make one variable of a copy and its source, unless they differ while both are alive."""
    apart, merged = clashes(function), Merged()
    for step in function.steps():
        if step.op == "mov" and step.target is not None:
            pair = merged.find(step.target), merged.find(step.sources[0])
            small, large = sorted(pair, key=lambda name: len(apart[name]))
            if min(pair) >= REGISTERS and small != large and large not in apart[small]:
                merged[small] = large
                apart[large] |= apart[small]
                for other in apart[small]:
                    apart[other].add(large)
    function.rename(merged.find)
