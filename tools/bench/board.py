"""The whole firmware on 32-bit MicroPython under qemu-arm: its files, a soak run, and the commands' times.

The loop is the installed one: read an ICM-42688-P, a QMC5883L and an ADC, estimate with a learned model, and send
telemetry at 50 Hz to a host that renews its credit four times a second. pico.py measures its time and heap.
"""

import os
import posixpath
import re
import subprocess
import sys
import timeit
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hebbfuse.board import installer, wiring
from hebbfuse.board.connection import CREDIT_BYTES
from hebbfuse.board.flashing import slot_body
from hebbfuse.board.messages import encode
from hebbfuse.board.replacement import LARGEST_SLOT_BYTES
from hebbfuse.board.stored import slot_file
from hebbfuse.core.log import Units
from hebbfuse.learning.procedure import learn
from hebbfuse.model import Model
from hebbfuse.model.image import Table, read_table, with_gains, with_tables
from hebbfuse.sim.flight import simulate
from hebbfuse.sim.flight_flaws import Flaws
from hebbfuse.sim.interpreter import find_micropython
from hebbfuse.sim.virtual import VirtualBoard, write_files
from hebbfuse.toolchain.build import build_kernel, build_modules
from hebbfuse.toolchain.mpy import read_mpy
from hebbfuse_firmware.saving import SAVED_WORDS
from hebbfuse_firmware.store import SAVED_FILE, SLOTS
from hebbfuse_protocol import image, layout, record, wire

SENSORS = "ICM-42688-P (2000 deg/s, 16 g) + QMC5883L (800 uT)"
COUNTS = Units(record.STANDARD_GYRO_NRAD_S * 1e-9, record.STANDARD_ACCEL_UM_S2 * 1e-6, 0.033333)  # of those chips
# Copies files into a FAT filesystem on as much flash as an STM32F405 gives it, the least of any supported board.
FILL_PYBOARD = """
import os, vfs
flash = memoryview(bytearray(112 * 1024))
class Chip:
    def readblocks(self, block, buffer):
        buffer[:] = flash[512 * block :][: len(buffer)]
    def writeblocks(self, block, buffer):
        flash[512 * block : 512 * block + len(buffer)] = buffer
    def ioctl(self, operation, _):
        return len(flash) // 512 if operation == 4 else 512 * (operation == 5)
def free_bytes():
    _, cluster_bytes, _, _, clusters = os.statvfs("/flash")[:5]
    return cluster_bytes * clusters
vfs.VfsFat.mkfs(Chip())
vfs.mount(vfs.VfsFat(Chip()), "/flash")
usable_bytes = free_bytes()
for folder in {folders!r}:
    os.mkdir("/flash/" + folder)
for name, size in {sizes!r}:
    with open("/flash/" + name, "wb") as file:
        assert file.write(bytes(size)) == size
print(usable_bytes - free_bytes(), usable_bytes)
"""


class Rig:
    """An installed board in a folder, with a learned model in both slots."""

    def __init__(self, command: list[str], folder: Path, arch: str) -> None:
        self.command, self.folder, self.arch = command, folder, arch
        self.files = installer.firmware_files(arch) | installer.settings_file(wiring.choose("", "pico", adc="26"))
        self.files[installer.MAIN_FILE] = installer.MAIN_PY
        body = slot_body(heavy_model(), "a model with a name of a usual length")
        self.files |= {name: slot_file(generation, body) for generation, name in enumerate(SLOTS, 1)}
        write_files(folder, self.files | build_modules([Path(__file__).with_name("board_rig.py")], arch))

    def soak(self, samples: int, output: Path) -> int:
        """Run with the heap locked and telemetry going to a file, and return the heap's growth."""
        listen = encode(wire.LISTEN, tag=1000, streams=wire.ATTITUDES, period_us=20_000, credit_bytes=CREDIT_BYTES)
        console, host = os.pipe()
        command = [*self.command, "-c", f"import board_rig; board_rig.Player({samples}, {host}, {listen!r}).play()"]
        with open(console), open(host, "wb"), output.open("wb") as file:
            done = subprocess.run(
                command, cwd=self.folder, stdin=console, stdout=file, stderr=subprocess.PIPE, pass_fds=[host], text=True
            )
        if done.returncode:
            raise RuntimeError(done.stderr)
        start, end = re.findall(r"(?:before|after) (\d+)", done.stderr)
        return int(end) - int(start)

    def pyboard_bytes(self) -> tuple[int, int]:
        """How much of a pyboard's flash it takes, with the largest slots and a saved alignment, and of how much."""
        sizes = {name: len(data) for name, data in self.files.items()}
        sizes |= dict.fromkeys(SLOTS, LARGEST_SLOT_BYTES) | {SAVED_FILE: 4 * SAVED_WORDS}
        folders = sorted({posixpath.dirname(name) for name in sizes} - {""})
        source = FILL_PYBOARD.format(folders=folders, sizes=list(sizes.items()))
        used_bytes, usable_bytes = map(int, subprocess.check_output([*self.command, "-c", source]).split())
        return used_bytes, usable_bytes


