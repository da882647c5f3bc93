"""Seeded random kernels that use the whole dialect and never overflow: every local and word holds 16 bits."""

import random

from hebbfuse.toolchain.native import Sizes

SIZES = Sizes(state=1200, image=1200, record=13, output=24)
OFFSETS = (0, 1, 2, 3, 30, 31, 33, 34, 35, 100, 101, 140, 1100, 1101, 1102)
LOCALS = ("a", "b", "c", "d")


def random_kernel(seed):
    """The source of a module with `step` and `refresh`."""
    return "\n".join(_Writer(random.Random(seed)).module()) + "\n"


def _indent(lines):
    return ["    " + line for line in lines]


def _narrow(text):
    return f"((({text}) & 65535) - 32768)"


class _Writer:
    def __init__(self, rng):
        self.rng, self.helpers, self.counters, self.serial = rng, {0: [], 1: [], 2: []}, [], 0

    def module(self):
        yield "from hebbfuse_firmware.viper import inline, ptr32, unrolled, viper"
        yield "__all__ = ['step', 'refresh']"
        for number, results in enumerate((1, 0, 2, 1, 1)):
            viper = number == 3
            head = f"def f{number}(s: ptr32, t: ptr32, a: int, b: int){' -> int' * viper}:"
            body = ["c, d = b, 7", *self.block(1), *self.ending(results, 2)]
            yield from ["@viper" if viper else "@inline", head, *_indent(body)]
            self.helpers[results].append(f"f{number}")
        body = ["a, b, c, d = r[0], r[1], r[2], r[3]", *self.block(3), *self.block(2), *self.block(0)]
        body += [f"o[{n}] = {name}" for n, name in enumerate(LOCALS)]
        yield from ["@viper", "def step(s: ptr32, t: ptr32, r: ptr32, o: ptr32):", *_indent(body)]
        body = [f"o[{4 + n}] = s[{offset}] ^ s[{offset + 7}]" for n, offset in enumerate(OFFSETS)]
        yield from ["@viper", "def refresh(s: ptr32, t: ptr32, r: ptr32, o: ptr32):", *_indent(body)]

    def ending(self, results, depth):
        if depth and self.rng.random() < 0.4:
            yes, no = self.ending(results, depth - 1), [*self.block(0), *self.ending(results, depth - 1)]
            return [f"if {self.test(1)}:", *_indent(yes), *self.rng.choice([no, ["else:", *_indent(no)]])]
        return ["return " + ", ".join(self.value(1) for _ in range(results))]

    def block(self, depth, looping=False):
        return [line for _ in range(self.rng.randint(1, 3)) for line in self.statement(depth, looping)]

    def statement(self, depth, looping):
        rng = self.rng
        kind = rng.randrange(12 if depth else 7)
        if kind < 3:
            return [f"{self.target()} = {self.value(2)}"]
        if kind == 3:
            values = self.call(2) or f"{self.value(1)}, {self.value(0)}"
            first, second = self.target(), self.target()
            # Before 3.11.4, CPython itself gets `a, a = x, y` wrong.
            return [f"{'s[1]' if first == second else first}, {second} = {values}"]
        if kind == 4:
            return [f"{self.target()} {rng.choice('^&|')}= {self.value(1)}"]
        if kind == 5:
            return [self.call(0) or "pass"]
        if kind == 6:
            return [f"if {self.test(1)}: {rng.choice(['break', 'continue']) if looping else 'pass'}"]
        if kind < 9:
            other = ["else:", *_indent(self.block(depth - 1, looping))] * rng.randrange(2)
            return [f"if {self.test(2)}:", *_indent(self.block(depth - 1, looping)), *other]
        self.serial += 1
        name = f"i{self.serial}"
        if kind == 9:
            head = [f"{name} = 0", f"while {name} < 3 and {self.test(1)}:", f"    {name} += 1"]
        else:
            bounds = ["range(3)", "range(5, 0, -2)", "range(a & 3)", "range(b & 1, 5, (c & 1) + 1)", "range(2, 2)"]
            bounds += ["range(3, 2 + (a & 3), (d & 2) - 1)", "unrolled(2)", "unrolled(3, 0, -2)"]
            head = [f"for {name} in {rng.choice(bounds)}:"]
        self.counters.append(name)
        body = self.block(depth - 1, "unrolled" not in head[0])
        self.counters.pop()
        return [*head, *_indent(body)]

    def target(self):
        return self.rng.choice(LOCALS) if self.rng.random() < 0.6 else f"s[{self.index()}]"

    def index(self):
        varying = self.rng.choice(["", "", "", "(a & 7) + ", "(s[0] & 3) + ", *(f"{i} + " for i in self.counters * 3)])
        return varying + str(self.rng.choice(OFFSETS))

    def call(self, results):
        names = self.helpers[results]
        return names and f"{self.rng.choice(names)}(s, t, {self.value(0)}, {self.value(self.rng.randrange(2))})"

    def test(self, depth):
        rng = self.rng
        kind = rng.randrange(7 if depth else 4)
        comparison = rng.choice(["<", "<=", ">", ">=", "==", "!="])
        if kind < 2:
            return f"{self.value(depth)} {comparison} {rng.choice(['0', self.value(0)])}"
        if kind == 2:
            return f"{self.value(depth)} & {1 << rng.randrange(9)}"
        if kind == 3:
            return f"{self.value(0)} {comparison} {self.value(depth)} < {self.value(0)}"
        if kind == 4:
            return f"not ({self.test(depth - 1)})"
        return f"({self.test(depth - 1)} {rng.choice(['and', 'or'])} {self.test(depth - 1)})"

    def value(self, depth):
        rng = self.rng
        if not depth:
            constant = str(rng.choice([0, 1, -1, 2, 256, -300, 32767, rng.randrange(-32768, 32768)]))
            return rng.choice([*LOCALS, *self.counters, constant, f"s[{self.index()}]", f"t[{self.index()}]"])

        def operand():
            return self.value(rng.randrange(depth))

        def total():
            return "".join(f" {rng.choice('+-')} {operand()}" for _ in range(rng.randint(2, 5)))

        forms = [
            lambda: _narrow(total()),
            lambda: _narrow(f"({operand()} * {operand()} >> 15) - ({operand()} * {operand()} >> 9){total()}"),
            lambda: _narrow(f"{operand()} * {operand()} >> ({operand()} & 15)"),
            lambda: _narrow(f"(({operand()} << 3) + {rng.choice([1 << 30, -(1 << 30) - 3, 70001])}) >> 7"),
            lambda: _narrow(f"abs({operand()}) {rng.choice(['//', '%'])} {rng.choice(['8', '7', '(abs(a) + 1)'])}"),
            lambda: f"({operand()} {rng.choice('&|^')} ~{operand()})",
            lambda: f"{rng.choice(['min', 'max'])}({', '.join(operand() for _ in range(rng.randint(2, 3)))})",
            lambda: f"({operand()} if {self.test(depth - 1)} else {operand()})",
            lambda: f"({operand()} {rng.choice(['and', 'or', '<', '=='])} {operand()})",
            lambda: f"int({self.test(depth - 1)})",
            lambda: self.call(1) or operand(),
        ]
        return rng.choice(forms)()
