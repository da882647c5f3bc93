"""The emulated cores and the runtime's stand-in notice what they are there to notice."""

import struct

import pytest

from hebbfuse.toolchain.build import ARCHITECTURES, compile_source
from hebbfuse.toolchain.mpy import read_mpy, write_mpy
from support.cores.memory import Fault
from support.cores.runtime import Runtime
from support.kernel_runs import INSTRUCTION_SETS

THUMB_RETURN, RV32_RETURN = "7047", "8280"
XTENSA_ENTRY, XTENSA_RETURN = "364100", "1df0"

HANDLERS = """
@micropython.viper
def inner(action, words):
    ptr32(words)[0] = 1
    action()
    ptr32(words)[0] = 2

@micropython.viper
def outer(action, words, code: int) -> int:
    try:
        inner(action, words)
    except OSError:
        return code
    return 0
"""


def compiled(arch, body):
    return compile_source(f"@micropython.viper\ndef f(x):\n {body}", "probe", arch)


def assembled(arch, code):
    """A function of these instructions, given in hexadecimal. It returns itself, unless it changes that register."""
    module = read_mpy(compiled(arch, "pass"))._replace(functions=[bytes.fromhex(code)])
    return Runtime(arch).load(write_mpy(module))["f"]


@pytest.mark.parametrize("arch", INSTRUCTION_SETS)
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("ptr8(x)[6] = 0", "out of range"),
        ("y = ptr32(x)[1]", "out of range"),
        ("y = ptr8(int(ptr8(x)) - 1)[0]", "out of range"),
        ("ptr8(b'constant')[0] = 0", "out of range"),
        ("while True: pass", "does not return"),
        ("y = [x]", "may allocate"),
        ("y = x + x", "may allocate"),
        ("y = x.append", "binding the method append allocates"),
        ("y = bytearray(x)", "making a bytearray allocates"),
        ("abs(int(len(x)) << 28)", "making an object of 1610612736 allocates"),
    ],
)
def test_code_that_would_harm_a_board_is_stopped(arch, body, message):
    with pytest.raises(Fault, match=message):
        Runtime(arch).load(compiled(arch, body))["f"](bytearray(6))


@pytest.mark.parametrize(("arch", "message"), [("armv6m", "EXCEPTION"), ("xtensawin", "unaligned")])
def test_an_unaligned_access_is_stopped(arch, message):
    with pytest.raises(Fault, match=message):
        Runtime(arch).load(compiled(arch, "y = ptr32(int(ptr8(x)) + 2)[0]"))["f"](bytearray(8))


@pytest.mark.parametrize(
    ("lacks", "has", "code"),
    [
        ("armv6m", "armv7m", "b1fbf1f1"),  # udiv r1, r1, r1
        ("armv6m", "armv7m", "08bf 0121"),  # it eq; moveq r1, #1
        ("armv6m", "armv7m", "01b1 00bf"),  # cbz r1, over a nop
        ("armv7m", "armv7em", "11fb01f1"),  # smulbb r1, r1, r1
        ("armv7em", "armv7emsp", "30ee000a"),  # vadd.f32 s0, s0, s0
        ("armv7emsp", "armv7emdp", "30ee000b"),  # vadd.f64 d0, d0, d0
    ],
)
def test_an_arm_core_has_only_its_own_instructions(lacks, has, code):
    assembled(has, code + THUMB_RETURN)()
    with pytest.raises(Fault, match=r"Invalid instruction|EXCEPTION"):
        assembled(lacks, code + THUMB_RETURN)()


def test_the_xtensa_core_refuses_what_it_does_not_know():
    assembled("xtensawin", XTENSA_ENTRY + "303380" + XTENSA_RETURN)()  # add a3, a3, a3
    with pytest.raises(Fault, match="Invalid instruction"):
        assembled("xtensawin", XTENSA_ENTRY + "3033c2" + XTENSA_RETURN)()  # quou a3, a3, a3


@pytest.mark.parametrize(
    ("arch", "code"),
    [
        ("armv6m", "0024" + THUMB_RETURN),  # movs r4, #0
        ("armv6m", "82b0" + THUMB_RETURN),  # sub sp, #8
        ("rv32imc", "0144" + RV32_RETURN),  # li s0, 0
    ],
)
def test_a_function_must_preserve_its_callers_registers(arch, code):
    with pytest.raises(Fault, match="must preserve"):
        assembled(arch, code)()


def test_a_helper_does_not_preserve_scratch_registers():
    start = "10b5 4468 e468 2468 246c"  # push {r4, lr}; load r4 with the helper that tests an object's truth
    call = "0323 0120 a047 1846 10bd"  # movs r3, the object 1; movs r0, #1; blx r4; mov r0, r3; pop {r4, pc}
    assert assembled("armv6m", start + call.replace("a047", ""))() == 1
    with pytest.raises(Fault, match="is no object"):
        assembled("armv6m", start + call)()


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_exceptions_cross_machine_code_as_they_cross_python(arch):
    outer, words = Runtime(arch).load(compile_source(HANDLERS, "probe", arch))["outer"], bytearray(4)

    def fail(error):
        assert struct.unpack("<i", words) == (1,)
        raise error

    assert (outer(lambda: fail(OSError()), words, -7), words[0]) == (-7, 1)
    with pytest.raises(KeyboardInterrupt):
        outer(lambda: fail(KeyboardInterrupt()), words, -7)
    with pytest.raises(TypeError, match="takes 3"):
        outer(words)
    assert (outer(lambda: None, words, -7), words[0]) == (0, 2)
