"""Sharing stack words among locals, since inlining makes more of them than one instruction can reach."""

from collections import defaultdict

from hebbfuse.toolchain.flow import Liveness
from hebbfuse.toolchain.ir import Routine, rename, statements
from hebbfuse.toolchain.sources import BuildError

MOST_SLOTS = 200  # Xtensa reaches 255 words of stack, and MicroPython's emitter needs some of them


def share_slots(routine: Routine) -> None:
    """Rename a routine's locals, so that those never alive together have one name. Parameters keep theirs."""
    clashes = defaultdict[str, set[str]](set)
    for statement, alive in Liveness(routine.body).after.items():
        if statement.target:
            for other in alive - {statement.target}:
                clashes[statement.target].add(other)
                clashes[other].add(statement.target)
    slots = {name: name for name in routine.parameters}
    for statement in statements(routine.body):
        if statement.target and statement.target not in slots:
            taken = {slots.get(other) for other in clashes[statement.target]}
            free = next((slot for number in range(MOST_SLOTS) if (slot := f"_{number}") not in taken), None)
            if free is None:
                raise BuildError(statement.origin, f"over {MOST_SLOTS} values are alive here; keep some in the state")
            slots[statement.target] = free
    rename(routine.body, slots)
