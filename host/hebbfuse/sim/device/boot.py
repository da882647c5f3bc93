"""Starting the virtual board: its modules, then boot.py and main.py, then the REPL."""

import json
import sys
from collections.abc import Callable
from typing import Any

from ..chips import bench
from ..chips.source import SampleFile
from . import events
from .clock import PacedClock, RealClock, SimulatedClock
from .player import play
from .repl import Repl
from .uart import Uart

BOARD_NAME = "hebbfuse virtual board, wired as a Raspberry Pi Pico"


class Extended:
    """An object as a module, with some attributes added or replaced."""

    def __init__(self, base: Any, **attributes: Any) -> None:
        self._base = base
        for name, value in attributes.items():
            setattr(self, name, value)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._base, name)


def boot(enter: Callable[[str], Any], real_us: Callable[[], int], micropython: Any, release: str) -> None:
    """Run the board. The arguments are what differs between interpreters; the command line has the rest."""
    with open(sys.argv[-2]) as file:
        settings = json.load(file)
    mode = sys.argv[-1]
    machine = None
    clock: SimulatedClock = RealClock(real_us, 0)
    if settings["flight"]:
        start_us = settings["start_us"]
        clock = SimulatedClock(start_us) if settings["lockstep"] else PacedClock(real_us, start_us)
        source = SampleFile(settings["flight"], settings["period_us"])
        machine = bench.build(clock.now_us, source, settings["imu"], settings["compass"])
    lines = [open(number, "r+b", 0) for number in settings["uart_files"]]  # noqa: SIM115
    uart = Uart(lines[0] if lines else None, clock.now_us)
    filesystem, host_open = enter(settings["folder"])
    uname = Extended(None, sysname="virtual", machine=BOARD_NAME, release=release)
    modules: dict[str, Any] = {
        "time": Extended(clock),
        "utime": Extended(clock),
        "os": Extended(filesystem, uname=lambda: uname, sync=lambda: None),
        "machine": Extended(machine, UART=uart, reset=events.reset, soft_reset=events.reset),
        "micropython": Extended(micropython, kbd_intr=lambda key: events.tell(events.INTERRUPT, int(key > 0))),
    }
    sys.modules.update(modules)
    repl = Repl()
    if mode != events.FRIENDLY:  # a soft reset into the raw REPL skips only main.py
        _run_file(repl, "boot.py")
    if mode == events.BOOT:
        repl.names["play"] = lambda: play(host_open, settings["scratch"])
        if settings["program"]:
            repl.run(settings["program"])
        else:
            _run_file(repl, "main.py")
    events.tell(events.INTERRUPT, 0)
    repl.serve(mode)


def _run_file(repl: Repl, name: str) -> None:
    try:
        with open(name, "rb") as file:
            source = file.read()
    except OSError:
        return
    repl.run(source, name)
