"""Replacing names that nothing asks for. A board keeps every name that it loads on its heap, for good.

These are parameters, and classes that only hold data. Functions keep their names, for tracebacks, as do attributes.
"""

import ast
import functools
from collections import Counter

from hebbfuse.toolchain.sources import Sources
from hebbfuse.toolchain.syntax import contains

# Modules that only the firmware itself imports. In the others, only private functions are touched.
_INTERNAL_WORDS = """
    adjusting inputs own_driver port saving uploading recording.serving recording.shelf sensors.bmi270 sensors.bus
    sensors.catalogue sensors.chip sensors.probing sensors.relay sensors.spi sensors.starting
"""
INTERNAL = {"hebbfuse_firmware." + name for name in _INTERNAL_WORDS.split()}

# Some of the names that every MicroPython has, and that a `.mpy` file stores by number (py/makeqstrdata.py).
_FREE_WORDS = """
    value key index count start stop step args items keys values clear close copy endswith extend find from_bytes get
    insert isalpha isdigit islower isspace isupper join little lower lstrip main pop popitem read readinto readline
    remove replace reverse rfind rindex rsplit rstrip send sep setdefault sort split startswith strip throw to_bytes
    update upper write
"""
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def shorten(tree: ast.Module, name: str, sources: Sources) -> ast.Module:
    """Rename in the stripped tree of the module `name`."""
    spelled, modules_using = _survey(sources)
    if name in INTERNAL:
        tables = [
            node.name for node in tree.body if isinstance(node, ast.ClassDef) and not contains(node.body, _FUNCTIONS)
        ]
        _rename(tree, [table for table in tables if modules_using[table] == 1 and table not in spelled])
    stored = {*spelled, "self", *_identifiers(tree, "attr name asname")}  # anyway, so that nothing would be saved
    for node in ast.walk(tree):
        if not isinstance(node, _FUNCTIONS) or contains(node.body, ast.ClassDef):  # a class's names become attributes
            continue
        if any(vars(part).get("kwarg") for part in ast.walk(node)):  # a new name could be one of the keywords it takes
            continue
        if name in INTERNAL or (node.name.startswith("_") and not node.name.endswith("__")):
            outer = {word for part in (node.args, *node.decorator_list) for word in _identifiers(part, "id")}
            _rename(node, [one.arg for one in node.args.args if one.arg not in stored and one.arg not in outer])
    return tree


@functools.lru_cache(maxsize=1)
def _survey(sources: Sources) -> tuple[set[str], Counter[str]]:
    """The names that any module spells as a keyword or in a string, and in how many modules each name occurs."""
    spelled, modules_using = set[str](), Counter[str]()
    for name in sources.files:
        tree = sources.module(name).tree
        modules_using.update(_identifiers(tree))
        for node in ast.walk(tree):
            match node:
                case ast.keyword(str(word)) | ast.Constant(str(word)):
                    spelled.add(word)
                case ast.Global(names) | ast.Nonlocal(names):
                    spelled.update(names)
    return spelled, modules_using


def _identifiers(tree: ast.AST, fields: str = "id arg attr name asname") -> set[str]:
    return {word for node in ast.walk(tree) for field in fields.split() if (word := vars(node).get(field))}


def _rename(scope: ast.AST, names: list[str]) -> None:
    free, taken = _FREE_WORDS.split(), _identifiers(scope)
    wanted = [name for name in dict.fromkeys(names) if name not in free]
    new = dict(zip(wanted, (word for word in free if word not in taken), strict=False))
    for node in ast.walk(scope):
        field = {ast.Name: "id", ast.arg: "arg", ast.ClassDef: "name"}.get(type(node))
        if field and vars(node)[field] in new:
            vars(node)[field] = new[vars(node)[field]]
