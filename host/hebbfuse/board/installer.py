"""Putting the firmware on a MicroPython board: every check first, then the files, then the self-test."""

import ast
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mpremote.transport_serial import SerialTransport

from hebbfuse.board import bmi270, rescue, wiring
from hebbfuse.board import uart as uarts
from hebbfuse.board.client import Board
from hebbfuse.board.compatibility import architecture, check_loadable
from hebbfuse.board.connection import Connection, LinkLost, find_port
from hebbfuse.board.flashing import Progress
from hebbfuse.board.info import Info
from hebbfuse.board.raw_repl import hard_reset, raw_repl, read_file, start_afresh, write_file
from hebbfuse.board.replacement import Replacement
from hebbfuse.board.selftest import SelfTest, selftest
from hebbfuse.board.stored import (
    DEFAULT_RATE_HZ,
    FASTEST_RATE_HZ,
    SLOWEST_RATE_HZ,
    STORED_FILES,
    Stored,
    carry_forward,
    is_rate,
    settings_file,
)
from hebbfuse.board.trial import try_kernel
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.files import PathLike
from hebbfuse_firmware.store import SAVED_FILE, SETTINGS_FILE, SLOTS, Store
from hebbfuse_protocol.image import blank

MAIN_FILE = "main.py"
MAIN_PY = b"from hebbfuse_firmware.main import run\n\nrun()\n"
KERNEL_FILE = "hebbfuse_firmware/kernel.mpy"
NOT_NEEDED = ("hebbfuse_firmware/playback.mpy", "hebbfuse_firmware/mavlink_fields.mpy", "hebbfuse_protocol/fields.mpy")
RESTART_S = 40.0  # on a bus that is held low, every probe runs to its time-out
UNFIT = "The new firmware is on the board, but do not fly it; upgrade hebbfuse and install again"

_SURVEY = """
import machine, os, sys
try:
    from binascii import crc32
    import json, select
    sys.stdin.buffer
    lack = ""
except Exception as error:
    lack = str(error)
print(repr((
    os.uname().machine, os.uname().release, sys.implementation.name, getattr(sys.implementation, "_mpy", 0),
    getattr(machine, "unique_id", bytes)(), lack,
)))
"""
# Serves the self-test on the newest tables. It probes no sensor, since the user's program may have other uses for pins.
_LINK_ALONE = """
from hebbfuse_firmware.main import serve
from hebbfuse_firmware.estimator import Estimator
from hebbfuse_firmware.link import Link
from hebbfuse_firmware.store import Store
store = Store(None)
link = Link(Estimator(store.load()), store)
def loop():
    while True:
        link.poll(100)
"""
# Prints why the IMU refuses a rate. Any other fault of the sensors shows when the firmware starts.
_TRY_RATE = """
from hebbfuse_firmware.sensors import open_sensors
try:
    open_sensors({pins!r}, {rate_hz!r})
except ValueError as error:
    print(error)
"""


class _Survey(NamedTuple):
    name: str
    release: str
    interpreter: str
    mpy: int
    unique_id: bytes  # empty on the virtual board
    lack: str


@dataclass(frozen=True)
class Installed:
    """What an install did.

    Attributes:
        port: where the board is now; a restart can change it.
        uart: what the board's UART does, if anything.
        info: the board's state after its restart; None when the user's own main.py was left in place.
    """

    port: str
    board: str
    arch: str
    wiring: wiring.Wiring
    size_bytes: int
    notes: tuple[str, ...]
    selftest: SelfTest
    info: Info | None
    uart: uarts.Uart | None = None

    @property
    def autostart(self) -> bool:
        """Whether the board starts hebbfuse by itself."""
        return self.info is not None


def firmware_files(arch: str, protocols: Iterable[str] = ()) -> dict[str, bytes]:
    """What a real board needs, by path, if its UART is to speak any of these protocols."""
    from hebbfuse.toolchain.build import build_firmware

    left_out = {*NOT_NEEDED} | (_uart_files(uarts.MODULES) - _uart_files(protocols))
    return {name: data for name, data in build_firmware(arch).items() if name not in left_out}


def _uart_files(protocols: Iterable[str]) -> set[str]:
    return {f"hebbfuse_firmware/{module}.mpy" for protocol in protocols for module in uarts.MODULES[protocol]}


