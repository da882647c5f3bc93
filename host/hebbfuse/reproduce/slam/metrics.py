"""A map against the truth. Nothing that builds a map uses this."""

from dataclasses import dataclass

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.slam import poses
from hebbfuse.slam.mapping import Map


@dataclass(frozen=True)
class Truth:
    """True positions (n, 2) in metres. A closure is false when they put its ends over `apart_m` apart."""

    t_s: Floats
    xy_m: Floats
    apart_m: float = 10.0

    def at(self, t_s: Floats) -> np.ndarray:
        """Positions as x + iy."""
        return np.interp(t_s, self.t_s, poses.position(self.xy_m))

    def wrong(self, now_s: Floats, earlier_s: Floats) -> np.ndarray:
        """Which matches are false."""
        return abs(self.at(now_s) - self.at(earlier_s)) > self.apart_m


@dataclass(frozen=True)
class Score:
    """RMS position errors after alignment, and counts of closures."""

    odometry_m: float
    map_m: float
    true_closures: int
    false_closures: int

    def __str__(self) -> str:
        return (
            f"error {self.map_m:.2f} m (odometry {self.odometry_m:.2f} m), "
            f"{self.true_closures} true and {self.false_closures} false closures"
        )


def position_error_m(path: np.ndarray, truth: np.ndarray, fit_scale: bool) -> float:
    """RMS distance between complex positions after the best turn and shift, and if asked the best scale."""
    path, truth = path - path.mean(), truth - truth.mean()
    product = np.vdot(path, truth)
    gain = product / np.vdot(path, path) if fit_scale else np.exp(1j * np.angle(product))
    return float(np.sqrt(np.mean(abs(gain * path - truth) ** 2)))


def score(result: Map, truth: Truth) -> Score:
    """Score the whole path. Scale is fitted only where it is unknown."""
    odometry_m, map_m = (
        position_error_m(poses.position(path), truth.at(result.t_s), not result.odometry.metric)
        for path in (result.odometry.poses, result.poses)
    )
    wrong = truth.wrong(*result.closures_s.T)
    return Score(odometry_m, map_m, int((~wrong).sum()), int(wrong.sum()))
