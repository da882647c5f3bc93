"""Putting the firmware on a MicroPython board, through mpremote."""

import ast
import hashlib
import io
import json
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from posixpath import dirname

from mpremote.transport import TransportError
from mpremote.transport_serial import SerialTransport

from hebbfuse.board import wiring
from hebbfuse.board.connection import PATIENCE_S, PORT_ERRORS, close_port, find_port, open_port
from hebbfuse.board.flashing import Progress
from hebbfuse.core.errors import HebbfuseError
from hebbfuse_firmware.store import SETTINGS_FILE, SETTINGS_VERSION, SLOTS
from hebbfuse_protocol.image import IMAGE_WORDS
from hebbfuse_protocol.wire import LABEL_BYTES

MAIN_FILE = "main.py"
PART_FILE = "hebbfuse.part"  # a file gets its name once it is whole: MicroPython hangs, deaf to Ctrl-C, on a cut .mpy
MAIN_PY = b"from hebbfuse_firmware.main import run\n\nrun()\n"
MPY_VERSION = (6, 3)  # what mpy-cross makes, and MicroPython loads from 1.23 on
ARCH_BY_CODE = {4: "armv6m", 5: "armv7m", 6: "armv7em", 7: "armv7emsp", 8: "armv7emdp", 10: "xtensawin", 11: "rv32imc"}
NOT_NEEDED = ("hebbfuse_firmware/playback.mpy", "hebbfuse_protocol/fields.mpy")
CHUNK_BYTES = 1024
_FAILURES = (TransportError, struct.error, *PORT_ERRORS)  # the second is mpremote's, on a reply that is cut short

_SURVEY = """
import os, sys
try:
    from binascii import crc32
    import json, select
    sys.stdin.buffer
    lack = ""
except Exception as error:
    lack = str(error)
print(repr((getattr(sys.implementation, "_mpy", 0), os.uname().machine, os.uname().release, lack, os.statvfs("."))))
"""


@dataclass(frozen=True)
class Installed:
    """What an install did. `autostart` is False when the user's own main.py was left in place."""

    port: str
    board: str
    arch: str
    wiring: wiring.Wiring
    size_bytes: int
    autostart: bool
    notes: tuple[str, ...]


def settings_file(pins: wiring.Wiring) -> dict[str, bytes]:
    """The file that tells the firmware where its sensors are."""
    return {SETTINGS_FILE: json.dumps({"version": SETTINGS_VERSION, "wiring": pins}).encode()}


def firmware_files(arch: str) -> dict[str, bytes]:
    """What a real board needs, by path."""
    from hebbfuse.toolchain.build import build_firmware

    return {name: data for name, data in build_firmware(arch).items() if name not in NOT_NEEDED}


def architecture(mpy: int, release: str) -> str:
    """The mpy-cross target for a board's `sys.implementation._mpy`."""
    version = (mpy & 0xFF, mpy >> 8 & 3)
    if version < MPY_VERSION:
        raise HebbfuseError(
            f"the board's MicroPython {release} is too old; put 1.23 or later on it, from micropython.org/download"
        )
    if version > MPY_VERSION:
        raise HebbfuseError(f"the board's MicroPython {release} is newer than this hebbfuse knows; upgrade hebbfuse")
    if mpy >> 10 & 15 not in ARCH_BY_CODE:
        raise HebbfuseError("this board's MicroPython does not run machine code for Cortex-M, ESP32 or RV32")
    return ARCH_BY_CODE[mpy >> 10 & 15]


def install(
    port: str | None = None,
    *,
    preset: str | None = None,
    i2c: str | None = None,
    spi: str | None = None,
    adc: str | None = None,
    replace_main: Callable[[], bool] = lambda: False,
    progress: Progress | None = None,
) -> Installed:
    """Build the firmware for a board, copy it and reset the board. Stored tables stay.

    Args:
        preset, i2c, spi, adc: as `hebbfuse.wiring.choose` takes them. Other pins already on the board stay.
        replace_main: is asked if the board has a main.py of the user's own. A copy of it is then kept.
    """
    port = find_port(port)
    with _raw_repl(port) as board:
        mpy, name, release, lack, space = ast.literal_eval(board.exec(_SURVEY).decode())
        arch = architecture(mpy, release)
        if lack:
            raise HebbfuseError(f"this build of MicroPython lacks something ({lack}); use a standard build")
        pins = wiring.choose(name, preset, i2c, spi, adc, _stored_wiring(board))
        files = firmware_files(arch) | settings_file(pins)
        main = _contents(board, MAIN_FILE)
        foreign = main is not None and main != MAIN_PY and _has_code(main)
        if autostart := not foreign or replace_main():
            files[MAIN_FILE] = MAIN_PY  # last, so that half an install does not start
        present = dict(entry for top in {path.split("/")[0] for path in files} for entry in _walk(board, top))
        present.update(_walk(board, PART_FILE))
        in_the_way = [path for path in present if path.removesuffix("py") + "mpy" in files]
        in_the_way += [MAIN_FILE] * (MAIN_FILE in present and main != MAIN_PY)
        stale = [path for path in present if path.endswith((".mpy", PART_FILE))]  # so versions never mix
        freed = [size for path, size in present.items() if path in stale or (path in files and path not in in_the_way)]
        _check_space(board, files, freed, space)
        notes = [f"the board's {path} is kept as {_set_aside(board, path)}" for path in in_the_way]
        for path in stale:
            board.fs_rmfile(path)
        _copy(board, files, progress)
    return Installed(port, name, arch, pins, sum(map(len, files.values())), autostart, tuple(notes))


