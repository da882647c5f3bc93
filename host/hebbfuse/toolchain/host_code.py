"""A kernel's entries for this computer, and a loop that runs them over a whole log."""

from typing import Any

import llvmlite.binding as binding
from llvmlite import ir as llvm

from hebbfuse.toolchain.codegen import WORD, WORDS, Translator, optimise
from hebbfuse.toolchain.ir import Program

SIZE = llvm.IntType(64)


def compile_for_host(program: Program, checked: bool, machine: binding.TargetMachine) -> tuple[bytes, list[str]]:
    """An object file with the entries and `batch`, and the message of each fault, counted from 1."""
    translator = Translator(program, checked)
    _batch(translator.module)
    entries = [translator.functions[routine.name].name for routine in program.entries]
    return machine.emit_object(
        optimise(translator.module, machine, [*entries, "batch"], not checked)
    ), translator.faults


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
