"""What the build step accepts, what it refuses, and what the checked kernel catches."""

import numpy as np
import pytest

from hebbfuse.toolchain.build import build_kernel
from hebbfuse.toolchain.native import KernelFault
from hebbfuse.toolchain.sources import BuildError
from support.kernel_runs import INSTRUCTION_SETS

IMAGE = np.zeros(4, np.int32)
HELPERS = """
    @inline
    def count(s):
        s[0] += 1
        return s[0]
    @inline
    def swap(a, b):
        return b, a
    @inline
    def square(x, shift=0):
        if shift:
            return x * x >> shift
        return x * x
    @inline
    def forever(x):
        return forever(x)
    @inline
    def sometimes(x):
        if x:
            return 1
    @inline
    def search(s):
        for i in range(3):
            if s[i]:
                return i
        return 0
    @inline
    def small(x):
        assert x < 4
        return x
    @viper
    def same(x: int) -> int:
        return x
    @viper
    def copy(to: ptr32, source: ptr32):
        to[0] = source[0]
"""


def records(*words):
    return np.array([[*words, 0, 0, 0][:4]], np.int32)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("o[0] = s[0] + count(s) * 10 + s[0] * 100", 110),
        ("o[0] = (r[1] and count(s)) + (r[0] or count(s)) + s[0]", 5),
        ("while count(s) < 4:\n    o[0] += 1\n    continue", 3),
        ("o[0] = (count(s) if r[1] else 7) + s[0]", 7),
        ("s[0] += count(s)\no[0] = s[0]", 1),
        ("s[count(s)] = count(s)\no[0] = s[2]", 1),
        ("a, b = r[0], 2\na, b = swap(a, b)\no[0] = a - b", -3),
        ("v = swap(1, r[0])\nv = swap(*v)\no[0] = v[1] - v[0]", 4),
        ("o[0] = square(r[0], shift=1) + square(3)", 21),
        ("i = 0\nfor i in range(r[0]):\n    i += 10\no[0] = i", 14),
        ("while True:\n    x = count(s)\n    if x > 2:\n        break\no[0] = x", 3),
        ("n = r[0]\nfor i in unrolled_to(n, 7):\n    n = 1\n    assert i < 5\n    o[0] += count(s) ^ i", 13),
        ("o[0] = -(1 << 31) + r[0]", 5 - 2**31),
        ("o[0] = (1 << 31) - 1 - r[0]", 2**31 - 6),
        ("o[0] = 1 << 30", 2**30),
        ("x = r[0]\ny = -x\no[0] = x * 100 + y + ~x", 489),
        ("x = s[0]\ncopy(s, r)\no[0] = s[0] * 10 + x + same(-2)", 48),
    ],
)
def test_python_s_meaning_is_kept(tiny, body, expected):
    assert tiny(body, HELPERS).agreed_outputs(IMAGE, records(5))[0, 0] == expected


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("o[0] = r[0] / 2", "outside the kernel's integer dialect"),
        ("o[0] = r[0] * 0.5", "outside the kernel's integer dialect"),
        ("print(r[0])", "outside the kernel's integer dialect"),
        ("o[0] = 1 << 31", "does not fit 32 signed bits"),
        ("o[0] = MISSING", "MISSING is no constant"),
        ("o[0] = x\nx = 1", "not set on every path"),
        ("p = s", "can only be indexed"),
        ("o[0] = (1, 2)[r[0]]", "constant index"),
        ("for i in unrolled(r[0]): pass", "constant bounds"),
        ("for i in unrolled(2): break", "cannot hold break"),
        ("o[0] = forever(1)", "calls itself"),
        ("o[0] = sometimes(r[0])", "on every path"),
        ("o[0] = search(s)", "outside loops"),
        ("o[0] = square()", "takes the plain arguments"),
        ("a, b, c = swap(1, 2)", "2 values for 3 targets"),
        ("copy(s, s)", "same pointer twice"),
        ("refresh(s, t, r, o)", "is an entry"),
        ("return 1", "does not match"),
    ],
)
def test_refusals_name_the_line(tiny, body, message):
    with pytest.raises(BuildError, match=f"tiny:5 in step.*{message}"):
        build_kernel("armv6m", tiny(body, HELPERS).sources, "tiny")


