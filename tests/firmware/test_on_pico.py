"""The firmware on MicroPython's own Pico port. Times are the emulated board's, so a busy computer changes none."""

import json
import re
import runpy
import shutil
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from hebbfuse import read_log
from hebbfuse.board import Board, LinkLost, installer, raw_repl
from hebbfuse.board.connection import open_port
from hebbfuse.board.messages import encode
from hebbfuse.commands.cli import main
from hebbfuse.sim.pico.board import EmulatedPico
from hebbfuse.sim.scene import Chips, Robot
from hebbfuse_protocol import wire
from support.boards import SENSORS, flight, model, sim

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("pico_port", "patience")]
ROOT = Path(__file__).parents[2]
LONGEST_STALL_US = 2000


@pytest.fixture(scope="module")
def bench():
    return runpy.run_path(str(ROOT / "tools/bench/pico.py"))


def assert_sound(counts):
    assert (counts.lost_usb_events, counts.unaligned, counts.broken) == (0, 0, [])


def test_the_commands_take_a_bare_pico_through_a_flash_a_reset_and_power_cuts(tmp_path, capsys):
    def command(*words):
        assert not main([*map(str, words), "--port", pico.port]), capsys.readouterr().err
        return capsys.readouterr().out

    def active_model():
        with pico.connect() as board:
            return board.info().model

    for number in (1, 2):
        model(number, SENSORS).save(tmp_path / f"{number}.model")
    with EmulatedPico(Chips(flight()), tmp_path / "files", bare=True) as pico:
        assert "self-test  passed" in command("install", "--rate", 500)
        assert pico.counts().restarts == 1
        info = json.loads(command("info", "--json"))  # at once, since `install` has waited for the restart
        assert info["sensors"] == SENSORS and info["loop_rate_hz"] == pytest.approx(500, rel=0.01)
        assert "blank_model" in info["flags"] and 0.2 < info["load"] <= 1
        command("record", "-o", tmp_path / "log.csv", "--seconds", 0.5)
        log = read_log(tmp_path / "log.csv")
        assert log.mag_sign_known and np.median(np.diff(log.t_s)) == pytest.approx(0.002, rel=0.01)
        command("flash", tmp_path / "1.model")
        assert "240 vectors" in command("selftest")
        command("flash", tmp_path / "2.model")
        attitudes = [json.loads(line) for line in command("monitor", "--json", "--count", 5).splitlines()]
        assert len(attitudes) == 5 and "blank_model" not in attitudes[-1]["flags"]
        command("flash", "--rollback")
        with raw_repl.raw_repl(pico.port) as repl:
            raw_repl.hard_reset(repl)
        while not pico.counts().restarts:
            time.sleep(0.05)
        assert active_model() == "1.model"
        for write in (1, 4):  # an erase, and a write, of the slot
            pico.power_cycle(at_write=write)
            with pico.connect() as board, pytest.raises(LinkLost, match="old tables or the new"):
                board.flash(model(3, SENSORS), "cut")
            assert active_model() == "1.model"
        assert_sound(pico.counts())
    assert json.loads((tmp_path / "files/hebbfuse.json").read_text())["rate_hz"] == 500


def test_a_controller_at_1_khz_keeps_its_budgets_whatever_the_host_does(bench):
    with bench["running"]() as pico:
        with pico.connect() as board:
            board.connection.resend_s = bench["RESEND_S"]
            pico.watch(1)
            alone = pico.watch(1)
            assert alone.load <= 0.30 and alone.allocations == 0
            assert board.info().load == pytest.approx(alone.load, abs=0.02)
            assert board.loop_rate_hz() == pytest.approx(1000, rel=0.005)

            def flood():
                requests = [encode(wire.ASK, tag=1), encode(wire.READ, tag=1, source=wire.TABLES, offset=2400)]
                for data in [b"".join(requests) * 4, bytes(range(128, 256))] * 3:
                    board.connection.port.write(data)
                    assert pico.watch(0.06).longest_busy_us - alone.longest_busy_us <= LONGEST_STALL_US
                board.info()

            def stop_taking_packets():
                stream = board.telemetry(1000)
                next(stream)
                pico.set_taking(False)
                board.connection.port.write(encode(wire.ASK, tag=1) * 5)
                refused = pico.watch(0.3)
                pico.set_taking(True)
                assert refused.longest_busy_us - alone.longest_busy_us <= LONGEST_STALL_US
                assert next(each for each in stream if each.lost > 200)
                stream.close()

            def ask_as_a_recording_ends():
                for _ in range(6):
                    commands["record"]()
                    board.info()

            commands = bench["commands"](board)
            rough = {"flood": flood, "refusal": stop_taking_packets, "ending": ask_as_a_recording_ends}
            for name, job in (commands | rough).items():
                counts = bench["during"](pico, job)
                assert counts.longest_busy_us - alone.longest_busy_us <= LONGEST_STALL_US, name
                assert not counts.allocations and not counts.collections, name
                assert_sound(counts)
            pico.set_imu_connected(False)
            pico.watch(0.1)
            assert "no_imu" in board.info().flags and board.loop_rate_hz() == 0
            pico.set_imu_connected(True)
        assert bench["evaluate"](pico, bench["HEAP"], "held(True)") <= 64 * 1024
        step_us, update_us, _floats_us = bench["evaluate"](pico, bench["UPDATES"], "times")
        assert step_us < update_us <= bench["PEER_US"] / 25


