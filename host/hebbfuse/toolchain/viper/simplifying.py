"""Removing the copies, constants and temporaries that inlining leaves behind.

Sums may be regrouped freely: they wrap on the board, so a partial sum that overflows still gives the same total.
"""

import operator
from collections import Counter
from collections.abc import Callable

from hebbfuse.toolchain.flow import Liveness
from hebbfuse.toolchain.ir import (
    COMPARISONS,
    Block,
    Expr,
    Load,
    Op,
    Statement,
    leaves,
    parts,
    reads,
    statements,
    substitute,
    wrap,
    writes,
)

Known = dict[str, Expr]
_EXACT: dict[str, Callable[[int, int], int]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
    **COMPARISONS,
}


def split_offset(value: Expr) -> tuple[Expr, int]:
    """A simplified expression as a variable part and a constant that is added to it."""
    match value:
        case int():
            return 0, value
        case Op("+", rest, int(offset)):
            return rest, offset
    return value, 0


def combine(op: str, left: Expr, right: Expr) -> Expr:
    """The simplest form of an operation on simplified operands."""
    match op, left, right:
        case _, int(first), int(second) if op in _EXACT:
            return wrap(_EXACT[op](first, second))
        case "<<" | ">>", int(value), int(bits) if 0 <= bits < 32:
            return wrap(value << bits if op == "<<" else value >> bits)
        case "//" | "%", int(value), int(divisor) if divisor > 0:
            return divmod(value, divisor)[op == "%"]
        case "+" | "-", _, _:
            (left, first), (right, second) = split_offset(left), split_offset(right)
            rest = left if right == 0 else right if (left, op) == (0, "+") else Op(op, left, right)
            offset = wrap(_EXACT[op](first, second))
            return offset if rest == 0 else Op("+", rest, offset) if offset else rest
        case "*" | "&" | "|" | "^", int(), _:
            return combine(op, right, left)
        case ("*" | "&", _, 0) | ("<<" | ">>", 0, _) | ("and", 0, _):
            return 0
        case ("|" | "^" | "<<" | ">>", _, 0) | ("*" | "//", _, 1) | ("&", _, -1):
            return left
        case "*", _, int(factor) if factor < 0 and wrap(-factor) > 0:
            return combine("-", 0, combine("*", left, -factor))
        case "*" | "//", _, int(factor) if factor > 0 and factor.bit_count() == 1:
            return combine("<<" if op == "*" else ">>", left, factor.bit_length() - 1)
        case "%", _, int(divisor) if divisor > 0 and divisor.bit_count() == 1:
            return combine("&", left, divisor - 1)
        case "<<" | ">>", Op(inner, value, int(first)), int(second) if inner == op and 0 <= first + second < 32:
            return Op(op, value, first + second)
        case "and" | "or", int(), _:
            return 1 if op == "or" and left else combine("!=", right, 0)
    return Op(op, left, right)


def _simplify(value: Expr, known: Known, in_index: bool = False) -> Expr:
    """`name + constant` is put in only within an index, where the constant is free."""
    if isinstance(value, str):
        return known[value] if value in known and (in_index or not isinstance(known[value], Op)) else value
    if isinstance(value, Load):
        return Load(value.base, _simplify(value.index, known, True))
    if isinstance(value, Op):
        in_index &= value.op in ("+", "-")
        return combine(value.op, _simplify(value.left, known, in_index), _simplify(value.right, known, in_index))
    return value


def _disturbs(statement: Statement, value: Expr) -> bool:
    """Whether a statement may change what an expression gives."""
    pieces = list(parts(value))
    loads = [piece for piece in pieces if isinstance(piece, Load)]
    for inner in statements([statement]):
        if inner.target in pieces or (inner.kind == "call" and any(load.base in inner.values for load in loads)):
            return True
        if inner.kind == "store" and any(_may_overlap(load, inner.values[0]) for load in loads):
            return True
    return False


def _may_overlap(first: Load, second: Expr) -> bool:
    assert isinstance(second, Load)
    (one, one_offset), (other, other_offset) = split_offset(first.index), split_offset(second.index)
    return first.base != second.base or one != other or one_offset == other_offset


def propagate(body: Block) -> Block:
    """Replace locals by the constants and copies that they hold, and drop branches that never run."""
    after = Liveness(body).after

    def walk(block: Block, known: Known) -> tuple[Block, Known]:
        out: Block = []
        for statement in block:
            if statement.kind == "while":
                known = surviving(known, statement)
            statement.values = [_simplify(value, known) for value in statement.values]
            head = statement.values[0] if statement.values else 0
            if statement.kind == "if" and isinstance(head, int):
                taken, known = walk(statement.blocks[not head], known)
                out += taken
            elif statement.kind == "if":
                (yes, first), (no, second) = (walk(inner, known) for inner in statement.blocks)
                statement.blocks = [yes, no]
                known = second if leaves(yes) else first if leaves(no) else dict(first.items() & second.items())
                out.append(statement)
            elif statement.kind == "while":
                statement.blocks = [walk(statement.blocks[0], known)[0]]
                out += [statement] * (head != 0)
            else:
                known = surviving(known, statement)
                plain = statement.kind == "set" and isinstance(split_offset(head)[0], int | str)
                if plain and statement.target not in reads(head):
                    known[str(statement.target)] = head
                out.append(statement)
            if leaves(out):
                break
            known = {name: value for name, value in known.items() if name in after[statement]}
        return out, known

    def surviving(known: Known, statement: Statement) -> Known:
        changed = writes([statement])
        return {name: value for name, value in known.items() if changed.isdisjoint(reads(name, value))}

    return walk(body, {})[0]


def prune(body: Block) -> Block:
    """Drop assignments that nothing reads, assertions, and tests that then guard nothing."""

    def walk(block: Block) -> Block:
        for statement in block:
            statement.blocks = [walk(inner) for inner in statement.blocks]
            statement.target = statement.target if statement.target in after[statement] else None
        return [statement for statement in block if not idle(statement)]

    def idle(statement: Statement) -> bool:
        if statement.kind == "set":
            return statement.target in (None, statement.values[0])
        return statement.kind in ("if", "assert") and not any(statement.blocks)

    while True:
        after = Liveness(body).after
        body = walk(body)
        if len(list(statements(body))) == len(after):
            return body


def sink(body: Block, parameters: list[str]) -> Block:
    """Move each value that is set once and read once to where it is read."""
    sets = Counter([*parameters, *(statement.target for statement in statements(body))])
    uses = Counter(name for statement in statements(body) for name in reads(*statement.values))

    def place(name: str, value: Expr, following: Block) -> bool:
        for statement in following:
            if statement.kind != "while" and name in reads(*statement.values):
                statement.values = [_simplify(substitute(old, {name: value}), {}) for old in statement.values]
                return True
            if statement.kind == "if" and any(place(name, value, inner) for inner in statement.blocks):
                return True
            if _disturbs(statement, value):
                break
        return False

    def walk(block: Block) -> Block:
        out: Block = []
        for position, statement in enumerate(block):
            name = str(statement.target)
            single = statement.kind == "set" and sets[name] == uses[name] == 1
            if not (single and place(name, statement.values[0], block[position + 1 :])):
                statement.blocks = [walk(inner) for inner in statement.blocks]
                out.append(statement)
        return out

    return walk(body)
