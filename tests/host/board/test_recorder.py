"""Recording on a virtual board, and pulling from it."""

import json
import time
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

from hebbfuse import HebbfuseError, read_log
from hebbfuse.board import Board, LinkLost, pulling
from hebbfuse.board.raw_repl import raw_repl
from hebbfuse.commands.cli import main
from hebbfuse.sim.cpython_board import BLOCK_BYTES, BLOCKS
from hebbfuse.sim.scene import Chips, Playback
from hebbfuse.sim.virtual import VirtualBoard
from hebbfuse_firmware.recording import shelf
from hebbfuse_firmware.store import ARMED_FILE
from hebbfuse_protocol import wire
from hebbfuse_protocol.pages import PAGE_BYTES
from support.boards import SENSORS, NoisyPort, both_interpreters, connected, flight, model
from support.recordings import first_page, packed

CARD = """
import vfs
class Card:
    data = bytearray(512 * 400)
    def readblocks(self, block, buffer):
        buffer[:] = memoryview(self.data)[512 * block : 512 * block + len(buffer)]
    def writeblocks(self, block, buffer):
        self.data[512 * block : 512 * block + len(buffer)] = buffer
    def ioctl(self, operation, _):
        return {4: 400, 5: 512}.get(operation, 0)
vfs.VfsFat.mkfs(Card())
vfs.mount(vfs.VfsFat(Card()), "/sd")
"""
UNLISTABLE = """
import os
def listdir(path="", sound=os.listdir):
    if "recordings" in path:
        raise OSError(5)
    return sound(path)
os.listdir = listdir
"""
UNSAFE_WITH_CARD = """
import os
from hebbfuse_firmware.recording import shelf
shelf.flash_is_safe, shelf.has_card = lambda: False, lambda: True
"""
PROGRAM = """
from hebbfuse_firmware.fusion import Fusion
from hebbfuse_firmware.main import serve
class Driver:
    description, scales, timed, rate_hz, fifo_samples = "mine", (1065264, 4788, 0), True, 100, 100
    count = 0
    def read(self, record):
        self.count += 1
        record[0], record[1], record[6] = 10_000, self.count % 1000, 2048
        return True
{change}
fusion = Fusion(Driver(), link=True)
def loop():
    try:
        fusion.recorder.start()
        for _ in range(150):
            fusion.wait()
        fusion.recorder.stop()
    except OSError:
        pass
    while True:
        fusion.wait()
serve(loop)
"""


def scene(**chips):
    return Chips(flight(), lockstep=True, **chips)


def finished(board):
    deadline = time.monotonic() + 100
    while (state := board.recorder_state()).running:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return state


def shelve(folder, number, data=None):
    """Put a recording of ten seconds in a board's store."""
    rows = np.random.default_rng(number).integers(1, 3000, (2000, 14))
    rows[:, 0], rows[:, 10] = 5000, 1
    path = folder / shelf.FOLDER / f"{number:04}{shelf.SUFFIX}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(packed(rows.tolist()) if data is None else data)
    return path


@both_interpreters
def test_a_pull_gives_the_very_log_that_the_cable_gives(tmp_path, interpreter):
    with connected(Chips(flight()), interpreter=interpreter) as (virtual, board):
        state = board.start_recording()
        assert (state.running, state.rate_hz) == (1, 200) and "recording" in board.info().flags
        with pytest.raises(HebbfuseError, match="under way"):
            board.start_recording()
        assert not board.record(tmp_path / "cable.csv", 1.5).broken_by
        pulled = board.pull(tmp_path / "pulled.csv")
        assert (pulled.ending, pulled.remaining, pulled.samples.gaps) == ("it was stopped", (), 0)
        assert "recording" not in board.info().flags and not list(virtual.folder.rglob("*.hfr"))
    cable, stored = ((tmp_path / name).read_text().splitlines() for name in ("cable.csv", "pulled.csv"))
    assert len(cable) > 200 and cable[:7] == stored[:7] and set(cable) < set(stored)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cable.csv", "pulled.csv"]


def test_the_commands_record_once_at_power_up_and_pull_the_newest_first(tmp_path, capsys):
    def command(*words, status=0):
        assert main([*map(str, words), "--port", virtual.port]) == status
        return "".join(capsys.readouterr())

    def wait():
        with Board.after_restart(virtual.port, 30) as board:
            return finished(board)

    with VirtualBoard(scene(), interpreter="cpython") as virtual:
        assert "record --on-board" in command("pull", "-o", tmp_path / "none.csv", status=1)
        assert "at least 6." in command("record", "--on-board", "--seconds", 0.5)
        wait()
        assert "next power-up" in command("record", "--on-board", "--at-power-up", "--seconds", 1.5)
        assert wait().armed
        for _ in range(2):
            virtual.power_cycle()
            state = wait()
            assert list(state.recordings) == [1, 2] and not state.armed
        assert "recording 2:" in command("pull", "--list")
        said = command("pull", "-o", tmp_path / "b.csv")
        assert "time was up, and is removed" in said and "also holds recording 1" in said
        assert "--overwrite" in command("pull", "-o", tmp_path / "b.csv", status=1)
        assert "cannot be written as .mcap" in command("pull", "-o", tmp_path / "b.mcap", status=1)
        assert "it holds 1" in command("pull", "-o", tmp_path / "a.csv", "--number", 2, status=1)
        assert "stays on" in command("pull", "-o", tmp_path / "a.csv", "--keep")
        command("record", "--at-power-up")
        command("record", "--stop")
        assert not wait().armed and list(wait().recordings) == [1]
        assert "more than 0" in command("record", "--on-board", "--seconds", "nan", status=1)
    assert [len(read_log(tmp_path / name)) for name in ("a.csv", "b.csv")] == pytest.approx([100, 300], abs=2)


