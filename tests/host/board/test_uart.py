"""`install --uart`, and the virtual board's UART."""

import json
import random
from contextlib import closing, contextmanager
from itertools import islice

import pytest

from hebbfuse import read_log
from hebbfuse.board import Board, LinkLost, connection, installer, uart
from hebbfuse.board.stored import carry_forward, settings_file
from hebbfuse.commands.cli import main
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.sim.endpoints import Terminal
from hebbfuse.sim.scene import Chips
from hebbfuse.sim.virtual import WIRING, VirtualBoard, write_files
from hebbfuse_firmware.store import SETTINGS_FILE
from support.boards import SENSORS, both_interpreters, connected, flight, model
from support.ground_station import GroundStation, assert_agree, listen
from support.installs import bare_board, contents
from support.radio import radio

MAVLINK = {"pins": [0, 0, 1], "baud": 57600, "protocol": "mavlink"}
RADIO = MAVLINK | {"protocol": "hebbfuse"}


@contextmanager
def with_uart(folder, settings, interpreter="cpython"):
    write_files(folder, settings_file(WIRING, uart=settings))
    with connected(Chips(flight(), start_us=5_000_000), folder, interpreter) as boards:
        yield boards


def test_what_no_option_names_stays():
    assert uart.choose(None, None, None) is None and uart.choose("None", None, None, RADIO) is None
    assert uart.choose("0, gp0, GP1", None, None) == MAVLINK
    assert uart.choose(None, 9600, None, RADIO) == RADIO | {"baud": 9600}
    assert uart.choose("1,8,9", None, None, RADIO) == RADIO | {"pins": [1, 8, 9]}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (("0,1", None, None), "ID,TX,RX"),
        (("", None, None), "ID,TX,RX"),
        (("0,0,1", 0, None), "between"),
        (("0,0,1", None, "nmea"), "mavlink or hebbfuse"),
        ((None, 57600, None), "need a UART"),
        (("none", None, "hebbfuse"), "need a UART"),
    ],
)
def test_bad_options_are_refused(options, reason):
    with pytest.raises(HebbfuseError, match=reason):
        uart.choose(*options)


@pytest.mark.parametrize(
    "entry",
    [[], "x", {}, RADIO | {"baud": 1}, RADIO | {"baud": 9600.0}, RADIO | {"pins": [0]}, RADIO | {"protocol": None}],
)
def test_settings_with_an_unusable_uart_count_as_damaged(entry):
    settings = json.loads(settings_file(WIRING, uart=RADIO)[SETTINGS_FILE])
    assert carry_forward({SETTINGS_FILE: json.dumps(settings).encode()}).uart == RADIO
    assert SETTINGS_FILE in carry_forward({SETTINGS_FILE: json.dumps(settings | {"uart": entry}).encode()}).damaged


def test_an_stm32_is_refused_with_the_reason(monkeypatch, capsys):
    def run(source):
        with monkeypatch.context() as board:
            board.setattr("sys.platform", "pyboard")
            exec(source.replace("machine, ", ""))
        return capsys.readouterr().out.encode()

    with pytest.raises(HebbfuseError, match="STM32, MicroPython waits for every byte"):
        uart.check_opens(MAVLINK, run)


@pytest.mark.full
def test_install_copies_only_what_the_uart_needs_and_keeps_its_settings(tmp_path, capsys):
    def install(*words):
        assert not main(["install", "--port", virtual.port, *words]), capsys.readouterr().err
        modules = {path.stem for path in tmp_path.rglob("*.mpy")} & {"uart", "mavlink", "radio"}
        return json.loads((tmp_path / SETTINGS_FILE).read_text()).get("uart"), modules

    with bare_board(tmp_path) as virtual:
        assert install("--uart", "0,0,1") == (MAVLINK, {"uart", "mavlink"})
        assert "MAVLink at 57600 baud on UART 0 (TX 0, RX 1)" in capsys.readouterr().out
        before = contents(tmp_path)
        for options, reason in (({"uart": "7,0,1"}, "doesn't exist"), ({"adc": "1"}, "pin 1 is given two jobs")):
            with pytest.raises(HebbfuseError, match=reason):
                installer.install(virtual.port, **options)
        assert contents(tmp_path) == before
        assert install("--uart-protocol", "hebbfuse") == (RADIO, {"uart", "radio"})
        assert install("--uart", "none") == (None, set())


