"""From odometry and place matches to a map."""

from dataclasses import dataclass

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.slam import causal, posecells, poses
from hebbfuse.slam.graph import Graph, relax
from hebbfuse.slam.inputs import Heading, Matches, Odometry, check_cover
from hebbfuse.slam.route import Route, claims, every_link, lay_route, place_size_m

FILTERS = {"cuf": causal.choose, "posecells": posecells.choose, "none": None}


@dataclass(frozen=True)
class Map:
    """A path with its loops closed.

    Attributes:
        t_s: (n,) the time of each frame, or of each row of odometry when there is no camera.
        poses: (n, 3) x and y in metres, and yaw in radians within ±π.
        closures_s: (m, 2) the later and the earlier time of each match that closed a loop.
        odometry: the dead reckoning at the same times. Its `metric` says whether the map's scale is known.
        matches: all that were offered.
        graph: the pose graph, with one pose a place.
        place_m: the distance between places.
    """

    t_s: Floats
    poses: Floats
    closures_s: Floats
    odometry: Odometry
    matches: Matches
    graph: Graph
    place_m: float


def check_settings(filter: str, place_m: float | None) -> None:
    """Refuse settings that `build_map` cannot use."""
    if filter not in FILTERS:
        raise HebbfuseError(f"there is no filter {filter!r}; choose from {', '.join(FILTERS)}")
    if place_m is not None and not 0 < place_m < np.inf:
        raise HebbfuseError("the place size must be a positive number of metres")


def build_map(
    odometry: Odometry,
    matches: Matches,
    *,
    heading: Heading | None = None,
    filter: str = "cuf",
    place_m: float | None = None,
) -> Map:
    """Let a filter choose the matches that close loops, and bend the odometry to fit them.

    Args:
        heading: replaces the odometry's yaw.
        filter: "cuf", "posecells", or "none" to accept every match.
        place_m: the travel between filter steps; a right match is good to about a third of it. By default, the usual
            travel between matches. Larger places forgive rougher matches, and need a longer overlap to close a loop.
    """
    check_settings(filter, place_m)
    check_cover("the odometry", odometry.t_s, "the matches", np.r_[matches.now_s, matches.earlier_s])
    if heading:
        odometry = odometry.steered(heading)
    route = lay_route(odometry, place_m or place_size_m(odometry, matches))
    if choose := FILTERS[filter]:
        links = claims(route, odometry, matches)
        closures = links[choose(route, links)]
    else:
        closures = every_link(route, odometry, matches)
    graph = relax(route, closures, steered=heading is not None)
    closures_s = np.column_stack([matches.now_s, matches.earlier_s])[np.unique(closures.match)]
    return Map(odometry.t_s, _bend(odometry, route, graph), closures_s, odometry, matches, graph, route.place_m)


def _bend(odometry: Odometry, route: Route, graph: Graph) -> Floats:
    """Carry each pose along with the places before and after it."""
    distance = poses.travelled(odometry.poses)
    marks = np.interp(route.t_s, odometry.t_s, distance)
    before = np.searchsorted(route.t_s[1:-1], odometry.t_s)
    share = (distance - marks[before]) / np.maximum(np.diff(marks)[before], 1e-9)
    first, second = (
        poses.compose(graph.poses[place], poses.between(route.poses[place], odometry.poses))
        for place in (before, before + 1)
    )
    bent = first + share[:, None] * (second - first)
    bent[:, 2] = poses.wrap(bent[:, 2])
    return bent
