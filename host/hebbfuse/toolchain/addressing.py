"""Sharing pointers among nearby accesses.

A load or store reaches only so many words past its pointer in one instruction, and `s[i + 3]` costs several. Where
it pays, a local points at `s[i]` or at a window of `s`, and the accesses become short constant offsets from it.
"""

import itertools
from typing import NamedTuple

from hebbfuse.toolchain.flow import weighted
from hebbfuse.toolchain.ir import Block, Expr, Load, Op, Statement, assign, parts, reads, rewrite, writes
from hebbfuse.toolchain.simplifying import combine, split_offset

# Instructions that MicroPython's Thumb emitter spends.
_WINDOW_SETUP = 6
_INDEXED_SETUP = 9
_NEAR_SAVING = 1.3  # on an offset within one 8-bit addition of the reach
_FAR_SAVING = 5
_INDEXED_SAVING = 3
_PER_OPERATOR = 2.5
_NEAR_WORDS = 63


class _Family(NamedTuple):
    """Accesses that differ only by a constant."""

    base: str
    varying: Expr


class _Pointer(NamedTuple):
    family: _Family
    offset: int
    name: str


def share_pointers(body: Block, reach: int) -> Block:
    """Rewrite accesses for a core whose instructions reach `reach` words."""
    return _Sharer(body, reach).block(body, [])


def _locate(load: Load) -> tuple[_Family, int]:
    varying, offset = split_offset(load.index)
    return _Family(load.base, varying), offset


def _operators(value: Expr) -> int:
    return sum(isinstance(part, Op) for part in parts(value))


class _Sharer:
    def __init__(self, body: Block, reach: int) -> None:
        self.reach, self.serial = reach, itertools.count()
        self.changed: dict[Statement, set[str]] = {}
        self.accesses: dict[Statement, dict[_Family, list[tuple[int, float]]]] = {}  # offsets and weights, at any depth
        for statement, _ in weighted(body):
            self.changed[statement], self.accesses[statement] = writes([statement]), {}
            for inner, weight in weighted([statement]):
                for family, offset in self.costly(inner):
                    self.accesses[statement].setdefault(family, []).append((offset, weight))

    def costly(self, statement: Statement) -> list[tuple[_Family, int]]:
        """The accesses of a statement's own that a pointer could shorten."""
        located = [_locate(part) for part in parts(*statement.values) if isinstance(part, Load)]
        return [
            (family, offset)
            for family, offset in located
            if (family.varying != 0 or offset >= self.reach)
            and not any(isinstance(part, Load) for part in parts(family.varying))
        ]

    def serving(self, pointers: list[_Pointer], family: _Family, offset: int) -> _Pointer | None:
        return next((p for p in pointers if p.family == family and 0 <= offset - p.offset < self.reach), None)

    def block(self, block: Block, pointers: list[_Pointer]) -> Block:
        def shorten(part: Expr) -> Expr:
            if isinstance(part, Load) and (pointer := self.serving(pointers, *(place := _locate(part)))):
                return Load(pointer.name, place[1] - pointer.offset)
            return part

        out: Block = []
        for position, statement in enumerate(block):
            if statement.kind == "while":  # pointers that the loop leaves alone are set up before it
                pointers = self.lasting(pointers, statement)
                wanted = [(family, at) for family, uses in self.accesses[statement].items() for at, _ in uses]
            else:
                wanted = self.costly(statement)
            for family, offset in wanted:
                if not self.serving(pointers, family, offset):
                    start = self.best_start(family, offset, block[position:], pointers)
                    if start is not None:
                        pointers = [*pointers, _Pointer(family, start, name := f"_pointer{next(self.serial)}")]
                        address = combine("+", combine("<<", family.varying, 2), family.base)
                        out.append(assign(name, combine("+", address, 4 * start), statement.origin))
            statement.values = [rewrite(value, shorten) for value in statement.values]
            statement.blocks = [self.block(inner, pointers) for inner in statement.blocks]
            pointers = self.lasting(pointers, statement)
            out.append(statement)
        return out

    def lasting(self, pointers: list[_Pointer], statement: Statement) -> list[_Pointer]:
        return [p for p in pointers if self.changed[statement].isdisjoint(reads(p.family.varying))]

    def best_start(self, family: _Family, offset: int, ahead: Block, pointers: list[_Pointer]) -> int | None:
        """Where a new pointer that covers `offset` saves most on the statements ahead, if it pays at all."""
        uses, inputs = [], set(reads(family.varying))
        for statement in ahead:
            ends = not inputs.isdisjoint(self.changed[statement])
            if not (ends and statement.kind == "while"):
                uses += self.accesses[statement].get(family, [])
            if ends:
                break
        uses = [(at, weight) for at, weight in uses if not self.serving(pointers, family, at)]
        work = _PER_OPERATOR * _operators(family.varying)

        def saving(at: int) -> float:
            if family.varying != 0:
                return _INDEXED_SAVING + work + _PER_OPERATOR * (at != 0)
            return _NEAR_SAVING if at < self.reach + _NEAR_WORDS else _FAR_SAVING

        def gain(start: int) -> float:
            setup = _WINDOW_SETUP if family.varying == 0 else _INDEXED_SETUP + work + _PER_OPERATOR * (start != 0)
            return sum(weight * saving(at) for at, weight in uses if 0 <= at - start < self.reach) - setup

        starts = sorted(at for at in {0, *(at for at, _ in uses)} if 0 <= offset - at < self.reach)
        best = max(starts, key=gain, default=None)
        return best if best is not None and gain(best) > 0 else None
