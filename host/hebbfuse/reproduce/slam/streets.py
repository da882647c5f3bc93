"""A simulated drive through a street grid, in place of the paper's 66 km of St Lucia, whose video is not available."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from hebbfuse.core.arrays import Floats, Indices
from hebbfuse.reproduce.slam.metrics import Truth
from hebbfuse.slam.inputs import Matches, Odometry
from hebbfuse.slam.mapping import Map

BLOCK_M = (100, 200)
CROSSINGS = (20, 12)  # about 3 by 1.8 km, like the paper's suburb
RATE_HZ = 10
SPEED_M_S = 11.0
LANE_M = 1.5  # from the middle of the street

SPEED_ERROR = 0.03  # wanders over a minute
YAW_BIAS_RAD_S = np.radians(0.03)
YAW_NOISE_RAD_S = np.radians(1.0)

QUERY_FRAMES = 5
RECALL = 0.8
MATCH_SD_M = 1.0
FALSE_SHARE = 1 / 3
LONGEST_FALSE_RUN = 3  # a look-alike may follow the wrong street for this many matches


@dataclass(frozen=True)
class Drive:
    """A simulated run. `legs` numbers each frame's stretch between crossings; `revisits` are those driven before."""

    odometry: Odometry
    matches: Matches
    truth: Truth
    legs: Indices
    revisits: Indices

    def closed_share(self, result: Map) -> float:
        """The share of revisits, in either direction, that got a true closure."""
        now_s = result.closures_s[~self.truth.wrong(*result.closures_s.T), 0]
        return float(np.isin(self.revisits, self.legs[np.searchsorted(self.truth.t_s, now_s)]).mean())


def simulate_drive(length_m: float = 66_000, seed: int = 0, crossings: tuple[int, int] = CROSSINGS) -> Drive:
    """Drive at random, with drifting odometry, and a third of the matches false."""
    random = np.random.default_rng(seed)
    corners, revisits = _wander(random, length_m, crossings)
    corner_m = np.r_[0, np.cumsum(abs(np.diff(corners)))]
    t_s = np.arange(round(length_m / SPEED_M_S * RATE_HZ)) / RATE_HZ
    distance_m = np.cumsum(1 + 0.2 * _wobble(random, len(t_s), 10))
    distance_m *= length_m / distance_m[-1]
    middle = gaussian_filter1d(np.interp(distance_m, corner_m, corners), 5, mode="nearest")
    points = middle - 1j * LANE_M * np.exp(1j * np.angle(np.gradient(middle)))
    velocity = np.gradient(points, t_s)

    speed = abs(velocity) * (1 + SPEED_ERROR * _wobble(random, len(t_s), 60))
    yaw_rate = np.gradient(np.unwrap(np.angle(velocity)), t_s) + random.normal(
        YAW_BIAS_RAD_S, YAW_NOISE_RAD_S, len(t_s)
    )
    odometry = Odometry.from_velocities(t_s, np.column_stack([speed, 0 * speed, yaw_rate]))
    truth = Truth(t_s, np.column_stack([points.real, points.imag]))
    legs = np.searchsorted(corner_m, distance_m) - 1
    return Drive(odometry, _match(random, truth), truth, legs, revisits)


def _wobble(random: np.random.Generator, count: int, over_s: float) -> Floats:
    smooth = gaussian_filter1d(random.normal(size=count), over_s * RATE_HZ, mode="wrap")
    return np.clip(smooth / np.sqrt(np.mean(smooth**2)), -3, 3)


def _wander(random: np.random.Generator, length_m: float, crossings: tuple[int, int]) -> tuple[np.ndarray, Indices]:
    """The crossings passed, never turning back, and the legs between them that had been driven before."""
    xs, ys = (np.cumsum(random.uniform(*BLOCK_M, count)) for count in crossings)
    path, driven, revisits, total_m = [(0, 0), (1, 0)], {frozenset([(0, 0), (1, 0)])}, [], xs[1] - xs[0]
    while total_m < length_m:
        i, j = path[-1]
        ways = [(i + 1, j), (i - 1, j), (i, j + 1), (i, j - 1)]
        ways = [way for way in ways if way != path[-2] and 0 <= way[0] < len(xs) and 0 <= way[1] < len(ys)]
        path.append(ways[random.integers(len(ways))])
        total_m += abs(xs[path[-1][0]] - xs[i]) + abs(ys[path[-1][1]] - ys[j])
        if frozenset(path[-2:]) in driven:
            revisits.append(len(path) - 2)
        driven.add(frozenset(path[-2:]))
    return np.array([xs[i] + 1j * ys[j] for i, j in path]), np.array(revisits)


def _match(random: np.random.Generator, truth: Truth) -> Matches:
    """True matches name any one earlier visit. False ones come alone or in short runs, and score just as well."""
    frames, old = len(truth.t_s), 20 * RATE_HZ
    queries = np.arange(2 * old, frames, QUERY_FRAMES)
    blurred = truth.xy_m[queries] + random.normal(0, MATCH_SD_M, (len(queries), 2))
    pairs = []
    for now, where, near in zip(
        queries, blurred, KDTree(truth.xy_m).query_ball_point(blurred, 4 * LANE_M), strict=True
    ):
        earlier = np.array([frame for frame in near if frame < now - old])
        if len(earlier) and random.random() < RECALL:
            visit = earlier[abs(earlier - random.choice(earlier)) < old / 2]
            pairs.append((now, visit[np.linalg.norm(truth.xy_m[visit] - where, axis=1).argmin()]))
    wanted = round(len(pairs) / (1 - FALSE_SHARE))
    while len(pairs) < wanted:
        now = random.choice(queries[:-LONGEST_FALSE_RUN])
        run = QUERY_FRAMES * np.arange(random.integers(LONGEST_FALSE_RUN) + 1)
        run = run[:, None] + (now, random.integers(now - old))
        pairs.extend(run[truth.wrong(*truth.t_s[run.T])])
    now_s, earlier_s = truth.t_s[np.array(pairs[:wanted], int).reshape(-1, 2).T]
    order = np.argsort(now_s)
    return Matches(now_s[order], earlier_s[order], random.uniform(0.5, 1, wanted))