@contextmanager
def _raw_repl(port: str) -> Iterator[SerialTransport]:
    """mpremote's way into a board, which is reset afterwards so that its main.py runs again."""
    board = None
    try:
        board = _transport(port)
        board.serial.timeout = board.serial.write_timeout = PATIENCE_S
        with redirect_stdout(io.StringIO()):
            try:
                board.enter_raw_repl(timeout_overall=PATIENCE_S)
            except TransportError:  # some boards restart when their port is opened, and some boot.py files are slow
                board.enter_raw_repl()
        try:
            yield board
        except KeyboardInterrupt:
            with suppress(*_FAILURES), redirect_stdout(io.StringIO()):  # the board may be in the middle of a command
                board.enter_raw_repl(timeout_overall=PATIENCE_S)
            raise
        finally:
            with suppress(*_FAILURES):
                board.exec_raw_no_follow("import time, machine; time.sleep_ms(100); machine.reset()")
    except (SyntaxError, ValueError) as error:  # from reading the board's answers
        raise HebbfuseError(
            f"the board on {port} prints other text among its answers; stop what its boot.py starts, and try again"
        ) from error
    except _FAILURES as error:
        reason = str(getattr(error, "error_output", error)).strip().rpartition("\n")[2]
        raise HebbfuseError(
            f"the install on {port} failed ({reason}). Check that the board runs MicroPython, reset it and try again"
        ) from error
    finally:
        if board:
            close_port(board.serial)


def _transport(port: str) -> SerialTransport:
    try:
        return SerialTransport(port)
    except (*_FAILURES, ValueError):
        close_port(open_port(port))  # raises the reason, which mpremote does not pass on
        return SerialTransport(port)


def _contents(board: SerialTransport, path: str) -> bytes | None:
    return bytes(board.fs_readfile(path)) if board.fs_exists(path) else None


def _has_code(source: bytes) -> bool:
    """A new pyboard's main.py is one comment."""
    return any(line.strip() and not line.lstrip().startswith(b"#") for line in source.splitlines())


def _stored_wiring(board: SerialTransport) -> wiring.Wiring | None:
    with suppress(ValueError, KeyError, TypeError):
        settings = json.loads(_contents(board, SETTINGS_FILE) or b"")
        if settings["version"] == SETTINGS_VERSION and wiring.describe(settings["wiring"]):
            return settings["wiring"]
    return None


def _walk(board: SerialTransport, path: str) -> Iterator[tuple[str, int]]:
    """Every file at or under a path, with its size."""
    if board.fs_isdir(path):
        for entry in board.fs_listdir(path):
            yield from _walk(board, f"{path}/{entry.name}")
    elif board.fs_exists(path):
        yield path, board.fs_stat(path).st_size


def _check_space(board: SerialTransport, files: dict[str, bytes], freed: list[int], space: tuple) -> None:
    block_bytes, free_blocks = space[1], space[4]
    new = [len(data) for data in files.values()]
    new += [1 for folder in _folders(files) if not board.fs_isdir(folder)]
    new += [4 * IMAGE_WORDS + LABEL_BYTES for slot in SLOTS if not board.fs_exists(slot)]
    short = sum(-(-size // block_bytes) for size in new) - sum(-(-size // block_bytes) for size in freed)
    if short > free_blocks:
        raise HebbfuseError(
            f"the board's filesystem is {(short - free_blocks) * block_bytes / 1024:.0f} KiB too small for the "
            "firmware and its tables; remove some files and try again. Nothing was changed"
        )


def _set_aside(board: SerialTransport, path: str) -> str:
    backup = path + ".bak"
    while board.fs_exists(backup):
        backup += "k"
    board.exec(f"os.rename({path!r}, {backup!r})")
    return backup


def _folders(files: dict[str, bytes]) -> list[str]:
    return sorted({dirname(path) for path in files} - {""})


def _copy(board: SerialTransport, files: dict[str, bytes], progress: Progress | None) -> None:
    for folder in _folders(files):
        if not board.fs_isdir(folder):
            board.fs_mkdir(folder)
    done, total = 0, sum(map(len, files.values()))
    for path, data in files.items():
        board.fs_writefile(PART_FILE, data, CHUNK_BYTES)
        if board.fs_hashfile(PART_FILE, "sha256") != hashlib.sha256(data).digest():
            raise TransportError(f"{path} arrived damaged")
        board.exec(f"os.rename({PART_FILE!r}, {path!r})")
        done += len(data)
        if progress:
            progress(done, total)
