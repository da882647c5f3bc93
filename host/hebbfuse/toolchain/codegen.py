"""A program as LLVM's intermediate representation, for any core.

Every routine takes a pointer to a context first, and a length after each pointer; LLVM drops those that go unused. In
a checked build the context is two words. The first fault stops the run, and leaves there its number and its value.
"""

from typing import Any

import llvmlite.binding as binding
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

WORD = llvm.IntType(32)
WORDS = WORD.as_pointer()
_PLAIN = {"+": "add", "-": "sub", "*": "mul", "&": "and_", "|": "or_", "^": "xor"}


def optimise(
    module: llvm.Module, machine: binding.TargetMachine, kept: list[str], passes: bool = True, vectorise: bool = True
) -> binding.ModuleRef:
    """The module, ready to be emitted, with only the functions `kept` visible from outside."""
    parsed = binding.parse_assembly(str(module))
    parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
    parsed.verify()
    for function in parsed.functions:
        if function.name not in kept and not function.is_declaration:
            function.linkage = "internal"
    if passes:
        tuning = binding.create_pipeline_tuning_options(speed_level=3 if vectorise else 2)
        tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = vectorise
        builder = binding.create_pass_builder(machine, tuning)
        builder.getModulePassManager().run(parsed, builder)
    return parsed


class Translator:
    """Writes a program's routines into `module`, and in a checked build lists each fault's message in `faults`."""

    def __init__(self, program: Program, checked: bool) -> None:
        self.module, self.checked, self.faults = llvm.Module(), checked, list[str]()
        self.functions = {name: self.declare(routine) for name, routine in program.routines.items()}
        for routine in program.routines.values():
            self.define(routine)

    @staticmethod
    def pointer_type(routine: Routine, name: str) -> Any:
        return llvm.IntType(routine.pointers[name]).as_pointer()

    def declare(self, routine: Routine) -> llvm.Function:
        kinds = [WORDS]
        for name in routine.parameters:
            kinds += [self.pointer_type(routine, name), WORD] if name in routine.pointers else [WORD]
        function = llvm.Function(self.module, llvm.FunctionType(WORD, kinds), "kernel_" + routine.name)
        for argument in function.args:
            if str(argument.type) == str(WORDS):
                argument.add_attribute("noalias")
        return function

    def start(self, function: llvm.Function, routine: Routine) -> None:
        """Begin to write a function that serves a routine."""
        self.function, self.code = function, llvm.IRBuilder(function.append_basic_block())

    def define(self, routine: Routine) -> None:
        self.start(self.functions[routine.name], routine)
        self.loops: list[dict[str, llvm.Block]] = []
        self.locals = {name: self.code.alloca(WORD) for name in sorted({*routine.parameters, *writes(routine.body)})}
        self.pointers: dict[str, tuple[Any, Any]] = {}
        self.context = next(arguments := iter(self.function.args))
        for name in routine.parameters:
            if name in routine.pointers:
                self.pointers[name] = next(arguments), next(arguments)
            else:
                self.code.store(next(arguments), self.locals[name])
        self.block(routine.body)
        if not self.code.block.is_terminated:
            self.code.ret(WORD(0))

    def block(self, block: Block) -> None:
        for statement in block:
            self.statement(statement)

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
                word, address = self.value(value), self.address(place)
                code.store(code.trunc(word, address.type.pointee), address)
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
            case "assert", [test]:
                self.forbid(code.not_(self.truth(test)), WORD(0), statement.origin, "an assertion fails")
            case "return", _:
                code.ret(self.crossing(values[0], statement.origin) if values else WORD(0))
            case kind, _:
                code.branch(self.loops[-1][kind])

    def call(self, statement: Statement) -> None:
        arguments = [self.context]
        for value in statement.values:
            arguments += self.pointers[value] if value in self.pointers else [self.crossing(value, statement.origin)]
        result = self.code.call(self.functions[statement.callee], arguments)
        if self.checked:
            with self.code.if_then(self.code.icmp_signed("!=", self.code.load(self.context), WORD(0)), likely=False):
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
        if self.checked:
            self.faults.append(f"{problem} at {describe(origin)}")
            with self.code.if_then(wrong, likely=False):
                self.code.store(WORD(len(self.faults)), self.context)
                self.code.store(value, self.code.gep(self.context, [WORD(1)]))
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
            return self.code.zext(self.code.load(self.address(value)), WORD)
        if value.op in COMPARISONS or value.op in LOGICAL:
            return self.code.zext(self.truth(value), WORD)
        return self.arithmetic(value.op, self.value(value.left), self.value(value.right), value.origin)

    def arithmetic(self, op: str, left: Any, right: Any, origin: Origin) -> Any:
        code, overflow = self.code, f"`{op}` overflows 32 bits, with {{}} on its left,"
        if op in ("+", "-", "*") and self.checked:
            pair = getattr(code, f"s{_PLAIN[op]}_with_overflow")(left, right)
            self.forbid(code.extract_value(pair, 1), left, origin, overflow)
            return code.extract_value(pair, 0)
        if op in _PLAIN:
            return getattr(code, _PLAIN[op])(left, right)
        if op in ("<<", ">>"):
            self.forbid(code.icmp_unsigned(">", right, WORD(31)), right, origin, "a shift by {}")
            right = code.and_(right, WORD(31))  # as x86 and RISC-V do, where LLVM's result would be undefined
            if op == ">>":
                return code.ashr(left, right)
            result = code.shl(left, right)
            self.forbid(code.icmp_signed("!=", code.ashr(result, right), left), left, origin, overflow)
            return result
        self.forbid(code.icmp_signed("<", left, WORD(0)), left, origin, f"`{op}` is given {{}} to divide")
        self.forbid(code.icmp_signed("<=", right, WORD(0)), right, origin, f"`{op}` divides by {{}}")
        return self.divide(op, left, right)

    def divide(self, op: str, left: Any, right: Any) -> Any:
        divisor = self.code.select(self.code.icmp_signed("==", right, WORD(0)), WORD(-1), right)  # so x86 never traps
        return self.code.udiv(left, divisor) if op == "//" else self.code.urem(left, divisor)
