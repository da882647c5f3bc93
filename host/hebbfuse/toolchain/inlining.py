"""Copying `@inline` helpers into a function, with constants folded and `unrolled` loops written out.

An expression is rewritten into statements, appended to `out`, and a remainder that gives its value. In viper code
tuples become separate locals, and `min`, `max`, `abs` and conditional expressions become integer arithmetic and `if`.
"""

import ast
import copy
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from hebbfuse.toolchain.folding import fold, is_number, literal
from hebbfuse.toolchain.sources import BuildError, Function, Module, Origin, Place, assigned_names
from hebbfuse.toolchain.syntax import Suite, always_returns, contains, load, local_names

Node = TypeVar("Node", bound=ast.AST)
MOST_UNROLLED = 256
_OWN_SCOPE = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass
class _Frame:
    """The function, or the copy of a helper, being rewritten."""

    module: Module
    function: str
    callers: Origin
    names: dict[str, ast.expr] = field(default_factory=dict)  # what stands for each local
    result: str | None = None  # the local that takes a helper's value


def expand(module: Module, function: ast.FunctionDef, viper: bool, flattening: bool = False) -> Suite:
    """The rewritten body of a function. With `flattening`, helpers may call viper functions of other modules."""
    frame = _Frame(module, function.name, ())
    frame.names = {name: load(name) for name in local_names(function)}
    return _Expander(frame, viper, flattening).block(function.body)


