import errno
import json
import re
import sys
from importlib.metadata import version
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from mpremote.transport_serial import SerialTransport

from hebbfuse.board import Board, LinkLost, bmi270, installer, selftest, wiring
from hebbfuse.board.connection import close_port, find_port, open_port
from hebbfuse.board.raw_repl import CHUNK_BYTES, PART_FILE, raw_repl
from hebbfuse.board.stored import settings_file
from hebbfuse.commands.cli import main
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.sim.scene import Chips
from hebbfuse.sim.virtual import VirtualBoard, write_files
from hebbfuse_firmware.kernel import STATE_WORDS
from hebbfuse_protocol.image import blank
from support.boards import SENSORS, both_interpreters, command, flight, read_until, sim
from support.installs import V1_WIRING, bare_board, compiled, contents


@pytest.mark.full
def test_five_commands_take_a_bare_board_to_a_calibrated_attitude(micropython, tmp_path):
    log, model = tmp_path / "flight.csv", tmp_path / "quad.model"
    with sim("--bare", "--interpreter", "micropython") as port:
        installed = command("install", "--port", port, "--adc", "26").stdout
        assert SENSORS in installed and "self-test  passed" in installed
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
        assert (done.info.sensors, done.info.firmware) == (SENSORS, version("hebbfuse"))
        assert done.selftest.vectors == selftest.VECTORS


@both_interpreters
def test_an_interrupted_install_leaves_no_cut_file_and_can_be_repeated(interpreter, tmp_path, monkeypatch):
    send = SerialTransport.raw_paste_write
    chunks = []

    def interrupted(board, code):
        if code.startswith(b"w(") and len(code) > CHUNK_BYTES:
            chunks.append(code)
            if len(chunks) == 12:
                board.serial.write(code[:100])
                raise KeyboardInterrupt
        send(board, code)

    with VirtualBoard(Chips(flight()), tmp_path, interpreter=interpreter, bare=True) as virtual:
        whole = installer.firmware_files(installer.install(virtual.port).arch)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(SerialTransport, "raw_paste_write", interrupted)
            installer.install(virtual.port)
        left = {path.relative_to(tmp_path).as_posix(): path.read_bytes() for path in tmp_path.rglob("*.mpy")}
        assert left and left.items() < whole.items()
        assert installer.install(virtual.port).info.sensors == SENSORS and not (tmp_path / PART_FILE).exists()


def test_a_slow_boot_py_is_waited_for_and_a_talkative_one_is_named(tmp_path, monkeypatch):
    (tmp_path / "boot.py").write_text("import time\ntime.sleep(1.5)\n")
    monkeypatch.setattr("hebbfuse.board.raw_repl.PATIENCE_S", 1)
    monkeypatch.setattr(installer, "_SURVEY", "print('wifi: connected')" + installer._SURVEY)
    virtual = VirtualBoard(Chips(flight()), tmp_path, interpreter="cpython", bare=True)
    with virtual, pytest.raises(HebbfuseError, match="prints other text"):
        installer.install(virtual.port)


@pytest.mark.parametrize("text", ["ok", "1 2", "\\n.\\n"])
def test_only_garbled_answers_are_blamed_on_boot_py(text):
    with VirtualBoard(Chips(flight()), interpreter="cpython", bare=True) as virtual:
        with pytest.raises(HebbfuseError, match="prints other text"), raw_repl(virtual.port) as board:
            board.eval(f"print('{text}', end='') or ()")
        with pytest.raises(ValueError, match="a bug"), raw_repl(virtual.port):
            raise ValueError("a bug")


@pytest.mark.parametrize("name", ["data", "main.py"])
def test_a_full_filesystem_is_refused_before_anything_changes(tmp_path, name, monkeypatch):
    (tmp_path / name).write_bytes(bytes(1400 * 1024))
    monkeypatch.setattr(installer, "read_file", lambda _, path: b"mine()" if path == name else None)  # for speed
    virtual = VirtualBoard(Chips(flight()), tmp_path, interpreter="cpython", bare=True)
    with virtual, pytest.raises(HebbfuseError, match="too small"):
        installer.install(virtual.port, replace_main=lambda: True)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_filesystem_that_fills_up_names_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(SerialTransport, "fs_writefile", Mock(side_effect=OSError(errno.ENOSPC, PART_FILE)))
    with bare_board(tmp_path) as virtual, pytest.raises(HebbfuseError, match=r"too full for hebbfuse\.json"):
        installer.install(virtual.port)


@both_interpreters
def test_files_that_the_board_cannot_load_are_refused_and_it_runs_on(interpreter, tmp_path, monkeypatch):
    other = compiled("xtensawin")
    with VirtualBoard(Chips(flight()), tmp_path, interpreter=interpreter) as virtual:
        before = contents(tmp_path)
        build_with(monkeypatch, {"hebbfuse_firmware/link.mpy": other})
        with pytest.raises(HebbfuseError, match=r"link\.mpy is for xtensawin"):
            installer.install(virtual.port)
        with Board(virtual.port) as board:
            assert board.info().sensors == SENSORS
    assert contents(tmp_path) == before


KERNEL = f"STATE_WORDS = {STATE_WORDS}\ndef refresh(*_): pass\n"
CRASH = "@micropython.viper\ndef step(s, t, r, o):\n    ptr32(0)[0] = 1"


