"""Modules that share one file on a board. Each file costs some 300 bytes of its heap, and a cluster of its flash."""

import ast
from collections import Counter

from hebbfuse.toolchain.sources import BuildError, Place, assigned_names

# A module, and those that go before it in its file: all are needed together, and programs import none of the latter.
GUESTS = {
    "hebbfuse_firmware.link": ("hebbfuse_firmware.port", "hebbfuse_firmware.uploading"),
    "hebbfuse_firmware.store": ("hebbfuse_protocol.words", "hebbfuse_firmware.inputs"),
    "hebbfuse_firmware.sensors": ("hebbfuse_firmware.sensors.bus", "hebbfuse_firmware.sensors.chip"),
    "hebbfuse_protocol.image": ("hebbfuse_protocol.defaults",),
    # Loaded in one go, they leave one large gap when they are dropped.
    "hebbfuse_firmware.sensors.probing": ("hebbfuse_firmware.sensors.catalogue", "hebbfuse_firmware.sensors.starting"),
}


def home_of(name: str) -> str:
    """The module whose file holds this one."""
    return next((home for home, guests in GUESTS.items() if name in guests), name)


def members(home: str) -> tuple[str, ...]:
    """The modules in a module's file, in their order there."""
    return *GUESTS.get(home, ()), home


def join(home: str, parts: list[str]) -> str:
    """The stripped sources of `members` as one. They must not use a global name for different things."""
    meanings = Counter(
        name for name, _ in {meaning for index, part in enumerate(parts) for meaning in _globals(part, index)}
    )
    if clashes := sorted(name for name, count in meanings.items() if count > 1 and len(parts) > 1):
        raise BuildError((Place(home, 1, "<module>"),), f"another module in its file also has {clashes[0]}; rename one")
    return "".join(parts)


def _globals(source: str, index: int) -> set[tuple[str, object]]:
    """Each global name, with where it is imported from, or else `index`."""
    found: set[tuple[str, object]] = set()
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            found |= {(one.asname or one.name, (getattr(node, "module", ""), one.name)) for one in node.names}
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            found.add((node.name, index))
        else:
            found |= {(name, index) for name in assigned_names(node)}
    return found
