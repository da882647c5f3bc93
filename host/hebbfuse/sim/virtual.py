"""The virtual board: the unchanged firmware in a process of its own, behind a serial port."""

import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Literal, Self

from hebbfuse.board import bmi270, installer, wiring
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.files import PathLike
from hebbfuse.sim.device import events
from hebbfuse.sim.endpoints import Socket, Terminal
from hebbfuse.sim.interpreter import find_micropython
from hebbfuse.sim.scene import Chips, Playback

Interpreter = Literal["auto", "cpython", "micropython"]
ARCH = "armv7emsp"
CTRL_C = b"\x03"
WIRING = wiring.choose("", "pico", adc="26")
PACKAGE = "virtual_board"  # what `device` and `chips` are parts of on MicroPython
_NOT_SOURCE = shutil.ignore_patterns("__pycache__")


class VirtualBoard:
    """A board that any serial program can open at `port`, inside a `with` block.

    Its UART is at `uart_port`, which is None in playback and where the system has no pseudo-terminals.

    Args:
        scene: what it senses; by default a simulated quadrotor, in real time.
        folder: its filesystem; by default a temporary one.
        interpreter: "auto" takes 32-bit MicroPython where that is present.
        bare: put no firmware on it.
        socket: use a loopback socket even where there are pseudo-terminals.
    """

    def __init__(
        self,
        scene: Chips | Playback | None = None,
        folder: PathLike | None = None,
        *,
        interpreter: Interpreter = "auto",
        bare: bool = False,
        socket: bool = False,
    ) -> None:
        self.scene = scene or Chips()
        self.micropython = None if interpreter == "cpython" else find_micropython()
        if interpreter == "micropython" and not self.micropython:
            raise HebbfuseError("32-bit MicroPython is not here; run `make micropython`, or choose cpython")
        self._folder, self._bare, self._socket = folder, bare, socket
        self._cleanup = ExitStack()
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._process: _Process | None = None
        self._failure = ""

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self._scratch = Path(cleanup.enter_context(TemporaryDirectory(prefix="hebbfuse-")))
            self.folder = Path(self._folder or self._scratch / "flash").resolve()
            self.folder.mkdir(parents=True, exist_ok=True)
            self.uart_port: str | None = None
            self._uart_files: list[int] = []
            if hasattr(os, "openpty") and isinstance(self.scene, Chips):
                uart = cleanup.enter_context(closing(Terminal()))
                self.uart_port, self._uart_files = uart.name, [uart.fileno()]
            self._command = self._prepare()
            self._endpoint = Socket() if self._socket or not hasattr(os, "openpty") else Terminal()
            cleanup.callback(self._endpoint.close)
            self.port = self._endpoint.name
            self._restart(events.BOOT)
            reader = threading.Thread(target=self._take_input, daemon=True)
            reader.start()
            cleanup.callback(reader.join)
            cleanup.callback(self._stop)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def power_cycle(self) -> None:
        """Cut the power, whatever the board is doing, and restore it."""
        self._restart(events.BOOT)

    def wait(self) -> None:
        """Serve until interrupted, or until the board's process fails."""
        while not self._stopped.wait(0.2):
            pass
        raise HebbfuseError(f"the virtual board's interpreter stopped: {self._failure}")

    def _prepare(self) -> list[str]:
        """Fill the filesystem and the scratch folder, and return the command that starts the board."""
        settings = self.scene.prepare(self._scratch) | {"folder": str(self.folder), "scratch": str(self._scratch)}
        settings["uart_files"] = self._uart_files
        if self._bare:
            settings["program"] = ""
        else:
            write_files(self.folder, default_files(self.folder, WIRING, settings.get("imu")))
        path = self._scratch / "settings.json"
        path.write_text(json.dumps(settings, ensure_ascii=False), encoding="utf-8")
        if not self.micropython:
            return [sys.executable, "-P", "-m", "hebbfuse.sim.cpython_board", str(path)]
        from hebbfuse.toolchain.build import build_firmware

        if not self._bare:
            write_files(self.folder, build_firmware(ARCH))
        write_harness(self._scratch)
        return [*self.micropython, "-m", f"{PACKAGE}.device.unix", str(path)]

    def _restart(self, mode: str, only: "_Process | None" = None, text: bytes = b"") -> None:
        with self._lock:
            if self._stopped.is_set() or only not in (None, self._process):
                return
            if self._process:
                self._process.end()
            self._endpoint.write(text)
            self._process = process = _Process([*self._command, mode], self._scratch, self._endpoint, self._uart_files)
            process.interruptible = mode == events.BOOT
            threading.Thread(target=self._take_events, args=(process,), daemon=True).start()

    def _stop(self) -> None:
        with self._lock:
            self._stopped.set()
            if self._process:
                self._process.end()

    def _take_input(self) -> None:
        """Pass the host's bytes on. A Ctrl-C that the console would act on ends the program with its process."""
        while not self._stopped.is_set():
            data = self._endpoint.read()
            if self._process and self._process.interruptible and CTRL_C in data:
                data = data.partition(CTRL_C)[2]
                self._restart(events.FRIENDLY, text=b"\r\nKeyboardInterrupt:\r\n")
            with self._lock:
                process = self._process
            if process and data:
                process.send(data)

    def _take_events(self, process: "_Process") -> None:
        complaint = "it gave no reason"
        with process.events as lines:
            for line in lines:
                event, _, value = line.decode(errors="replace").rstrip("\r\n").partition(" ")
                if event == events.MARK + events.INTERRUPT:
                    process.interruptible = value == "1"
                elif event == events.MARK + events.RESET:
                    self._restart(value, only=process)
                elif event in (events.MARK + events.ROWS, events.MARK + events.FAULT):
                    self._answer(event.removeprefix(events.MARK), bytes.fromhex(value))
                else:
                    complaint = f"{event} {value}"
        if not process.ended:
            self._failure = complaint
            self._stopped.set()

    def _answer(self, event: str, label: bytes) -> None:
        path = self._scratch / events.answer_name(event, label)
        if isinstance(self.scene, Playback) and not path.exists():
            (self.scene.write_rows if event == events.ROWS else self.scene.write_fault)(label, path)


