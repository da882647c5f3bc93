"""A program as machine code for this computer, through llvmlite, the compiler under numba.

Every routine takes a pointer to two fault words first, and a length after each pointer. A checked build stops at the
first fault, and leaves there its number in `faults` and the value at fault.
"""

from typing import Any

from llvmlite import ir as llvm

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
    writes,
)
from hebbfuse.toolchain.sources import Origin, describe

WORD, SIZE = llvm.IntType(32), llvm.IntType(64)
WORDS = WORD.as_pointer()
_PLAIN = {"+": "add", "-": "sub", "*": "mul", "&": "and_", "|": "or_", "^": "xor"}


def translate(program: Program, checked: bool) -> tuple[str, list[str]]:
    """LLVM source for the routines and for `batch`, and the message of each fault, counted from 1."""
    module, faults = llvm.Module(), list[str]()
    for routine in program.routines.values():
        kinds = [
            kind for name in routine.parameters for kind in ((WORDS, WORD) if name in routine.pointers else (WORD,))
        ]
        function = llvm.Function(module, llvm.FunctionType(WORD, [WORDS, *kinds]), "kernel_" + routine.name)
        function.linkage = "" if routine.is_entry else "internal"
        for argument in function.args:
            if argument.type == WORDS:
                argument.add_attribute("noalias")
    for routine in program.routines.values():
        _Translator(module, routine, faults if checked else None).block(routine.body, last=True)
    _batch(module)
    return str(module), faults


def _batch(module: llvm.Module) -> None:
    """batch(entries' arguments..., records, outputs, kept words, count, refreshing) -> samples finished."""
    step, refresh = (module.get_global("kernel_" + name) for name in ("step", "refresh"))
    signature = llvm.FunctionType(SIZE, [*step.ftype.args, WORDS, WORDS, SIZE, SIZE, WORD])
    function = llvm.Function(module, signature, "batch")
    *shared, records, outputs, kept, count, refreshing = function.args
    fault, _, _, _, _, record, record_words, output, _ = shared
    start, head, body, store, done = (function.append_basic_block() for _ in range(5))
    code = llvm.IRBuilder(start)

    def copy(target: Any, source: Any, words: Any) -> None:
        before, turn, after = code.block, function.append_basic_block(), function.append_basic_block()
        code.branch(turn)
        code.position_at_end(turn)
        word = code.phi(SIZE)
        # Atomic stores stay a loop; a call to memcpy costs more than these few words.
        code.store_atomic(code.load(code.gep(source, [word])), code.gep(target, [word]), "monotonic", 4)
        word.add_incoming(SIZE(0), before)
        word.add_incoming(following := code.add(word, SIZE(1)), turn)
        code.cbranch(code.icmp_signed("<", following, words), turn, after)
        code.position_at_end(after)

    width = code.sext(record_words, SIZE)
    code.branch(head)
    code.position_at_end(head)
    sample = code.phi(SIZE)
    sample.add_incoming(SIZE(0), start)
    code.cbranch(code.icmp_signed("<", sample, count), body, done)
    code.position_at_end(body)
    copy(record, code.gep(records, [code.mul(sample, width)]), width)
    code.call(step, shared, attrs=["noinline"])
    with code.if_then(code.icmp_signed(">", refreshing, code.load(fault))):
        code.call(refresh, shared, attrs=["noinline"])
    code.cbranch(code.icmp_signed("==", code.load(fault), WORD(0)), store, done)
    code.position_at_end(store)
    copy(code.gep(outputs, [code.mul(sample, kept)]), output, kept)
    sample.add_incoming(code.add(sample, SIZE(1)), code.block)
    code.branch(head)
    code.position_at_end(done)
    code.ret(sample)


