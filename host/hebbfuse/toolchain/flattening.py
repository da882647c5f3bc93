"""A module in the kernel's dialect, with all that it calls, as one `Program`. Anything else is refused here."""

import ast
import itertools

from hebbfuse.toolchain.flow import Liveness
from hebbfuse.toolchain.inlining import expand
from hebbfuse.toolchain.ir import (
    Block,
    Expr,
    Load,
    Op,
    Program,
    Routine,
    Statement,
    assign,
    clone,
    leaves,
    reads,
    statements,
    wrap,
)
from hebbfuse.toolchain.sources import KERNEL, BuildError, Function, Origin, Place, Sources
from hebbfuse.toolchain.syntax import callee_of, origin_of

_POINTERS = {"ptr8": 8, "ptr16": 16, "ptr32": 32}
_OPERATORS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.And: "and", ast.Or: "or"},
}


def flatten(sources: Sources, name: str = KERNEL) -> Program:
    """The viper functions that a module's `__all__` lists, those that they call, and the constants that it lists."""
    module = sources.module(name)
    exported = {name: module.names.get(name) for name in module.exported}
    entries = module.entries()
    if not entries:
        raise BuildError((Place(name, 1, "<module>"),), "__all__ lists no viper function")
    program = Program({}, {name: value for name, value in exported.items() if isinstance(value, int)})
    routines: dict[Function, Routine] = {}
    for function, entry in entries.items():
        _Lowering(program, routines, entries).routine(function, entry)
    return program


