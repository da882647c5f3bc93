"""Arithmetic on constants at build time, with Python's own meaning."""

import ast
from typing import Any

_FUNCTIONS = {"abs": abs, "int": int, "len": len, "max": max, "min": min, "round": round}


def literal(value: Any) -> ast.expr:
    """A number, or a tuple of them, as an expression."""
    return ast.Tuple([literal(item) for item in value], ast.Load()) if isinstance(value, tuple) else ast.Constant(value)


def is_number(node: ast.AST) -> bool:
    """Whether an expression is a literal number."""
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float)


def fold(node: ast.expr) -> ast.expr:
    """Work out one operation whose operands are already folded, if they are constant."""
    match node:
        case ast.Subscript(ast.Tuple(items), ast.Constant(int(index)), ast.Load()) if -len(items) <= index < len(items):
            return items[index] if all(map(_is_inert, items)) else node
        case ast.Call(ast.Name("len"), [ast.Tuple(items)]) if all(map(_is_inert, items)):
            return ast.Constant(len(items))
        case ast.BinOp(left, _, right):
            operands = [left, right]
        case ast.UnaryOp(_, operand):
            operands = [operand]
        case ast.Compare(left, _, rights):
            operands = [left, *rights]
        case ast.Call(ast.Name(name), [_, *_] as operands, []) if name in _FUNCTIONS:
            pass
        case _:
            return node
    if not all(map(is_number, operands)):
        return node
    try:
        code = compile(ast.fix_missing_locations(ast.Expression(node)), "<constant>", "eval")
        return ast.Constant(eval(code, dict(_FUNCTIONS)))
    except (ArithmeticError, TypeError, ValueError):  # such as a negative shift, in a branch that may never run
        return node


def unparse(tree: ast.AST) -> str:
    """Source text. Negative literals become negations first, so that they get the brackets that they need."""

    class Signs(ast.NodeTransformer):
        def visit_Constant(self, node: ast.Constant) -> ast.expr:
            if isinstance(node.value, int | float) and node.value < 0:
                return ast.UnaryOp(ast.USub(), ast.Constant(-node.value))
            return node

    return ast.unparse(ast.fix_missing_locations(Signs().visit(tree))) + "\n"


def _is_inert(node: ast.expr) -> bool:
    """Whether leaving an expression out changes nothing."""
    return not any(isinstance(part, ast.Call | ast.Starred | ast.NamedExpr) for part in ast.walk(node))
