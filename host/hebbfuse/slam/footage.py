"""From frames to odometry and matches. Frames pass through once; a motion and a template stay for each key frame."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.slam import poses, templates, visual_odometry
from hebbfuse.slam.corners import CameraStep, CornerTracker
from hebbfuse.slam.inputs import Matches, Odometry, check_times
from hebbfuse.slam.route import SMALLEST_PLACE_M
from hebbfuse.slam.scanline import Frame, Image

FOV_RANGE_DEG = (10, 160)
PLACE_DEPTHS = 0.2  # a view changes once the camera has covered this share of the scene's depth
MOST_LOST = 0.5  # share of key frames
KEYS_A_BATCH = 16


@dataclass(frozen=True)
class Footage:
    """What stays of a video: each frame's time, the key frames' times and templates, and the motions between them."""

    fov_rad: float
    t_s: Floats
    key_s: Floats
    templates: list[Image]
    motions: list[CameraStep]

    def odometry(self) -> Odometry:
        """The camera's dead reckoning, at every frame."""
        lost = sum(np.isnan(motion.parallax) for motion in self.motions)
        if lost > MOST_LOST * len(self.motions):
            raise HebbfuseError(
                f"the camera could not be tracked in {lost} of {len(self.motions)} steps; "
                "the frames must be in order, overlap well and show some texture"
            )
        path = visual_odometry.reckon(self.motions, np.diff(self.key_s)) if self.motions else np.zeros((1, 3))
        return Odometry(self.t_s, poses.interpolate(self.t_s, self.key_s, path), metric=False)

    def place_m(self, odometry: Odometry) -> float:
        """How far the camera goes before its view changes."""
        lengths_m = np.diff(poses.travelled(odometry.at(self.key_s)))
        depths_m = lengths_m / [motion.parallax for motion in self.motions]
        depths_m = depths_m[depths_m > 0]
        return PLACE_DEPTHS * float(np.median(depths_m)) if len(depths_m) else SMALLEST_PLACE_M

    def matches(self, odometry: Odometry, place_m: float) -> Matches:
        """The places that the templates recognise."""
        places = poses.travelled(odometry.at(self.key_s)) / place_m
        return templates.recognise(self.templates, self.key_s, places, self.fov_rad)


class _Key(NamedTuple):
    """A key frame, with the one before it and the motion from there. The first has no motion."""

    t_s: float
    before: Image
    image: Image
    motion: CameraStep | None


def watch(frames: Iterable[Frame], fov_deg: float) -> Footage:
    """Track the camera through pairs of a time and a grey picture."""
    if not FOV_RANGE_DEG[0] <= fov_deg <= FOV_RANGE_DEG[1]:
        raise HebbfuseError(
            f"the horizontal field of view must be from {FOV_RANGE_DEG[0]} to {FOV_RANGE_DEG[1]} degrees"
        )
    fov_rad, times = np.radians(fov_deg), []

    def focal_px(image: Image) -> float:
        return image.shape[1] / 2 / np.tan(fov_rad / 2)

    def track() -> Iterator[_Key]:
        tracker, key = None, None
        for t_s, image in frames:
            times.append(t_s)
            if tracker is None or key is None:
                tracker, key = CornerTracker(image, focal_px(image)), _Key(t_s, image, image, None)
                yield key
            elif motion := tracker.advance(image):
                key = _Key(t_s, key.image, image, motion)
                yield key

    def digest(keys: list[_Key]) -> None:
        for t_s, before, image, motion in keys:
            key_times.append(t_s)
            views.append(templates.template(image))
            if motion:
                motions.append(motion.with_ground(before, image, focal_px(image)))

    key_times: list[float] = []
    views: list[Image] = []
    motions: list[CameraStep] = []
    with ThreadPoolExecutor(1) as worker:  # it digests one batch while the next is tracked
        keys, busy = track(), worker.submit(digest, [])
        while batch := list(islice(keys, KEYS_A_BATCH)):
            busy.result()
            busy = worker.submit(digest, batch)
        busy.result()
    check_times("the video", np.array(times))
    return Footage(fov_rad, np.array(times), np.array(key_times), views, motions)
