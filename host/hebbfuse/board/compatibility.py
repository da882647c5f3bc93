"""Whether a board's MicroPython can load some `.mpy` files, by the rules of its py/persistentcode.c."""

from typing import NamedTuple

from hebbfuse.core.errors import HebbfuseError

ARCH_BY_CODE = {4: "armv6m", 5: "armv7m", 6: "armv7em", 7: "armv7emsp", 8: "armv7emdp", 10: "xtensawin", 11: "rv32imc"}
THUMB_CODES = range(4, 9)  # each of these also loads the ones before it
FLAGS_FOLLOW = 0x40
SMALL_INT_BITS = 31  # on every 32-bit board


class Features(NamedTuple):
    """What a file needs, or what a board has.

    Attributes:
        sub_version: of the interface between machine code and MicroPython.
        arch_code: 0 for bytecode alone.
        arch_flags: a bit for each of RV32's optional extensions.
    """

    version: int
    sub_version: int
    arch_code: int
    arch_flags: int

    @classmethod
    def of_board(cls, mpy: int) -> "Features":
        """From `sys.implementation._mpy`."""
        return cls(mpy & 0xFF, mpy >> 8 & 3, mpy >> 10 & 15, mpy >> 16)

    @classmethod
    def of_file(cls, data: bytes) -> "Features":
        """From a header: "M", the version, a byte of features, the bits of a small integer, and perhaps flags."""
        arch_flags = 0
        if data[2] & FLAGS_FOLLOW:
            for byte in data[4:]:  # seven bits a byte, highest first
                arch_flags = arch_flags << 7 | byte & 0x7F
                if byte < 0x80:
                    break
        return cls(data[1], data[2] & 3, (data[2] & ~FLAGS_FOLLOW) >> 2, arch_flags)


def architecture(mpy: int, release: str) -> str:
    """The target to build for, from a board's `sys.implementation._mpy`, which is 0 where it has none."""
    if not mpy:
        raise _too_old(release)
    if (code := Features.of_board(mpy).arch_code) not in ARCH_BY_CODE:
        raise HebbfuseError("this board's MicroPython does not run machine code for Cortex-M, ESP32 or RV32")
    return ARCH_BY_CODE[code]


def check_loadable(files: dict[str, bytes], mpy: int, release: str) -> None:
    """Refuse built files, given by path, if the board would refuse any of them."""
    board = Features.of_board(mpy)
    for path, data in files.items():
        if len(data) < 5 or not data.startswith(b"M"):
            raise _badly_built(path, "is not a .mpy file")
        file = Features.of_file(data)
        # The sub-version counts only for machine code.
        needed = (file.version, file.sub_version if file.arch_code else board.sub_version)
        if needed > (board.version, board.sub_version):
            raise _too_old(release, f" for {path}, which has .mpy format {file.version}.{file.sub_version}")
        if needed < (board.version, board.sub_version):
            raise HebbfuseError(
                f"the board's MicroPython {release} is newer than {path}: it loads .mpy format "
                f"{board.version}.{board.sub_version}, not {file.version}.{file.sub_version}. Upgrade hebbfuse and "
                "mpy-cross"
            )
        if file.arch_code and not _runs(board.arch_code, file.arch_code):
            made_for = ARCH_BY_CODE.get(file.arch_code, f"architecture {file.arch_code}")
            raise _badly_built(path, f"is for {made_for}, and the board is {architecture(mpy, release)}")
        if lacking := file.arch_flags & ~board.arch_flags:
            raise _badly_built(path, f"needs processor extensions that the board lacks (flags {lacking:#x})")
        if data[3] > SMALL_INT_BITS:
            raise _badly_built(path, f"needs integers of {data[3]} bits")


def _runs(board_code: int, file_code: int) -> bool:
    if board_code in THUMB_CODES and file_code in THUMB_CODES:
        return file_code <= board_code
    return file_code == board_code


def _too_old(release: str, detail: str = "") -> HebbfuseError:
    return HebbfuseError(
        f"the board's MicroPython {release} is too old{detail}; put the latest on it, from micropython.org/download"
    )


def _badly_built(path: str, fault: str) -> HebbfuseError:
    return HebbfuseError(f"the built {path} {fault}; install hebbfuse and mpy-cross again on this computer")
