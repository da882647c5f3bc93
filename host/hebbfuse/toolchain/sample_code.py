"""The loops around the kernel on this computer: from columns of floats to records, and from outputs to floats.

In numpy they would take as long as the kernel itself. `samples.py` calls them, and describes their arguments.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import llvmlite.binding as binding
from llvmlite import ir as llvm

from hebbfuse.toolchain.codegen import WORD, WORDS, optimise
from hebbfuse.toolchain.host_code import SIZE
from hebbfuse.toolchain.samples import DEGREES, FULL_SCALE, LONGEST_STEP_US
from hebbfuse_protocol import output, record

REAL = llvm.DoubleType()
REALS = REAL.as_pointer()
COLUMN = llvm.LiteralStructType([SIZE, SIZE, REAL])  # where it starts, its stride in bytes, and its gain
ROWS = [COLUMN.as_pointer(), SIZE, SIZE, REAL]  # the columns, what to add to their starts, the rows, the time before
ENTRY = llvm.FunctionType(WORD, [WORDS, *[WORDS, WORD] * 4])


def compile_loops(machine: binding.TargetMachine) -> bytes:
    """An object file with `quantise` and `track`."""
    module = llvm.Module()
    _quantise(_Loop(module, "quantise", [WORDS]))
    _track(_Loop(module, "track", [*[ENTRY.as_pointer()] * 2, WORDS, WORDS, WORDS, REALS, REALS, WORDS]))
    return machine.emit_object(optimise(module, machine, ["quantise", "track"]))


class _Loop(llvm.IRBuilder):
    """Writes a function that takes ROWS and then `others`, and goes through at least one row."""

    def __init__(self, module: llvm.Module, name: str, others: list[llvm.Type]) -> None:
        function = llvm.Function(module, llvm.FunctionType(llvm.VoidType(), [*ROWS, *others]), name)
        for argument in function.args:
            if argument.type in (WORDS, REALS):
                argument.add_attribute("noalias")
        super().__init__(function.append_basic_block())
        self.columns, self.base, self.count, self.before_s, *self.others = function.args

    @contextmanager
    def each_row(self) -> Iterator[tuple[Any, list[Any]]]:
        """The loop's body, which is given the row's number and its record's words."""
        columns = [self.load(self.at(self.columns, word)) for word in range(record.RECORD_WORDS)]
        first_us = self.rint(self.fmul(self.before_s, self.extract_value(columns[record.DT_US], 2)))
        start, body, done = self.block, self.append_basic_block(), self.append_basic_block()
        self.branch(body)
        self.position_at_end(body)
        row, before_us = self.phi(SIZE), self.phi(REAL)
        values = [self._rounded(column, row) for column in columns]
        words = [self._count(value, record.ABSENT * (word > record.FRESH)) for word, value in enumerate(values)]
        words[record.DT_US] = self._clamped(self.fsub(values[record.DT_US], before_us), 0, LONGEST_STEP_US)
        words[record.FRESH] = self.zext(self.fcmp_ordered("ord", values[record.MAG], values[record.MAG]), WORD)
        yield row, words
        following = self.add(row, SIZE(1))
        for phi, first, later in ((row, SIZE(0), following), (before_us, first_us, values[record.DT_US])):
            phi.add_incoming(first, start)
            phi.add_incoming(later, self.block)
        self.cbranch(self.icmp_signed("<", following, self.count), body, done)
        self.position_at_end(done)
        self.ret_void()

    def at(self, pointer: Any, index: Any, width: int = 1) -> Any:
        return self.gep(pointer, [self.mul(SIZE(index) if isinstance(index, int) else index, SIZE(width))])

    def put(self, values: list[Any], array: Any, row: Any) -> None:
        """Store one row of an array that is as wide as `values`."""
        for index, value in enumerate(values):
            self.store(value, self.at(self.at(array, row, len(values)), index))

    def rint(self, value: Any) -> Any:
        return self.call(self.module.declare_intrinsic("llvm.rint", [REAL]), [value])

    def dot(self, left: list[Any], right: list[Any]) -> Any:
        total = REAL(0)
        for one, other in zip(left, right, strict=True):
            total = self.fadd(total, self.fmul(one, other))
        return total

    def _rounded(self, column: Any, row: Any) -> Any:
        start, stride, gain = (self.extract_value(column, field) for field in range(3))
        address = self.add(self.add(self.base, start), self.mul(row, stride))
        return self.rint(self.fmul(self.load(self.inttoptr(address, REALS), align=1), gain))

    def _count(self, value: Any, absent: int) -> Any:
        known = self.fcmp_ordered("ord", value, value)
        return self.select(known, self._clamped(value, -FULL_SCALE, FULL_SCALE), WORD(absent))

    def _clamped(self, value: Any, least: int, most: int) -> Any:
        for comparison, bound in ((">", REAL(least)), ("<", REAL(most))):
            value = self.select(self.fcmp_ordered(comparison, value, bound), value, bound)
        return self.fptosi(value, WORD)


def _quantise(code: _Loop) -> None:
    with code.each_row() as (row, words):
        code.put(words, code.others[0], row)


def _track(code: _Loop) -> None:
    step, refresh, state, image, outputs, matrix, results, statuses = code.others
    sample, context = code.alloca(WORD, record.RECORD_WORDS), code.alloca(WORD, 2)
    arguments = [context, *(part for array in (state, image, sample, outputs) for part in (array, WORD(0)))]
    turn = [[code.load(code.at(matrix, 4 * i + j)) for j in range(4)] for i in range(4)]
    quaternion, tilt, heading, rate, linear = (code.at(results, code.count, start) for start in (0, 4, 5, 6, 9))

    def floats(first: int, count: int, unit: float) -> list[Any]:
        words = (code.load(code.at(outputs, first + index)) for index in range(count))
        return [code.fmul(code.sitofp(word, REAL), REAL(unit)) for word in words]

    with code.each_row() as (row, words):
        code.put(words, sample, 0)
        code.call(step, arguments)
        in_enu = floats(output.QUATERNION, 4, 1)
        turned = [code.dot(shares, in_enu) for shares in turn]
        length = code.call(code.module.declare_intrinsic("llvm.sqrt", [REAL]), [code.dot(turned, turned)])
        code.put([code.fdiv(part, length) for part in turned], quaternion, row)
        code.put(floats(output.TILT_SD, 1, DEGREES), tilt, row)
        code.put(floats(output.HEADING_SD, 1, DEGREES), heading, row)
        code.put([code.load(code.at(outputs, output.STATUS))], statuses, row)
        with code.if_then(code.icmp_unsigned("!=", refresh, refresh.type(None))):
            code.call(refresh, arguments)
            code.put(floats(output.RATE, 3, 1 / output.RATE_ONE), rate, row)
            code.put(floats(output.LINEAR, 3, 1 / output.ACCEL_ONE), linear, row)
