"""Which values are still needed, and which assignments reach which uses."""

import itertools
from collections.abc import Iterator

from hebbfuse.toolchain.ir import JUMPS, Block, Routine, Statement, reads, rename, substitute

Live = frozenset[str]
# Guesses at how often an inner block runs, for each run of the statement that holds it.
FREQUENCY = {"if": 0.6, "while": 3.0}


def weighted(block: Block, weight: float = 1.0) -> Iterator[tuple[Statement, float]]:
    """Every statement, with a guess at how often it runs."""
    for statement in block:
        inside = weight * FREQUENCY.get(statement.kind, 1.0)
        yield statement, inside if statement.kind == "while" else weight
        for inner in statement.blocks:
            yield from weighted(inner, inside)


class Liveness:
    """The locals that may yet be read: at the start, and before and after each statement."""

    def __init__(self, body: Block) -> None:
        self.before: dict[Statement, Live] = {}
        self.after: dict[Statement, Live] = {}
        self.start = self._block(body, frozenset(), {})

    def _block(self, block: Block, live: Live, jumps: dict[str, Live]) -> Live:
        for statement in reversed(block):
            self.after[statement] = live
            if statement.kind == "while":
                # Whatever the head needs is read, on some path, before a jump back: one trial finds it all.
                endless = isinstance(test := statement.values[0], int) and test != 0
                head = frozenset() if endless else live.union(reads(test))
                head |= self._block(statement.blocks[0], head, {"break": live, "continue": head})
                self._block(statement.blocks[0], head, {"break": live, "continue": head})
                live = head
            elif statement.kind == "if":
                live = frozenset().union(*(self._block(inner, live, jumps) for inner in statement.blocks))
            elif statement.kind == "return":
                live = frozenset()
            else:
                live = jumps.get(statement.kind, live) - {statement.target}
            self.before[statement] = live = live.union(reads(*statement.values))
        return live


def final_name(merged: dict[str, str], name: str) -> str:
    """What a local is called after a series of merges."""
    while name in merged:
        name = merged[name]
    return name


def separate(routine: Routine) -> None:
    """Give unrelated values that share a local a name each, so that each has a short life."""
    liveness = Liveness(routine.body)
    merged: dict[str, str] = {}

    def join(first: dict[str, str], second: dict[str, str], live: Live) -> dict[str, str]:
        for name in sorted(live & first.keys() & second.keys()):
            # A parameter, whose name has no number, sorts first and so keeps it.
            kept, *other = sorted(
                {final_name(merged, first[name]), final_name(merged, second[name])}, key=lambda web: ("#" in web, web)
            )
            merged.update(dict.fromkeys(other, kept))
        return second | first

    def walk(block: Block, current: dict[str, str], jumps: dict[str, list[dict[str, str]]]) -> dict[str, str]:
        for statement in block:
            statement.values = [substitute(value, current) for value in statement.values]
            if statement.target:
                current[statement.target] = statement.target = f"{statement.target.partition('#')[0]}#{next(serial)}"
            if statement.kind == "if":
                first, second = (walk(inner, dict(current), jumps) for inner in statement.blocks)
                current = join(first, second, liveness.after[statement])
            elif statement.kind == "while":
                inside: dict[str, list[dict[str, str]]] = {"break": [], "continue": []}
                for back in [walk(statement.blocks[0], dict(current), inside), *inside["continue"]]:
                    join(current, back, liveness.before[statement])
                for way_out in inside["break"]:
                    current = join(current, way_out, liveness.after[statement])
            elif statement.kind in JUMPS:
                jumps.get(statement.kind, []).append(current)
                current = {}
        return current

    serial = itertools.count()
    walk(routine.body, {name: name for name in routine.parameters}, {})
    rename(routine.body, {name: final_name(merged, name) for name in merged})
