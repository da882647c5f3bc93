"""The flattened kernel: structured statements over 32-bit integers, which every back end reads.

An expression is an `int`, the `str` name of a local, an `Op` or a `Load`. Expressions have no effects.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from hebbfuse.toolchain.sources import Origin

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
LOGICAL = ("and", "or")  # these short-circuit, and give 0 or 1
SMALL_INT = 1 << 30  # MicroPython allocates an integer from here up


@dataclass(frozen=True, slots=True)
class Op:
    """A binary operator, spelled as in Python."""

    op: str
    left: "Expr"
    right: "Expr"
    origin: Origin = field(default=(), compare=False)


@dataclass(frozen=True, slots=True)
class Load:
    """A word behind a pointer."""

    base: str
    index: "Expr"
    origin: Origin = field(default=(), compare=False)


Expr = int | str | Op | Load


@dataclass(eq=False, slots=True)
class Statement:
    """One statement. `target` is the local that it sets, `values` what it reads first, and `blocks` what it holds.

    | kind            | values                | blocks     |
    | set             | value                 |            |
    | store           | the Load, value       |            |
    | call            | arguments of `callee` |            |
    | if              | test                  | then, else |
    | while           | test                  | body       |
    | assert          | test                  |            |
    | break, continue |                       |            |
    | return          | value, if any         |            |
    """

    kind: str
    origin: Origin
    values: list[Expr] = field(default_factory=list)
    target: str | None = None
    blocks: list[list["Statement"]] = field(default_factory=list)
    callee: str = ""


Block = list[Statement]
JUMPS = ("break", "continue", "return")


@dataclass
class Routine:
    """A viper function. Its pointers are parameters, which never change; `pointers` has the bits of their items."""

    name: str
    parameters: list[str]
    pointers: dict[str, int]
    gives_value: bool
    is_entry: bool
    origin: Origin
    body: Block = field(default_factory=list)

    def kind_of(self, parameter: str) -> str:
        """Viper's name for a parameter's type."""
        return f"ptr{self.pointers[parameter]}" if parameter in self.pointers else "int"


@dataclass
class Program:
    """The routines and the exported constants of a kernel."""

    routines: dict[str, Routine]
    constants: dict[str, int]

    @property
    def entries(self) -> list[Routine]:
        """The routines that Python can call."""
        return [routine for routine in self.routines.values() if routine.is_entry]


def wrap(value: int) -> int:
    """The low 32 bits, signed."""
    return (value + (1 << 31) & 0xFFFFFFFF) - (1 << 31)


def assign(target: str, value: Expr, origin: Origin) -> Statement:
    """`target = value`."""
    return Statement("set", origin, [value], target)


def statements(block: Block) -> Iterator[Statement]:
    """Every statement, at any depth, in source order."""
    for statement in block:
        yield statement
        for inner in statement.blocks:
            yield from statements(inner)


def parts(*values: Expr) -> Iterator[Expr]:
    """Every subexpression, pointers' names included."""
    pending = list(values)
    while pending:
        yield (value := pending.pop())
        if isinstance(value, Op):
            pending += value.left, value.right
        elif isinstance(value, Load):
            pending += value.base, value.index


def reads(*values: Expr) -> list[str]:
    """The locals in some expressions, once for each use."""
    return [part for part in parts(*values) if isinstance(part, str)]


def writes(block: Block) -> set[str]:
    """The locals that a block may set."""
    return {statement.target for statement in statements(block) if statement.target}


def rewrite(value: Expr, change: Callable[[Any], Any]) -> Expr:
    """Apply `change` to every subexpression, from the leaves up."""
    if isinstance(value, Op):
        value = Op(value.op, rewrite(value.left, change), rewrite(value.right, change), value.origin)
    elif isinstance(value, Load):
        value = Load(change(value.base), rewrite(value.index, change), value.origin)
    return change(value)


def rename(block: Block, names: dict[str, str]) -> None:
    """Give locals other names."""
    for statement in statements(block):
        statement.values = [substitute(value, names) for value in statement.values]
        statement.target = statement.target and names.get(statement.target, statement.target)


def substitute(value: Expr, known: Any) -> Expr:
    """Put in what a mapping gives for each local."""
    return rewrite(value, lambda part: known.get(part, part) if isinstance(part, str) else part)


def clone(block: Block) -> Block:
    """A copy that can be changed freely."""
    return [Statement(s.kind, s.origin, list(s.values), s.target, [*map(clone, s.blocks)], s.callee) for s in block]


def leaves(block: Block) -> bool:
    """Whether control never reaches the end of a block."""
    last = block[-1] if block else None
    return last is not None and (last.kind in JUMPS or (last.kind == "if" and all(map(leaves, last.blocks))))
