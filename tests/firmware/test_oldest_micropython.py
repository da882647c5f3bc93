"""The firmware must run on MicroPython 1.23, and the other tests run it on a later one."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[2]


def is_newer(call):
    """Both of these came with 1.25."""
    name = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
    if name in ("startswith", "endswith"):
        return isinstance(call.args[0], ast.Tuple)
    return name == "next" and len(call.args) > 1


def test_no_builtin_is_called_in_a_newer_form():
    paths = [*(ROOT / "firmware").rglob("*.py"), *(ROOT / "protocol").rglob("*.py")]
    nodes = [(path.name, node) for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]
    assert nodes and not [(name, node.lineno) for name, node in nodes if isinstance(node, ast.Call) and is_newer(node)]
