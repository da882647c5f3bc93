import errno
import json
import sys
from importlib.metadata import version
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from mpremote.transport_serial import SerialTransport

from hebbfuse.board import Board, LinkLost, installer
from hebbfuse.board.connection import close_port, find_port, open_port
from hebbfuse.core.errors import HebbfuseError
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
        done = installer.install(virtual.port, adc="26", replace_main=lambda: True)
        assert done.wiring == {"i2c": [1, 7, 6], "adc": 26}
        assert (tmp_path / "main.py.bak").read_text() == own["main.py"]
        with Board.after_restart(virtual.port, 20) as board:
            assert (board.info().sensors, board.info().firmware) == (SENSORS, version("hebbfuse"))


@both_interpreters
def test_an_interrupted_install_leaves_no_cut_file_and_can_be_repeated(interpreter, tmp_path, monkeypatch):
    send = SerialTransport.raw_paste_write
    chunks = []

    def interrupted(board, code):
        if code.startswith(b"w(") and len(code) > installer.CHUNK_BYTES:
            chunks.append(code)
            if len(chunks) == 12:
                board.serial.write(code[:100])
                raise KeyboardInterrupt
        send(board, code)

    with VirtualBoard(Chips(flight()), tmp_path, interpreter=interpreter, bare=True) as virtual:
        whole = installer.firmware_files(installer.install(virtual.port).arch)
        Board.after_restart(virtual.port, 20).close()
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(SerialTransport, "raw_paste_write", interrupted)
            installer.install(virtual.port)
        left = {path.relative_to(tmp_path).as_posix(): path.read_bytes() for path in tmp_path.rglob("*.mpy")}
        assert left and left.items() < whole.items()
        installer.install(virtual.port)
        with Board.after_restart(virtual.port, 20) as board:
            assert board.info().sensors == SENSORS and not (tmp_path / installer.PART_FILE).exists()


def test_a_slow_boot_py_is_waited_for_and_a_talkative_one_is_named(tmp_path, monkeypatch):
    (tmp_path / "boot.py").write_text("import time\ntime.sleep(1.5)\n")
    monkeypatch.setattr(installer, "PATIENCE_S", 1)
    monkeypatch.setattr(installer, "_SURVEY", "print('wifi: connected')" + installer._SURVEY)
    virtual = VirtualBoard(Chips(flight()), tmp_path, interpreter="cpython", bare=True)
    with virtual, pytest.raises(HebbfuseError, match="prints other text"):
        installer.install(virtual.port)


@pytest.mark.parametrize("name", ["data", "main.py"])
def test_a_full_filesystem_is_refused_before_anything_changes(tmp_path, name, monkeypatch):
    (tmp_path / name).write_bytes(bytes(1400 * 1024))
    monkeypatch.setattr(installer, "_contents", lambda _, path: b"mine()" if path == name else None)  # for speed
    virtual = VirtualBoard(Chips(flight()), tmp_path, interpreter="cpython", bare=True)
    with virtual, pytest.raises(HebbfuseError, match="too small"):
        installer.install(virtual.port, replace_main=lambda: True)
    assert [path.name for path in tmp_path.iterdir()] == [name]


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
    assert "no such port" in command(name, "--port", tmp_path / "absent", status=1).stderr


def test_a_port_in_use_is_named_as_such():
    with VirtualBoard(Chips(flight()), interpreter="cpython", bare=True) as virtual, open_port(virtual.port):
        if virtual.port.startswith("socket"):
            pytest.skip("a socket cannot be locked")
        with pytest.raises(LinkLost, match="another program has it"):
            installer.install(virtual.port)


def refusals():
    yield OSError(errno.EACCES, "Permission denied"), "join the group"
    yield OSError("could not open port 'COM3': PermissionError(13, 'Access is denied.', None, 5)"), "another program"
    if sys.platform != "win32":
        import termios

        yield termios.error(errno.EIO, "Input/output error"), "the cable"


@pytest.mark.parametrize(("error", "advice"), list(refusals()))
def test_each_systems_refusal_of_a_port_gets_its_remedy(monkeypatch, error, advice):
    monkeypatch.setattr("serial.serial_for_url", Mock(side_effect=error))
    for use in (Board, installer.install):
        with pytest.raises(HebbfuseError, match=advice):
            use("port")


def test_rts_falls_before_dtr():
    calls = []

    class Port:
        def __setattr__(self, name, value):
            calls.append((name, value))

        def close(self):
            calls.append("close")

    close_port(Port())
    assert calls == [("rts", False), ("dtr", False), ("exclusive", False), "close"]
