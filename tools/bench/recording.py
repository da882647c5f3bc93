"""The board's own recorder, on the emulated Pico of pico.py. Every time is the emulated board's.

The sensors fly a simulated quadrotor with strong vibration.
"""

import random
import runpy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from hebbfuse import read_log
from hebbfuse.board import Board, installer
from hebbfuse.board.pulling import Pulled
from hebbfuse.sim.flight import simulate
from hebbfuse.sim.flight_flaws import BADLY_BUILT
from hebbfuse.sim.pico.board import Counts, EmulatedPico
from hebbfuse.sim.scene import FLIGHT_RATE_HZ
from hebbfuse_firmware.recording.shelf import FOLDER

pico_bench = runpy.run_path(str(Path(__file__).with_name("pico.py")))
# Records at every start, so that no host need arm it between power cuts.
RECORDING_MAIN = """
from hebbfuse_firmware.fusion import Fusion

fusion = Fusion(link=True)  # whose time stamps count from power-up
fusion.wait()
fusion.recorder.start()
while True:
    fusion.wait()
"""


@dataclass(frozen=True)
class Run:
    """One whole recording.

    Attributes:
        steady: what the emulator saw between its start and its end.
        capacity_s: how long the room that it had would last at its bytes a second.
        pull_s: the board's time for the pull.
    """

    pulled: Pulled
    steady: Counts
    capacity_s: float
    pull_s: float
    bus_errors: int


@contextmanager
def flying(main: str, rate_hz: int, spi: bool) -> Iterator[EmulatedPico]:
    flight = simulate(flaws=BADLY_BUILT, seconds=30, rate_hz=FLIGHT_RATE_HZ)
    with pico_bench["running"](main, rate_hz, spi, flight=flight) as pico:
        yield pico


def record(seconds: float, rate_hz: int, spi: bool) -> Run:
    """Arm from the host, leave the board alone, and pull."""

    def connect() -> Board:
        board = pico.connect()
        board.connection.resend_s = pico_bench["RESEND_S"]
        return board

    with flying(installer.MAIN_PY.decode(), rate_hz, spi) as pico, TemporaryDirectory() as folder:
        with connect() as board:
            room_bytes = board.start_recording(seconds).room_bytes
        pico.watch(0.5)
        steady = pico.watch(seconds - 1.5)
        pico.watch(1.5)
        with connect() as board:
            size_bytes = board.recorder_state().recordings[1]
            pico.counts()
            pulled = board.pull(Path(folder, "flight.csv"))
            pull_s = pico.counts().span_us / 1e6
            return Run(pulled, steady, seconds * room_bytes / size_bytes, pull_s, board.info().bus_errors)


def power_cuts(count: int) -> tuple[list[float], list[str]]:
    """The seconds lost at each cut, and the other files that changed.

    Two cuts in three come half way through an erase or a write, and the third at a moment between them.
    """
    chance, lasted_s = random.Random(0), []
    with TemporaryDirectory() as folder:
        with pico_bench["running"](RECORDING_MAIN, 200, True, folder=Path(folder)) as pico:
            before = _files(Path(folder))
            for cut in range(count):
                lasted_s.append(_cut(pico, chance.uniform(2, 4.5), 0 if cut % 3 == 2 else 1 + cut))
        after = _files(Path(folder))
        logs = [read_log(Path(folder, FOLDER, f"{number:04}.hfr")) for number in range(1, count + 1)]
    lost_s = [until_s - log.t_s[-1] for until_s, log in zip(lasted_s, logs, strict=True)]
    return lost_s, [name for name in before if after.get(name) != before[name]]


def _cut(pico: EmulatedPico, after_s: float, at_write: int) -> float:
    """Cut the power of a board that has just started, and give how long it ran."""
    ran_s, ordered = 0.0, False
    while True:
        counts = pico.counts()
        ran_s += counts.span_us / 1e6
        if counts.restarts:
            return ran_s
        if ran_s >= after_s and not ordered:
            pico.power_cycle(at_write)
            ordered = True


def _files(folder: Path) -> dict[str, bytes]:
    return {str(path): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def main() -> None:
    for seconds, rate_hz, spi in ((300, 200, False), (20, 1000, True)):
        run = record(seconds, rate_hz, spi)
        print(f"{seconds} s at {rate_hz} Hz on {'SPI' if spi else 'I2C'}: {run.pulled.samples}")
        print(
            f"  load {run.steady.load:.1%}, {run.steady.allocations} allocations, busy for at most "
            f"{run.steady.longest_busy_us / 1000:.0f} ms at a time; the flash holds {run.capacity_s / 60:.1f} minutes; "
            f"pulled in {run.pull_s:.1f} s"
        )
    lost_s, harmed = power_cuts(36)
    print(
        f"{len(lost_s)} power cuts lost {min(lost_s):.2f} to {max(lost_s):.2f} s, and harmed {len(harmed)} other files"
    )


if __name__ == "__main__":
    main()