class _Process:
    """One run of the interpreter, from a reset to the next."""

    def __init__(self, command: list[str], scratch: Path, endpoint: Socket | Terminal, files: list[int]) -> None:
        pipe = subprocess.PIPE
        environment = os.environ | {"MICROPYPATH": str(scratch), "PYTHONUTF8": "1"}
        # In a session of its own, a Ctrl-C at this terminal does not reach it; it exits when its input closes.
        self._child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True, pass_fds=files
        )
        assert self._child.stdin and self._child.stdout and self._child.stderr
        self._input, self.events = self._child.stdin, self._child.stderr
        self.interruptible = self.ended = False
        self._forwarder = threading.Thread(target=self._forward, args=(self._child.stdout, endpoint), daemon=True)
        self._forwarder.start()

    def _forward(self, output: IO[bytes], endpoint: Socket | Terminal) -> None:
        with output:
            while data := os.read(output.fileno(), 65536):
                endpoint.write(data)

    def send(self, data: bytes) -> None:
        with suppress(OSError, ValueError):  # it has just been reset
            self._input.write(data)
            self._input.flush()

    def end(self) -> None:
        self.ended = True
        self._child.kill()
        self._child.wait()
        self._forwarder.join()
        with suppress(OSError):
            self._input.close()


def write_harness(folder: Path) -> None:
    """Build the board's surroundings and the chip models for MicroPython, as the package `virtual_board`."""
    from hebbfuse.toolchain.build import build_modules

    with TemporaryDirectory() as scratch:
        for part in ("device", "chips"):
            shutil.copytree(Path(__file__).parent / part, Path(scratch, PACKAGE, part), ignore=_NOT_SOURCE)
        write_files(folder, build_modules([Path(scratch, PACKAGE)], ARCH))


def default_files(folder: Path, pins: wiring.Wiring, imu: str | None) -> dict[str, bytes]:
    """The program and settings that `install` would write, where a folder has none of its own."""
    files = {installer.MAIN_FILE: installer.MAIN_PY} | installer.settings_file(pins)
    if imu == "BMI270":  # its model takes any image of the right size
        files[bmi270.IMAGE_FILE] = bytes(bmi270.IMAGE_SIZES[0])
    return {name: data for name, data in files.items() if not (folder / name).exists()}


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    """Put files, given by their paths on a board, in a folder."""
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