def test_a_full_store_stops_cleanly_keeps_every_recording_and_still_takes_tables(tmp_path):
    folder = tmp_path / "board"
    earlier = shelve(folder, 7).read_bytes()
    (folder / "ballast").write_bytes(bytes(BLOCKS * BLOCK_BYTES - len(earlier) - 72 * 1024))
    with connected(scene(), folder) as (_, board):
        room_bytes = board.start_recording().room_bytes
        state = finished(board)
        assert room_bytes - BLOCK_BYTES < state.recordings[8] and state.recordings[7] == len(earlier)
        for at_power_up in (False, True):
            with pytest.raises(HebbfuseError, match=r"full.*pull"):
                board.start_recording(at_power_up=at_power_up)
        assert board.flash(model(1, SENSORS))
        pulled = board.pull(tmp_path / "log.csv")
        assert (pulled.ending, pulled.samples.gaps, pulled.remaining) == ("the store was full", 0, (7,))
        assert board.start_recording(0.1).recordings[7] == len(earlier)


def test_a_pull_outlasts_noise_and_resumes_after_the_link_has_gone(tmp_path, monkeypatch):
    stored, seen = shelve(tmp_path / "board", 1), []
    monkeypatch.setattr(pulling, "PATIENCE_S", 0.5)

    def unplug_half_way(done, total):
        if done > total // 2:
            board.close()

    with connected(scene(), tmp_path / "board") as (_, board):
        with monkeypatch.context() as patch, pytest.raises(LinkLost, match="same command resumes"):
            patch.setattr(board, "reconnect", lambda _timeout_s: time.sleep(0.1))
            board.pull(tmp_path / "log.csv", progress=unplug_half_way)
        assert stored.exists() and not (tmp_path / "log.csv").exists()
        monkeypatch.undo()
        board.reconnect(10)
        board.connection.port = noise = NoisyPort(board.connection.port, seed=1, chance=3e-4)
        whole = read_log(stored)
        board.pull(tmp_path / "log.csv", progress=lambda done, total: seen.append(done / total))
        board.connection.port = noise._port
    assert noise.faults > 3 and seen[0] > 0.45 and seen[-1] == 1 and not stored.exists()
    np.testing.assert_equal(read_log(tmp_path / "log.csv").mag, whole.mag)


def test_what_an_earlier_pull_left_of_another_recording_is_not_used(tmp_path):
    whole = read_log(shelve(tmp_path / "board", 1))
    other = shelve(tmp_path / "other", 2).read_bytes()
    (tmp_path / "log.csv.hfr.part").write_bytes(first_page(sensors="another") + other[PAGE_BYTES:])
    with connected(scene(), tmp_path / "board") as (_, board):
        board.pull(tmp_path / "log.csv")
    np.testing.assert_equal(read_log(tmp_path / "log.csv").gyro, whole.gyro)


def test_a_recording_stays_unless_all_of_it_reached_the_disk(tmp_path, monkeypatch):
    folder = tmp_path / "board"
    spoiled = bytearray(shelve(folder, 1).read_bytes())
    spoiled[5000] ^= 1
    shelve(folder, 2, spoiled), shelve(folder, 3, first_page(version=2)), shelve(folder, 4, b"")
    with connected(scene(), folder) as (_, board):
        with pytest.raises(HebbfuseError, match=r"4 holds no samples.*again with --number 3"):
            board.pull(tmp_path / "log.csv")
        with pytest.raises(HebbfuseError, match=r"3 stays on the board.*update hebbfuse"):
            board.pull(tmp_path / "log.csv")
        pulled = board.pull(tmp_path / "log.csv", 2)
        assert (pulled.damaged, pulled.samples.gaps) == (1, 1)
        for spoil in (lambda log: log.rows(slice(1, None)), lambda log: replace(log, gyro=log.gyro + 1)):
            monkeypatch.setattr(pulling, "stream_log", lambda path, spoil=spoil: [spoil(read_log(path))])
            with pytest.raises(HebbfuseError, match="does not read back"):
                board.pull(tmp_path / "log.csv", 1, overwrite=True)
        assert board.connection.request(wire.REMOVE, number=1, size_bytes=1).code == wire.REFUSED
        assert list(board.recorder_state().recordings) == [1, 2, 3]


