"""Replacing names that nothing asks for. A board keeps every name that it loads on its heap, for good.

These are parameters, and the data attributes of internal classes. Functions keep their names, for tracebacks.
"""

import ast
import functools

from hebbfuse.toolchain.sources import Sources, assigned_names, marker
from hebbfuse.toolchain.syntax import contains

# Modules that only the firmware itself imports. In the others, only private functions are touched.
_INTERNAL_WORDS = """
    adjusting inputs own_driver port saving uploading values recording.serving recording.shelf sensors.bmi270
    sensors.bus sensors.catalogue sensors.chip sensors.probing sensors.relay sensors.spi sensors.starting
"""
INTERNAL = {"hebbfuse_firmware." + name for name in _INTERNAL_WORDS.split()}

# Some of the names that every MicroPython has, and that a `.mpy` file stores by number (py/makeqstrdata.py).
_FREE_WORDS = """
    value key index count start stop step args items keys values clear close copy endswith extend find from_bytes get
    insert isalpha isdigit islower isspace isupper join little lower lstrip main pop popitem read readinto readline
    remove replace reverse rfind rindex rsplit rstrip send sep setdefault sort split startswith strip throw to_bytes
    update upper write
"""
# More of them, which would hide a builtin, and so serve only for attributes.
_BUILTIN_WORDS = """
    abs all any bool bytearray bytes callable chr dict dir divmod eval exec getattr globals hasattr hash id int
    isinstance issubclass iter len list locals map next object open ord pow print range repr round set setattr sorted
    str sum super tuple type zip
"""
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def shorten(tree: ast.Module, name: str, sources: Sources) -> ast.Module:
    """Rename in the stripped tree of the module `name`."""
    spelled = _spelled(sources)
    if name in INTERNAL:
        _rename_attributes(tree, new_attributes(sources))
    stored = {*spelled, "self", *_identifiers(tree, "attr name asname")}  # anyway, so that nothing would be saved
    for node in ast.walk(tree):
        if not isinstance(node, _FUNCTIONS):
            continue
        unasked, node.args.posonlyargs = node.args.posonlyargs, []  # MicroPython lacks that syntax
        node.args.args = unasked + node.args.args
        if name in INTERNAL or (node.name.startswith("_") and not node.name.endswith("__")):
            unasked = node.args.args
        # A class's names become attributes, and a new name could be one of the keywords that `**` takes.
        if not contains(node.body, ast.ClassDef) and not _takes_any_keyword(node):
            outer = {word for part in (node.args, *node.decorator_list) for word in _identifiers(part, "id")}
            _rename(node, [one.arg for one in unasked if one.arg not in stored and one.arg not in outer])
    return tree


def _takes_any_keyword(function: ast.AST) -> bool:
    return any(isinstance(node, ast.arguments) and node.kwarg for node in ast.walk(function))


@functools.lru_cache(maxsize=1)
def _spelled(sources: Sources) -> set[str]:
    """The names that any module spells as a keyword or in a string."""
    spelled = set[str]()
    for name in sources.files:
        for node in ast.walk(sources.module(name).tree):
            match node:
                case ast.keyword(str(word)) | ast.Constant(str(word)):
                    spelled.add(word)
                case ast.Global(names) | ast.Nonlocal(names):
                    spelled.update(names)
    return spelled


@functools.lru_cache(maxsize=1)
def new_attributes(sources: Sources) -> dict[str, str]:
    """For the data of internal classes that no other module, and no viper function, names."""
    own, kept, taken = set[str](), {*_spelled(sources), *_FREE_WORDS.split()}, set[str]()
    for name in sources.files:
        tree = sources.module(name).tree
        data = {word for node in ast.walk(tree) if isinstance(node, ast.ClassDef) for word in _data_of(node)}
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        used = data | _identifiers(tree, "attr name")
        taken |= used
        if name in INTERNAL:
            own |= data
            kept |= _identifiers(tree, "name").union(*(_identifiers(one, "attr") for one in functions if marker(one)))
        else:
            kept |= used | _identifiers(tree, "arg")
    free = [word for word in (_FREE_WORDS + _BUILTIN_WORDS).split() if word not in taken]
    longest_first = sorted(own - kept, key=lambda word: (-len(word), word))
    return dict(zip(longest_first, free, strict=False))


def _data_of(owner: ast.ClassDef) -> set[str]:
    """What a class's body assigns, and its methods assign to `self`."""
    data = {word for node in owner.body if not isinstance(node, _FUNCTIONS) for word in assigned_names(node)}
    for node in ast.walk(owner):
        match node:
            case ast.Attribute(ast.Name("self"), word, ast.Store()):
                data.add(word)
    return data


def _rename_attributes(tree: ast.Module, new: dict[str, str]) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            node.attr = new.get(node.attr, node.attr)
        elif isinstance(node, ast.ClassDef):
            own = _data_of(node)
            for part in (part for line in node.body if not isinstance(line, _FUNCTIONS) for part in ast.walk(line)):
                if isinstance(part, ast.Name) and part.id in own:
                    part.id = new.get(part.id, part.id)


def _identifiers(tree: ast.AST, fields: str = "id arg attr name asname") -> set[str]:
    return {word for node in ast.walk(tree) for field in fields.split() if (word := vars(node).get(field))}


def _rename(scope: ast.AST, names: list[str]) -> None:
    free, taken = _FREE_WORDS.split(), _identifiers(scope)
    wanted = [name for name in dict.fromkeys(names) if name not in free]
    new = dict(zip(wanted, (word for word in free if word not in taken), strict=False))
    for node in ast.walk(scope):
        field = {ast.Name: "id", ast.arg: "arg"}.get(type(node))
        if field and vars(node)[field] in new:
            vars(node)[field] = new[vars(node)[field]]
