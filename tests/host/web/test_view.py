"""What the page is told, against the kernel itself."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from hebbfuse import replay
from hebbfuse.board import Board
from hebbfuse.board.flags import FAULTS, HARMLESS, SHOWN_AS_MOTION
from hebbfuse.core.arrays import pieces
from hebbfuse.sim.scene import Playback
from hebbfuse.web.live import KEPT_ROWS, LiveBoard
from hebbfuse.web.tables import SOCKETS
from hebbfuse_firmware.kernel import state as at
from hebbfuse_protocol import layout, output
from support.boards import connected
from support.pages import full_log, full_model, kernel_state, replayed


def readings(source, row):
    return {table["title"]: reading for table, reading in zip(source.about()["tables"], row["readings"], strict=True)}


def test_every_flag_and_socket_has_its_words():
    assert sorted([*FAULTS, *HARMLESS, *SHOWN_AS_MOTION]) == sorted(output.STATUS_NAMES)
    assert sorted(SOCKETS) == list(range(layout.SOCKETS))


def test_each_table_is_shown_where_the_kernel_reads_it():
    model, log = full_model(), full_log()
    with replayed(model, [log]) as source:
        tables, rows = source.about()["tables"], source.rows(0)["rows"][80::20]
    for row in rows:
        state, rates = kernel_state(model, log, row["t_s"])
        for (socket, shown), table, reading in zip(SOCKETS.items(), tables, row["readings"], strict=True):
            if socket >= layout.GYRO_CURVE:
                assert reading == pytest.approx(
                    np.degrees(rates[socket - layout.GYRO_CURVE] / layout.RATE_UNIT), abs=0.15
                )
            elif socket != layout.FIELD_TRUST:  # whose result the kernel may widen afterwards
                value = table["fallback"] if reading is None else np.interp(reading, table["inputs"], table["curve"])
                decoded = state[(at.DECODED if shown.mean else at.SPREAD) + socket]
                assert value * shown.counts == pytest.approx(decoded, abs=1), shown.title
            else:
                assert reading == pytest.approx(state[at.CHANNEL + layout.STRENGTH] / layout.STRENGTH_UNIT)


def test_inputs_are_in_the_logs_units_or_say_why_there_is_none():
    log = full_log()
    stuck = replace(log, mag=None, gyro=np.where(log.t_s[:, None] > 5, log.gyro[1000], log.gyro))
    with replayed(full_model(), [log]) as whole, replayed(full_model(), [stuck]) as faulty:
        first, middle, last = (readings(whole, whole.rows(row)["rows"][0]) for row in (0, 100, 490))
        broken = readings(faulty, faulty.rows(350)["rows"][0])
    assert set(first.values()) == {"starting"}
    shown = middle["motors' field x"], middle["gyro bias y"], middle["forward velocity"]
    assert shown == pytest.approx((4, 24, 2), abs=0.6) and last["forward velocity"] is None
    assert (broken["north SD"], broken["gyro curve x"]) == ("no compass", "input not known")


def test_a_log_in_any_pieces_gives_replays_attitudes_at_50_hz():
    model, log = full_model(), full_log()
    options = {"nose": "-y", "declination_deg": 10}
    with replayed(model, [log.rows(part) for part in pieces(len(log), 333)], "ned", **options) as source:
        rows, extent = source.rows(0)["rows"], source.about()["log"]
        assert source.rows(10**14)["rows"] == []
    attitude = replay(model, log, "ned", **options)
    assert (extent["rows"], extent["start_s"], extent["end_s"]) == (500, log.t_s[0], log.t_s[-4])
    assert [row["euler_deg"] for row in rows] == pytest.approx(attitude.euler_deg[::4], abs=1e-3)
    assert [row["sd_deg"][1] for row in rows] == pytest.approx(attitude.heading_sd_deg[::4], abs=0.01)


def test_a_slow_radio_is_not_taken_for_a_silent_board():
    with connected(Playback(full_log())) as (virtual, board):
        info = board.info()
        board.close()
        with Board(virtual.port, 9600) as radio:
            assert LiveBoard(radio, info).about()["patience_s"] > 2 / radio.connection.telemetry_hz > 1


def test_a_board_shows_what_its_log_shows_and_keeps_a_bounded_history():
    model, log = full_model(), full_log().rows(slice(400))
    with connected(Playback(log)) as (_, board), replayed(model, [log]) as source:
        live = LiveBoard(board, board.info())
        blank = live.about()
        live.on_return(board.info())
        assert live.about() == blank and len(blank["tables"]) == 4
        board.flash(model, "full")
        live.on_return(board.info())
        assert live.about()["id"] != blank["id"] and live.about()["tables"] == source.about()["tables"]
        for attitude in islice(board.telemetry(), 0, None, 4):
            live.add(attitude)
        assert live.rows(0)["rows"] == source.rows(0)["rows"]
        assert [row["t_s"] for row in live.rows(98)["rows"]] == pytest.approx(log.t_s[392::4])
    for step in range(1, 20_001):
        live.add(replace(attitude, t_s=attitude.t_s + step / 200))
    kept = live.rows(0)["rows"]
    assert len(kept) == KEPT_ROWS and kept[-1]["t_s"] - kept[0]["t_s"] > 20
