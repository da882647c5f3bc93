"""Cuts a run into evenly spaced places, and restates its matches as links between them.

Filters take one step a place. So neither the frame rate nor the speed changes what they decide, and a match that
repeats while the vehicle stands still votes once.
"""

from dataclasses import dataclass, replace

import numpy as np

from hebbfuse.core.arrays import Floats, Indices
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.slam import poses
from hebbfuse.slam.inputs import Matches, Odometry

MAX_PLACES = 1_000_000
SMALLEST_PLACE_M = 1.0
PLACE_S = 0.5  # a place takes at least this long to pass
SHORTEST_LOOP = 6  # places; the newest give no evidence
STRAIGHTEST_LOOP = 0.6  # distance between a loop's ends by dead reckoning, over its length
PEAK_WIDTH = 3  # places
MOST_CLAIMS = 6  # matches that one place may put to a filter

MATCH_SD = 0.3  # places
FACING_SD_RAD = 0.15  # of a match that gives no angle
TURN_SD_RAD = 0.05  # of one that does


@dataclass(frozen=True)
class Route:
    """A run's places: when each was reached, and its dead-reckoned pose."""

    t_s: Floats
    poses: Floats
    place_m: float

    @property
    def steps(self) -> Floats:
        """The step from each place to the next."""
        return poses.between(self.poses[:-1], self.poses[1:])


@dataclass(frozen=True)
class Links:
    """Matches between places.

    Attributes:
        now, earlier: (n,) the two places.
        steps: (n, 3) the pose of the place now in the axes of the earlier one, if the match is right.
        match: (n,) the row of the match.
        sd: (3,) the spread of a step.
    """

    now: Indices
    earlier: Indices
    steps: Floats
    match: Indices
    sd: Floats

    def __getitem__(self, rows: np.ndarray) -> "Links":
        return Links(self.now[rows], self.earlier[rows], self.steps[rows], self.match[rows], self.sd)

    def starts(self, places: int) -> Indices:
        """For links in order of `now`: those of place k are the rows from starts[k] to starts[k + 1]."""
        return np.searchsorted(self.now, np.arange(places + 1))


def place_size_m(odometry: Odometry, matches: Matches) -> float:
    """How far apart the matcher's places lie."""
    distance = poses.travelled(odometry.poses)
    gaps = np.diff(np.interp(np.unique(matches.now_s), odometry.t_s, distance))
    gaps = gaps[gaps > 0]
    marks = np.linspace(0, distance[-1], 1000)
    passing = np.interp(np.interp(marks, distance, odometry.t_s) + PLACE_S, odometry.t_s, distance) - marks
    usual = np.median(gaps) if len(gaps) > SHORTEST_LOOP else 0
    return float(max(SMALLEST_PLACE_M, np.median(passing), usual))


def lay_route(odometry: Odometry, place_m: float) -> Route:
    """Put a place at each end of the run, and one after every `place_m` of travel."""
    distance = poses.travelled(odometry.poses)
    if distance[-1] > MAX_PLACES * place_m:
        raise HebbfuseError(
            f"{distance[-1]:.3g} m in places of {place_m:.3g} m is over the limit of {MAX_PLACES:,} places; "
            "check the odometry's units, or raise --place-size"
        )
    inner_s = np.interp(np.arange(place_m, distance[-1], place_m), distance, odometry.t_s)
    t_s = np.unique(np.r_[odometry.t_s[0], inner_s, odometry.t_s[-1]])
    return Route(t_s, odometry.at(t_s), place_m)


def link(route: Route, odometry: Odometry, matches: Matches, rows: Indices, about_rad: float = 0.0) -> Links:
    """Carry both ends of the matches in `rows` to their nearest places, adding `about_rad` to their turns."""
    now_s, earlier_s = matches.now_s[rows], matches.earlier_s[rows]
    now, earlier = np.rint(_places_by(route, np.array([now_s, earlier_s]))).astype(np.int64)
    steps = poses.between(route.poses[earlier], odometry.at(earlier_s))
    steps[:, 2] += about_rad + (0 if matches.turn_rad is None else matches.turn_rad[rows])
    steps = poses.compose(steps, poses.between(odometry.at(now_s), route.poses[now]))
    yaw_sd = FACING_SD_RAD if matches.turn_rad is None else TURN_SD_RAD
    return Links(now, earlier, steps, rows, np.array([MATCH_SD * route.place_m, MATCH_SD * route.place_m, yaw_sd]))


def every_link(route: Route, odometry: Odometry, matches: Matches) -> Links:
    """All the matches, but for those within one place."""
    links = link(route, odometry, matches, np.arange(len(matches.now_s)))
    return links[links.now > links.earlier]


def claims(route: Route, odometry: Odometry, matches: Matches) -> Links:
    """The evidence for a filter, in order of place: each peak of similarity, in every way that it may face."""
    links = every_link(route, odometry, matches)
    length = links.now - links.earlier
    points = poses.position(route.poses)
    gap = abs(points[links.now] - points[links.earlier]) / route.place_m
    links = links[(length >= SHORTEST_LOOP) & (gap < STRAIGHTEST_LOOP * length)]
    links = links[np.argsort(-matches.similarity[links.match], kind="stable")]
    along = _places_by(route, matches.earlier_s[links.match])
    links = links[_peaks(links, matches.similarity[links.match], along, len(points))]
    links = links[np.argsort(links.now, kind="stable")]
    links = links[np.arange(len(links.now)) - np.searchsorted(links.now, links.now) < MOST_CLAIMS]
    if matches.turn_rad is not None:
        return links
    opposite = link(route, odometry, matches, links.match, np.pi)
    both = np.stack([links.steps, opposite.steps], axis=1).reshape(-1, 3)
    return replace(links[np.arange(len(both)) // 2], steps=both)


def _places_by(route: Route, t_s: Floats) -> Floats:
    """The travel up to each time, in places."""
    return np.interp(t_s, route.t_s, np.arange(len(route.t_s)))


def _peaks(links: Links, similarity: Floats, along: Floats, places: int) -> Indices:
    """Of links in falling order of similarity, those that beat their neighbours at both ends.

    A view resembles several places around its own. Those echoes would consent with each other as well as the truth.
    `along` is each link's earlier place before rounding.
    """
    stride = places + PEAK_WIDTH
    cells, best = np.unique(links.now * stride + links.earlier, return_index=True)
    peak = np.ones(len(cells), bool)
    for offset in np.outer([1, -1, stride, -stride], np.arange(1, PEAK_WIDTH + 1)).flat:
        other = np.searchsorted(cells, cells + offset) % max(len(cells), 1)
        beaten = (cells[other] == cells + offset) & (similarity[best[other]] > similarity[best])
        if abs(offset) == stride:  # the next match along the road may have been rounded to the same earlier place
            beaten &= abs(along[best[other]] - along[best]) < 0.5
        peak &= ~beaten
    return np.sort(best[peak])