@pytest.mark.parametrize(
    ("value", "good", "bad", "message"),
    [
        ("r[0] + 1", 2**31 - 2, 2**31 - 1, r"`\+` overflows"),
        ("-r[0]", 1 - 2**31, -(2**31), "`-` overflows"),
        ("abs(r[0])", 1 - 2**31, -(2**31), "overflows"),
        ("square(r[0])", 46340, 46341, r"`\*` overflows.* in square, called from"),
        ("r[0] << 16", -32768, 32768, "`<<` overflows"),
        ("1 >> r[0]", 31, 32, "a shift by 32"),
        ("1 >> r[0]", 0, -1, "a shift by -1"),
        ("r[0] // 3", 0, -1, "given -1 to divide"),
        ("7 % r[0]", 1, 0, "divides by 0"),
        ("t[r[0]]", 3, 4, "index 4 is outside t"),
        ("t[r[0]]", 0, -1, "index -1 is outside t"),
        ("small(r[0])", 3, 4, "an assertion fails"),
        ("same(r[0])", 2**30 - 1, 2**30, "too large to cross a call"),
    ],
)
def test_checked_kernel_stops_at_the_first_bad_value(tiny, value, good, bad, message):
    with pytest.raises(KernelFault, match=f"sample 1: .*{message}.* tiny:5 in step"):
        tiny(f"o[0] = {value}", HELPERS).on_host(IMAGE, np.r_[records(good), records(bad)], checked=True)


def test_unchecked_kernel_wraps_as_the_cores_do(tiny):
    subject, given = tiny("o[0] = r[0] * r[0] >> 15"), records(100000)
    assert subject.on_host(IMAGE, given)[0, 0] == 43031
    assert {subject.on_core(arch, IMAGE, given)[0, 0] for arch in INSTRUCTION_SETS} == {43031}


def test_range_test_holds_at_its_edges(tiny):
    subject = tiny("o[0] = 1 if (r[0] ^ r[0] >> 31) >> 4 else 0")
    given = np.concatenate([records(value) for value in (-(2**31), -17, -16, 15, 16, 2**31 - 1)])
    assert subject.agreed_outputs(IMAGE, given)[:, 0].tolist() == [1, 1, 0, 0, 1, 1]


def test_intrinsics_equal_their_source(tiny):
    body = "o[0], o[1], o[2] = fixed.root(r[0]), fixed.bit_length(max(r[0], 0)), fixed.narrow_scale(r[1], r[2])"
    rng = np.random.default_rng(0)
    given = rng.integers(-(2**29), 2**29, (200, 4), np.int32) >> np.array([0, 0, 13, 0], np.int32)
    given[:, 0] = (rng.integers(0, 2**15, 200) >> rng.integers(0, 14, 200)) ** 2 - rng.integers(0, 2, 200)
    given[:7, 0] = -(2**30), -1, 0, 1, 2, 3, 2**30 - 1
    given[:4, 1:3] = (-(2**29), 2**16 - 1), (2**29 - 1, -(2**16)), (1, 2**14), (-1, 2**14)  # the limits, and ties
    tiny(body, "from hebbfuse_firmware.kernel import fixed").agreed_outputs(IMAGE, given, ["armv7emsp", "rv32imc"])


def test_helpers_leave_nothing_behind(tiny):
    subject = tiny("for i in unrolled(2):\n    a, b = swap(i, 3)\n    s[a - b] = square(a + b, 1)", HELPERS)
    built = build_kernel("armv6m", subject.sources, "tiny")
    assert built == build_kernel("armv6m", tiny("s[3] = 4\ns[2] = 8").sources, "tiny")
