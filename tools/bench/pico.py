"""The firmware on MicroPython's Pico port, on an emulated RP2040 at 125 MHz. Every time is the emulated board's.

An ICM-42688-P on SPI, a QMC5883L on I2C and an ADC are turned by hand. The learned model has every costly table.
"""

import ast
import runpy
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hebbfuse.board import Board, installer, wiring
from hebbfuse.board.flashing import slot_body
from hebbfuse.board.raw_repl import raw_repl
from hebbfuse.board.stored import slot_file
from hebbfuse.sim.flight import Flight, simulate
from hebbfuse.sim.pico.board import Counts, EmulatedPico
from hebbfuse.sim.scene import FLIGHT_RATE_HZ, Chips
from hebbfuse.sim.virtual import write_files

heavy_model = runpy.run_path(str(Path(__file__).with_name("board.py")))["heavy_model"]
PEER_US = 3835  # micropython-fusion's update, which gives angles, on the same emulator and port
RESEND_S = 30.0  # the emulator is slower than the wall clock, and repeats would pile up as on no real board
SMALL_HEAP_BYTES = 67 * 1024  # with less, a flash may find no kilobyte in one piece for opening a slot

CONTROLLER = """
from hebbfuse_firmware.fusion import Fusion

def fly():
    fusion = Fusion(link=True)
    wait, angles, rates = fusion.wait, fusion.estimator.angles, fusion.estimator.rates
    while True:
        if wait():
            roll, pitch, yaw = angles
            roll_rate, pitch_rate, yaw_rate = rates

fly()
"""
HEAP = """
import gc
def held(link):
    gc.collect()
    before = gc.mem_alloc()
    from hebbfuse_firmware.fusion import Fusion
    fusion = Fusion(link=link)
    gc.collect()
    return gc.mem_alloc() - before
"""
# Each way runs the same second of real samples, and its time includes the loop that feeds it.
UPDATES = """
import gc, time
from array import array
from hebbfuse_firmware.fusion import Fusion
fusion = Fusion(rate_hz=1000)
estimator, rows = fusion.estimator, []
while not fusion.ready:
    fusion.wait()
while len(rows) < 1000:
    fusion.wait()
    rows.append(estimator.record[:])
def step(estimator, rows):
    step, angles = estimator.step, estimator.angles
    for estimator.record in rows:
        step()
        roll, pitch, yaw = angles
def update(estimator, rows):
    update, angles = estimator.update, estimator.angles
    for dt_us, gx, gy, gz, ax, ay, az, mx, my, mz in rows:
        update(dt_us, gx, gy, gz, ax, ay, az, mx, my, mz)
        roll, pitch, yaw = angles
def floats(estimator, rows):
    update, euler_deg = estimator.update, estimator.euler_deg
    for dt_us, gx, gy, gz, ax, ay, az, mx, my, mz in rows:
        update(dt_us, gx, gy, gz, ax, ay, az, mx, my, mz)
        roll, pitch, yaw = euler_deg()
def timed(way):
    gc.collect()
    start = time.ticks_us()
    way(estimator, rows)
    if way is floats:  # its garbage is part of its cost
        gc.collect()
    return time.ticks_diff(time.ticks_us(), start) / len(rows)
times = [timed(step)]
for i in range(len(rows)):
    rows[i] = tuple(rows[i][:10])
times += [timed(update), timed(floats)]
"""


@contextmanager
def running(
    main: str = CONTROLLER,
    rate_hz: int = 1000,
    spi: bool = True,
    boot: str = "",
    flight: Flight | None = None,
    folder: Path | None = None,
    uart: dict[str, Any] | None = None,
    blank: bool = False,
) -> Iterator[EmulatedPico]:
    """A board with this program, and the model in both slots unless it is to be `blank`."""
    body = slot_body(heavy_model(), "a model with a name of a usual length")
    files = {} if blank else {"hebbfuse.a": slot_file(1, body), "hebbfuse.b": slot_file(2, body)}
    files["boot.py"] = boot.encode()
    files |= installer.settings_file(wiring.choose("", "pico", spi="preset" if spi else None, adc="26"), rate_hz, uart)
    scene = Chips(flight or simulate("tumble", seconds=20, rate_hz=FLIGHT_RATE_HZ))
    with TemporaryDirectory() as scratch:
        write_files(folder or Path(scratch), files | {installer.MAIN_FILE: main.encode()})
        with EmulatedPico(scene, folder or scratch, spi=spi) as pico:
            yield pico


def commands(board: Board) -> dict[str, Callable[[], Any]]:
    """What each command other than `flash` asks of a board."""

    def take(stream: Any, count: int) -> list[Any]:
        with closing(stream):
            return list(islice(stream, count))

    return {
        "info": lambda: (board.info(), board.loop_rate_hz()),
        "monitor": lambda: take(board.telemetry(), 25),
        "record": lambda: take(board.samples(), 200),
        "selftest": board.selftest,
    }


def during(pico: EmulatedPico, job: Callable[[], Any]) -> Counts:
    """What the emulator sees while a job runs."""
    pico.counts()
    job()
    return pico.counts()


def evaluate(pico: EmulatedPico, program: str, expression: str) -> Any:
    """Run a program in place of main.py."""
    with raw_repl(pico.port) as repl:
        repl.exec_raw_no_follow(f"{program}\nprint(repr({expression}))")
        said, error = repl.follow(timeout=300)
    assert not error, error
    return ast.literal_eval(said.decode())


def ballast(heap_bytes: int) -> str:
    """A boot.py that leaves only so much of the heap."""
    return f"import gc\ngc.collect()\nballast = bytearray(gc.mem_free() - {heap_bytes})\n"


def main() -> None:
    for rate_hz, spi in ((1000, True), (200, False)):
        with running(rate_hz=rate_hz, spi=spi) as pico:
            with pico.connect() as board:
                board.connection.resend_s = RESEND_S
                pico.watch(1.5)
                print(f"{rate_hz} Hz on {'SPI' if spi else 'I2C'}: `info` gives {board.info().load:.1%} of load")
                jobs = {"alone": lambda: pico.watch(2)} | commands(board)
                for name, job in jobs.items():
                    counts = job() if name == "alone" else during(pico, job)
                    print(
                        f"  {name:8} load {counts.load:.1%}, {counts.allocations} allocations, "
                        f"busy for at most {counts.longest_busy_us:.0f} µs at a time"
                    )
            if spi:
                for link in (False, True):
                    print(f"  heap held with link={link}: {evaluate(pico, HEAP, f'held({link})')} bytes")
                ways = ("step() and angles", "update(...) and angles", "update(...) and euler_deg()")
                for way, time_us in zip(ways, evaluate(pico, UPDATES, "times"), strict=True):
                    print(f"  {way}: {time_us:.0f} µs, {PEER_US / time_us:.1f} times as fast as micropython-fusion")


if __name__ == "__main__":
    main()
