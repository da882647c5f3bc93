import random
from array import array
from binascii import crc32
from dataclasses import replace

import numpy as np
import pytest

from hebbfuse import VirtualBoard, learn
from hebbfuse.board import LinkLost, connection, flashing
from hebbfuse.board.connection import Connection
from hebbfuse.board.info import read_bytes
from hebbfuse.board.messages import frame
from hebbfuse.board.selftest import vectors
from hebbfuse.commands.cli import main
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.sim.scene import Chips, Playback
from hebbfuse_protocol import image, wire
from support.boards import SENSORS, NoisyPort, both_interpreters, connected, flight, model, save_alignment


@both_interpreters
def test_tables_survive_a_restart_and_roll_back(interpreter):
    with connected(Playback(flight().log), interpreter=interpreter) as (virtual, board):
        with pytest.raises(HebbfuseError, match="nothing to roll back"):
            board.rollback()
        assert board.flash(model(1), "one")
        board.rollback()
        assert board.info().model == ""
        steps = []
        assert board.flash(model(1), "one") and board.flash(model(2), "twö", lambda *step: steps.append(step), "enu")
        assert len(steps) > 10 and steps[-1][0] == steps[-1][1]
        assert not board.flash(model(2), "twö")
        virtual.power_cycle()
        assert (board.info().model, board.info().frame) == ("twö", "enu")
        board.rollback()
        virtual.power_cycle()
        assert (board.info().model, board.info().frame) == ("one", "ned")


@both_interpreters
def test_an_upload_and_a_self_test_that_overwrite_each_other_are_both_refused(interpreter):
    with connected(Playback(flight().log), interpreter=interpreter) as (_, board):
        request, record, body = board.connection.request, next(vectors()), flashing.slot_body(model(1), "one")
        assert request(wire.STEP, index=0, record=record).kind == wire.STEPPED
        for offset in range(0, len(body), wire.CHUNK_BYTES):
            request(wire.WRITE, body[offset : offset + wire.CHUNK_BYTES], total_bytes=len(body), offset=offset)
        assert request(wire.STEP, index=1, record=record).code == wire.BAD_REQUEST
        assert request(wire.STEP, index=0, record=record).kind == wire.STEPPED
        assert request(wire.COMMIT, generation=1, crc=crc32(body, 1) & wire.COUNT_MASK).code == wire.DAMAGED
        assert board.flash(model(1), "one") and board.selftest()


def test_a_board_keeps_its_earth_frame_until_the_user_chooses_another(tmp_path, capsys):
    unsaid, chosen = (learn(flight("tumble", 20).log, frame=frame) for frame in (None, "enu"))
    for name, one in {"ned": model(1), "unsaid": unsaid, "chosen": chosen}.items():
        one.save(tmp_path / name)
    steps = [
        (["ned"], "NED (north, east, down); it was ENU"),
        (["unsaid"], "NED (north, east, down), as before; for the model's own, flash again with --frame enu"),
        (["chosen"], "ENU (east, north, up); it was NED"),
        (["unsaid", "--frame", "ned"], "NED (north, east, down); it was ENU"),
    ]
    with VirtualBoard(Playback(flight().log)) as virtual:
        for (name, *options), said in steps:
            assert main(["flash", str(tmp_path / name), *options, "--port", virtual.port]) == 0
            assert capsys.readouterr().out.endswith(f"earth frame is {said}\n")


def test_a_board_that_was_aligned_under_the_blank_model_keeps_its_frame_too(tmp_path):
    save_alignment(tmp_path)
    with connected(Chips(flight()), tmp_path) as (_, board):
        before, resting_down = board.info(), model(1, SENSORS)
        assert (before.frame, resting_down.frame) == ("enu", "ned") and board.flash(resting_down)
        assert board.info().alignment == before.alignment and board.info().frame == "enu"


