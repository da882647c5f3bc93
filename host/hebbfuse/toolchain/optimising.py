"""Making a program cheap for MicroPython's viper emitter, which itself optimises nothing."""

from dataclasses import replace

from hebbfuse.toolchain.ir import Program, Routine, clone, rename, writes


def optimise(program: Program, arch: str) -> Program:
    """An equivalent program whose locals are slots, tuned for one architecture."""
    return replace(program, routines={name: _routine(routine, arch) for name, routine in program.routines.items()})


def _routine(routine: Routine, arch: str) -> Routine:
    body = clone(routine.body)
    slots = {name: f"v{n}" for n, name in enumerate(dict.fromkeys([*routine.parameters, *sorted(writes(body))]))}
    rename(body, slots)
    parameters = [slots[name] for name in routine.parameters]
    return replace(routine, body=body, parameters=parameters, pointers={slots[name] for name in routine.pointers})
