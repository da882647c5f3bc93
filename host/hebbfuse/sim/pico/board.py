"""The emulated Pico, behind a serial port."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, Self

from hebbfuse.board import Board, installer, uart, wiring
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.files import PathLike, atomic_path
from hebbfuse.sim.interpreter import find_pico
from hebbfuse.sim.pico import flash
from hebbfuse.sim.scene import Chips, Robot
from hebbfuse.sim.virtual import default_files, write_files

ARCH = "armv6m"
START_S = 120.0  # by the wall clock, which on a busy computer runs many times faster than the board's


@dataclass(frozen=True)
class Counts:
    """What the emulator saw in a stretch of the board's time.

    Attributes:
        idle_us: spent asleep or in `sleep_us`.
        longest_busy_us: from the end of one `sleep_us` to the next, which `Fusion.wait` calls at every look.
        lost_usb_events: that TinyUSB's full queue dropped; each may kill the port.
        unaligned: accesses on which a real core would have faulted.
        largest_lean_deg: of the balancing robot.
        broken: the chips' rules that the drivers have broken since the start.
    """

    span_us: int
    idle_us: float = 0.0
    longest_busy_us: float = 0.0
    allocations: int = 0
    collections: int = 0
    deepest_usb_queue: int = 0
    lost_usb_events: int = 0
    unaligned: int = 0
    restarts: int = 0
    largest_lean_deg: float = 0.0
    broken: list[str] = field(default_factory=list)

    @property
    def load(self) -> float:
        """The share of the time that was not idle."""
        return 1 - self.idle_us / self.span_us


class EmulatedPico:
    """A Pico at 125 MHz that any serial program can open at `port`, inside a `with` block.

    Its UART is at `uart_port`, which outlasts a reset.

    Args:
        scene: what it senses; by default a simulated quadrotor.
        folder: its files, which are read at the start and written back at the end.
        bare: put no firmware on it.
        spi: wire the IMU to the preset's SPI pins, and not to I2C.
    """

    def __init__(
        self,
        scene: Chips | Robot | None = None,
        folder: PathLike | None = None,
        *,
        bare: bool = False,
        spi: bool = False,
    ) -> None:
        self.scene = scene or Chips()
        self._emulator = find_pico()
        if not self._emulator:
            raise HebbfuseError("the emulated Pico is not here; run `make pico`, which needs Debian and Node.js")
        self._folder, self._bare, self._spi = folder, bare, spi
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            scratch = Path(cleanup.enter_context(TemporaryDirectory(prefix="hebbfuse-")))
            self.folder = Path(self._folder or scratch / "files").resolve()
            self.folder.mkdir(parents=True, exist_ok=True)
            self.port, self._flash = str(scratch / "pico"), scratch / "flash"
            self.uart_port = str(scratch / "uart")
            if not self._bare:
                pins = wiring.choose("", "pico", spi="preset" if self._spi else None, adc="26")
                files = default_files(self.folder, pins, self.scene.imu)
                write_files(self.folder, files | installer.firmware_files(ARCH, uart.MODULES))
            self._flash.write_bytes(flash.pack(self.folder))
            settings = {"emulator": self._emulator, "port": self.port, "flash": str(self._flash), "spi": self._spi}
            settings |= {"uart_port": self.uart_port, "balancer": isinstance(self.scene, Robot)}
            settings |= self.scene.prepare(scratch)
            command = [sys.executable, "-P", "-m", "hebbfuse.sim.pico.process", json.dumps(settings)]
            self._complaints = cleanup.enter_context(TemporaryFile())
            pipe = subprocess.PIPE
            cleanup.callback(self._write_back, flash.files(self._flash.read_bytes()))
            self._process = cleanup.enter_context(
                subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._complaints, start_new_session=True)
            )
            self._wait_for_port()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def connect(self) -> Board:
        """Wait until the firmware answers."""
        return Board.after_restart(self.port, START_S)

    def counts(self) -> Counts:
        """What has happened since the last call of this or of any method below."""
        return self._order()

    def watch(self, span_s: float) -> Counts:
        """What happens in so many further seconds of the board's time."""
        self._order()
        return self._order(after_us=round(1e6 * span_s))

    def power_cycle(self, at_write: int = 0) -> None:
        """Cut the power and restore it: now, or half way through so many further erases or writes of flash."""
        self._order(cut_at_write=at_write)

    def set_taking(self, taking: bool) -> None:
        """Make the computer stop taking USB packets, or start again."""
        self._order(taking=taking)

    def set_imu_connected(self, connected: bool) -> None:
        """Pull the IMU's wires, or put them back."""
        self._order(imu_connected=connected)

    def wait(self) -> None:
        """Serve until interrupted, or until the emulator fails."""
        self._process.wait()
        raise self._failure()

    def _order(self, **order: Any) -> Counts:
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(order).encode() + b"\n")
            self._process.stdin.flush()
        if not (answer := self._process.stdout.readline()):
            raise self._failure()
        return Counts(**json.loads(answer))

    def _wait_for_port(self) -> None:
        deadline = time.monotonic() + START_S
        while not Path(self.port).exists():
            if self._process.poll() is not None:
                raise self._failure()
            if time.monotonic() > deadline:
                raise HebbfuseError("the emulated Pico has not started its USB port; see that its boot.py returns")
            time.sleep(0.01)

    def _failure(self) -> HebbfuseError:
        self._complaints.seek(0)
        said = self._complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
        return HebbfuseError(f"the emulated Pico stopped: {said or 'it gave no reason'}")

    def _write_back(self, before: dict[str, bytes]) -> None:
        """Change in the folder only what the board changed."""
        after = flash.files(self._flash.read_bytes())
        for name in before.keys() - after.keys():
            (self.folder / name).unlink(missing_ok=True)
        for name, data in after.items() - before.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(self.folder / name) as scratch:
                scratch.write_bytes(data)