def install(
    port: str | None = None,
    *,
    preset: str | None = None,
    i2c: str | None = None,
    spi: str | None = None,
    adc: str | None = None,
    uart: str | None = None,
    baud: int | None = None,
    uart_protocol: str | None = None,
    rate_hz: float | None = None,
    bmi270_image: PathLike | None = None,
    replace_main: Callable[[], bool] = lambda: False,
    progress: Progress | None = None,
) -> Installed:
    """Build the firmware for a board, check it there, copy it, restart the board and run the self-test.

    Tables, settings and what the board saved are carried forward. A refusal leaves every file on the board as it was.

    Args:
        preset, i2c, spi, adc: as `hebbfuse.board.wiring.choose` takes them. Other pins already on the board stay.
        uart: "ID,TX,RX" or "none". It runs at `baud`, and its `uart_protocol` is "mavlink" or "hebbfuse".
        rate_hz: the IMU runs at the nearest rate that it has. By default the board keeps its rate, or gets 200 Hz.
            If none is near, the install ends with the former rate or 200 Hz, and then raises HebbfuseError.
        bmi270_image: a file that holds the BMI270's configuration image. One that is on the board stays.
        replace_main: is asked if the board has a main.py of the user's own. A copy of it is then kept.
    """
    if rate_hz is not None and not is_rate(rate_hz):
        raise HebbfuseError(f"the rate must lie between {SLOWEST_RATE_HZ} and {FASTEST_RATE_HZ} Hz")
    images = {bmi270.IMAGE_FILE: bmi270.read_image(Path(bmi270_image))} if bmi270_image else {}
    found_port, info = find_port(port), None
    with _notes_in_errors() as notes:
        with raw_repl(found_port) as board:
            survey = _Survey(*ast.literal_eval(board.exec(_SURVEY).decode()))
            held = {name: data for name in STORED_FILES if (data := read_file(board, name)) is not None}
            stored = carry_forward(held)
            folder = rescue.rescue_folder(survey.unique_id) if survey.unique_id else None
            restored = rescue.lost_files(folder, stored) if folder else {}
            stored.sound |= restored
            line = uarts.choose(uart, baud, uart_protocol, None if preset else stored.uart)
            arch, firmware = _loadable_firmware(survey, line)
            pins = _choose_pins(board, survey.name, stored, preset, i2c, spi, adc, line)
            if line and line != stored.uart:
                uarts.check_opens(line, board.exec)
            main = read_file(board, MAIN_FILE)
            autostart = main is None or main == MAIN_PY or not _has_code(main) or replace_main()

            # Tables change while no firmware can start, so none ever runs the blank model in their place.
            wanted = stored.sound | settings_file(pins, rate_hz or stored.rate_hz, line)
            files = {name: data for name, data in wanted.items() if data != held.get(name)}
            files |= images | firmware
            precious = set(stored.damaged)
            if SAVED_FILE in precious and SAVED_FILE not in restored:
                precious.remove(SAVED_FILE)  # without it, the board would be ready in the wrong axes
                notes.append(f"the board's {SAVED_FILE} is damaged; align and save again before you arm")
            if autostart and main != MAIN_PY:
                files[MAIN_FILE] = MAIN_PY
                precious.add(MAIN_FILE)
            replacement = Replacement.plan(board, files, precious)
            if survey.interpreter != "cpython":  # that virtual board runs the source in place of the built files
                try_kernel(board, firmware[KERNEL_FILE], stored.newest_image or blank(*Store().scales))

            if folder:
                rescue.keep(folder, stored)
            replacement.make_way(board)
            notes += _set_aside_notes(replacement, stored)
            replacement.write(board, progress)
            notes += _carried_notes(replacement, restored)
            if folder:
                rescue.discard(folder)

            # Beside the user's own main.py, only a request for a rate shows that the pins are the sensors'.
            refusal = _settle_rate(board, pins, line, rate_hz, stored.rate_hz) if autostart or rate_hz else ""
            if autostart:
                hard_reset(board)
            else:
                result = _test_without_main(board)
                if stored.wiring not in (None, pins) or stored.uart not in (None, line):
                    notes.append("reset the board, so that it lets go of its former pins")
        if autostart:
            found_port, result, info = _test_after_restart(port)
        if refusal:
            raise HebbfuseError(refusal)
    size_bytes = sum(map(len, firmware.values()))
    return Installed(found_port, survey.name, arch, pins, size_bytes, tuple(notes), result, info, line)