def test_unsuitable_models_are_refused_with_the_reason_by_host_and_board(monkeypatch):
    newer = model(1, SENSORS).image.copy()
    newer[image.VERSION] += 1
    cases = [
        (model(1), "another system's log.*hebbfuse record", "other sensors"),
        (model(1, SENSORS.replace("16 g", "8 g")), "8 g.*The board has.*16 g", "other sensors"),
        (
            replace(model(1, SENSORS), image=newer),
            f"format {newer[image.VERSION]}.*format {image.FORMAT_VERSION}",
            "another format",
        ),
    ]
    with connected(Chips(flight())) as (_, board):
        board.flash(model(2, SENSORS), "good")
        for unsuitable, reason, _ in cases:
            with pytest.raises(HebbfuseError, match=reason):
                board.flash(unsuitable)
        monkeypatch.setattr(flashing, "check_fit", lambda *_: None)
        monkeypatch.setattr(type(model(1)), "in_frame", lambda same, _: same)  # which would write today's version
        for unsuitable, _, reason in cases:
            with pytest.raises(HebbfuseError, match=reason + ".*old tables are still running"):
                board.flash(unsuitable)
        assert board.info().model == "good"


def test_a_cut_upload_and_a_failing_filesystem_leave_the_old_tables(tmp_path):
    with connected(Playback(flight().log), tmp_path) as (virtual, board):
        board.flash(model(1), "old")
        with pytest.raises(HebbfuseError, match="arrived damaged"):
            board.flash(model(2), "new", lambda done, _total: done == 10 * wire.CHUNK_BYTES and virtual.power_cycle())
        (tmp_path / "hebbfuse.b").mkdir()
        with pytest.raises(HebbfuseError, match=r"could not write hebbfuse\.a or hebbfuse\.b"):
            board.flash(model(2), "new")
        assert board.info().model == "old"


def test_a_repeated_commit_or_rollback_acts_once():
    with connected(Playback(flight().log)) as (_, board):
        board.flash(model(1), "one"), board.flash(model(2), "two")
        crc = crc32(flashing.slot_body(model(2), "two", True), 2) & wire.COUNT_MASK
        assert board.connection.request(wire.COMMIT, generation=2, crc=crc).code == wire.OK
        for _ in range(2):
            assert board.connection.request(wire.ROLLBACK, generation=3).code == wire.OK
        assert (board.info().model, board.info().generation) == ("one", 3)


@pytest.mark.parametrize(
    ("interpreter", "flashes"),
    [("cpython", 4), pytest.param("micropython", 200, marks=pytest.mark.full)],
    indirect=["interpreter"],
)
def test_flashes_over_a_noisy_line_never_end_in_wrong_tables(interpreter, flashes):
    verified = faults = 0
    with connected(Playback(flight().log), interpreter=interpreter) as (_, board):
        old = b""
        for seed in range(flashes):
            new, noisy = flashing.slot_body(model(seed), "noisy", True), NoisyPort(board.connection.port, seed)
            try:
                connection = Connection(noisy, resend_s=0.08)  # a chunk takes 20 ms; quicker repeats can pile up
                verified += flashing.flash(connection, model(seed), "noisy", frame=model(seed).frame)
                allowed = [new]
            except HebbfuseError:
                allowed = [old, new]
            old, faults = read_bytes(board.connection, wire.TABLES), faults + noisy.faults
            assert old in allowed
            assert board.info().frame == ("enu", "ned")[array("i", old)[image.FRAME]]
        board.selftest()  # the tables in RAM are those in flash
    assert verified >= 0.95 * flashes and faults > 4 * flashes


@both_interpreters
def test_random_bytes_and_random_requests_do_not_stop_the_board(interpreter):
    rng = random.Random(1)
    with connected(Playback(flight().log), interpreter=interpreter) as (_, board):
        board.flash(model(1), "kept")
        for _ in range(100):
            kind, count = rng.choice([wire.READ, wire.WRITE, wire.COMMIT, wire.STEP, wire.ASK, 0x55]), rng.randrange(20)
            words = rng.choice([rng.randbytes(90), bytes(rng.choices([0, 1, 2, 8, 0x80, 0xFF], k=90))])
            request = frame(bytes([rng.choice([1, 1, 1, 7]), kind, count]) + words)
            board.connection.port.write(rng.randbytes(1000) + request)
            assert board.connection.request(wire.ASK).generation == 1
        assert board.info().model == "kept"


def test_a_port_that_answers_random_bytes_is_a_clear_error(monkeypatch):
    class Babble:
        port, write, read = "babble", len, np.random.default_rng(0).bytes

    monkeypatch.setattr(connection, "PATIENCE_S", 0.3)
    with pytest.raises(LinkLost, match=r"no answer.*install"):
        Connection(Babble()).request(wire.ASK)
