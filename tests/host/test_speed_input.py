"""A speed's way from a log or a program to the kernel, and the claims' way back."""

import importlib
import json
import sys
from array import array
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock, patch

import numpy as np
import pytest

from hebbfuse import HebbfuseError, Model, Tracker, read_log, replay, write_log
from hebbfuse.board.watching import as_json, as_line
from hebbfuse.commands.cli import main
from hebbfuse.core.claims import ClaimTally
from hebbfuse.sim.scene import Playback
from hebbfuse_firmware.estimator import Estimator
from hebbfuse_protocol import output
from hebbfuse_protocol.record import ABSENT, SPEED
from support.boards import connected, flight
from support.vehicles import speed_model

LOG = flight(seconds=6).log
SPEED_M_S = np.where(LOG.t_s < 1, np.nan, np.round(0.3 * LOG.t_s, 2))


@pytest.mark.parametrize("column", ["speed", "airspeed"])
def test_single_samples_with_a_speed_give_what_a_log_does(column):
    model, log = speed_model(column), replace(LOG, extras={column: SPEED_M_S}).rows(slice(700))
    tracker, whole = Tracker(model), replay(model, log)
    for t_s, gyro, accel, mag, speed in zip(log.t_s, log.gyro, log.accel, log.mag, SPEED_M_S, strict=False):
        row = tracker.update(t_s, gyro, accel, mag, **{column: None if np.isnan(speed) else speed})
    assert np.array_equal(row.quaternion[0], whole.quaternion[-1]) and not row.status[0] & output.NO_SPEED
    with pytest.raises(HebbfuseError, match="a speed is one number"):
        tracker.update(9, gyro, accel, speed="fast")


def test_a_log_without_the_models_speed_replays_and_says_so(tmp_path, capsys):
    speed_model().save(tmp_path / "model")
    write_log(LOG, tmp_path / "log.csv")
    assert main(["replay", str(tmp_path / "model"), str(tmp_path / "log.csv"), "-o", str(tmp_path / "out.csv")]) == 0
    said = capsys.readouterr().err
    assert "it has no speed" in said and "motion mode" in said and "no usable speed in" in said
    assert replay(speed_model(), LOG).status[-1] & output.NO_SPEED


def test_the_tally_puts_the_leader_first():
    tally = ClaimTally()
    tally.add(np.array([output.AT_REST, output.LEARNED_MOTION, output.LEARNED_MOTION | output.NO_SPEED]))
    tally.add(np.full(7, output.TRAVELLING))
    assert str(tally).endswith("travels 70%, learned 20%, stays near 10%; no usable speed in 10%")


def test_a_board_records_a_speed_that_comes_late_and_names_the_leading_claim(tmp_path):
    model, log = speed_model(), replace(LOG, extras={"speed": SPEED_M_S})
    with connected(Playback(log)) as (_, board):
        board.flash(model)
        board.record(tmp_path / "log.csv")
        attitudes = list(board.telemetry())
    assert "speed (m/s)" in (tmp_path / "log.csv").read_text()
    np.testing.assert_allclose(read_log(tmp_path / "log.csv").extras["speed"], SPEED_M_S)
    assert [each.status for each in attitudes] == replay(model, log).status.tolist()
    assert sum(attitudes[-1].motion_weights) == pytest.approx(1, abs=0.01)
    travelling = replace(attitudes[-1], status=output.TRAVELLING, motion_weights=(0.25, 0.75, 0))
    shown = json.loads(as_json(travelling))
    assert (shown["motion"], shown["motion_weights"]) == ("travels", [0.25, 0.75, 0]) and "travels" in as_line(
        travelling
    )


def test_the_estimators_speed_holds_until_it_is_given_again():
    estimator, seen = Estimator(array("i", Model.blank().image)), []
    for keywords in ({}, {"speed": 2.5}, {}, {"speed": None}):
        estimator.update_values(5000, 0, 0, 0, 0, 0, 9.8, **keywords)
        seen.append(estimator.record[SPEED])
    assert seen == [ABSENT, 250, 250, ABSENT]


def test_fusion_takes_the_speed_of_the_programs_own_driver(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    driver = SimpleNamespace(description="mine", scales=(1065264, 4788, 50000), read=lambda record: True)
    with patch.dict(sys.modules, utime=Mock(ticks_us=lambda: 0), micropython=Mock()):
        fusion = importlib.import_module("hebbfuse_firmware.fusion").Fusion(driver)
    assert fusion.update() and fusion.estimator.record[SPEED] == ABSENT
    for speed, word in ((12.34, 1234), (None, ABSENT), (-2, -200), ("fast", ABSENT), (400_000, ABSENT)):
        fusion.sensors.speed = speed
        assert fusion.update() and fusion.estimator.record[SPEED] == word
