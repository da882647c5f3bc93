import os

import pytest
from matplotlib.image import imread

from hebbfuse.board import Board
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.model import Model
from hebbfuse.sim.demo import run_demo
from support.boards import command


@pytest.mark.full
def test_the_demo_learns_a_much_better_model_and_leaves_a_plot(tmp_path):
    lines = command("demo", "-o", tmp_path).stdout.splitlines()
    before, after = ([float(word[:-1]) for word in line.split()[-3:]] for line in lines[1:3])
    assert after[0] < before[0] / 2 and after[2] < 3 < 30 < before[2]
    assert imread(tmp_path / "demo.png").std() > 0.05
    assert Model.load(tmp_path / "quadrotor.model").sensors
    with pytest.raises(KeyboardInterrupt):  # a second run is not refused
        run_demo(tmp_path, tell=interrupt)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["demo.png", "flight.csv", "quadrotor.model"]


def interrupt(_text):
    raise KeyboardInterrupt


@pytest.mark.parametrize("name", ["flight.csv", "quadrotor.model"])
@pytest.mark.parametrize("after_a_demo", [False, True])
def test_the_demo_spares_the_users_own_files(tmp_path, name, after_a_demo):
    if after_a_demo:
        (tmp_path / "demo.png").touch()
        os.utime(tmp_path / "demo.png", (1e9, 1e9))
    (tmp_path / name).write_text("mine")
    with pytest.raises(HebbfuseError, match="would be lost"):
        run_demo(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_a_recording_that_ends_early_is_not_learned_from(tmp_path, monkeypatch):
    start = Board.start_recording

    def start_and_stop(board, seconds):
        start(board, seconds)
        board.stop_recording()

    monkeypatch.setattr(Board, "start_recording", start_and_stop)
    with pytest.raises(HebbfuseError, match="ended early, since it was stopped"):
        run_demo(tmp_path)
    assert not any(tmp_path.iterdir())
