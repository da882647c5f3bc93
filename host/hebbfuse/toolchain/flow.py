"""Which values are still needed."""

from hebbfuse.toolchain.ir import Block, Statement, reads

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
