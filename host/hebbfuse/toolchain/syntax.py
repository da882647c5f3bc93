"""Questions about syntax trees, and about what inlining notes on them."""

import ast
from collections.abc import Sequence
from typing import Any

from hebbfuse.toolchain.sources import Function, Origin, assigned_names

Suite = list[ast.stmt]


def is_local(node: ast.AST) -> bool:
    """Whether a rewritten name, or the start of a dotted one, is a local and so hides any global."""
    return is_local(node.value) if isinstance(node, ast.Attribute) else hasattr(node, "is_local")


def origin_of(node: ast.AST) -> Origin:
    """Where a rewritten node came from."""
    return getattr(node, "origin", ())


def callee_of(node: ast.AST) -> Function | None:
    """The viper function that a rewritten call reaches."""
    return getattr(node, "callee", None)


def local_names(function: ast.FunctionDef) -> list[str]:
    """A function's parameters, and the names that it assigns to."""
    return [node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)] + assigned_names(function)


def load(name: str) -> ast.Name:
    """A name that is read."""
    return ast.Name(name, ast.Load())


def contains(block: Sequence[ast.AST], kinds: Any, past_loops: bool = True) -> bool:
    """Whether some code holds a node of these kinds."""
    return any(
        isinstance(node, kinds)
        or (
            (past_loops or not isinstance(node, ast.For | ast.While))
            and contains(list(ast.iter_child_nodes(node)), kinds, past_loops)
        )
        for node in block
    )


def always_returns(block: Suite) -> bool:
    """Whether every path through a block ends in a return."""
    last = block[-1] if block else None
    return isinstance(last, ast.Return) or (
        isinstance(last, ast.If) and always_returns(last.body) and always_returns(last.orelse)
    )
