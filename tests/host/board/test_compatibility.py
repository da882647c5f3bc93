"""Headers that mpy-cross wrote, against what boards say of themselves."""

import pytest

from hebbfuse.board.compatibility import architecture, check_loadable
from hebbfuse.core.errors import HebbfuseError
from support.installs import VIPER, compiled

PICO, PYBOARD, ESP32, RV32, RV32_ZBA = 0x1306, 0x1F06, 0x2B06, 0x2F06, 0x12F06


@pytest.mark.parametrize(
    ("mpy", "expected"), [(PICO, "armv6m"), (PYBOARD, "armv7emsp"), (ESP32, "xtensawin"), (RV32_ZBA, "rv32imc")]
)
def test_the_architecture_comes_from_the_board_and_its_code_loads(mpy, expected):
    assert architecture(mpy, "1.25.0") == expected
    check_loadable({"a.mpy": compiled(expected), "b.mpy": compiled(expected, "x = 1")}, mpy, "1.25.0")


@pytest.mark.parametrize(("mpy", "reason"), [(0, "too old"), (0x0306, "machine code")])
def test_a_micropython_with_nothing_to_build_for_is_named(mpy, reason):
    with pytest.raises(HebbfuseError, match=reason):
        architecture(mpy, "1.18.0")


@pytest.mark.parametrize(
    ("mpy", "build"),
    [(PYBOARD, ["armv6m"]), (RV32_ZBA, ["rv32imc", VIPER, "-march-flags=zba"]), (0x1206, ["armv6m", "x = 1"])],
    ids=["a smaller Cortex-M", "an extension that it has", "bytecode of any sub-version"],
)
def test_a_board_loads(mpy, build):
    check_loadable({"a.mpy": compiled(*build)}, mpy, "1.25.0")


@pytest.mark.parametrize(
    ("mpy", "build", "reason"),
    [
        (0x1206, ["armv6m"], "too old for b.mpy"),
        (0x1305, ["armv6m", "x = 1"], "too old for b.mpy"),
        (0x1007, ["armv6m"], "newer than b.mpy"),
        (PICO, ["armv7m"], "b.mpy is for armv7m, and the board is armv6m"),
        (ESP32, ["armv6m"], "b.mpy is for armv6m"),
        (RV32, ["rv32imc", VIPER, "-march-flags=zba"], "b.mpy needs processor extensions"),
        (RV32_ZBA, ["rv32imc", VIPER, "-march-flags=zba,zcmp"], "flags 0x2"),
        (PICO, ["armv6m", "x = 1", "-msmall-int-bits=47"], "47 bits"),
    ],
)
def test_a_board_refuses(mpy, build, reason):
    with pytest.raises(HebbfuseError, match=reason):
        check_loadable({"b.mpy": compiled(*build)}, mpy, "1.25.0")


def test_the_files_own_sub_version_counts():
    older = bytearray(compiled("armv6m"))
    older[2] -= 1
    check_loadable({"a.mpy": bytes(older)}, 0x1206, "1.22.0")
    with pytest.raises(HebbfuseError, match=r"format 6\.3, not 6\.2"):
        check_loadable({"a.mpy": compiled("armv6m"), "b.mpy": bytes(older)}, PICO, "1.25.0")


def test_an_empty_file_is_refused():
    with pytest.raises(HebbfuseError, match=r"not a \.mpy"):
        check_loadable({"a.mpy": b""}, PICO, "1.25.0")
