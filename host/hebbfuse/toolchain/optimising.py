"""Making a program cheap for MicroPython's viper emitter, which itself optimises nothing."""

from dataclasses import replace

from hebbfuse.toolchain.addressing import share_pointers
from hebbfuse.toolchain.allocating import allocate
from hebbfuse.toolchain.emitting import REGISTERS
from hebbfuse.toolchain.flow import separate
from hebbfuse.toolchain.ir import Program, Routine, assign, clone, rename
from hebbfuse.toolchain.shaping import shape
from hebbfuse.toolchain.simplifying import propagate, prune, sink

# The words past a pointer that one load or store reaches; Thumb-2 cores reach 1024.
_REACH = {"armv6m": 32, "xtensawin": 256, "rv32imc": 512}


def optimise(program: Program, arch: str) -> Program:
    """An equivalent program whose locals are slots, tuned for one architecture."""
    reach = _REACH.get(arch, 1024)
    return replace(program, routines={name: _routine(routine, reach) for name, routine in program.routines.items()})


def _routine(original: Routine, reach: int) -> Routine:
    routine = replace(original, body=clone(original.body))

    for _ in range(2):  # what sinks or is pruned uncovers more
        separate(routine)
        routine.body = prune(propagate(routine.body))
        separate(routine)
        routine.body = sink(routine.body, routine.parameters)
    routine.body = share_pointers(routine.body, reach)
    for name in routine.parameters[: len(REGISTERS)]:  # a copy frees the register
        rename(routine.body, {name: name + "#kept"})
        routine.body.insert(0, assign(name + "#kept", name, routine.origin))
    allocate(routine)
    routine.body = shape(prune(routine.body))
    return routine
