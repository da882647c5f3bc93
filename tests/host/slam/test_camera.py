"""The front end, on rendered and real video."""

import threading

import av
import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hebbfuse import slam
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.reproduce.slam import experiments
from hebbfuse.reproduce.slam.metrics import Truth, score
from hebbfuse.reproduce.slam.rendering import Scene
from hebbfuse.slam import egomotion, poses, scanline, templates
from hebbfuse.slam.footage import watch
from hebbfuse.slam.visual_odometry import CAMERA_HEIGHT_M

SCENE = Scene(size_px=(192, 108))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "scene.mp4"
    SCENE.write(path)
    return slam.open_video(path)


def map_frames(t_s, images, fov_deg):
    footage = watch(zip(t_s, images, strict=True), fov_deg)
    odometry = footage.odometry()
    place_m = footage.place_m(odometry)
    return slam.build_map(odometry, footage.matches(odometry, place_m), place_m=place_m)


def test_a_motion_is_found_among_outliers():
    random = np.random.default_rng(0)
    rotation, direction = Rotation.from_rotvec([0.01, -0.04, 0.005]).as_matrix(), np.array([0.28, 0, 0.96])
    later = random.uniform((-10, -4, 8), (10, 2, 30), (100, 3))
    earlier = later @ rotation.T + direction
    rays = [points[:, :2] / points[:, 2:] for points in (earlier, later)]
    rays[1][:20] += random.normal(0, 0.05, (20, 2))
    found = Rotation.from_rotvec([0, -0.035, 0]).as_matrix(), np.array([0.5, 0, 0.87])
    egomotion.fit_motion(*rays, *found, 1e-3)
    assert np.allclose(found[0], rotation, atol=1e-3)
    assert np.allclose(found[1], direction, atol=0.01)
    nearness = egomotion.triangulate(*rays, rotation, direction)[:2, 20:]
    assert np.allclose(1 / nearness, [earlier[20:, 2], later[20:, 2]], rtol=1e-3)


def test_scanlines_slide_right_in_a_left_turn():
    image = next(SCENE.frames())
    assert scanline.turn_rad(image, np.roll(image, 10, axis=1), 200) == pytest.approx(np.arctan(10 / 200))


def test_a_camera_alone_closes_the_loop(video):
    result = slam.map_video(video, SCENE.fov_deg)
    scored = score(result, SCENE.truth())
    assert scored.true_closures >= 8
    assert scored.false_closures == 0
    assert scored.map_m < 0.6
    assert not result.odometry.metric
    heights = poses.travelled(SCENE.path()[1])[-1] / SCENE.height_m
    assert poses.travelled(result.poses)[-1] / CAMERA_HEIGHT_M == pytest.approx(heights, rel=0.15)
    assert np.unwrap(result.poses[:, 2])[-1] == pytest.approx(SCENE.path()[1][-1, 2], abs=0.15)


def test_a_run_too_long_to_search_whole_still_closes_its_loop(video, monkeypatch):
    monkeypatch.setattr(templates, "MOST_SEARCHED", 30)
    scored = score(slam.map_video(video, SCENE.fov_deg), SCENE.truth())
    assert scored.true_closures >= 8
    assert scored.false_closures == 0


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_video_that_is_cut_short_is_read_up_to_the_cut_and_reported(video, tmp_path, name):
    path, remarks = tmp_path / name, []
    options = {"movflags": "faststart"} if name.endswith("mp4") else {}
    with av.open(path, "w", options=options) as copy:
        stream = copy.add_stream("mpeg4", 10, width=192, height=108)
        for _, image in list(video.frames())[:80]:
            copy.mux(stream.encode(av.VideoFrame.from_ndarray(image, "gray")))
        copy.mux(stream.encode())
    assert [t_s for t_s, _ in slam.open_video(path, report=remarks.append).frames()] == pytest.approx(
        np.arange(80) / 10
    )
    assert not remarks
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.warns(UserWarning, match="cut short"):
        assert 5 < len(list(slam.open_video(path).frames())) < 60


def test_wheels_give_the_scale_and_the_camera_the_closures(video):
    t_s, path = SCENE.path()
    steps = poses.between(path[:-1], path[1:]) * (1, 1, 1.03)
    result = slam.map_video(video, SCENE.fov_deg, odometry=slam.Odometry(t_s, poses.integrate(steps)))
    scored = score(result, SCENE.truth())
    assert result.odometry.metric
    assert scored.map_m < scored.odometry_m / 2


