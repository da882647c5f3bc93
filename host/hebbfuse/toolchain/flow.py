"""Which values are still needed, and which assignments reach which uses."""

import itertools

from hebbfuse.toolchain.ir import JUMPS, Block, Routine, Statement, reads, rename, substitute

Live = frozenset[str]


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
                head = live.union(reads(*statement.values))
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


def separate(routine: Routine) -> None:
    """Give unrelated values that share a local a name each, so that each has a short life."""
    liveness = Liveness(routine.body)
    merged: dict[str, str] = {}

    def find(name: str) -> str:
        while name in merged:
            name = merged[name]
        return name

    def join(first: dict[str, str], second: dict[str, str], live: Live) -> dict[str, str]:
        for name in sorted(live & first.keys() & second.keys()):
            # A parameter, whose name has no number, sorts first and so keeps it.
            kept, *other = sorted({find(first[name]), find(second[name])}, key=lambda web: ("#" in web, web))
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
    rename(routine.body, {name: find(name) for name in merged})