def _loadable_firmware(survey: _Survey, uart: uarts.Uart | None) -> tuple[str, dict[str, bytes]]:
    arch = architecture(survey.mpy, survey.release)
    firmware = firmware_files(arch, [uart["protocol"]] if uart else [])
    check_loadable(firmware, survey.mpy, survey.release)
    if survey.lack:
        raise HebbfuseError(f"this build of MicroPython lacks something ({survey.lack}); use a standard build")
    # Every way to start imports the kernel, so with that last, half an install cannot run.
    return arch, dict(sorted(firmware.items(), key=lambda file: file[0] == KERNEL_FILE))


def _choose_pins(
    board: SerialTransport,
    board_name: str,
    stored: Stored,
    preset: str | None,
    i2c: str | None,
    spi: str | None,
    adc: str | None,
    uart: uarts.Uart | None,
) -> wiring.Wiring:
    try:
        return wiring.choose(
            board_name, preset, i2c, spi, adc, stored.wiring, board.exec, uart["pins"][1:] if uart else ()
        )
    except HebbfuseError as error:
        if stored.wiring or SETTINGS_FILE not in stored.damaged:
            raise
        raise HebbfuseError(f"the board's {SETTINGS_FILE} is damaged, and {error}") from error


def _settle_rate(
    board: SerialTransport, pins: wiring.Wiring, uart: uarts.Uart | None, asked_hz: float | None, former_hz: float
) -> str:
    """If the IMU refuses the rate just stored, store the former one or else the default, and say so."""
    if not (refusal := _rate_refusal(board, pins, asked_hz or former_hz)):
        return ""
    rate_hz = DEFAULT_RATE_HZ if _rate_refusal(board, pins, former_hz) else former_hz
    write_file(board, SETTINGS_FILE, settings_file(pins, rate_hz, uart)[SETTINGS_FILE])
    return f"{refusal}. The firmware is installed and set to {rate_hz:g} Hz; to change that, give one of those"


def _rate_refusal(board: SerialTransport, pins: wiring.Wiring, rate_hz: float) -> str:
    if rate_hz == DEFAULT_RATE_HZ:  # every IMU has a rate near it
        return ""
    start_afresh(board)
    printed, _ = board.exec_raw(_TRY_RATE.format(pins=pins, rate_hz=rate_hz), timeout=RESTART_S)
    return printed.decode(errors="replace").strip()


def _has_code(source: bytes) -> bool:
    """A new pyboard's main.py is one comment."""
    return any(line.strip() and not line.lstrip().startswith(b"#") for line in source.splitlines())


def _set_aside_notes(replacement: Replacement, stored: Stored) -> Iterator[str]:
    for path, backup in replacement.aside.items():
        if path in stored.damaged:
            yield f"the board's {path} is damaged ({stored.damaged[path]}), and is set aside as {backup}"
        else:
            yield f"the board's {path} is kept as {backup}"


def _carried_notes(replacement: Replacement, restored: dict[str, bytes]) -> Iterator[str]:
    for path in restored:
        yield f"the board's {path} was lost in an unfinished install, and is restored from this computer's copy"
    for path in SLOTS:
        if path in replacement.files and path not in restored:
            yield f"the tables in {path} are converted to today's format"


@contextmanager
def _notes_in_errors() -> Iterator[list[str]]:
    """A list for notes. An error takes them along, since a second install would not repeat them."""
    notes: list[str] = []
    try:
        yield notes
    except HebbfuseError as error:
        if notes:
            raise type(error)(f"{error}. Note: {'; '.join(notes)}") from error
        raise


def _test_without_main(board: SerialTransport) -> SelfTest:
    start_afresh(board)
    board.exec(_LINK_ALONE)
    board.exec_raw_no_follow("serve(loop)")
    timeout_s, board.serial.timeout = board.serial.timeout, 0
    try:
        return selftest(Connection(board.serial), UNFIT)
    except LinkLost as error:
        raise LinkLost(f"the board stopped answering during the self-test. {UNFIT}") from error
    finally:
        board.serial.timeout = timeout_s


def _test_after_restart(port: str | None) -> tuple[str, SelfTest, Info]:
    try:
        with Board.after_restart(port, RESTART_S) as board:
            return board.port, selftest(board.connection, UNFIT), board.info()
    except LinkLost as error:
        raise LinkLost(
            f"the firmware is copied, but the board did not complete the self-test after its restart ({error}). Do "
            "not fly it until `hebbfuse selftest` passes"
        ) from error