@pytest.mark.full
@pytest.mark.parametrize(
    ("source", "fault"),
    [
        (KERNEL + "def step(*_): pass", "vector 0 differs"),
        ("raise ValueError('unfit')", "ValueError: unfit"),
        ("bytearray(1 << 28)", "too little memory"),
        (KERNEL + CRASH, "failed its trial"),
    ],
    ids=["miscalculates", "raises", "too large", "crashes"],
)
def test_a_kernel_that_fails_on_the_board_changes_no_file(micropython, tmp_path, monkeypatch, source, fault):
    with VirtualBoard(Chips(flight()), tmp_path, interpreter="micropython") as virtual:
        before = contents(tmp_path)
        build_with(monkeypatch, {installer.KERNEL_FILE: compiled("armv7emsp", source)})
        with pytest.raises(HebbfuseError, match=f"{fault}.*Nothing was changed"):
            installer.install(virtual.port)
        if CRASH not in source:
            with Board(virtual.port) as board:
                assert board.info().sensors == SENSORS
    assert contents(tmp_path) == before


@pytest.mark.parametrize("own_main", [False, True])
def test_a_failed_self_test_is_the_installs_one_error(tmp_path, monkeypatch, capsys, own_main):
    if own_main:
        (tmp_path / "main.py").write_text("print('mine')\n")
    (tmp_path / "hebbfuse.a").write_bytes(b"cut")
    wrong = [(record, [1 + word for word in output]) for record, output in selftest.answers(blank(1000, 1000, 1000))]
    monkeypatch.setattr(selftest, "answers", lambda _: wrong)
    with bare_board(tmp_path) as virtual:
        assert main(["install", "--port", virtual.port]) == 1
    said = capsys.readouterr()
    assert not said.out and said.err.count("error:") == 1
    assert re.search(r"self-test failed: at vector 0.*do not fly.*hebbfuse\.a\.bak", said.err)


def test_the_users_main_py_runs_after_the_self_test_and_no_pin_is_probed(tmp_path):
    (tmp_path / "boot.py").write_text("import machine\nmachine.Pin = lambda *_, **__: open('probed', 'w')\n")
    (tmp_path / "main.py").write_text("import time\nwhile True:\n    print('mine')\n    time.sleep(0.1)\n")
    with bare_board(tmp_path) as virtual:
        assert installer.install(virtual.port).selftest.vectors == selftest.VECTORS
        with open_port(virtual.port) as port:
            read_until(port, b"mine")
    assert not (tmp_path / "probed").exists()


def test_a_board_that_does_not_come_back_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(installer, "RESTART_S", 0)
    monkeypatch.setattr(installer, "MAIN_PY", b"pass\n")
    with bare_board(tmp_path) as virtual, pytest.raises(LinkLost, match="did not complete the self-test"):
        installer.install(virtual.port)


def build_with(monkeypatch, files):
    build = installer.firmware_files
    monkeypatch.setattr(installer, "firmware_files", lambda *choices: build(*choices) | files)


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


def test_the_rate_and_a_bmi270s_image_are_kept_by_a_later_install(tmp_path):
    (image := tmp_path / "image").write_bytes(bmi270.IMAGE_START.ljust(bmi270.IMAGE_SIZES[0], b"\0"))
    with VirtualBoard(Chips(flight(), imu="BMI270"), tmp_path / "files", interpreter="cpython", bare=True) as virtual:
        installer.install(virtual.port, rate_hz=100, bmi270_image=image)
        assert "BMI270" in installer.install(virtual.port).info.sensors
        with Board(virtual.port) as board:
            assert board.loop_rate_hz() == pytest.approx(100, rel=0.02)


@pytest.mark.parametrize(("own_main", "former_hz", "left_hz"), [(False, 100, 100), (True, 1900, 200)])
def test_a_rate_that_the_chip_lacks_is_an_error_and_leaves_one_that_works(
    tmp_path, capsys, own_main, former_hz, left_hz
):
    write_files(tmp_path, settings_file(V1_WIRING, former_hz) | ({"main.py": b"pass"} if own_main else {}))
    with bare_board(tmp_path) as virtual:
        assert main(["install", "--port", virtual.port, "--rate", "2000"]) == 1
        assert re.search(f"cannot give 2000.* its rates are .* set to {left_hz} Hz", capsys.readouterr().err)
        if not own_main:
            with Board(virtual.port) as board:
                assert board.info().sensors == SENSORS
    assert json.loads((tmp_path / "hebbfuse.json").read_text())["rate_hz"] == left_hz


@pytest.mark.parametrize("rate_hz", [0, 99, 1e6, float("nan")])
def test_an_impossible_rate_is_refused_before_the_port_is_opened(rate_hz):
    with pytest.raises(HebbfuseError, match="rate must lie between 100 and"):
        installer.install("none", rate_hz=rate_hz)


def test_install_asks_a_board_that_calls_itself_generic_where_its_chips_are(tmp_path, monkeypatch):
    def answering(_name, presets, run):
        assert run("print(6 * 7)").strip() == b"42"
        return presets[-1]

    monkeypatch.setattr(wiring, "_answering", answering)
    write_files(tmp_path, {"boot.py": b"import os\nos.uname().machine = 'Generic ESP32S3 module with ESP32S3'\n"})
    with bare_board(tmp_path) as virtual:
        assert installer.install(virtual.port).wiring != wiring.choose("Generic ESP32S3 module with ESP32S3")
