"""`hebbfuse slam` and the files that it reads and writes."""

import gzip
import signal
from pathlib import Path

import cv2
import gtsam
import numpy as np
import pytest

from hebbfuse import slam
from hebbfuse.commands.cli import main
from hebbfuse.core.attitude import Attitude
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.frames import FRAMES, from_enu
from hebbfuse.logs.attitude_file import write_attitude
from hebbfuse.model import Model
from hebbfuse.reproduce.slam.rendering import Scene
from hebbfuse.slam.corners import CornerTracker
from support.corridors import simulate_corridors

FILES = "--odometry odometry.csv --matches matches.csv"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """One and a half laps of a circle, and a few frames of the rendered scene."""
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{t},1,0,0.064\n" for t in range(150))
    Path("odometry.csv").write_text("t_s,vx_m_s,vy_m_s,yaw_rate_rad_s\n" + rows)
    rows = "".join(f"{t + 100},{t},0.9\n" for t in range(0, 48, 2))
    Path("matches.csv").write_text("t_now_s,t_earlier_s,similarity\n" + rows)


@pytest.fixture(scope="module")
def images():
    return list(Scene(size_px=(160, 90), laps=0.1).frames())


@pytest.fixture
def pictures(folder, images):
    Path("frames").mkdir()
    for index, image in enumerate(images):
        cv2.imwrite(f"frames/{index}.png", image)


def run(words):
    return main(["slam", *words.split()])


def read_path():
    assert Path("path.csv").read_text().startswith("t_s,x_m,y_m,yaw_rad\n")
    return np.loadtxt("path.csv", delimiter=",", skiprows=1)


def test_every_output_is_written(capsys):
    assert run(f"{FILES} -o path.csv --tum path.tum --g2o map.g2o") == 0
    path, tum = read_path(), np.loadtxt("path.tum")
    assert np.allclose(path[100:148, 1:3], path[:48, 1:3], atol=0.3)
    assert np.allclose(tum[:, :3], path[:, :3])
    assert np.allclose(2 * np.arctan2(tum[:, 6], tum[:, 7]), path[:, 3], atol=1e-5)
    assert Path("map.g2o").read_text().startswith("VERTEX_SE2 0 ")
    assert cv2.imread("path.png").std() > 5
    printed = capsys.readouterr().out
    assert "24 of 24 place matches" in printed
    assert "unknown" not in printed


@pytest.mark.parametrize("titles", ["t_now_s,t_earlier_s,similarity", "Run 3\r\nT_now_s;T_earlier_s\r\n;\r\n"])
def test_titles_with_no_rows_mean_no_matches(titles, capsys):
    Path("matches.csv").write_text(titles)
    assert run(f"{FILES} -o path.csv") == 0
    assert np.allclose(read_path()[:, 1:3], slam.read_odometry("odometry.csv").poses[:, :2], atol=1e-5)
    assert "0 of 0" in capsys.readouterr().out


def test_pictures_show_the_map_and_its_closures():
    assert run(f"{FILES} -o path.csv") == run(f"{FILES} -o path.csv --picture map.svg") == 0
    plot = cv2.imread("path.png")[70:-70, 70:-70, ::-1].astype(int)
    for rgb in ((31, 119, 180), (255, 127, 14)):
        assert (abs(plot - rgb).max(axis=2) < 40).sum() > 300
    assert "24 closures" in Path("map.svg").read_text()


