"""An optimised program as viper source.

Locals are named by slot, `v0` upwards, and the parameters come first. Casts between `int` and `ptr32` cost nothing,
so any slot can hold any value. A pointer crosses a call divided by four, which keeps it a small integer at any address.
"""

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
    leaves,
)
from hebbfuse.toolchain.sources import Origin

REGISTERS = ("v0", "v1")  # MicroPython keeps the first two locals of a .mpy function in registers
MARK = (173, 174)  # stored in turn to a spare local before each statement of a marked build


def emit(program: Program, marks: dict[str, list[Origin]] | None = None) -> str:
    """The module's source. With `marks`, statements are marked in the machine code, and their origins listed there."""
    lines = []
    for routine in program.routines.values():
        origins = None if marks is None else marks.setdefault(routine.name, [])
        lines += _Writer(program, routine, origins).function()
    lines += [f"{name} = {value}" for name, value in program.constants.items()]
    return "\n".join(lines) + "\n"


class _Writer:
    def __init__(self, program: Program, routine: Routine, origins: list[Origin] | None) -> None:
        self.program, self.routine, self.origins = program, routine, origins
        self.typed = routine.pointers if routine.is_entry else set()  # the slots that viper knows as ptr32

    def function(self) -> list[str]:
        routine = self.routine
        parameters = ", ".join(f"{name}: {'ptr32' if name in self.typed else 'int'}" for name in routine.parameters)
        start = [f"{name} = 0" for name in REGISTERS if name not in routine.parameters]
        start += [f"{name} <<= 2" for name in sorted(routine.pointers - self.typed)]
        head = f"def {routine.name}({parameters}){' -> int' * routine.gives_value}:"
        return ["@micropython.viper", head, *_indent(start + self.block(routine.body))]

    def block(self, block: Block) -> list[str]:
        return [line for statement in block for line in self.mark(statement) + self.statement(statement)]

    def mark(self, statement: Statement) -> list[str]:
        if self.origins is None:
            return []
        self.origins.append(statement.origin)
        return [f"mark = {value}" for value in MARK]

    def statement(self, statement: Statement) -> list[str]:
        values = statement.values
        match statement.kind:
            case "set":
                return [self.assignment(str(statement.target), self.value(values[0]))]
            case "store":
                return [f"{self.value(values[0])} = {self.value(values[1])}"]
            case "call":
                callee = self.program.routines[statement.callee]
                pairs = zip(callee.parameters, map(self.value, values), strict=True)
                call = f"{callee.name}({', '.join(text + ' >> 2' * (name in callee.pointers) for name, text in pairs)})"
                return [self.assignment(statement.target, f"int({call})") if statement.target else call]
            case "if":
                yes, no = map(self.block, statement.blocks)
                return [f"if {self.test(values[0])}:", *_indent(yes), *(["else:", *_indent(no)] if no else [])]
            case "while":  # the test is compiled after the body
                body = self.block(statement.blocks[0]) + ([] if leaves(statement.blocks[0]) else self.mark(statement))
                return [f"while {self.test(values[0])}:", *_indent(body)]
        return [" ".join([statement.kind, *map(self.value, values)])]

    def assignment(self, target: str, text: str) -> str:
        return f"{target} = ptr32({text})" if target in self.typed else f"{target} = {text}"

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
                return f"(int({value >> 2}) << 2{f' | {value & 3}' * bool(value & 3)})"
            case str() if value in self.typed:
                return f"int({value})"
            case Load(base, index):
                return f"{base if base in self.typed else f'ptr32({base})'}[{self.value(index)}]"
            case Op("-", 0, operand):
                return f"(-{self.value(operand)})"
            case Op(op) if op in LOGICAL:
                return f"(1 if {self.test(value)} else 0)"
            case Op(op, left, right):
                first = f"int({self.value(left)})" if isinstance(left, int) else self.value(left)
                return f"{'int' * (op in COMPARISONS)}({first} {op} {self.value(right)})"
        return str(value)


def _indent(lines: list[str]) -> list[str]:
    return [" " + line for line in lines or ["pass"]]