class _Translator:
    """Writes one routine."""

    def __init__(self, module: llvm.Module, routine: Routine, faults: list[str] | None) -> None:
        self.module, self.faults = module, faults
        self.function = module.get_global("kernel_" + routine.name)
        self.code = llvm.IRBuilder(self.function.append_basic_block())
        self.loops: list[dict[str, llvm.Block]] = []
        self.locals = {name: self.code.alloca(WORD) for name in sorted({*routine.parameters, *writes(routine.body)})}
        self.pointers: dict[str, tuple[Any, Any]] = {}
        self.fault = next(arguments := iter(self.function.args))
        for name in routine.parameters:
            if name in routine.pointers:
                self.pointers[name] = next(arguments), next(arguments)
            else:
                self.code.store(next(arguments), self.locals[name])

    def block(self, block: Block, last: bool = False) -> None:
        for statement in block:
            self.statement(statement)
        if last and not self.code.block.is_terminated:
            self.code.ret(WORD(0))

    def branch(self, start: llvm.Block, block: Block, end: llvm.Block) -> None:
        self.code.position_at_end(start)
        self.block(block)
        if not self.code.block.is_terminated:
            self.code.branch(end)

    def statement(self, statement: Statement) -> None:
        code, values, new = self.code, statement.values, self.function.append_basic_block
        match statement.kind, values:
            case "set", [value]:
                code.store(self.value(value), self.locals[str(statement.target)])
            case "store", [Load() as place, value]:
                code.store(self.value(value), self.address(place))
            case "call", _:
                self.call(statement)
            case "if", [test]:
                yes, no, end = new(), new(), new()
                code.cbranch(self.truth(test), yes, no)
                self.branch(yes, statement.blocks[0], end)
                self.branch(no, statement.blocks[1], end)
                code.position_at_end(end)
            case "while", [test]:
                head, body, end = new(), new(), new()
                code.branch(head)
                code.position_at_end(head)
                code.cbranch(self.truth(test), body, end)
                self.loops.append({"continue": head, "break": end})
                self.branch(body, statement.blocks[0], head)
                self.loops.pop()
                code.position_at_end(end)
            case "return", _:
                code.ret(self.crossing(values[0], statement.origin) if values else WORD(0))
            case kind, _:
                code.branch(self.loops[-1][kind])

    def call(self, statement: Statement) -> None:
        arguments = [self.fault]
        for value in statement.values:
            arguments += self.pointers[value] if value in self.pointers else [self.crossing(value, statement.origin)]
        result = self.code.call(self.module.get_global("kernel_" + statement.callee), arguments)
        if self.faults is not None:
            with self.code.if_then(self.code.icmp_signed("!=", self.code.load(self.fault), WORD(0)), likely=False):
                self.code.ret(WORD(0))
        if statement.target:
            self.code.store(result, self.locals[statement.target])

    def crossing(self, value: Expr, origin: Origin) -> Any:
        word = self.value(value)
        large = self.code.icmp_signed("<", self.code.add(word, WORD(SMALL_INT)), WORD(0))
        self.forbid(large, word, origin, "{} is too large to cross a call without allocating")
        return word

    def forbid(self, wrong: Any, value: Any, origin: Origin, problem: str) -> None:
        """In a checked build, stop if `wrong` holds."""
        if self.faults is not None:
            self.faults.append(f"{problem} at {describe(origin)}")
            with self.code.if_then(wrong, likely=False):
                self.code.store(WORD(len(self.faults)), self.fault)
                self.code.store(value, self.code.gep(self.fault, [WORD(1)]))
                self.code.ret(WORD(0))

    def address(self, place: Load) -> Any:
        (pointer, length), index = self.pointers[place.base], self.value(place.index)
        outside = self.code.icmp_unsigned(">=", index, length)
        self.forbid(outside, index, place.origin, f"the index {{}} is outside {place.base}")
        return self.code.gep(pointer, [index], inbounds=True)

    def truth(self, value: Expr) -> Any:
        code = self.code
        if isinstance(value, Op) and value.op in COMPARISONS:
            return code.icmp_signed(value.op, self.value(value.left), self.value(value.right))
        if isinstance(value, Op) and value.op in LOGICAL:
            left = self.truth(value.left)
            decided = code.block
            with code.if_then(left if value.op == "and" else code.not_(left)):
                right = self.truth(value.right)
                undecided = code.block
            result = code.phi(left.type)
            result.add_incoming(left, decided)
            result.add_incoming(right, undecided)
            return result
        return code.icmp_signed("!=", self.value(value), WORD(0))

    def value(self, value: Expr) -> Any:
        if isinstance(value, int):
            return WORD(value)
        if isinstance(value, str):
            return self.code.load(self.locals[value])
        if isinstance(value, Load):
            return self.code.load(self.address(value))
        if value.op in COMPARISONS or value.op in LOGICAL:
            return self.code.zext(self.truth(value), WORD)
        return self.arithmetic(value.op, self.value(value.left), self.value(value.right), value.origin)

    def arithmetic(self, op: str, left: Any, right: Any, origin: Origin) -> Any:
        code, overflow = self.code, f"`{op}` overflows 32 bits, with {{}} on its left,"
        if op in ("+", "-", "*") and self.faults is not None:
            pair = getattr(code, f"s{_PLAIN[op]}_with_overflow")(left, right)
            self.forbid(code.extract_value(pair, 1), left, origin, overflow)
            return code.extract_value(pair, 0)
        if op in _PLAIN:
            return getattr(code, _PLAIN[op])(left, right)
        if op in ("<<", ">>"):
            self.forbid(code.icmp_unsigned(">", right, WORD(31)), right, origin, "a shift by {}")
            right = code.and_(right, WORD(31))
            if op == ">>":
                return code.ashr(left, right)
            result = code.shl(left, right)
            self.forbid(code.icmp_signed("!=", code.ashr(result, right), left), left, origin, overflow)
            return result
        self.forbid(code.icmp_signed("<", left, WORD(0)), left, origin, f"`{op}` is given {{}} to divide")
        self.forbid(code.icmp_signed("<=", right, WORD(0)), right, origin, f"`{op}` divides by {{}}")
        divisor = code.select(code.icmp_signed("==", right, WORD(0)), WORD(-1), right)  # so the host never traps
        return code.udiv(left, divisor) if op == "//" else code.urem(left, divisor)
