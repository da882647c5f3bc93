"""Writing a program as viper source. A pointer crosses a call divided by four, which keeps it a small integer."""

from dataclasses import replace

from hebbfuse.toolchain.ir import (
    COMPARISONS,
    LOGICAL,
    SMALL_INT,
    Block,
    Expr,
    Load,
    Op,
    Program,
    Routine,
    Statement,
    clone,
)
from hebbfuse.toolchain.viper.simplifying import propagate, prune, sink
from hebbfuse.toolchain.viper.slots import share_slots

FAR_INDEX = 256  # mpy-cross 1.26 to 1.29 miscompile a constant index from here up on Xtensa


def emit(program: Program) -> str:
    """The source of the module's functions."""
    lines = []
    for original in program.routines.values():
        routine = replace(original, body=sink(prune(propagate(clone(original.body))), original.parameters))
        share_slots(routine)
        lines += _Writer(program, routine).function()
    return "\n".join(lines) + "\n"


class _Writer:
    def __init__(self, program: Program, routine: Routine) -> None:
        self.program, self.routine = program, routine

    def function(self) -> list[str]:
        routine = self.routine
        kinds = [f"{name}: {routine.kind_of(name) if routine.is_entry else 'int'}" for name in routine.parameters]
        start = [] if routine.is_entry else [f"{name} <<= 2" for name in routine.pointers]
        result = " -> int" if routine.gives_value else ""
        head = f"def {routine.name}({', '.join(kinds)}){result}:"
        return ["@micropython.viper", head, *_indent(start + self.block(routine.body))]

    def block(self, block: Block) -> list[str]:
        return [line for statement in block for line in self.statement(statement)]

    def statement(self, statement: Statement) -> list[str]:
        values = statement.values
        match statement.kind:
            case "set":
                return [f"{statement.target} = {self.value(values[0])}"]
            case "store":
                return [f"{self.value(values[0])} = {self.value(values[1])}"]
            case "call":
                texts = [f"int({v}) >> 2" if v in self.routine.pointers else self.value(v) for v in values]
                call = f"{statement.callee}({', '.join(texts)})"
                return [f"{statement.target} = int({call})" if statement.target else call]
            case "if":
                yes, no = map(self.block, statement.blocks)
                return [f"if {self.test(values[0])}:", *_indent(yes), *(["else:", *_indent(no)] if no else [])]
            case "while":
                return [f"while {self.test(values[0])}:", *_indent(self.block(statement.blocks[0]))]
        return [" ".join([statement.kind, *map(self.value, values)])]

    def test(self, value: Expr) -> str:
        match value:
            case Op("==", operand, 0):
                return f"(not {self.test(operand)})"
            case Op(op, left, right) if op in LOGICAL:
                return f"({self.test(left)} {op} {self.test(right)})"
        return self.value(value)

    def value(self, value: Expr) -> str:
        match value:
            case int() if not -SMALL_INT < value < SMALL_INT:  # the cast stops MicroPython from folding it again
                return f"(int({value >> 2}) << 2 | {value & 3})"
            case Load(base, int(index)) if index >= FAR_INDEX:  # an index that is not a literal takes another path
                return f"{self.routine.kind_of(base)}({base})[int({index}) | 0]"
            case Load(base, index):
                return f"{self.routine.kind_of(base)}({base})[{self.value(index)}]"
            case Op(op) if op in LOGICAL:
                return f"(1 if {self.test(value)} else 0)"
            case Op(op, left, right):
                first = f"int({self.value(left)})" if isinstance(left, int) else self.value(left)
                text = f"({first} {op} {self.value(right)})"
                return "int" + text if op in COMPARISONS else text
        return str(value)


def _indent(lines: list[str]) -> list[str]:
    return [" " + line for line in lines or ["pass"]]
