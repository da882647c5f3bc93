import json
from importlib.metadata import version
from types import SimpleNamespace

import pytest

from hebbfuse.board import Board, installer
from hebbfuse.board.connection import find_port
from hebbfuse.errors import HebbfuseError
from hebbfuse.sim.scene import Chips
from hebbfuse.sim.virtual import VirtualBoard
from support.boards import SENSORS, both_interpreters, command, flight, sim


@pytest.mark.full
def test_five_commands_take_a_bare_board_to_a_calibrated_attitude(micropython, tmp_path):
    log, model = tmp_path / "flight.csv", tmp_path / "quad.model"
    with sim("--bare", "--interpreter", "micropython") as port:
        assert SENSORS in command("install", "--port", port, "--adc", "26").stdout
        assert "Hz" in command("record", "--port", port, "-o", log, "--seconds", 60).stdout
        command("learn", log, "-o", model)
        assert "verified" in command("flash", model, "--port", port).stdout
        lines = command("monitor", "--port", port, "--json", "--count", 150).stdout.splitlines()
        assert len(lines) == 150 and "starting" not in json.loads(lines[-1])["flags"]
        assert "roll" in command("monitor", "--port", port, "--count", 1).stdout
        info = command("info", "--port", port).stdout
        assert "quad.model" in info and "bytes free" in info and "200." in info.replace("199.", "200.")
        assert "passed" in command("selftest", "--port", port).stdout
        assert "blank" in command("flash", "--rollback", "--port", port).stdout


@both_interpreters
def test_install_keeps_the_users_files_and_the_pins(interpreter, tmp_path):
    own = {"main.py": "while True:\n    pass\n", "boot.py": "print('mine')\n"}
    stale = {"hebbfuse_firmware/link.py": "edited = True\n", "hebbfuse_firmware/gone.mpy": "old"}
    (tmp_path / "hebbfuse_firmware").mkdir()
    for name, text in (own | stale).items():
        (tmp_path / name).write_text(text)
    with VirtualBoard(Chips(flight()), tmp_path, interpreter=interpreter, bare=True) as virtual:
        done = installer.install(virtual.port, i2c="1,7,6")
        assert not done.autostart and all((tmp_path / name).read_text() == text for name, text in own.items())
        assert not any((tmp_path / name).exists() for name in stale)
        assert (tmp_path / "hebbfuse_firmware/link.py.bak").exists()
        done = installer.install(virtual.port, replace_main=lambda: True)
        assert done.wiring == {"i2c": [1, 7, 6]} and (tmp_path / "main.py.bak").read_text() == own["main.py"]
        with Board.after_restart(virtual.port, 20) as board:
            assert (board.info().sensors, board.info().firmware) == (SENSORS, version("hebbfuse"))


def test_a_full_filesystem_is_refused_before_anything_changes(tmp_path):
    (tmp_path / "data").write_bytes(bytes(1400 * 1024))
    virtual = VirtualBoard(Chips(flight()), tmp_path, interpreter="cpython", bare=True)
    with virtual, pytest.raises(HebbfuseError, match="too small"):
        installer.install(virtual.port)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


@pytest.mark.parametrize(
    ("mpy", "expected"), [(0x1306, "armv6m"), (0x1F06, "armv7emsp"), (0x2B06, "xtensawin"), (0x12F06, "rv32imc")]
)
def test_the_architecture_comes_from_the_board(mpy, expected):
    assert installer.architecture(mpy, "1.25.0") == expected


@pytest.mark.parametrize(
    ("mpy", "reason"), [(0, "too old"), (0x1206, "too old"), (0x1007, "newer"), (0x0306, "machine code")]
)
def test_an_unsuitable_micropython_is_named(mpy, reason):
    with pytest.raises(HebbfuseError, match=reason):
        installer.architecture(mpy, "1.22.0")


def test_the_only_usb_port_is_taken(monkeypatch):
    class Port(SimpleNamespace):
        def __lt__(self, other):
            return self.device < other.device

    ports = [Port(device="built-in", vid=None, description="")]
    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: ports)
    with pytest.raises(HebbfuseError, match="no USB serial"):
        find_port()
    ports.append(Port(device="pico", vid=1, description=""))
    assert find_port() == "pico"
    ports.append(Port(device="radio", vid=2, description=""))
    with pytest.raises(HebbfuseError, match=r"--port: pico.*radio"):
        find_port()


@pytest.mark.parametrize("name", ["install", "info", "monitor"])
def test_a_missing_port_is_one_clear_error(name, tmp_path):
    assert "cannot open" in command(name, "--port", tmp_path / "absent", status=1).stderr