@cache
def heavy_model() -> Model:
    """Learned from a simulated flight, with velocity tables. Slight gyro curves are added, since they cost the most."""
    flaws = Flaws(units=COUNTS, counts=True, motor_field_ut=(6, -4, 8), vibration_m_s2=1, warm_up_c=15)
    flaws = replace(flaws, gyro_bias_per_c=(2e-4, 2e-4, 2e-4), accel_delay_s=0.002, mag_delay_s=0.01)
    model = learn(simulate(flaws=flaws, seconds=100, tumble_s=40).log, "north")
    assert read_table(model.image, layout.VELOCITY).mean.any()
    bend = np.linspace(-1, 1, layout.CELLS + 1) ** 3
    curve = Table(0, -4 * layout.CURVE_RATE_UNIT, 4 * layout.CURVE_RATE_UNIT, 50 * bend, 0 * bend)
    words = with_tables(model.image, {layout.GYRO_CURVE + axis: curve for axis in range(3)})
    return replace(model, image=with_gains(words, {image.SENSORS: image.sensors_id(SENSORS)}), sensors=SENSORS)


def time_commands() -> None:
    """Whole commands against a virtual board in real time, beside a bare start of Python with numpy."""

    def timed(*words: str, repeats: int = 3) -> None:
        run = partial(subprocess.run, [sys.executable, *words], cwd=folder, capture_output=True, check=True)
        print(f"{min(timeit.repeat(run, number=1, repeat=repeats)):.2f} s  {' '.join(words)}", flush=True)

    with TemporaryDirectory() as folder, VirtualBoard(bare=True) as virtual:
        heavy_model().save(Path(folder, "model.hfm"))
        timed("-c", "import numpy")
        for job, repeats in (
            ("install", 2),
            ("info", 3),
            ("monitor --count 1", 3),
            ("selftest", 3),
            ("flash model.hfm", 1),
            ("record -o cable.csv --seconds 1", 1),
            ("record --on-board", 1),
            ("record -o cable.csv --seconds 60 --overwrite", 1),  # while the board records too
            ("pull -o board.csv", 1),
        ):
            timed("-m", "hebbfuse", *job.split(), "--port", virtual.port, repeats=repeats)


def main() -> None:
    time_commands()
    command = find_micropython() or sys.exit("needs 32-bit MicroPython; run `make micropython`")
    for arch in ("armv7emsp", "armv6m"):
        with TemporaryDirectory() as folder:
            rig = Rig(command, Path(folder), arch)
            code_bytes = sum(map(len, installer.firmware_files(arch).values()))
            used_bytes, usable_bytes = rig.pyboard_bytes()
            print(f"{arch}: {code_bytes} bytes of firmware; with the slots, {used_bytes} of a pyboard's {usable_bytes}")
    kernel_bytes = sum(map(len, read_mpy(build_kernel("xtensawin")).functions))
    print(f"xtensawin: the kernel is {kernel_bytes} bytes of machine code")


if __name__ == "__main__":
    main()