class _Expander:
    def __init__(self, frame: _Frame, viper: bool, flattening: bool) -> None:
        self.frame, self.home, self.viper, self.flattening = frame, frame.module, viper, flattening
        self.line = 0
        self.serial = itertools.count()
        self.tuples: dict[str, int] = {}  # the length of each local that holds a tuple

    @property
    def origin(self) -> Origin:
        return (Place(self.frame.module.name, self.line, self.frame.function), *self.frame.callers)

    def mark(self, node: Node) -> Node:
        vars(node).setdefault("origin", self.origin)
        return node

    def fresh(self, stem: str = "t") -> str:
        return f"_{stem}_{next(self.serial)}"

    # Statements

    def block(self, statements: Suite) -> Suite:
        out: Suite = []
        for position, node in enumerate(statements):
            self.line = node.lineno
            if self.frame.result and isinstance(node, ast.If) and contains([node], ast.Return):
                self.returning_if(node, statements[position + 1 :], out)
                break
            self.statement(node, out)
            if isinstance(node, ast.Return | ast.Break | ast.Continue):
                break
        return out

    def returning_if(self, node: ast.If, rest: Suite, out: Suite) -> None:
        """An early return from a helper: what follows moves into the branch that carries on."""
        branches = [branch if always_returns(branch) else branch + rest for branch in (node.body, node.orelse)]
        self.statement(ast.If(node.test, *branches), out)

    def statement(self, node: ast.stmt, out: Suite) -> None:
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
                pass
            case ast.Expr(value):
                if contains([rewritten := self.value(value, out)], (ast.Call, ast.Yield, ast.YieldFrom, ast.Await)):
                    out.append(self.mark(ast.Expr(rewritten)))
            case ast.AnnAssign(target, _, ast.expr() as value) | ast.Assign([target], value):
                self.assign(target, self.value(value, out), out)
            case ast.Assign(targets, value):
                shared = self.keep(self.value(value, out), out, even_names=True)
                for target in targets:
                    self.assign(target, shared, out)
            case ast.AugAssign():
                self.augment(node, out)
            case ast.If(test, body, orelse):
                test = self.condition(test, out)
                if isinstance(test, ast.Constant):
                    out += self.block(body if test.value else orelse)
                else:
                    out.append(branch := self.mark(ast.If(test, [], [])))
                    branch.body, branch.orelse = self.block(body), self.block(orelse)
            case ast.While():
                self.loop(node, out)
            case ast.For(iter=ast.Call(ast.Name("unrolled"), bounds)):
                self.unroll(node, bounds, out)
            case ast.For(iter=ast.Call(ast.Name("unrolled_to"), [_] | [_, _] as bounds)):
                self.unroll_to(node, bounds[0], bounds[-1], out)
            case ast.Return(value) if self.frame.result:
                if value:
                    self.store(load(self.frame.result), self.value(value, out), out)
            case ast.FunctionDef() | ast.ClassDef() | ast.Global() | ast.Nonlocal() if self.frame.callers:
                raise BuildError(self.origin, "an inline helper cannot hold a definition or a global statement")
            case _:
                out.append(self.other(node, out))

    def other(self, node: Node, out: Suite) -> Node:
        """Rewrite the expressions and blocks of any other statement."""
        node = self.mark(copy.copy(node))
        if self.frame.result and contains([node], ast.Return):
            raise BuildError(self.origin, "an inline helper can return only outside loops; use break")
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            return node
        for name, part in ast.iter_fields(node):
            if isinstance(part, ast.expr):
                setattr(node, name, self.value(part, out))
            elif isinstance(part, list) and part and isinstance(part[0], ast.stmt):
                setattr(node, name, self.block(part))
            elif isinstance(part, list) and part and isinstance(part[0], ast.AST):
                parts = [self.value(p, out) if isinstance(p, ast.expr) else self.other(p, out) for p in part]
                setattr(node, name, parts)
        return node

    def loop(self, node: ast.While, out: Suite) -> None:
        before: Suite = []
        test, loop = self.condition(node.test, before), self.mark(copy.copy(node))
        if before:  # the test needs statements, which must run at every turn
            if node.orelse:
                raise BuildError(self.origin, "a while loop with an else cannot test an inline helper")
            before.append(self.mark(ast.If(ast.UnaryOp(ast.Not(), test), [self.mark(ast.Break())], [])))
            test = ast.Constant(True)
        loop.test, loop.body, loop.orelse = test, before + self.block(node.body), self.block(node.orelse)
        out.append(loop)

    def unroll(self, node: ast.For, bounds: list[ast.expr], out: Suite) -> None:
        values = [getattr(bound, "value", None) for bound in self.values(bounds, out)]
        if not all(isinstance(value, int) for value in values) or len(turns := range(*values)) > MOST_UNROLLED:  # type: ignore[arg-type]
            raise BuildError(self.origin, f"unrolled() needs constant bounds and at most {MOST_UNROLLED} turns")
        if not isinstance(node.target, ast.Name) or node.target.id in assigned_names(ast.Module(node.body, [])):
            raise BuildError(self.origin, "an unrolled loop needs one variable, which its body leaves alone")
        if contains(node.body, (ast.Break, ast.Continue), past_loops=False) or node.orelse:
            raise BuildError(self.origin, "an unrolled loop cannot hold break, continue or else; use if")
        if self.frame.result and contains(node.body, ast.Return):
            raise BuildError(self.origin, "an inline helper can return only outside loops")
        variable = self.frame.names[node.target.id]
        for turn in turns:
            self.frame.names[node.target.id] = ast.Constant(turn)
            out += self.block(node.body)
        self.frame.names[node.target.id] = variable
        if turns:
            self.store(variable, ast.Constant(turns[-1]), out)

    def unroll_to(self, node: ast.For, count: ast.expr, most: ast.expr, out: Suite) -> None:
        """Each turn that may run gets a copy and a test, unless the core keeps the loop."""
        self.frame.names[end := self.fresh()] = self.keep(self.value(count, out), out, even_names=True)
        node = copy.copy(node)
        if "unrolled_to" in self.home.markers:
            node.iter = ast.Call(load("range"), [load(end)], [])
            out.append(self.other(node, out))
        else:
            test = ast.Compare(load(ast.unparse(node.target)), [ast.Lt()], [load(end)])
            node.body = [ast.copy_location(ast.If(test, node.body, []), node)]
            self.unroll(node, [most], out)

    def assign(self, target: ast.expr, value: ast.expr, out: Suite) -> None:
        """Assign a rewritten value to a target that is not yet rewritten."""
        if isinstance(target, ast.Tuple | ast.List) and isinstance(value, ast.Tuple):
            if len(target.elts) != len(value.elts):
                raise BuildError(self.origin, f"{len(value.elts)} values for {len(target.elts)} targets")
            for part, item in zip(target.elts, [self.keep(item, out, True) for item in value.elts], strict=True):
                self.assign(part, item, out)
        elif isinstance(target, ast.Name):
            self.store(self.frame.names[target.id], value, out)
        else:
            before: Suite = []
            place = self.value(target, before)
            value = self.keep(value, out) if before else value
            out += [*before, self.mark(ast.Assign([place], value))]

    def store(self, local: ast.expr, value: ast.expr, out: Suite) -> None:
        assert isinstance(local, ast.Name)
        if self.viper and isinstance(value, ast.Tuple):
            self.tuples[local.id] = len(value.elts)
            for position, item in enumerate([self.keep(item, out, True) for item in value.elts]):
                self.store(load(f"_{local.id}_part{position}"), item, out)
        else:
            self.tuples.pop(local.id, None)
            out.append(self.mark(ast.Assign([ast.Name(local.id, ast.Store())], value)))

    def augment(self, node: ast.AugAssign, out: Suite) -> None:
        target = self.value(node.target, out)
        before: Suite = []
        value = self.value(node.value, before)
        if not (before or self.flattening):
            out.append(self.mark(ast.AugAssign(target, node.op, value)))  # type: ignore[arg-type]
            return
        if isinstance(target, ast.Subscript):
            target.slice = self.keep(target.slice, out)
        old = copy.copy(target)
        vars(old)["ctx"] = ast.Load()
        old = self.keep(old, out) if before else old
        out += [*before, self.mark(ast.Assign([target], self.mark(ast.BinOp(old, node.op, value))))]

    # Expressions

    def keep(self, value: ast.expr, out: Suite, even_names: bool = False) -> ast.expr:
        """Work a value out now, so that later statements cannot change it."""
        if isinstance(value, ast.Tuple):
            return ast.Tuple([self.keep(item, out, even_names) for item in value.elts], ast.Load())
        if isinstance(value, ast.Constant) or (isinstance(value, ast.Name) and not even_names):
            return value
        if isinstance(value, ast.Starred | ast.Slice):
            return value
        self.store(name := load(self.fresh()), value, out)
        return name

    def values(self, nodes: Sequence[ast.expr], out: Suite) -> list[ast.expr]:
        """Rewrite expressions that run from left to right."""
        done: list[ast.expr] = []
        for node in nodes:
            before: Suite = []
            value = self.value(node, before)
            if before:
                done = [self.keep(earlier, out) for earlier in done]
            out += before
            spread = isinstance(value, ast.Starred) and isinstance(value.value, ast.Tuple)
            done += value.value.elts if spread else [value]  # type: ignore[attr-defined]
        return done

    def value(self, node: ast.expr, out: Suite) -> ast.expr:
        known = self.known(node)
        match node:
            case ast.Name(name) if name in self.frame.names:
                return self.local(self.frame.names[name])
            case ast.Name() | ast.Attribute() if isinstance(known, int) or (self.flattening and _is_numeric(known)):
                return literal(known)
            case ast.Name() | ast.Attribute() if isinstance(known, Function) and known.kind == "inline":
                raise BuildError(self.origin, f"the inline helper {known.tree.name} can only be called")
            case ast.Name(name) if self.frame.module is not self.home and not self.flattening:
                if name in assigned_names(self.frame.module.tree) or name in self.frame.module.names:
                    raise BuildError(self.origin, f"{name} is a global of another module; pass it as an argument")
            case ast.Call():
                return self.call(node, out)
            case ast.BoolOp():
                return self.short_circuit(node, out, tested=False)
            case ast.IfExp():
                return self.choice(node, out)
            case ast.Compare(left, [first, _, *_] as tests, [middle, *rest]) if self.viper:
                left, middle = (self.keep(part, out) for part in self.values([left, middle], out))
                self.frame.names |= {(low := self.fresh()): left, (high := self.fresh()): middle}
                pair = [ast.Compare(load(low), [first], [load(high)]), ast.Compare(load(high), tests[1:], rest)]
                return self.short_circuit(ast.BoolOp(ast.And(), pair), out, tested=False)  # type: ignore[arg-type]
            case ast.UnaryOp(ast.Not(), operand):
                return self.mark(fold(ast.UnaryOp(ast.Not(), self.condition(operand, out))))
            case _ if isinstance(node, _OWN_SCOPE):
                if self.frame.callers:
                    raise BuildError(self.origin, "an inline helper cannot hold a comprehension or a lambda")
                return node
        return self.mark(fold(self.operands(node, out)))

    def operands(self, node: ast.expr, out: Suite) -> ast.expr:
        """Rewrite the operands of any other expression."""
        node = copy.copy(node)
        if isinstance(node, ast.Tuple | ast.List):
            node.elts = self.values(node.elts, out)
            return node
        parts = iter(self.values([part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)], out))
        for name, part in ast.iter_fields(node):
            if isinstance(part, ast.expr):
                setattr(node, name, next(parts))
            elif isinstance(part, list):
                setattr(node, name, [next(parts) if isinstance(item, ast.expr) else item for item in part])
        return node

    def known(self, node: ast.expr) -> Any:
        root = node
        while isinstance(root, ast.Attribute):
            root = root.value
        return None if getattr(root, "id", None) in self.frame.names else self.frame.module.lookup(node)

    def local(self, value: ast.expr) -> ast.expr:
        if isinstance(value, ast.Name) and value.id in self.tuples:
            parts = range(self.tuples[value.id])
            return ast.Tuple([self.local(load(f"_{value.id}_part{part}")) for part in parts], ast.Load())
        vars(value := copy.copy(value))["is_local"] = True
        return self.mark(value)

    def condition(self, node: ast.expr, out: Suite) -> ast.expr:
        """Rewrite an expression of which only the truth matters."""
        return self.short_circuit(node, out, tested=True) if isinstance(node, ast.BoolOp) else self.value(node, out)

    def short_circuit(self, node: ast.BoolOp, out: Suite, tested: bool) -> ast.expr:
        rewrite = self.condition if tested else self.value
        head, *tail = node.values
        rest = tail[0] if len(tail) == 1 else ast.BoolOp(node.op, tail)
        left = rewrite(head, out)
        if isinstance(left, ast.Constant):
            return rewrite(rest, out) if bool(left.value) == isinstance(node.op, ast.And) else left
        before: Suite = []
        right = rewrite(rest, before)
        if not before and (tested or not self.viper):
            return self.mark(ast.BoolOp(node.op, [left, right]))
        self.store(result := load(self.fresh()), self.integer(left), out)
        self.store(result, self.integer(right), before)
        test = result if isinstance(node.op, ast.And) else ast.UnaryOp(ast.Not(), result)
        out.append(self.mark(ast.If(test, before, [])))
        return result

    def integer(self, value: ast.expr) -> ast.expr:
        """Viper gives a comparison a type of its own, which a local cannot share with integers."""
        return ast.Call(load("int"), [value], []) if self.viper and isinstance(value, ast.Compare) else value

    def choice(self, node: ast.IfExp, out: Suite) -> ast.expr:
        test = self.condition(node.test, out)
        if isinstance(test, ast.Constant):
            return self.value(node.body if test.value else node.orelse, out)
        first: Suite = []
        second: Suite = []
        yes, no = self.value(node.body, first), self.value(node.orelse, second)
        if not (first or second or self.viper):
            return ast.IfExp(test, yes, no)
        self.store(result := load(self.fresh()), yes, first)
        self.store(result, no, second)
        out.append(self.mark(ast.If(test, first, second)))
        return self.local(result)

    def call(self, node: ast.Call, out: Suite) -> ast.expr:
        callee = self.known(node.func)
        inlined = isinstance(callee, Function) and callee.kind == "inline"
        function = node.func if inlined else self.value(node.func, out)
        values = self.values([*node.args, *(keyword.value for keyword in node.keywords)], out)
        split = len(values) - len(node.keywords)
        keywords = [ast.keyword(word.arg, value) for word, value in zip(node.keywords, values[split:], strict=True)]
        call = self.mark(ast.Call(function, values[:split], keywords))
        if inlined:
            return self.helper(callee, call, out)
        if isinstance(callee, Function) and self.viper:
            vars(call)["callee"] = callee
            if self.flattening:  # a statement of its own, since it may store
                return self.keep(call, out)
            gives_int = callee.tree.returns and ast.unparse(callee.tree.returns) == "int"
            return ast.Call(load("int"), [call], []) if gives_int else call
        name = getattr(function, "id", None)
        if self.viper and name in ("min", "max") and len(values) > 1 and not all(map(is_number, values)):
            return self.extreme(ast.Lt() if name == "min" else ast.Gt(), values, out)
        if self.viper and name == "abs" and len(values) == 1 and not is_number(values[0]):
            value = self.keep(values[0], out)
            sign = ast.BinOp(ast.BinOp(value, ast.RShift(), ast.Constant(31)), ast.BitOr(), ast.Constant(1))
            return self.mark(ast.BinOp(sign, ast.Mult(), value))
        return fold(call)

    def extreme(self, beats: ast.cmpop, values: list[ast.expr], out: Suite) -> ast.expr:
        first, *rivals = sorted(values, key=lambda value: isinstance(value, ast.Constant | ast.Name) + is_number(value))
        self.store(best := load(self.fresh()), first, out)
        for rival in [self.keep(rival, out) for rival in rivals]:
            self.store(best, rival, replacing := list[ast.stmt]())
            out.append(self.mark(ast.If(ast.Compare(rival, [beats], [best]), replacing, [])))
        return best

    def helper(self, callee: Function, call: ast.Call, out: Suite) -> ast.expr:
        tree, caller, line = callee.tree, self.frame, self.line
        if any((place.module, place.function) == (callee.module.name, tree.name) for place in self.origin):
            raise BuildError(self.origin, f"the inline helper {tree.name} calls itself")
        frame = _Frame(callee.module, tree.name, self.origin, result=self.fresh(tree.name))
        frame.names = {name: load(self.fresh(name)) for name in dict.fromkeys(local_names(tree))}
        changed = assigned_names(tree)
        for name, value in self.arguments(callee, call).items():
            if name in changed:
                self.store(frame.names[name], value, out)
            else:
                frame.names[name] = self.keep(value, out)
        self.frame = frame
        *lead, last = tree.body
        if isinstance(last, ast.Return) and last.value and not contains(lead, ast.Return):
            out += self.block(lead)
            self.line = last.lineno
            result = self.value(last.value, out)
        else:
            out += self.block(tree.body)
            gives = any(isinstance(node, ast.Return) and node.value for node in ast.walk(tree))
            if gives and not always_returns(tree.body):
                raise BuildError(self.origin, f"{tree.name} must return a value on every path")
            result = self.local(load(str(frame.result))) if gives else ast.Constant(None)
        self.frame, self.line = caller, line
        return result

    def arguments(self, callee: Function, call: ast.Call) -> dict[str, ast.expr]:
        """Match a call's values, then the helper's defaults, to its parameters."""
        spec = callee.tree.args
        names = [parameter.arg for parameter in spec.args]
        given = dict(zip(names, call.args, strict=False)) | {str(word.arg): word.value for word in call.keywords}
        whole = len(given) == len(call.args) + len(call.keywords)
        caller, self.frame = self.frame, replace(self.frame, module=callee.module, names={})
        for name, default in zip(reversed(names), reversed(spec.defaults), strict=False):
            given.setdefault(name, self.value(default, []))
        self.frame = caller
        if not whole or set(given) != set(names) or spec.vararg or spec.kwarg or spec.kwonlyargs or spec.posonlyargs:
            raise BuildError(self.origin, f"{callee.tree.name} takes the plain arguments ({', '.join(names)})")
        return given


def _is_numeric(value: Any) -> bool:
    return isinstance(value, int | float) or (isinstance(value, tuple) and all(map(_is_numeric, value)))
