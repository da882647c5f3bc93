"""Arranging expressions for the viper emitter, which works like a machine with one accumulator.

It is cheapest to carry on from the last result with a register, a constant or a plain load. Any other right operand
sends the left one to the stack and back, unless a free register takes the right one first.
"""

from hebbfuse.toolchain.emitting import REGISTERS
from hebbfuse.toolchain.flow import Liveness
from hebbfuse.toolchain.ir import LOGICAL, Block, Expr, Load, Op, Statement, assign, parts, wrap
from hebbfuse.toolchain.simplifying import combine
from hebbfuse.toolchain.sources import Origin

_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "!=": "!="}
_REGISTER, _CONSTANT, _LOADED, _WORKED = range(4)  # kinds of operand, cheapest first


def shape(body: Block) -> Block:
    """Rearrange the statements of a routine whose locals are slots."""
    before = Liveness(body).before

    def walk(block: Block) -> Block:
        out: Block = []
        for statement in block:
            if statement.kind in ("if", "while"):
                _cheapen_test(statement)
            statement.values = [_arrange(value) for value in statement.values]
            if statement.values and statement.kind != "while":
                free = [register for register in REGISTERS if register not in before[statement]]
                statement.values[-1] = _stage(statement.values[-1], free, out, statement.origin)
            statement.blocks = [walk(inner) for inner in statement.blocks]
            out.append(statement)
        return out

    return walk(body)


def _kind(value: Expr) -> int:
    if isinstance(value, int):
        return _CONSTANT
    if isinstance(value, str):
        return _REGISTER if value in REGISTERS else _LOADED
    return _LOADED if isinstance(value, Load) and isinstance(value.index, int) else _WORKED


def _cheapen_test(statement: Statement) -> None:
    test = _truth(statement.values[0])
    if statement.kind == "if" and not statement.blocks[0]:
        test, statement.blocks = Op("==", test, 0), statement.blocks[::-1]
    statement.values = [test]


def _truth(test: Expr) -> Expr:
    """Something that is zero just when `test` is. A comparison takes four instructions to become 0 or 1."""
    match test:
        case Op(op, left, right) if op in LOGICAL:
            return Op(op, _truth(left), _truth(right))
        case Op("!=", left, right):
            return _truth(combine("-", left, right))
        case Op("==", left, right):
            return Op("==", _truth(combine("-", left, right)), 0)
        case Op(">>", Op("^", value, Op(">>", same, 31)), int(bits)) if value == same and 0 <= bits < 30:
            return Op(">>", Op("+", value, 1 << bits), bits + 1)  # outside -2^bits .. 2^bits - 1; the sum may wrap
        case Op("<", value, 0) | Op(">", 0, value):
            return Op(">>", value, 31)
        case Op(">=", value, 0) | Op("<=", 0, value):
            return Op("==", Op(">>", value, 31), 0)
    return test


def _arrange(value: Expr) -> Expr:
    if isinstance(value, Load):
        return Load(value.base, _arrange(value.index))
    if not isinstance(value, Op):
        return value
    if value.op in ("+", "-"):
        return _sum(*_terms(value))
    if value.op in ("*", "&", "|", "^"):
        return _chain(value.op, [_arrange(factor) for factor in _factors(value.op, value)])
    left, right = _arrange(value.left), _arrange(value.right)
    if value.op in _MIRRORED and _kind(left) < _kind(right):
        return Op(_MIRRORED[value.op], right, left)
    return Op(value.op, left, right)


def _factors(op: str, value: Expr) -> list[Expr]:
    return _factors(op, value.left) + _factors(op, value.right) if isinstance(value, Op) and value.op == op else [value]


def _terms(value: Expr) -> tuple[list[Expr], list[Expr]]:
    """What a sum adds and what it subtracts, each arranged, with its constants as one positive number."""
    sides: tuple[list[Expr], list[Expr]] = [], []
    pending, constant = [(value, False)], 0
    while pending:
        term, negated = pending.pop()
        if isinstance(term, int):
            constant = wrap(constant - term if negated else constant + term)
        elif isinstance(term, Op) and term.op in ("+", "-"):
            pending += (term.right, negated ^ (term.op == "-")), (term.left, negated)
        else:
            sides[negated].append(_arrange(term))
    if constant:
        sides[constant < 0].append(wrap(abs(constant)))
    return sides


def _worked(operands: list[Expr]) -> list[Expr]:
    """The operands that need the accumulator, largest first."""
    return sorted((item for item in operands if _kind(item) == _WORKED), key=lambda item: -len(list(parts(item))))


def _plain(operands: list[Expr]) -> list[Expr]:
    return sorted((item for item in operands if _kind(item) < _WORKED), key=_kind)


def _chain(op: str, operands: list[Expr]) -> Expr:
    """Join operands that may come in any order: worked ones nest to the right, and plain ones follow."""
    worked, plain = _worked(operands), _plain(operands)
    result = worked.pop(0) if worked else plain.pop(-1 if _kind(plain[-1]) == _LOADED else 0)
    for operand in worked:
        result = Op(op, operand, result)
    for operand in plain:
        result = Op(op, result, operand)
    return result


def _sum(added: list[Expr], taken: list[Expr]) -> Expr:
    if not _worked(taken) and added:
        result = _chain("+", added)
    elif not taken:
        return 0
    elif _worked(added):
        first, *others = _worked(added)[::-1]
        result = Op("-", first, _chain("+", _worked(taken)))
        for term in others:
            result = Op("+", term, result)
        for term in _plain(added):
            result = Op("+", result, term)
    else:
        first, *others = _plain(added) or [0]
        return _chain("+", [Op("-", first, _chain("+", taken)), *others])
    for term in _plain(taken):
        result = Op("-", result, term)
    return result


def _stage(value: Expr, free: list[str], out: Block, origin: Origin) -> Expr:
    """Work out right operands into free registers first, by statements appended to `out`."""
    if not free or _kind(value) < _WORKED:
        return value
    if isinstance(value, Load):
        return Load(value.base, _stage(value.index, free, out, origin))
    assert isinstance(value, Op)
    op, left, right = value.op, value.left, value.right
    if op in LOGICAL or _kind(right) <= _CONSTANT or (_kind(left), _kind(right)) == (_WORKED, _LOADED):
        return Op(op, _stage(left, free, out, origin), right)
    right = _stage(right, free, out, origin)
    if _kind(left) <= _CONSTANT:
        return Op(op, left, right)
    out.append(assign(free[0], right, origin))
    return Op(op, _stage(left, free[1:], out, origin), free[0])
