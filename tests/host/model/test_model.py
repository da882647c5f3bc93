"""The model file, and what learning writes into it."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hebbfuse import HebbfuseError, Model, Units, learn, simulate
from hebbfuse.commands.cli import main
from hebbfuse.logs import write_log
from hebbfuse.sim.flight_flaws import BADLY_BUILT, Flaws, mounting
from hebbfuse_protocol import layout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    write_log(simulate("quadrotor", BADLY_BUILT, seconds=70, tumble_s=25).log, folder / "log.csv")
    assert main(["learn", str(folder / "log.csv"), "-o", str(folder / "model.hfm")]) == 0
    return folder


def test_same_log_gives_the_same_bytes(folder):
    assert main(["learn", str(folder / "log.csv"), "-o", str(folder / "again.hfm")]) == 0
    assert (folder / "again.hfm").read_bytes() == (folder / "model.hfm").read_bytes()


def test_round_trip(folder):
    Model.load(folder / "model.hfm").save(folder / "copy.hfm")
    assert (folder / "copy.hfm").read_bytes() == (folder / "model.hfm").read_bytes()


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_any_cut_or_changed_byte_is_refused(folder, where, flip):
    data = bytearray((folder / "model.hfm").read_bytes())
    at = int(where**4 * len(data))
    data[at] ^= flip
    (folder / "damaged.hfm").write_bytes(data if flip else data[:at])
    with pytest.raises(HebbfuseError, match=r"damaged|not a hebbfuse model|model format"):
        Model.load(folder / "damaged.hfm")


def test_inspect_shows_findings_links_and_relations(folder, capsys):
    assert main(["inspect", str(folder / "model.hfm"), "-o", str(folder / "page.html")]) == 0
    text, page = capsys.readouterr().out, (folder / "page.html").read_text()
    assert "compass mounted -y, x, z" in text
    assert "compass offset x (µT) from throttle: used" in text
    assert "gyro z - compass heading" in text and " cue" not in text
    assert page.index("The compass is turned") < page.index("<img")
    assert page.count("<img") == 6 + len(Model.load(folder / "model.hfm").learned["relations"])
    assert "http" not in page


def test_column_names_stay_text(tmp_path, capsys):
    log = simulate("quadrotor", BADLY_BUILT, seconds=70, tumble_s=25).log
    learn(replace(log, extras={"<script>\x1b[2J$^": log.extras["throttle"]})).save(tmp_path / "model.hfm")
    assert main(["inspect", str(tmp_path / "model.hfm"), "-o", str(tmp_path / "page.html")]) == 0
    assert "<script>\\x1b[2J" in capsys.readouterr().out
    assert "&lt;script&gt;" in (tmp_path / "page.html").read_text()
    assert "<script>" not in (tmp_path / "page.html").read_text()


def test_inspect_describes_a_log(folder, capsys):
    assert main(["inspect", str(folder / "log.csv")]) == 0
    assert "motion coverage" in capsys.readouterr().out


@pytest.mark.parametrize(("order", "frame"), [("x, y, z", "enu"), ("x, -y, -z", "ned")])
def test_default_frame_follows_the_resting_z(order, frame):
    assert learn(simulate("robot", Flaws(board_mounting=mounting(order)), seconds=30).log).frame == frame


def test_pooled_logs_must_be_alike():
    logs = [simulate("tumble", BADLY_BUILT, seconds=30, seed=seed).log for seed in (0, 1)]
    assert learn(logs).calibration.mag.axes == "-y, x, z"
    with pytest.raises(HebbfuseError, match="differ"):
        learn([logs[0], replace(logs[1], units=Units(1.0, 9.81, 1.0))])


def test_narrow_gyro_range_is_learned():
    model = learn(simulate("tumble", Flaws(gyro_range_rad_s=np.radians(250)), seconds=120).log)
    clip_rad_s = model.image[layout.GYRO_TRIAD + layout.CLIP] * model.quantiser.count_si[0]
    assert np.degrees(clip_rad_s) == pytest.approx(245, abs=2)


@pytest.mark.parametrize("kind", ["missing", "empty", "binary", "short", "still"])
def test_bad_log_gives_one_error_and_keeps_the_old_model(kind, tmp_path, capsys):
    log, model = tmp_path / "log.csv", tmp_path / "model.hfm"
    model.write_text("old")
    if kind in ("empty", "binary"):
        log.write_bytes(np.random.default_rng(0).bytes(5000 * (kind == "binary")))
    elif kind != "missing":
        write_log(simulate("still").log.rows(slice(100 if kind == "short" else None)), log)
    assert main(["learn", str(log), "-o", str(model)]) == 1
    assert capsys.readouterr().err.count("error:") == 1
    assert model.read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} <= {"log.csv", "model.hfm"}


def test_output_may_not_replace_an_input(folder, capsys):
    before = (folder / "log.csv").read_bytes()
    assert main(["learn", str(folder / "log.csv"), "-o", str(folder / "log.csv")]) == 1
    assert "also an input" in capsys.readouterr().err
    assert (folder / "log.csv").read_bytes() == before


def test_example_script(folder):
    example = Path(__file__).parents[3] / "examples" / "learn.py"
    arguments = [sys.executable, example, folder / "log.csv", folder / "example.hfm"]
    assert "at the end: roll" in subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    assert (folder / "example.hfm").read_bytes() == (folder / "model.hfm").read_bytes()
