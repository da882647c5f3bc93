"""What the tests of installing and of stored formats share."""

import shutil
import tempfile
from pathlib import Path

import mpy_cross

from hebbfuse.sim.scene import Chips
from hebbfuse.sim.virtual import VirtualBoard
from support.boards import flight

V1 = Path(__file__).parents[1] / "stored" / "v1"
V1_WIRING = {"i2c": [0, 5, 4], "adc": 26}
VIPER = "@micropython.viper\ndef same(x: int) -> int:\n    return x\n"


def bare_board(folder, interpreter="cpython"):
    return VirtualBoard(Chips(flight()), folder, interpreter=interpreter, bare=True)


def put_v1_files(folder):
    """Give a board the slots and settings that 0.1.0 wrote."""
    folder.mkdir(exist_ok=True)
    for path in V1.glob("hebbfuse.*"):
        shutil.copy(path, folder)


def contents(folder):
    """Every file's bytes by its path, and None for a folder."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None for path in folder.rglob("*")
    }


def compiled(arch, source=VIPER, *options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.py")
        path.write_text(source)
        assert mpy_cross.run(f"-march={arch}", *options, str(path)).wait() == 0
        return path.with_suffix(".mpy").read_bytes()