def test_the_verdict_on_closures_reaches_every_output(capsys):
    corridors = simulate_corridors(1, length_m=600)
    odometry, matches = corridors.odometry, corridors.matches
    for name, titles, columns in (
        ("odometry.csv", "t_s,x_m,y_m,yaw_rad", [odometry.t_s, odometry.poses]),
        ("matches.csv", "t_now_s,t_earlier_s,similarity", [matches.now_s, matches.earlier_s, matches.similarity]),
    ):
        np.savetxt(name, np.column_stack(columns), delimiter=",", header=titles, comments="")
    assert run(f"{FILES} -o path.csv --closures closures.csv --g2o map.g2o --picture map.svg") == 0
    now_s, earlier_s, accepted = np.loadtxt("closures.csv", delimiter=",", skiprows=1).T
    assert np.array_equal(accepted == 0, corridors.truth.wrong(now_s, earlier_s))
    rejected = np.count_nonzero(accepted == 0)
    printed = capsys.readouterr()
    assert rejected > 20
    assert f"{rejected} more were rejected" in printed.out
    assert "warning" not in printed.err
    assert f"{rejected} rejected" in Path("map.svg").read_text()
    graph, values = gtsam.readG2o("map.g2o", False)
    assert graph.size() == values.size() - 1 + accepted.sum()

    assert run(f"{FILES} -o path.csv --filter none") == 0
    assert "warning: the map disagrees with the odometry" in capsys.readouterr().err
    assert (abs(cv2.imread("path.png")[70:, :, ::-1].astype(int) - (214, 39, 40)).max(axis=2) < 40).sum() > 300


def test_gtsam_reads_the_graph_and_finds_it_solved():
    assert run(f"{FILES} -o path.csv --g2o map.g2o") == 0
    graph, values = gtsam.readG2o("map.g2o", False)
    assert graph.size() == values.size() - 1 + 24
    graph.add(gtsam.PriorFactorPose2(0, values.atPose2(0), gtsam.noiseModel.Unit.Create(3)))
    assert graph.error(values) == pytest.approx(graph.error(gtsam.GaussNewtonOptimizer(graph, values).optimize()), 0.02)


def test_a_folder_is_mapped_and_the_scale_called_unknown(pictures, images, capsys):
    assert run("frames --fov 75 -o path.csv --no-picture") == 0
    assert len(read_path()) == len(images)
    assert "scale is unknown" in capsys.readouterr().out


def test_ctrl_c_keeps_the_map_so_far(pictures, monkeypatch):
    advance, calls = CornerTracker.advance, []

    def interrupted(tracker, image):
        calls.append(None)
        if len(calls) == 9:
            signal.raise_signal(signal.SIGINT)
        return advance(tracker, image)

    monkeypatch.setattr(CornerTracker, "advance", interrupted)
    assert run("frames --fov 75 -o path.csv --no-picture") == 130
    assert len(read_path()) == 10


@pytest.mark.parametrize("frame", FRAMES)
def test_a_heading_means_the_same_in_every_frame(frame):
    yaw_rad = 0.3 + np.arange(150) * 0.05
    enu = np.column_stack([np.cos(yaw_rad / 2), 0 * yaw_rad, 0 * yaw_rad, np.sin(yaw_rad / 2)])
    zeros = np.zeros(150, np.int32)
    write_attitude("attitude.csv", Attitude(np.arange(150.0), from_enu(enu, frame), frame, yaw_rad, yaw_rad, zeros))
    assert run(f"{FILES} --heading attitude.csv -o path.csv --no-picture") == 0
    assert read_path()[0, 3] == pytest.approx(0.3, abs=1e-3)
    assert np.allclose(
        np.unwrap(slam.read_heading("attitude.csv").yaw_rad) % (2 * np.pi), yaw_rad % (2 * np.pi), atol=1e-3
    )


def test_an_empty_optional_column_and_a_stray_infinity_are_left_out():
    rows = "".join(f"{t},{'inf' if t == 7 else 1},,0\n" for t in range(20))
    Path("odometry.csv").write_text("t_s,vx_m_s,vy_m_s,yaw_rate_rad_s\n" + rows)
    assert np.allclose(slam.read_odometry("odometry.csv").poses[-1], [19, 0, 0])


def test_a_cell_that_cannot_be_read_is_named():
    Path("poses.csv").write_text('t_s,x_m,y_m,yaw_rad\n0,"1,000.5",0,0\n1,"1,001.5",0,0\n')
    with pytest.raises(HebbfuseError, match='"x_m" holds text'):
        slam.read_odometry("poses.csv")
    Path("times.csv").write_text("t_s\n0\nNaN\n2\n")
    with pytest.raises(HebbfuseError, match="row 2 has no time"):
        slam.read_times("times.csv")


