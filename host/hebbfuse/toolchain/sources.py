"""Firmware modules as syntax trees, and what each of their global names stands for."""

import __future__

import ast
import builtins
import contextlib
import copy
import importlib.util
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from hebbfuse.core.errors import HebbfuseError
from hebbfuse_firmware.viper import Fields

PACKAGES = ("hebbfuse_firmware", "hebbfuse_protocol")
KERNEL = "hebbfuse_firmware.kernel"
VIPER = "hebbfuse_firmware.viper"
NAMED_ON_BOARD = ("hebbfuse_protocol.output", "hebbfuse_protocol.record")  # programs import their constants
_PURE = "abs divmod enumerate float int len max min ord pow range reversed round sum tuple zip"


class Place(NamedTuple):
    """A line of source."""

    module: str
    line: int
    function: str

    def __str__(self) -> str:
        return f"{self.module}:{self.line} in {self.function}"


Origin = tuple[Place, ...]  # a line, then the calls that it was inlined through


def describe(origin: Origin) -> str:
    """Name a line and its callers."""
    return ", called from ".join(map(str, origin))


class BuildError(HebbfuseError):
    """Source that the build step cannot translate."""

    def __init__(self, origin: Origin, problem: str) -> None:
        super().__init__(f"{describe(origin)}: {problem}")


@dataclass(eq=False)
class Function:
    """A module-level function marked `@viper` or `@inline`."""

    module: "Module"
    tree: ast.FunctionDef
    kind: str


@dataclass(eq=False)
class Module:
    """A parsed module. `names` holds what is known at build time: constants, marked functions, other modules."""

    name: str
    tree: ast.Module
    is_package: bool
    markers: Collection[str]
    names: dict[str, Any] = field(default_factory=dict)
    exported: tuple[str, ...] = ()

    def entries(self) -> dict[Function, str]:
        """The viper functions that `__all__` lists, in source order. With any, a module is in the kernel's dialect."""
        exported = {name: value for name, value in self.names.items() if name in self.exported}
        return {one: name for name, one in exported.items() if isinstance(one, Function) and one.kind == "viper"}

    def source_of(self, node: ast.ImportFrom) -> str:
        """The full name of the module that a `from` statement reads."""
        package = self.name if self.is_package else self.name.rpartition(".")[0]
        return importlib.util.resolve_name("." * node.level + (node.module or ""), package)

    def lookup(self, node: ast.expr) -> Any:
        """What a global name, or a dotted name that starts with one, stands for; None if only the board knows."""
        if isinstance(node, ast.Name):
            return self.names.get(node.id)
        if isinstance(node, ast.Attribute) and isinstance(owner := self.lookup(node.value), Module):
            return owner.names.get(node.attr)
        return None


def marker(function: ast.FunctionDef) -> str | None:
    """`viper` or `inline`, if the function is so decorated."""
    names = [ast.unparse(decorator).rpartition(".")[2] for decorator in function.decorator_list]
    return next((name for name in names if name in ("viper", "inline")), None)


def package_files(roots: Iterable[Path]) -> Iterator[tuple[str, Path]]:
    """The full name and file of every module in some package folders or single files."""
    for root in roots:
        for path in sorted(root.rglob("*.py")) if root.is_dir() else [root]:
            yield ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__"), path


def installed_roots() -> list[Path]:
    """The folders of the packages that go on a board."""
    return [Path(importlib.import_module(name).__path__[0]) for name in PACKAGES]


class Sources:
    """The firmware and protocol packages, with any extra modules. Each is parsed when first needed.

    `markers` are those of the dialect that save bytes or instructions on the core in hand. An inline helper that
    carries one counts as a viper function, and a loop over one stays a loop.
    """

    def __init__(self, extra: dict[str, Path] | None = None, markers: Collection[str] = ()) -> None:
        self.markers = markers
        self.files = dict(package_files(installed_roots())) | (extra or {})
        del self.files[VIPER]
        self._modules: dict[str, Module] = {}

    def module(self, name: str) -> Module:
        """Parse a module and work out its constants, without running code that needs a board."""
        if name not in self._modules:
            path = self.files[name]
            tree = ast.parse(path.read_bytes(), str(path))
            module = self._modules[name] = Module(name, tree, path.name == "__init__.py", self.markers)
            self._bind(module)
        return self._modules[name]

    def imported(self, module: Module, node: ast.Import | ast.ImportFrom) -> dict[str, Any]:
        """The names known at build time that an import statement binds."""
        found: dict[str, Any] = {}
        for alias in node.names:
            source = module.source_of(node) if isinstance(node, ast.ImportFrom) else None
            whole = f"{source}.{alias.name}" if source else alias.name
            bound = alias.asname or alias.name
            if whole in self.files:
                if "." in bound:
                    place = Place(module.name, node.lineno, "<module>")
                    raise BuildError((place,), f"write `from ... import` instead of `import {bound}`")
                found[bound] = self.module(whole)
            elif source in self.files and alias.name in self.module(source).names:
                found[bound] = self.module(source).names[alias.name]
        return found

    def _bind(self, module: Module) -> None:
        scope: dict[str, Any] = {"__builtins__": {name: getattr(builtins, name) for name in _PURE.split()}}
        scope |= {"math": math, "const": int, "unrolled": range, "Fields": Fields}
        stores = Counter(
            node.id for node in ast.walk(module.tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        )
        for node in module.tree.body:
            if isinstance(node, ast.ImportFrom) and node.module == "math":
                scope |= {alias.asname or alias.name: getattr(math, alias.name) for alias in node.names}
            elif isinstance(node, ast.Import | ast.ImportFrom):
                module.names |= self.imported(module, node)
                scope |= {name: _runnable(value) for name, value in module.names.items()}
            elif isinstance(node, ast.FunctionDef):
                plain = copy.copy(node)
                plain.decorator_list = []
                _attempt(plain, scope)
                if kind := marker(node):
                    called = any(ast.unparse(decorator) in self.markers for decorator in node.decorator_list)
                    module.names[node.name] = Function(module, node, "viper" if called else kind)
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                targets = assigned_names(node)
                if targets == ["__all__"]:
                    module.exported = tuple(ast.literal_eval(node.value))
                elif targets and all(name.isupper() and stores[name] == 1 for name in targets):
                    _attempt(node, scope)
                    module.names |= {name: scope[name] for name in targets if _is_fixed(scope.get(name))}
        if module.name in NAMED_ON_BOARD:
            module.exported = tuple(name for name in module.names if not name.startswith("_"))


def assigned_names(node: ast.AST) -> list[str]:
    """The names that some code assigns to."""
    return [name.id for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)]


def _is_fixed(value: Any) -> bool:
    return isinstance(value, int | float | str | bytes) or (isinstance(value, tuple) and all(map(_is_fixed, value)))


def _runnable(value: Any) -> Any:
    """What stands for an imported name while constants are worked out."""
    return type("Constants", (), dict(value.names)) if isinstance(value, Module) else value


def _attempt(statement: ast.stmt, scope: dict[str, Any]) -> None:
    """Run a definition if it needs nothing but arithmetic and earlier constants."""
    code = compile(ast.Module([statement], []), "<constant>", "exec", __future__.annotations.compiler_flag)
    with contextlib.suppress(NameError, AttributeError, TypeError):
        exec(code, scope)