def test_a_mistaken_pull_harms_neither_an_earlier_log_nor_the_recording_under_way(tmp_path):
    shelve(tmp_path / "board", 1), shelve(tmp_path / "board", 2)
    with connected(scene(), tmp_path / "board") as (_, board):
        board.pull(tmp_path / "log.csv")
        earlier = (tmp_path / "log.csv").read_bytes()
        running = board.start_recording().running
        with pytest.raises(HebbfuseError, match="exists"):
            board.pull(tmp_path / "log.csv")
        with pytest.raises(HebbfuseError, match="no recording 9"):
            board.pull(tmp_path / "other.csv", 9)
        assert board.recorder_state().running == running and (tmp_path / "log.csv").read_bytes() == earlier


def test_a_store_that_cannot_be_listed_is_not_taken_for_empty(tmp_path):
    stored = shelve(tmp_path, 1)
    before = stored.read_bytes()
    (tmp_path / "boot.py").write_text(UNLISTABLE)
    with connected(scene(), tmp_path) as (_, board), pytest.raises(HebbfuseError, match="refuses"):
        board.start_recording(0.1)
    assert stored.read_bytes() == before


@pytest.mark.parametrize("installed_on_card", [False, True])
def test_a_request_for_a_power_up_is_kept_out_of_unsafe_flash(tmp_path, installed_on_card):
    (tmp_path / "sd").mkdir()
    (tmp_path / "boot.py").write_text(UNSAFE_WITH_CARD + "os.getcwd = lambda: '/sd'" * installed_on_card)
    with connected(scene(), tmp_path) as (_, board):
        with nullcontext() if installed_on_card else pytest.raises(HebbfuseError, match="install on the card"):
            board.start_recording(at_power_up=True)
        state = board.start_recording(0.1)
        assert state.on_card and state.armed == installed_on_card


def test_a_board_that_lost_its_imu_says_so_and_still_gives_its_recordings(tmp_path):
    folder = tmp_path / "board"
    shelve(folder, 1)
    (folder / ARMED_FILE).write_text(json.dumps({"version": 1, "seconds": None}))
    with connected(Chips(flight(), imu=None), folder) as (_, board):
        assert "IMU" in board.recorder_state().fault
        assert board.pull(tmp_path / "log.csv").samples.rows == 2000


@both_interpreters
def test_a_program_starts_and_stops_a_recording_of_its_own_driver(tmp_path, interpreter):
    (tmp_path / "main.py").write_text(PROGRAM.format(change=""))
    with connected(Chips(flight()), tmp_path, interpreter) as (_, board):
        finished(board)
        assert board.pull(tmp_path / "log.csv").ending == "it was stopped"
    log = read_log(tmp_path / "log.csv")
    assert log.gyro[:, 0].tolist() == list(range(1, 151)) and np.diff(log.t_s) == pytest.approx(0.01)


@pytest.mark.parametrize("name", ["timed", "rate_hz", "fifo_samples"])
def test_a_driver_that_leaves_its_timing_unknown_is_refused(tmp_path, name):
    (tmp_path / "main.py").write_text(PROGRAM.format(change=f"del Driver.{name}"))
    with connected(Chips(flight()), tmp_path) as (_, board), pytest.raises(HebbfuseError, match=f"state `{name}`"):
        board.start_recording()


def test_a_flash_does_not_end_a_recording_and_an_install_does_not_remove_it(tmp_path):
    with connected(Chips(flight()), tmp_path) as (virtual, board):
        board.start_recording()
        assert board.flash(model(1, SENSORS)) and "recording" in board.info().flags
        board.stop_recording()
        board.close()
        (stored,) = tmp_path.rglob("*.hfr")
        before = stored.read_bytes()
        assert main(["install", "--port", virtual.port]) == 0
    assert stored.read_bytes() == before and np.diff(read_log(stored).t_s).max() < 0.006


def test_boards_that_cannot_keep_the_promises_refuse(tmp_path, monkeypatch):
    (tmp_path / "hebbfuse.json").write_text(json.dumps({"version": 2, "wiring": {"i2c": [0, 5, 4]}, "rate_hz": 1000}))
    for other, cause in ((scene(imu="ICM-20948"), "FIFO.*lower --rate"), (Playback(flight().log), "on its sensors")):
        with connected(other, tmp_path) as (_, board), pytest.raises(HebbfuseError, match=cause):
            board.start_recording()
    assert shelf.flash_is_safe()
    monkeypatch.setattr("sys.platform", "pyboard")
    assert not shelf.flash_is_safe()


@pytest.mark.full
def test_a_card_takes_the_recording_and_fat_is_not_taken_for_safe_flash(tmp_path, micropython):
    (tmp_path / "boot.py").write_text(CARD)
    with connected(scene(), tmp_path, "micropython") as (virtual, board):
        assert board.start_recording(3).on_card
        finished(board)
        assert not list(tmp_path.rglob("*.hfr"))
        assert board.pull(tmp_path / "log.csv").samples.rows == pytest.approx(600, abs=2)
        board.close()
        with raw_repl(virtual.port) as repl:
            repl.exec("import os; from hebbfuse_firmware.recording.shelf import flash_is_safe")
            assert repl.eval("(flash_is_safe(), os.chdir('/sd'), flash_is_safe())") == (True, None, False)