class _Lowering:
    """Turns one viper function into a routine."""

    def __init__(self, program: Program, routines: dict[Function, Routine], entries: dict[Function, str]) -> None:
        self.program, self.routines, self.entries = program, routines, entries
        self.pointers: dict[str, int] = {}
        self.origin: Origin = ()
        self.serial = itertools.count()

    def routine(self, function: Function, name: str) -> Routine:
        tree = function.tree
        self.origin = (Place(function.module.name, tree.lineno, tree.name),)
        kinds = {node.arg: node.annotation and ast.unparse(node.annotation) for node in tree.args.args}
        gives = ast.unparse(tree.returns) if tree.returns else "None"
        allowed = {"int", *(_POINTERS if function in self.entries else ["ptr32"])}
        if set(kinds.values()) - allowed or tree.args.defaults or gives not in ("int", "None"):
            raise BuildError(self.origin, f"this function may take {sorted(allowed)}, without defaults, and give int")
        self.pointers = {name: _POINTERS[kind] for name, kind in kinds.items() if kind in _POINTERS}
        routine = Routine(name, list(kinds), self.pointers, gives == "int", function in self.entries, self.origin)
        self.program.routines[name] = self.routines[function] = routine
        routine.body = self.block(expand(function.module, tree, viper=True, flattening=True))
        _check(routine)
        return routine

    def block(self, nodes: list[ast.stmt]) -> Block:
        out: Block = []
        for node in nodes:
            if not leaves(out):
                self.origin = origin_of(node) or self.origin
                out += self.statement(node, self.origin)
        return out

    def statement(self, node: ast.stmt, origin: Origin) -> Block:
        match node:
            case ast.Assign([ast.Name(name)], ast.Call() as call) if callee := callee_of(call):
                return [self.call(callee, call, name)]
            case ast.Assign([ast.Name(name)], value) if name not in self.pointers:
                return [assign(name, self.value(value), origin)]
            case ast.Assign([ast.Subscript() as place], value):
                return [Statement("store", origin, [self.value(place), self.value(value)])]
            case ast.If(test, body, orelse):
                return [Statement("if", origin, [self.value(test)], blocks=[self.block(body), self.block(orelse)])]
            case ast.While(test, body, []):
                return [Statement("while", origin, [self.value(test)], blocks=[self.block(body)])]
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [_, *_] as bounds), body, []) if len(bounds) < 4:
                return self.counted(name, [self.value(bound) for bound in bounds], body, origin)
            case ast.Assert(test, None):
                return [Statement("assert", origin, [self.value(test)])]
            case ast.Break() | ast.Continue():
                return [Statement(type(node).__name__.lower(), origin)]
            case ast.Return(None | ast.Constant(None)):
                return [Statement("return", origin)]
            case ast.Return(ast.expr() as value):
                return [Statement("return", origin, [self.value(value)])]
        raise self.refusal(node)

    def counted(self, name: str, bounds: list[Expr], nodes: list[ast.stmt], origin: Origin) -> Block:
        """A `range` loop as a while loop on a counter of its own, which is cheaper than MicroPython's."""
        start, stop, stride = [0, bounds[0], 1] if len(bounds) == 1 else [*bounds, 1][:3]
        counter, end, step = (f"_{stem}{next(self.serial)}" for stem in ("counter", "end", "step"))
        rising, falling = Op("<", counter, end), Op(">", counter, end)
        if stride == 0:
            raise BuildError(origin, "a range cannot have a step of 0")
        if isinstance(start, int) and isinstance(stop, int) and isinstance(stride, int):
            stop, test = start + len(range(start, stop, stride)) * stride, Op("!=", counter, end)
        elif isinstance(stride, int):
            test = rising if stride > 0 else falling
        else:
            test = Op("or", Op("and", Op(">", step, 0), rising), Op("and", Op("<", step, 0), falling))
        advance = [assign(counter, Op("+", counter, step, origin), origin)]
        body = _before_continue([assign(name, counter, origin), *self.block(nodes)], advance)
        loop = Statement("while", origin, [test], blocks=[body if leaves(body) else body + advance])
        return [assign(counter, start, origin), assign(end, stop, origin), assign(step, stride, origin), loop]

    def call(self, function: Function, call: ast.Call, target: str) -> Statement:
        if function in self.entries:
            raise BuildError(self.origin, f"{function.tree.name} is an entry; share an inline helper with it instead")
        callee = self.routines.get(function) or _Lowering(self.program, self.routines, self.entries).routine(
            function, f"_{function.tree.name}{len(self.routines)}"
        )
        if call.keywords or len(call.args) != len(callee.parameters):
            raise BuildError(self.origin, f"{function.tree.name} takes ({', '.join(callee.parameters)}), in order")
        values = [
            self.pointer(node) if name in callee.pointers else self.value(node)
            for name, node in zip(callee.parameters, call.args, strict=True)
        ]
        if any(self.pointers.get(str(value), 32) != 32 for value in values):
            raise BuildError(self.origin, "only a ptr32 can be passed on; use an inline helper")
        if any(values.count(pointer) > 1 for pointer in self.pointers):
            raise BuildError(self.origin, "a call cannot pass the same pointer twice")
        return Statement("call", self.origin, values, target if callee.gives_value else None, callee=callee.name)

    def pointer(self, node: ast.expr) -> str:
        if isinstance(node, ast.Name) and node.id in self.pointers:
            return node.id
        raise BuildError(
            self.origin, f"`{ast.unparse(node)}` is not a pointer parameter; a tuple needs a constant index"
        )

    def value(self, node: ast.expr) -> Expr:
        origin = origin_of(node) or self.origin
        match node:
            case ast.Constant(int(value)):
                if wrap(value) != value:
                    raise BuildError(origin, f"the constant {value} does not fit 32 signed bits")
                return int(value)
            case ast.Name(name) if name in self.pointers:
                raise BuildError(origin, f"the pointer {name} can only be indexed or passed on")
            case ast.Name(name):
                return name
            case ast.Subscript(base, index):
                return Load(self.pointer(base), self.value(index), origin)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) | ast.BoolOp(op, [left, right]) if (
                type(op) in _OPERATORS
            ):
                return Op(_OPERATORS[type(op)], self.value(left), self.value(right), origin)
            case ast.UnaryOp(ast.USub(), operand):
                return Op("-", 0, self.value(operand), origin)
            case ast.UnaryOp(ast.Invert(), operand):
                return Op("^", self.value(operand), -1, origin)
            case ast.UnaryOp(ast.Not(), operand):
                return Op("==", self.value(operand), 0, origin)
            case ast.UnaryOp(ast.UAdd(), operand) | ast.Call(ast.Name("int"), [operand]):
                return self.value(operand)
        raise self.refusal(node)

    def refusal(self, node: ast.AST) -> BuildError:
        text = ast.unparse(ast.fix_missing_locations(node)).splitlines()[0]
        return BuildError(origin_of(node) or self.origin, f"`{text}` is outside the kernel's integer dialect")


def _before_continue(block: Block, extra: Block) -> Block:
    """Put statements before each `continue` of one loop."""
    out: Block = []
    for statement in block:
        if statement.kind == "if":
            statement.blocks = [_before_continue(inner, extra) for inner in statement.blocks]
        out += [*clone(extra), statement] if statement.kind == "continue" else [statement]
    return out


def _check(routine: Routine) -> None:
    """Refuse what would give a different result on a board, where nothing is checked."""
    liveness = Liveness(routine.body)
    unset = liveness.start - set(routine.parameters)
    for statement in statements(routine.body):
        if names := unset.intersection(reads(*statement.values)):
            raise BuildError(statement.origin, f"{min(names)} is no constant, and is not set on every path to here")
        if statement.kind == "return" and bool(statement.values) != routine.gives_value:
            raise BuildError(statement.origin, "this return does not match the function's annotation")
    if routine.gives_value and not leaves(routine.body):
        raise BuildError(routine.origin, "a function that gives int must end in a return")