def test_opening_the_port_during_start_up_never_kills_it():
    """For 16 ms after it opens, each frame adds an event to a queue of 16."""
    with EmulatedPico(Chips(flight())) as pico:
        deepest = 0
        for _ in range(90):
            with open_port(pico.port):
                counts = pico.watch(0.018)
            assert_sound(counts)
            deepest = max(deepest, counts.deepest_usb_queue)
            pico.counts()
        assert 2 < deepest < 16
        with pico.connect() as board:
            assert board.info().sensors == SENSORS


def test_the_firmware_starts_and_streams_in_a_heap_of_65_kib(bench):
    boot = bench["ballast"](65 * 1024)
    with bench["running"](installer.MAIN_PY.decode(), 200, boot=boot) as pico, pico.connect() as board:
        assert board.info().sensors == SENSORS and board.info().model
        assert len(bench["commands"](board)["monitor"]()) == 25


@pytest.mark.parametrize("blank", [False, True])
def test_a_small_heap_serves_a_flash_a_self_test_and_a_rollback(bench, blank):
    boot = bench["ballast"](bench["SMALL_HEAP_BYTES"])
    with bench["running"](installer.MAIN_PY.decode(), 200, boot=boot, blank=blank) as pico, pico.connect() as board:
        before = board.info()
        assert before.sensors == SENSORS and bool(before.model) != blank
        assert board.flash(bench["heavy_model"](), "another") and board.info().model == "another"
        board.selftest()
        board.rollback()
        assert board.info().model == before.model
        assert board.flash(bench["heavy_model"](), "a third")


def test_the_manuals_examples_run_and_what_they_save_survives_a_power_cut(bench):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/controller.md").read_text("utf-8"), re.DOTALL)
    assert len(examples) >= 6
    with EmulatedPico(Robot(), spi=True) as pico:
        with raw_repl.raw_repl(pico.port) as repl:
            said = []
            examples.append('estimator.nose = "z"\nassert abs(estimator.euler_deg()[1] - 4) < 0.5')
            for example in examples:
                repl.exec_raw_no_follow(example.encode())
                printed, error = repl.follow(timeout=300)
                assert not error, error.decode()
                said.append(printed.decode())
        ready, *angles_deg = re.findall(r"True|False|-?[\d.]+(?:e-\d+)?", said[4])
        assert ready == "True" and [*map(float, angles_deg)] == pytest.approx([0, 0, 86.5], abs=1.5)
        pico.power_cycle()
        with pico.connect() as board:
            pico.watch(1.5)
            info = board.info()
            assert (info.alignment.nose, info.alignment.up, info.declination_deg) == ("z", "y", 3.5)
            assert info.alignment.trim_deg == pytest.approx([0, 4, 0], abs=0.5)  # the robot is held leaning
            for frame, yaw_deg in (("enu", 86.5), ("ned", 3.5)):
                *_, attitude = islice(board.telemetry(frame=frame), 2)
                assert attitude.euler_deg == pytest.approx([0, 0, yaw_deg], abs=1.5) and "aligned" in attitude.flags
                assert attitude.cue_deg[:2] == pytest.approx([0, 0], abs=1.5)


def test_the_balancing_robot_stays_up_and_allocates_nothing(tmp_path):
    shutil.copy(ROOT / "examples/board_balancer.py", tmp_path / "main.py")
    with EmulatedPico(Robot(), tmp_path, spi=True) as pico:
        assert pico.watch(3.5).largest_lean_deg < 8
        balancing = pico.watch(2.5)
        assert balancing.largest_lean_deg < 2 and balancing.allocations == 0
        pico.set_imu_connected(False)
        assert pico.watch(2).largest_lean_deg > 45


def test_sim_serves_a_pico_and_keeps_its_files(tmp_path):
    with sim("--interpreter", "pico", "--robot", "--folder", tmp_path) as port, Board.after_restart(port, 180) as board:
        assert "RP2040" in board.info().board and board.flash(model(1, SENSORS))
    assert (tmp_path / "hebbfuse.a").stat().st_size > 2000 and not Path(port).exists()
