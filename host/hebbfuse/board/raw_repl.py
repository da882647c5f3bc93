"""A board's files and interpreter, through mpremote."""

import ast
import errno
import hashlib
import io
import struct
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress

from mpremote.transport import TransportError
from mpremote.transport_serial import SerialTransport

from hebbfuse.board.connection import PATIENCE_S, PORT_ERRORS, close_port, open_port
from hebbfuse.core.errors import HebbfuseError

PART_FILE = "hebbfuse.part"  # a file gets its name once it is whole: MicroPython hangs, deaf to Ctrl-C, on a cut .mpy
CHUNK_BYTES = 1024
FAILURES = (TransportError, struct.error, *PORT_ERRORS)  # the second is mpremote's, on a reply that is cut short


@contextmanager
def raw_repl(port: str) -> Iterator[SerialTransport]:
    """mpremote's way into a board. Afterwards its main.py starts again, unless `hard_reset` has seen to that."""
    board = None
    try:
        board = _transport(port)
        board.serial.timeout = board.serial.write_timeout = PATIENCE_S
        start_afresh(board)
        try:
            yield board
        finally:
            if board.in_raw_repl:
                with suppress(*FAILURES):
                    _start_main(board)
    except (SyntaxError, ValueError) as error:
        if not _is_garbled_answer(error):
            raise
        raise HebbfuseError(
            f"the board on {port} prints other text among its answers; stop what its boot.py starts, and try again"
        ) from error
    except FAILURES as error:
        raise HebbfuseError(
            f"the install on {port} failed ({reason(error)}). Check that the board runs MicroPython, reset it and try "
            "again"
        ) from error
    finally:
        if board:
            close_port(board.serial)


def _is_garbled_answer(error: Exception) -> bool:
    """Answers are decoded and read as Python literals, by mpremote and here. Any other such error is a bug."""
    raised_in = (frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__))
    return isinstance(error, UnicodeDecodeError) or ast.literal_eval.__code__ in raised_in


def start_afresh(board: SerialTransport) -> None:
    """Reset the interpreter into the raw REPL. This runs boot.py, and not main.py."""
    with redirect_stdout(io.StringIO()):
        try:
            board.enter_raw_repl(timeout_overall=PATIENCE_S)
        except TransportError:  # some boards restart when their port is opened, and some boot.py files are slow
            board.enter_raw_repl()


def hard_reset(board: SerialTransport) -> None:
    """Reset the whole chip, which frees its pins. A USB port goes away for a while, and may change its name."""
    board.exec_raw_no_follow("import time, machine; time.sleep_ms(100); machine.reset()")
    board.in_raw_repl = False


def reason(error: Exception) -> str:
    """The last line of a failure, be it the board's traceback or the port's."""
    return str(getattr(error, "error_output", error)).strip().rpartition("\n")[2]


def read_file(board: SerialTransport, path: str) -> bytes | None:
    """A file's verified contents, or None if there is no such file."""
    if not board.fs_exists(path):
        return None
    data = bytes(board.fs_readfile(path, CHUNK_BYTES))
    _verify(board, path, data, path)
    return data


def write_file(board: SerialTransport, path: str, data: bytes) -> None:
    """Replace a file once its new contents are whole and verified."""
    try:
        board.fs_writefile(PART_FILE, data, CHUNK_BYTES)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        raise HebbfuseError(
            f"the board's filesystem is too full for {path}; remove some files and install again"
        ) from error
    _verify(board, PART_FILE, data, path)
    rename(board, PART_FILE, path)


def rename(board: SerialTransport, old: str, new: str) -> None:
    """Move a file, over any that has the new name."""
    board.exec(f"import os; os.rename({old!r}, {new!r})")


def walk(board: SerialTransport, path: str) -> Iterator[tuple[str, int]]:
    """Every file at or under a path, with its size in bytes."""
    if board.fs_isdir(path):
        for entry in board.fs_listdir(path):
            yield from walk(board, f"{path}/{entry.name}")
    elif board.fs_exists(path):
        yield path, board.fs_stat(path).st_size


def _verify(board: SerialTransport, path: str, data: bytes, name: str) -> None:
    if board.fs_hashfile(path, "sha256") != hashlib.sha256(data).digest():
        raise TransportError(f"{name} arrived damaged")


def _transport(port: str) -> SerialTransport:
    try:
        return SerialTransport(port)
    except (*FAILURES, ValueError):
        close_port(open_port(port))  # raises the reason, which mpremote does not pass on
        return SerialTransport(port)


def _start_main(board: SerialTransport) -> None:
    """Stop any command and reset softly. The port stays, so the next program can use it at once."""
    with redirect_stdout(io.StringIO()):
        board.enter_raw_repl(soft_reset=False, timeout_overall=PATIENCE_S)
    board.exit_raw_repl()
    board.serial.write(b"\x04")
    board.read_until(1, b"soft reboot\r\n", timeout_overall=PATIENCE_S)