@both_interpreters
def test_the_uart_the_bridge_and_monitor_agree(interpreter, tmp_path, capsys):
    with with_uart(tmp_path, MAVLINK, interpreter) as (virtual, board), GroundStation() as station:
        board.flash(model(1, SENSORS), frame="ned")  # and z is up
        board.close()
        with listen(virtual.uart_port) as sent:
            words = ["--json", "--count", "60", "--rate", "200", "--mavlink", station.address]
            assert not main(["monitor", "--port", virtual.port, *words])
        assert_agree(capsys.readouterr().out, station.messages(), sent, z_up=True)


@both_interpreters
def test_both_links_serve_at_once_and_no_noise_stops_the_firmware(interpreter, tmp_path):
    with with_uart(tmp_path, RADIO, interpreter) as (virtual, usb), Board(virtual.uart_port, 57600) as far:
        far.connection.port.write(b"\r\x03\r\x01\x03\x03\x04" + random.Random(0).randbytes(300))
        assert far.info().sensors == SENSORS
        with closing(usb.telemetry(200)) as near, closing(far.telemetry(1000)) as distant:
            here, there = [next(near)], [next(distant)]
            here += islice(near, 50)
            there += islice(distant, 4)
        both = [(one, other) for one in here for other in there if one.index == other.index]
        assert both and all((one.t_s, one.words) == (other.t_s, other.words) for one, other in both)
        assert not there[-1].lost and there[-1].t_s - there[1].t_s == pytest.approx(0.15, abs=0.01)
        with closing(far.telemetry()) as distant, pytest.raises(LinkLost, match="restarted"):
            next(distant)
            usb.flash(model(2, SENSORS), "near")
            list(islice(distant, 100))
        far.rollback()
        assert (usb.info().generation, usb.info().model) == (2, "")
        with pytest.raises(HebbfuseError, match=r"57600 baud cannot carry \d+ samples"):
            far.samples()


@pytest.mark.full
def test_a_program_without_a_link_is_served_by_radio(tmp_path):
    program = b"from hebbfuse_firmware.fusion import Fusion\nfusion = Fusion()\nwhile True:\n    fusion.wait()\n"
    write_files(tmp_path, settings_file(WIRING, uart=RADIO | {"baud": 230400}) | {"main.py": program})
    with (
        VirtualBoard(Chips(flight()), tmp_path, interpreter="cpython") as virtual,
        Board(virtual.uart_port, 230400) as far,
    ):
        recording = far.record(tmp_path / "log.csv", 0.5)
        assert recording.rows >= 100 and not recording.lost and far.info().load > 0


def test_silence_on_a_radio_names_its_causes(monkeypatch):
    monkeypatch.setattr(connection.Connection, "patience_s", 0.01)
    monkeypatch.setattr(connection, "RADIO_RESEND_S", 0.01)
    with (
        closing(Terminal()) as line,
        Board(line.name, 57600) as board,
        pytest.raises(LinkLost, match="--uart-protocol"),
    ):
        board.info()


@pytest.mark.full
def test_a_late_and_lossy_radio_carries_flash_monitor_and_pull(tmp_path, capsys):
    def command(*words):
        assert not main([*map(str, words), "--port", port, "--baud", "57600"]), capsys.readouterr().err
        return capsys.readouterr().out

    model(1, SENSORS).save(tmp_path / "far.model")
    with with_uart(tmp_path / "files", RADIO) as (virtual, usb), radio(virtual.uart_port) as (port, up, down):
        command("record", "--on-board", "--seconds", 4)
        command("flash", tmp_path / "far.model")
        assert usb.info().model == "far.model"
        records = [json.loads(line) for line in command("monitor", "--json", "--count", 20).splitlines()]
        assert (records[-1]["t"] - records[0]["t"]) / (19 + records[-1]["lost"]) == pytest.approx(0.1, abs=0.005)
        usb.pull(tmp_path / "near.csv", keep=True)
        command("pull", "-o", tmp_path / "far.csv")
        assert up.lost and down.lost and not down.overrun
    assert (tmp_path / "far.csv").read_bytes() == (tmp_path / "near.csv").read_bytes()
    assert len(read_log(tmp_path / "far.csv")) > 700
