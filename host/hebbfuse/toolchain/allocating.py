"""Giving each local a slot: one of the two registers, or a word of stack that it shares with others."""

from collections import defaultdict

from hebbfuse.toolchain.emitting import REGISTERS
from hebbfuse.toolchain.flow import Liveness, final_name, weighted
from hebbfuse.toolchain.ir import Block, Routine, rename, statements
from hebbfuse.toolchain.registers import choose_registers
from hebbfuse.toolchain.simplifying import prune
from hebbfuse.toolchain.sources import BuildError

MOST_SLOTS = 200  # Thumb reaches 255 words of stack, and the emitter needs some of them


def allocate(routine: Routine) -> None:
    """Rename a routine's locals to slots. Each parameter keeps the slot that it arrives in."""
    _merge_copies(routine)
    routine.body = prune(routine.body)
    slots = choose_registers(routine) | {name: f"v{position}" for position, name in enumerate(routine.parameters)}
    clashes, stack = _clashes(routine.body), [f"v{number}" for number in range(len(REGISTERS), MOST_SLOTS)]
    for statement in statements(routine.body):
        if statement.target and statement.target not in slots:
            taken = {slots.get(other) for other in clashes[statement.target]}
            if taken.issuperset(stack):
                raise BuildError(statement.origin, f"over {MOST_SLOTS} values are alive here; keep some in the state")
            slots[statement.target] = next(slot for slot in stack if slot not in taken)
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


def _merge_copies(routine: Routine) -> None:
    """Let the two sides of a copy be one local, where they never clash."""
    merged, clashes = dict[str, str](), _clashes(routine.body)
    for statement, _ in sorted(weighted(routine.body), key=lambda pair: -pair[1]):
        if statement.kind == "set" and isinstance(statement.values[0], str):
            kept, gone = final_name(merged, statement.values[0]), final_name(merged, str(statement.target))
            if kept != gone and gone not in clashes[kept] and {kept, gone}.isdisjoint(routine.parameters):
                merged[gone] = kept
                for other in clashes.pop(gone, ()):
                    clashes[other].add(kept)
                    clashes[kept].add(other)
    rename(routine.body, {name: final_name(merged, name) for name in merged})
