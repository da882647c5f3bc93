"""Getting to the REPL, and not getting there by accident."""

import os
import random
import re
import shutil
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import pytest

from hebbfuse.board import Board, LinkLost, connection
from hebbfuse.board.connection import is_terminal_window, open_port
from hebbfuse.model import Model
from hebbfuse.sim.scene import Chips
from hebbfuse.sim.virtual import VirtualBoard
from support.boards import both_interpreters, connected, flight, read_until

EXAMPLES = Path(__file__).parents[3] / "examples"


def mpremote(port, *words):
    return subprocess.check_output([sys.executable, "-m", "mpremote", "connect", port, *words], text=True, timeout=60)


@both_interpreters
def test_stray_ctrl_c_neither_stops_nor_restarts_the_estimator(interpreter):
    rng = random.Random(0)
    with connected(Chips(flight()), interpreter=interpreter) as (_, board):
        port, stream, indices = board.connection.port, board.telemetry(), []
        for attitude in islice(stream, 80):
            indices.append(attitude.index)
            port.write(rng.choice([b"\x03", b"\x03\x03", b"noise\x03"]))
        stream.close()
        board.info()
        time.sleep(1.5)
        port.write(b"\x03")
        read_until(port, b"press Ctrl-C again")
        last = next(board.telemetry())
    assert indices == sorted(indices) and last.index > indices[-1] and "starting" not in last.flags


@both_interpreters
def test_a_person_gets_in_with_ctrl_c_and_restarts_with_ctrl_d(interpreter, monkeypatch):
    with connected(Chips(flight()), interpreter=interpreter) as (_, board):
        port, heard = board.connection.port, b""
        for _ in range(60):
            port.write(b"\x03")
            time.sleep(0.3)
            if b">>> " in (heard := heard + port.read(999)):
                break
        assert b"hebbfuse has stopped" in heard
        port.write(b"6 * 7\r")
        read_until(port, b"42")
        with monkeypatch.context() as patch, pytest.raises(LinkLost, match="at MicroPython's prompt"):
            patch.setattr(connection, "PATIENCE_S", 1)
            board.info()
        port.write(b"\x03\x04")
        assert board.info().sensors


@both_interpreters
@pytest.mark.parametrize("socket", [False, True])
def test_mpremote_gets_in_while_the_board_streams(interpreter, socket, tmp_path):
    with connected(Chips(flight()), tmp_path, interpreter, socket=socket) as (virtual, board):
        stream = board.telemetry()
        next(stream)
        board.connection.port.close()  # as if the program had been killed
        said = mpremote(virtual.port, "cp", __file__, ":/copy.txt", "+", "eval", "6 * 7", "+", "reset")
        assert "42" in said and (tmp_path / "copy.txt").read_bytes() == Path(__file__).read_bytes()
        with Board.after_restart(virtual.port, 20) as again:
            assert again.info().sensors


@both_interpreters
@pytest.mark.parametrize("example", ["board_loop.py", "board_own_driver.py"])
def test_the_examples_find_a_level_board_level(interpreter, example, tmp_path):
    shutil.copy(EXAMPLES / example, tmp_path / "main.py")
    scene = Chips(flight("still"), imu="MPU-6050")
    with VirtualBoard(scene, tmp_path, interpreter=interpreter) as virtual:
        with open_port(virtual.port) as port:
            heard = b"".join(read_until(port, b"\n") for _ in range(3))
        roll, pitch = re.findall(rb"roll (\S+) pitch (\S+) yaw", heard)[-1]
        assert abs(float(roll)) < 2 and abs(float(pitch)) < 2
        if example == "board_loop.py":
            with Board(virtual.port) as board:
                assert abs(next(board.telemetry()).euler_deg[0]) < 2
        assert "42" in mpremote(virtual.port, "eval", "6 * 7")


OWN_VALUES = """
import time
from hebbfuse_firmware.estimator import Estimator
from hebbfuse_firmware.link import Link
from hebbfuse_firmware.store import Store

store = Store()
estimator = Estimator(store.load())
link = Link(estimator, store)
while True:
    time.sleep_ms(5)
    if store.stored_bytes:
        estimator.update_values(5000, 0.0, 0.0, 0.0, 0.0, 4.9, 8.5)
    link.publish()
"""


@both_interpreters
def test_another_systems_model_serves_values_that_the_users_program_supplies(interpreter, tmp_path):
    (tmp_path / "main.py").write_text(OWN_VALUES)
    with connected(Chips(flight()), tmp_path, interpreter) as (_, board):
        assert board.flash(Model.blank())
        assert next(islice(board.telemetry(), 10, None)).euler_deg[0] == pytest.approx(30, abs=1)


@pytest.mark.skipif(sys.platform == "win32", reason="has no pseudo-terminals")
def test_a_shells_terminal_is_not_taken_for_a_board_that_came_back():
    master, slave = os.openpty()
    with open(master), open(slave), VirtualBoard(Chips(flight()), interpreter="cpython", bare=True) as virtual:
        assert is_terminal_window(os.ttyname(slave)) and not is_terminal_window(virtual.port)
