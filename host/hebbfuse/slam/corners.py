"""Follows corners from key frame to key frame, and measures the motion between them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.slam import egomotion, scanline
from hebbfuse.slam.scanline import Image

CORNERS = 150
FEWEST_CORNERS = 12
CORNER_GAP_PX = 10
NOISE_PX = 0.3
KEY_FLOW_PX = 4.0  # less flow than this says little about the direction of travel, so the key frame is kept
WINDOW_PX = (8, 8)
STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)
GOOD_SHARE = 0.5  # of the corners must agree with a motion, or another guess is tried
LOST_SHARE = 0.15
SWERVE_COST = 0.2  # a turn and a sidestep look alike, so a new direction must fit better by this much
POOR_MISFIT = 0.3
NO_GROUND = np.zeros((2, egomotion.GROUND_PATCHES))
FORWARD = np.array([0.0, 0.0, 1.0])
ASIDE = [np.array([np.sin(angle), 0, np.cos(angle)]) for angle in np.radians([-30, 30, 90])]


@dataclass(frozen=True)
class CameraStep:
    """The step from one key frame to the next, as `egomotion` defines it. What could not be measured is NaN."""

    rotation: Floats
    direction: Floats
    parallax: float  # the step's length over the scene's median depth
    growth: float  # log of the step's length over the previous step's
    growth_sd: float
    ground: Floats  # zeros, until `with_ground` measures it

    def with_ground(self, before: Image, after: Image, focal_px: float) -> "CameraStep":
        """Measure the step against the ground. Tracking does not wait for this, so another thread can do it."""
        if np.isnan(self.parallax):
            return self
        ground = egomotion.measure_ground(before, after, focal_px, self.rotation, self.direction, self.parallax)
        return replace(self, ground=ground)


class _Fit(NamedTuple):
    """A motion, with the corners that agree with it: their rows, new pixels and triangulation."""

    rotation: Floats
    direction: Floats
    rows: np.ndarray
    seen: Floats
    before: Floats
    after: Floats
    lever: Floats


class CornerTracker:
    """Takes every frame in turn. Scanlines give a first guess of the turn, and tracked corners refine it."""

    def __init__(self, image: Image, focal_px: float) -> None:
        self._focal_px = focal_px
        self._noise = NOISE_PX / focal_px
        self._centre = (np.array(image.shape[::-1]) - 1) / 2
        self._rotation, self._direction, self._parallax = np.eye(3), FORWARD, 0.0
        self._usual = np.zeros(3)  # a running mean of the direction
        self._seen: Floats | None = None  # the corners in the last frame, unless that was the key frame
        self._set_key(image, np.empty((0, 2), np.float32), np.empty(0))

    def advance(self, image: Image) -> CameraStep | None:
        """Return the motion since the key frame and make `image` the key frame, or None if it moved too little."""
        turn_rad = scanline.turn_rad(self._image, image, self._focal_px)
        cos, sin = np.cos(turn_rad), np.sin(turn_rad)
        turn = np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])
        fits = []
        guesses = (np.eye(3) if np.isnan(turn_rad) else turn, self._rotation)
        for guess in guesses if len(self._points) >= FEWEST_CORNERS else ():
            seen, rows = self._follow(image, self._predict(guess) if self._seen is None else self._seen)
            self._seen = None
            flow_px = np.hypot(*(seen - self._points)[rows].T)
            if len(rows) > GOOD_SHARE * len(self._points) and _median(flow_px) < KEY_FLOW_PX:
                self._seen = seen
                return None
            rows = rows[flow_px > NOISE_PX]  # a bonnet or a caption would otherwise gather corners
            if len(rows) < FEWEST_CORNERS:
                continue
            fits.append(self._fit(guess, seen[rows], rows))
            if len(fits[-1].rows) > GOOD_SHARE * len(self._points):
                break
        best = max(fits, key=lambda fit: len(fit.rows), default=None)
        if best and len(best.rows) >= max(FEWEST_CORNERS, LOST_SHARE * len(self._points)):
            return self._accept(image, best)
        self._set_key(image, self._points[:0], self._nearness[:0])
        return CameraStep(turn, self._direction, np.nan, np.nan, np.nan, NO_GROUND)

    def _rays(self, points: Floats) -> Floats:
        return (points - self._centre) / self._focal_px

    def _predict(self, turn: Floats) -> Floats:
        """Where the key frame's corners will be if the camera makes this turn and repeats its last step."""
        nearness = np.minimum(np.where(self._nearness > 0, self._nearness, self._parallax), 0.4)
        rays = self._rays(self._points) @ turn[:2] + turn[2] - nearness[:, None] * (self._direction @ turn)
        return rays[:, :2] / np.maximum(rays[:, 2:], 0.1) * self._focal_px + self._centre

    def _follow(self, image: Image, guess: Floats) -> tuple[Floats, np.ndarray]:
        """The corners' pixels in `image`, and the rows of those that were found."""
        seen, found, _ = cv2.calcOpticalFlowPyrLK(
            self._image,
            image,
            self._points,
            guess.astype(np.float32),
            winSize=WINDOW_PX,
            criteria=STOP,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        return np.asarray(seen), np.flatnonzero(found[:, 0] & (abs(seen - self._centre) < self._centre).all(axis=1))

    def _fit(self, turn: Floats, seen: Floats, rows: np.ndarray) -> _Fit:
        earlier, later = self._rays(self._points[rows]), self._rays(seen)
        starts = [(self._rotation.copy(), self._direction.copy()), (turn.copy(), FORWARD.copy())]
        costs = [egomotion.fit_motion(earlier, later, *start, self._noise) for start in starts]
        if min(costs) > POOR_MISFIT or abs(self._usual[2]) < 0.7:  # the fit has many local minima
            starts += [(turn.copy(), direction.copy()) for direction in ASIDE]
            costs += [egomotion.fit_motion(earlier, later, *start, self._noise) for start in starts[2:]]
        costs = [cost - SWERVE_COST * abs(start[1] @ self._usual) for cost, start in zip(costs, starts, strict=True)]
        rotation, direction = starts[costs.index(min(costs))]
        before, after, lever, miss = egomotion.triangulate(earlier, later, rotation, direction)
        sign = -1 if _median(before) < 0 else 1  # the scene lies in front of the camera
        keep = (miss < 3 * self._noise) & (sign * before * lever > -3 * self._noise)
        return _Fit(
            rotation, sign * direction, rows[keep], seen[keep], sign * before[keep], sign * after[keep], lever[keep]
        )

    def _accept(self, image: Image, fit: _Fit) -> CameraStep:
        self._rotation, self._direction = fit.rotation, fit.direction
        self._usual += 0.1 * (fit.direction - self._usual)
        self._parallax = max(_median(fit.before), self._noise)

        # A corner's depth is the same whether the last step or this one measures it, which compares their lengths.
        known = self._nearness[fit.rows]
        clear = np.minimum(fit.before, known) * fit.lever > 5 * self._noise
        ratios = np.log(fit.before[clear] / known[clear])
        growth = growth_sd = np.nan
        if len(ratios) >= FEWEST_CORNERS / 2:
            growth = _median(ratios)
            growth_sd = 2 * _median(abs(ratios - growth)) / np.sqrt(len(ratios))

        self._set_key(image, fit.seen, fit.after)
        return CameraStep(fit.rotation, fit.direction, self._parallax, growth, growth_sd, NO_GROUND)

    def _set_key(self, image: Image, points: Floats, nearness: Floats) -> None:
        """Keep the corners that have not run together, and find new ones in the gaps once there are too few."""
        _, apart = np.unique(points // CORNER_GAP_PX @ (1, image.shape[1]), return_index=True)
        points, nearness = points[apart], nearness[apart]
        if len(points) < 0.75 * CORNERS:
            small = cv2.pyrDown(image)
            free = np.ones_like(small)
            free[tuple((points[:, ::-1] / 2).astype(int).T)] = 0
            free = cv2.erode(free, np.ones((CORNER_GAP_PX - 1,) * 2, np.uint8))
            fresh = cv2.goodFeaturesToTrack(small, CORNERS - len(points), 0.003, CORNER_GAP_PX / 2 + 1, mask=free)
            if fresh is not None:
                points = np.concatenate([points, 2 * fresh[:, 0]])
                nearness = np.concatenate([nearness, np.zeros(len(fresh))])
        self._image, self._points, self._nearness = image, points, nearness
        self._seen = None


def _median(values: Floats) -> float:
    """The upper median, at a fraction of the cost of numpy's on so few values."""
    return float(np.sort(values)[len(values) // 2])
