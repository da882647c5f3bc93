"""Giving the variables registers. Those left without one live on the stack, and come to a register for a few steps."""

import itertools
from collections import Counter, defaultdict
from dataclasses import replace

from hebbfuse.toolchain.thumb.graph import (
    COMMUTATIVE,
    NLR_PUSH,
    REGISTERS,
    SHIFTS,
    Block,
    Function,
    Step,
    alive_at_entries,
    backwards,
    clashes,
)

_BRIEF_STEPS = 2  # a variable that lives no longer gains nothing from the stack, so it chooses first
_VISIT_STEPS = 12  # a value from the stack waits so long in its register for another use
_TIGHT_LOOP_STEPS, _LOOP_WEIGHT = 200, 4
_LENGTH_POWER = 0.5


def colour(function: Function) -> None:
    """Rename every variable to a register."""
    spiller = _Spiller(function)
    while True:
        registers, failed = _choose(function)
        if not failed:
            return function.rename(registers.__getitem__)
        spiller.spill(failed)


def _weights(function: Function) -> dict[Block, int]:
    """How often each block is likely to run. A long loop is a choice among jobs, and counts for nothing."""
    weights, places = dict.fromkeys(function.blocks, 1), {block: i for i, block in enumerate(function.blocks)}
    for loop in (function.blocks[places[to] : places[block] + 1] for block in function.blocks for to in block.exits):
        if sum(len(inner.steps) for inner in loop) < _TIGHT_LOOP_STEPS:
            weights.update({inner: weights[inner] * _LOOP_WEIGHT for inner in loop})
    return weights


def _choose(function: Function) -> tuple[dict[int, int], list[int]]:
    """A register for each variable in the order of merit, and the variables that found none."""
    entries, apart = alive_at_entries(function), clashes(function)
    uses, length, partners = Counter[int](), Counter[int](), defaultdict[int, list[int]](list)
    for block, weight in _weights(function).items():
        for step, alive in backwards(block, entries):
            length.update(alive)
            for name in step.sources:
                uses[name] += weight
            if step.target is not None:
                uses[step.target] += weight
                for source in _best_shared(step):
                    partners[source].append(step.target)
                    partners[step.target].append(source)

    def merit(name: int) -> float:
        return float("inf") if length[name] <= _BRIEF_STEPS else uses[name] / length[name] ** _LENGTH_POWER

    registers, failed = {register: register for register in range(REGISTERS)}, []
    for name in sorted((name for name in uses if name >= REGISTERS), key=merit, reverse=True):
        taken = set(map(registers.get, apart[name]))
        order = range(REGISTERS) if length[name] <= _VISIT_STEPS else reversed(range(REGISTERS))
        wishes = [registers[partner] for partner in partners[name] if partner in registers]
        free = [register for register in (*wishes, *order) if register not in taken]
        if free:
            registers[name] = free[0]
        else:
            failed.append(name)
    return registers, failed


def _best_shared(step: Step) -> tuple[int, ...]:
    """The sources that spare an instruction by having the target's register."""
    if step.op == "mov" or (step.op == "add" and len(step.sources) == 1 and abs(step.number) > 7):
        return step.sources
    if len(step.sources) == 2 and step.op != "add" and step.op in (*COMMUTATIVE, *SHIFTS):
        return step.sources if step.op in COMMUTATIVE else step.sources[:1]
    return ()


class _Spiller:
    """Writes a function anew from its first steps, with more and more of its variables on the stack."""

    def __init__(self, function: Function) -> None:
        self.function, self.apart, self.floor = function, clashes(function), function.stack_bytes
        self.original = {block: block.steps for block in function.blocks}
        settings = Counter(step.target for step in function.steps())
        self.constants = {s.target: s.number for s in function.steps() if s.op == "const" and settings[s.target] == 1}
        entries = alive_at_entries(function)
        self.kept = {  # what an exception's handler may read, at any later time
            name
            for block in function.blocks
            for step, alive in backwards(block, entries)
            if step.op == "call" and step.number == NLR_PUSH
            for name in alive
        }
        self.homes: dict[int, int] = {}  # offsets in the stack; -1 for a constant
        self.visits: dict[int, list[tuple[int, Step]]] = {}  # the later reads that each visit to a register serves
        self.alone: set[tuple[int, Step]] = set()  # reads that must fetch for themselves

    def spill(self, failed: list[int]) -> None:
        before = len(self.homes) + len(self.alone)
        for name in failed:
            if name in self.visits:
                self.alone.update(self.visits[name])
            else:
                self.homes[name] = -1 if name in self.constants else self.home(name)
        assert len(self.homes) + len(self.alone) > before, "one step needs more registers than there are"
        for block, steps in self.original.items():
            block.steps = self.rewrite(steps)

    def home(self, name: int) -> int:
        rivals = self.homes.keys() if name in self.kept else self.apart[name] | self.kept
        taken = set(map(self.homes.get, rivals))
        offset = next(offset for offset in itertools.count(self.floor, 4) if offset not in taken)
        self.function.stack_bytes = max(self.function.stack_bytes, offset + 4)
        return offset

    def visitor(self) -> int:
        self.visits[name := next(self.function.fresh)] = []
        return name

    def fetch(self, at: int, target: int | None, name: int) -> Step:
        if name in self.constants:
            return Step(at, "const", target, (), self.constants[name])
        return Step(at, "fetch", target, (), self.homes[name])

    def rewrite(self, steps: list[Step]) -> list[Step]:
        out: list[Step] = []
        present: dict[int, tuple[int, int]] = {}  # a variable's visitor, and the position of its last use
        for position, step in enumerate(steps):
            target, names = step.target, dict[int, int]()
            if target in self.homes and target in self.constants:
                continue
            if step.op == "mov" and step.sources[0] in self.homes and target not in self.homes:
                out.append(self.fetch(step.at, target, step.sources[0]))
                continue
            for name in filter(self.homes.__contains__, dict.fromkeys(step.sources)):
                if name in present and position - present[name][1] <= _VISIT_STEPS and (name, step) not in self.alone:
                    names[name] = present[name][0]
                    self.visits[names[name]].append((name, step))
                else:
                    names[name] = self.visitor()
                    out.append(self.fetch(step.at, names[name], name))
                present[name] = names[name], position
            copy = replace(step, sources=tuple(names.get(name, name) for name in step.sources))
            if target is None or target not in self.homes:
                out.append(copy)
            elif step.op == "mov":
                present.pop(target, None)
                out.append(Step(step.at, "save", None, copy.sources, self.homes[target]))
            else:
                copy.target = self.visitor()
                present[target] = copy.target, position
                out += copy, Step(step.at, "save", None, (copy.target,), self.homes[target])
            if step.op == "call":
                present.clear()
        return out
