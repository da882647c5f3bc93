"""One firmware module as the source that mpy-cross compiles: nothing in it that only the host or a reader needs."""

import ast
import copy
from itertools import takewhile
from typing import Any

from hebbfuse.toolchain.catalogue import CATALOGUE, packed_catalogue
from hebbfuse.toolchain.folding import fold, unparse
from hebbfuse.toolchain.inlining import expand
from hebbfuse.toolchain.joining import home_of
from hebbfuse.toolchain.renaming import shorten
from hebbfuse.toolchain.sources import (
    KERNEL,
    VIPER,
    BuildError,
    Function,
    Module,
    Place,
    Sources,
    assigned_names,
    marker,
)
from hebbfuse.toolchain.syntax import is_local
from hebbfuse.toolchain.viper.emitting import FAR_INDEX

_HOST_ONLY = ("__future__", "typing", "collections.abc", VIPER)


def strip(sources: Sources, name: str, native: bool = False) -> str:
    """The board's source of a module; empty if it held only constants and inline helpers.

    Functions marked `@native` stay bytecode unless `native` is set.
    """
    module = sources.module(name)
    tree = packed_catalogue(sources.files[name]) if name == CATALOGUE else copy.deepcopy(module.tree)
    module = copy.copy(module)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):  # also those inside functions
            module.names = sources.imported(module, node) | module.names
    tree = _Stripper(module, native).visit(tree)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and _reads_global(node)}
    used.update(module.exported)
    tree = _Imports(sources, module, used).visit(tree)
    for node in ast.walk(tree):
        if getattr(node, "body", None) == [] and node is not tree:
            node.body = [ast.Pass()]  # type: ignore[attr-defined]
    return unparse(shorten(tree, name, sources)).lstrip()


def _reads_global(node: ast.Name | ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Load) and not is_local(node)


class _Stripper(ast.NodeTransformer):
    def __init__(self, module: Module, native: bool) -> None:
        self.module, self.native = module, native

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Name | ast.Attribute) and _reads_global(node):
            known = self.module.lookup(node)
            if isinstance(known, int):
                return ast.Constant(known)
            if isinstance(known, Function) and known.kind == "inline":
                place = Place(self.module.name, getattr(node, "lineno", 0), known.tree.name)
                raise BuildError((place,), "an inline helper can be called only from a function's own statements")
        visited = super().visit(node)
        return fold(visited) if isinstance(visited, ast.expr) else visited

    def visit_Expr(self, node: ast.Expr) -> Any:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_If(self, node: ast.If) -> Any:
        if ast.unparse(node.test).rpartition(".")[2] == "TYPE_CHECKING":
            return self.visit(ast.Module(node.orelse, [])).body
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return node.value and self.visit_Assign(ast.Assign([node.target], node.value))

    def visit_Assign(self, node: ast.Assign) -> Any:
        names = assigned_names(node)
        if names == ["__all__"]:
            return None
        if names and all(isinstance(self.module.names.get(name), int) for name in names):
            return _definitions(self.module, names)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Name) and node.func.id == "cast":  # typing's
            return self.visit(node.args[1])
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        kind = marker(node)
        if kind == "inline":
            return None
        node.body = expand(self.module, node, viper=kind == "viper")
        if kind == "viper":
            self._refuse_far_indexes(node)
            node.decorator_list = [ast.parse("micropython.viper", mode="eval").body]
        elif [*map(ast.unparse, node.decorator_list)] == ["native"]:
            node.decorator_list = [ast.parse("micropython.native", mode="eval").body] if self.native else []
        for part in ast.walk(node.args):
            if isinstance(part, ast.arg):
                part.annotation = _viper_type(part.annotation) if kind else None
        node.returns = _viper_type(node.returns) if kind else None
        return self.generic_visit(node)

    visit_AsyncFunctionDef = visit_FunctionDef  # type: ignore[assignment]

    def _refuse_far_indexes(self, function: ast.FunctionDef) -> None:
        for node in ast.walk(function):
            match node:
                case ast.Subscript(_, ast.Constant(int(index))) if index >= FAR_INDEX:
                    place = Place(self.module.name, function.lineno, function.name)
                    raise BuildError((place,), f"mpy-cross miscompiles the constant index {index}; put it in a local")


def _viper_type(annotation: ast.expr | None) -> ast.expr | None:
    native = annotation and ast.unparse(annotation) in ("int", "uint", "bool", "ptr8", "ptr16", "ptr32")
    return annotation if native else None


def _definitions(module: Module, names: list[str]) -> list[ast.stmt]:
    """Assignments for those of some integer constants that the module exports."""
    kept = [name for name in names if name in module.exported and isinstance(module.names.get(name), int)]
    return [ast.Assign([ast.Name(name, ast.Store())], ast.Constant(module.names[name])) for name in kept]


def _nearby(source: str, module: Module) -> tuple[int, str | None]:
    """The dots and the name of an import. Within a package it is relative, since a board keeps each dotted name."""
    here, there = module.name.split(".")[: None if module.is_package else -1], source.split(".")
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(here, there, strict=False))))
    return (len(here) - shared + 1 if shared else 0), ".".join(there[shared:]) or None


class _Imports(ast.NodeTransformer):
    """Drops the imports whose every use was folded away."""

    def __init__(self, sources: Sources, module: Module, used: set[str]) -> None:
        self.sources, self.module, self.used = sources, module, used

    def visit_Import(self, node: ast.Import) -> Any:
        node.names = [alias for alias in node.names if alias.name not in _HOST_ONLY and self.needed(alias)]
        return node if node.names else None

    def visit_ImportFrom(self, node: ast.ImportFrom) -> Any:
        source, bound = self.module.source_of(node), [alias.asname or alias.name for alias in node.names]
        origin = (Place(self.module.name, node.lineno, "<module>"),)
        if source in _HOST_ONLY:
            if source != VIPER and (left := self.used.intersection(bound)):
                raise BuildError(origin, f"a board has no {source}.{left.pop()}; use it under `if TYPE_CHECKING:`")
            return None
        node.names = [alias for alias in node.names if self.needed(alias)]
        if node.names and source.startswith(KERNEL + "."):
            raise BuildError(origin, f"on a board the kernel is one module; import from {KERNEL}")
        home, there = self.sources.module(home_of(self.module.name)), home_of(source)
        in_this_file = there == home.name != source
        for alias in node.names:
            whole = f"{source}.{alias.name}"
            if home_of(whole) != whole or (in_this_file and alias.asname):
                raise BuildError(origin, f"{alias.name} shares a board's file; import plain names from its module")
        if in_this_file:
            node.names = []
        node.level, node.module = _nearby(there, home)
        return [node] * bool(node.names) + _definitions(self.module, bound)

    def needed(self, alias: ast.alias) -> bool:
        name = alias.asname or alias.name
        known = self.module.names.get(name)
        if isinstance(known, int) or (isinstance(known, Function) and known.kind == "inline"):
            return False
        return name.partition(".")[0] in self.used