def test_odometry_may_be_poses_as_a_spreadsheet_saves_them():
    Path("poses.csv").write_text("Run 3\nT_S;X_M;Y_M;Yaw_rad\n0;0;0;3,1\n\n0,5;1,5;0;-3,1\n0,5;1,5;0;-3,1\n")
    odometry = slam.read_odometry("poses.csv")
    assert np.allclose(odometry.poses, [[0, 0, 3.1], [1.5, 0, 2 * np.pi - 3.1]])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("frames", "--fov"),
        ("frames --fov 1.4", "degrees"),
        ("--odometry odometry.csv", "both --odometry and --matches"),
        ("absent.mp4 --fov 75", "does not exist"),
        ("matches.csv --fov 75", "not a readable video"),
        (". --fov 75", "holds no pictures"),
        ("frames --fov 75 --odometry odometry.csv", "--fps or --times"),
        ("frames --fov 75 --fps 10 --start 900 --odometry odometry.csv", "times do not match"),
        ("frames --fov 75 --picture frames/0.png", "among the frames"),
        ("--odometry matches.csv --matches matches.csv", "vx_m_s"),
        (f"{FILES} --tum odometry.csv", "also an input"),
        (f"{FILES} --g2o path.csv", "same name"),
        (f"{FILES} --picture map.doc", ".png"),
        (f"{FILES} --closures closures.bag", "cannot be written as .bag"),
        (f"{FILES} --place-size 0", "positive"),
    ],
)
def test_bad_input_gets_one_clear_error(pictures, capsys, words, message):
    Path("path.csv").write_text("kept")
    assert run(f"{words} -o path.csv") == 1
    assert message in capsys.readouterr().err
    assert Path("path.csv").read_text() == "kept"


@pytest.mark.parametrize("option", ["--closures", "--tum", "--g2o"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("flight.csv", b"t,gx,gy,gz,ax,ay,az\n0,0,0,0,0,0,9.8\n"),
        ("flight.csv.gz", gzip.compress(b"t,gx,gy,gz,ax,ay,az\n")),
        ("cut.csv.gz", b"\x1f\x8b\x08"),
        ("truth.txt", b"0.000000 1.000000 2.000000 0.300000 0 0 0 1\n"),
        ("drive.avi", b"RIFF"),
    ],
    ids=["log", "zipped log", "cut log", "truth", "video"],
)
def test_a_further_output_spares_other_files(capsys, option, name, content):
    Path(name).write_bytes(content)
    assert run(f"{FILES} -o path.csv {option} {name}") == 1
    assert "would be lost" in capsys.readouterr().err
    assert Path(name).read_bytes() == content and not Path("path.csv").exists()


@pytest.mark.parametrize("words", ["--tum quad.hfm", "--g2o quad.g2o", "--closures quad", "--picture quad.png"])
def test_no_output_replaces_a_model(capsys, words):
    Model.blank().save(name := words.split()[1])
    assert run(f"{FILES} -o path.csv {words}") == 1
    assert "would be lost" in capsys.readouterr().err
    Model.load(name)


def test_a_picture_that_nobody_named_spares_a_photograph(capsys, images):
    cv2.imwrite("path.png", images[0])
    assert run(f"{FILES} -o path.csv") == 1
    assert "--no-picture" in capsys.readouterr().err
    assert cv2.imread("path.png").shape[:2] == images[0].shape
    assert run(f"{FILES} -o path.csv --picture path.png") == 0


@pytest.mark.parametrize(
    "words",
    [
        f"{FILES} -o path.csv --closures closures.csv --tum path.txt --g2o graph.txt",
        f"{FILES} -o path.csv --closures closures.csv.gz --tum path.txt.gz --g2o graph.txt.gz",
        "frames --fov 75 -o frames/path.csv --closures closures.csv",
    ],
)
def test_a_second_run_replaces_the_outputs_of_the_first(pictures, words):
    assert run(words) == run(words) == 0


@pytest.mark.parametrize(("content", "message"), [(b"P5 64 64 255 " + bytes(4096), "size changes"), (b"", "readable")])
def test_an_odd_picture_is_named(pictures, capsys, content, message):
    Path("frames/99.pgm").write_bytes(content)
    assert run("frames --fov 75 -o path.csv") == 1
    error = capsys.readouterr().err
    assert "99.pgm" in error
    assert message in error
