"""Choosing what the two registers hold.

A register takes a local for its whole life, or a copy of one for a stretch of statements that read it often. Those
that save most for the time that they hold it choose first. Time is a set of bits, two for each statement.
"""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from hebbfuse.toolchain.emitting import REGISTERS
from hebbfuse.toolchain.flow import FREQUENCY, Liveness, weighted
from hebbfuse.toolchain.ir import Block, Load, Op, Routine, Statement, assign, parts, statements, substitute, writes

# Instructions that a register saves, against a local on the stack.
_ON_SETTING = 1.0
_ON_READING = 1.0
_ON_OPERATING = 1.0  # further, when the other operand is no constant
_ON_INDEXING = 0.2  # further
_COPYING = 2.0
_WORTHWHILE = (0.03, 0.08)  # for each operand or operator spanned; left free, a register serves as scratch
_GAPS = (6, 20, 60, 200)  # operands and operators between reads, at which a stretch ends


class _Claim(NamedTuple):
    """A local's wish for a register: for good, or as a copy over the statements `stretch` of `block`."""

    name: str
    time: int
    length: float
    saving: float  # before any read is counted
    readers: list[Statement]
    block: Block | None = None
    stretch: Block | None = None


def choose_registers(routine: Routine) -> dict[str, str]:
    """The register of each local that gets one, the copies made here included."""
    usage = _Usage(routine.body)
    claims = [*usage.lives(), *usage.stretches(routine.body)]
    chosen = dict(zip(routine.parameters, REGISTERS, strict=False))
    busy = dict.fromkeys(REGISTERS, 0) | {
        chosen[claim.name]: claim.time for claim in usage.lives() if claim.name in chosen
    }
    queue = [(-usage.merit(claim), number) for number, claim in enumerate(claims)]
    heapq.heapify(queue)
    while queue:
        earlier, number = heapq.heappop(queue)
        claim = claims[number]
        merit = usage.merit(claim)
        if merit < -earlier:  # other claims have served some of its reads
            heapq.heappush(queue, (-merit, number))
            continue
        options = [
            r for r, least in zip(REGISTERS, _WORTHWHILE, strict=True) if merit > least and not busy[r] & claim.time
        ]
        if not options or claim.name in chosen or (claim.block is None and claim.name in routine.parameters):
            continue
        busy[options[0]] |= claim.time
        chosen[usage.copy(claim, f"_copy{number}") if claim.block else claim.name] = options[0]
    return chosen


class _Usage:
    """Where each local is alive, and what a register would save there."""

    def __init__(self, body: Block) -> None:
        self.liveness, self.weight = Liveness(body), dict(weighted(body))
        self.number = {statement: 2 * position for position, statement in enumerate(self.weight)}
        self.size = {statement: len(list(parts(*statement.values))) for statement in self.weight}
        self.saved = {statement: _savings(statement, weight) for statement, weight in self.weight.items()}

    def merit(self, claim: _Claim) -> float:
        return (claim.saving + sum(self.saved[reader].get(claim.name, 0) for reader in claim.readers)) / claim.length

    def lives(self) -> Iterator[_Claim]:
        time, length, saving = (
            defaultdict[str, int](int),
            defaultdict[str, float](float),
            defaultdict[str, float](float),
        )
        readers = defaultdict[str, list[Statement]](list)
        for statement, weight in self.weight.items():
            for name in self.liveness.before[statement]:
                time[name] |= 1 << self.number[statement]
                length[name] += weight * self.size[statement]
            if statement.target:
                saving[statement.target] += weight * _ON_SETTING
                for name in self.liveness.after[statement] | {statement.target}:
                    time[name] |= 2 << self.number[statement]
            for name in self.saved[statement]:
                readers[name].append(statement)
        return (_Claim(name, time[name], length[name] + 1, saving[name], readers[name]) for name in sorted(time))

    def stretches(self, block: Block) -> Iterator[_Claim]:
        nested = [list(statements([statement])) for statement in block]
        changed = [writes([statement]) for statement in block]
        ends = list(itertools.accumulate((sum(self.size[inner] for inner in each) for each in nested), initial=0))
        places = defaultdict[str, list[int]](list)
        for position, statement in enumerate(block):
            yield from itertools.chain.from_iterable(map(self.stretches, statement.blocks))
            read = {name for inner in nested[position] for name in self.saved[inner]}
            for name in sorted(read - changed[position] if statement.blocks else read):
                places[name].append(position)
        for name, positions in places.items():
            spans = set()
            for gap in _GAPS:
                first = positions[0]
                for last, following in itertools.pairwise([*positions, len(block)]):
                    spoiled = any(name in names for names in changed[last:following])
                    if following == len(block) or spoiled or ends[following] - ends[last + 1] > gap:
                        spans.add((first, last))
                        first = following
            for first, last in sorted(spans):
                inside = [inner for each in nested[first : last + 1] for inner in each]
                head, tail = block[first], inside[-1]
                time = (2 << self.number[tail] + bool(block[last].blocks)) - (1 << self.number[head])
                length = sum(self.weight[inner] * self.size[inner] for inner in inside) + 1
                cost = _COPYING * self.weight[head] / (FREQUENCY["while"] if head.kind == "while" else 1)
                yield _Claim(name, time, length, -cost, inside, block, block[first : last + 1])

    def copy(self, claim: _Claim, name: str) -> str:
        """Make a stretch read a copy."""
        assert claim.block and claim.stretch
        claim.block.insert(claim.block.index(claim.stretch[0]), assign(name, claim.name, claim.stretch[0].origin))
        for reader in claim.readers:
            reader.values = [substitute(value, {claim.name: name}) for value in reader.values]
            self.saved[reader].pop(claim.name, None)
        return name


def _savings(statement: Statement, weight: float) -> dict[str, float]:
    saved = defaultdict[str, float](float)
    for part in parts(*statement.values):
        if isinstance(part, str):
            saved[part] += weight * _ON_READING
        elif isinstance(part, Load):
            saved[part.base] += weight * _ON_INDEXING
        elif isinstance(part, Op):
            for name, other in ((part.left, part.right), (part.right, part.left)):
                if isinstance(name, str) and not isinstance(other, int):
                    saved[name] += weight * _ON_OPERATING
    return dict(saved)
