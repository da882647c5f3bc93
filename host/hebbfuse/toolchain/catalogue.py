"""The catalogue of chips as a board holds it: one block of text, from which probing makes one entry at a time.

As classes it would take three times the heap, in hundreds of pieces.
"""

import ast
import json
import runpy
from pathlib import Path

CATALOGUE = "hebbfuse_firmware.sensors.catalogue"

# A row is a line of JSON: where its base's row starts, then each field's number and value. The first has no base.
# Every name is one that MicroPython or the firmware has anyway.
_SOURCE = """
import json
lower = {rows!r}
def replace(value):
    return tuple(map(replace, value)) if isinstance(value, list) else value
def read(start):
    items = replace(json.loads(lower[start : lower.find(b"\\n", start)]))
    values = read(items[0]) if start else [None] * {count}
    for index in range(1, len(items), 2):
        values[items[index]] = items[index + 1]
    return values
class value:
    def __init__(self, start):
        {fields} = read(start)
class items:
    def __init__(self, *args):
        self.args = args
    def __getitem__(self, index):
        return value(self.args[index])
IMUS, COMPASSES, STRANGERS = items{imus}, items{compasses}, {strangers!r}
"""


def packed_catalogue(path: Path) -> ast.Module:
    """A module whose `IMUS` and `COMPASSES` give objects with the attributes of that file's classes."""
    names = runpy.run_path(str(path))
    kinds = [value for value in names.values() if isinstance(value, type) and issubclass(value, names["Facts"])]
    fields = list(dict.fromkeys(field for kind in kinds for field in _own_facts(kind)))
    rows, starts = b"", dict[type, int]({object: 0})
    for kind in kinds:
        (base,) = kind.__bases__
        facts = [part for field, value in _own_facts(kind).items() for part in (fields.index(field), value)]
        starts[kind] = len(rows)
        rows += json.dumps([starts[base], *facts], separators=(",", ":")).encode() + b"\n"
    imus, compasses = (tuple(starts[kind] for kind in names[group]) for group in ("IMUS", "COMPASSES"))
    source = _SOURCE.format(
        rows=rows,
        count=len(fields),
        fields=", ".join(f"self.{field}" for field in fields),
        imus=imus,
        compasses=compasses,
        strangers=names["STRANGERS"],
    )
    return ast.parse(source)


def _own_facts(kind: type) -> dict[str, object]:
    return {field: value for field, value in vars(kind).items() if not field.startswith("_")}