def test_stopping_keeps_the_frames_so_far(video):
    stop, seen = threading.Event(), []

    def progress():
        seen.append(None)
        if len(seen) == 40:
            stop.set()

    result = slam.map_video(video, SCENE.fov_deg, progress=progress, stop=stop)
    assert len(result.t_s) == 40
    assert poses.travelled(result.poses)[-1] > 10


def test_a_still_camera_stays_put():
    assert not map_frames(np.arange(20.0), [next(SCENE.frames())] * 20, 75).poses.any()


def test_a_few_blank_frames_are_bridged(video):
    t_s, images = zip(*video.frames(), strict=True)
    images = [image * (not 4 <= index % 100 < 7) for index, image in enumerate(images)]
    assert score(map_frames(t_s, images, SCENE.fov_deg), SCENE.truth()).map_m < 1.5


def test_frames_with_nothing_to_track_are_refused():
    with pytest.raises(HebbfuseError, match="could not be tracked"):
        map_frames(np.arange(9.0), np.zeros((9, 100, 100), np.uint8), 75)


def test_pictures_come_in_the_order_of_their_numbers_and_shrink(tmp_path):
    for number in (10, 2, 1):
        cv2.imwrite(tmp_path / f"Frame{number}.PNG", np.full((480, 640, 3), number, np.uint8))
    frames = list(slam.open_video(tmp_path, fps=2, start_s=5).frames())
    assert [(t_s, image[0, 0]) for t_s, image in frames] == [(5, 1), (5.5, 2), (6, 10)]
    assert frames[0][1].shape == (312, 416)


def test_a_videos_name_and_title_are_only_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with av.open(tmp_path / "plain.mkv", "w") as container:
        container.metadata["title"] = "cafe"
        stream = container.add_stream("mpeg4", rate=10, width=64, height=64)
        for _ in range(3):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((64, 64), np.uint8), "gray")))
        container.mux(stream.encode())
    data = (tmp_path / "plain.mkv").read_bytes()
    assert b"cafe" in data
    (tmp_path / "take:1 %d.mkv").write_bytes(data.replace(b"cafe", "café".encode("latin-1")))
    assert len(list(slam.open_video("take:1 %d.mkv").frames())) == 3


def test_a_video_that_changes_size_is_refused(tmp_path):
    with (tmp_path / "joined.m4v").open("wb") as file:
        for side in (64, 96):
            with av.open(file, "w", format="m4v") as container:
                stream = container.add_stream("mpeg4", 10, width=side, height=side)
                for _ in range(3):
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((side, side), np.uint8), "gray")))
                container.mux(stream.encode())
    with pytest.raises(HebbfuseError, match="changes from 64×64 to 96×96"):
        list(slam.open_video(tmp_path / "joined.m4v").frames())


@pytest.mark.parametrize("count", [5, 1000])
def test_there_must_be_one_time_a_frame(video, count):
    with pytest.raises(HebbfuseError, match="one time a frame"):
        list(slam.open_video(video.path, times_s=np.arange(count, dtype=float)).frames())


@pytest.mark.full
@pytest.mark.parametrize(
    "camera", [{"fps": 30}, {"pitch_deg": 15}, {"pan_deg": 90}, {"pan_deg": 180}, {"fov_deg": 120}], ids=str
)
def test_other_cameras(camera):
    scene = Scene(**camera)
    scored = score(map_frames(scene.path()[0], scene.frames(), scene.fov_deg), scene.truth())
    assert scored.true_closures >= 8
    assert scored.false_closures == 0
    assert scored.map_m < 0.7


@pytest.mark.full
@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1), slice(None, None, 2)], ids=str)
def test_kitti_as_it_is_backwards_and_at_half_rate(shared, rows):
    folder = shared / "data/slam/kitti00"
    images = [image for _, image in slam.open_video(folder / "frames.mp4").frames()][rows]
    xy_m = np.loadtxt(folder / "truth.csv", delimiter=",", skiprows=1)[rows, 2:4]
    t_s = np.arange(len(images)) / 10
    scored = score(map_frames(t_s, images, experiments.KITTI_FOV_DEG), Truth(t_s, xy_m))
    assert scored.true_closures >= 5
    assert scored.false_closures == 0
    assert scored.map_m < 4


@pytest.mark.full
def test_reproduce_needs_no_data(tmp_path):
    lines = experiments.reproduce(tmp_path, None)
    assert lines[0].startswith("rendered scene, filter cuf")
    assert lines[0].endswith(" 0 false closures")
    assert all(cv2.imread(tmp_path / name).std() > 5 for name in ("slam_map.png", "slam_timing.png"))
