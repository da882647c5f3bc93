"""Giving each local a slot: one of the two registers, or a word of stack that it shares with others."""

from collections import defaultdict
from collections.abc import Iterable

from hebbfuse.toolchain.emitting import REGISTERS
from hebbfuse.toolchain.flow import Liveness, final_name, weighted
from hebbfuse.toolchain.ir import Block, Load, Routine, parts, rename, statements
from hebbfuse.toolchain.sources import BuildError

MOST_SLOTS = 200  # Thumb reaches 255 words of stack, and the emitter needs some of them
# Instructions that a register saves.
_ON_SETTING, _ON_READING, _ON_INDEXING = 1.0, 1.6, 1.0
_AS_SCRATCH = 0.08  # for each operand or operator that it is left free across


def allocate(routine: Routine) -> None:
    """Rename a routine's locals to slots. Each parameter keeps the slot that it arrives in."""
    clashes = _clashes(routine.body)
    _merge_copies(routine, clashes)
    slots = {name: f"v{position}" for position, name in enumerate(routine.parameters)}

    def take(name: str, choices: Iterable[str]) -> None:
        taken = {slots.get(other) for other in clashes[name]}
        if name not in slots and (free := next((slot for slot in choices if slot not in taken), None)):
            slots[name] = free

    for name in _by_merit(routine.body):
        take(name, REGISTERS)
    for statement in statements(routine.body):
        if statement.target:
            take(statement.target, (f"v{number}" for number in range(len(REGISTERS), MOST_SLOTS)))
            if statement.target not in slots:
                raise BuildError(statement.origin, f"over {MOST_SLOTS} values are alive here; keep some in the state")
    rename(routine.body, slots)
    routine.parameters = [slots[name] for name in routine.parameters]
    routine.pointers = {slots[name] for name in routine.pointers}


def _clashes(body: Block) -> dict[str, set[str]]:
    """For each local, those that are alive at the same time with another value."""
    clashes = defaultdict[str, set[str]](set)
    for statement, alive in Liveness(body).after.items():
        if target := statement.target:
            for other in alive - {target, statement.values[0] if statement.kind == "set" else None}:
                clashes[target].add(other)
                clashes[other].add(target)
    return clashes


def _merge_copies(routine: Routine, clashes: dict[str, set[str]]) -> None:
    """Let the two sides of a copy be one local, where they never clash."""
    merged: dict[str, str] = {}
    for statement, _ in sorted(weighted(routine.body), key=lambda pair: -pair[1]):
        if statement.kind == "set" and isinstance(statement.values[0], str):
            kept, gone = final_name(merged, statement.values[0]), final_name(merged, str(statement.target))
            if kept != gone and gone not in clashes[kept] and {kept, gone}.isdisjoint(routine.parameters):
                merged[gone] = kept
                for other in clashes.pop(gone, ()):
                    clashes[other].add(kept)
                    clashes[kept].add(other)
    rename(routine.body, {name: final_name(merged, name) for name in merged})


def _by_merit(body: Block) -> list[str]:
    """The locals worth a register, those first that save most for the time that they hold it."""
    saved, held = defaultdict[str, float](float), defaultdict[str, float](float)
    before = Liveness(body).before
    for statement, weight in weighted(body):
        pieces = list(parts(*statement.values))
        if statement.target:
            saved[statement.target] += weight * _ON_SETTING
        for piece in pieces:
            if isinstance(piece, str):
                saved[piece] += weight * _ON_READING
            elif isinstance(piece, Load):
                saved[piece.base] += weight * (_ON_INDEXING - _ON_READING)
        for name in before[statement]:
            held[name] += weight * len(pieces)
    merit = {name: saved[name] / (held[name] + 1) for name in saved}
    return sorted((name for name in merit if merit[name] > _AS_SCRATCH), key=lambda name: -merit[name])
