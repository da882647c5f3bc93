"""From odometry and place matches to a map."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.slam import causal, cycles, posecells, poses
from hebbfuse.slam.graph import Graph, fitting, relax, strained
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
        rejected_s: (k, 2) as `closures_s`, for those that the filter chose and the odometry or the others rule out.
        strained_s: (j, 2) the first and last time of each stretch in which the map disagrees with the odometry.
    """

    t_s: Floats
    poses: Floats
    closures_s: Floats
    odometry: Odometry
    matches: Matches
    graph: Graph
    place_m: float
    rejected_s: Floats
    strained_s: Floats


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
    report: Callable[[str], None] = warnings.warn,
) -> Map:
    """Let a filter choose the matches that close loops, reject those that cannot be, and bend the odometry to fit.

    Args:
        heading: replaces the odometry's yaw.
        filter: "cuf", "posecells", or "none" to accept every match.
        place_m: the travel between filter steps; a right match is good to about a third of it. By default, the usual
            travel between matches. Larger places forgive rougher matches, and need a longer overlap to close a loop.
        report: is told of each reason to doubt the map.
    """
    check_settings(filter, place_m)
    check_cover("the odometry", odometry.t_s, "the matches", np.r_[matches.now_s, matches.earlier_s])
    if heading:
        odometry = odometry.steered(heading)
    route = lay_route(odometry, place_m or place_size_m(odometry, matches))
    if choose := FILTERS[filter]:
        links = claims(route, odometry, matches)
        chosen = links[choose(route, links)]
        closures = chosen[cycles.consistent(route, chosen)]
    else:
        closures = chosen = every_link(route, odometry, matches)
    graph = relax(route, closures, steered=heading is not None)
    if choose and not (fits := fitting(graph)).all():
        # True closures beside a false one are strained too, so all are judged again on a map without them.
        freed = relax(route, closures[fits], steered=heading is not None)
        closures = closures[fitting(replace(graph, poses=freed.poses))]
        graph = relax(route, closures, steered=heading is not None)
    times_s = np.column_stack([matches.now_s, matches.earlier_s])
    result = Map(
        t_s=odometry.t_s,
        poses=_bend(odometry, route, graph),
        closures_s=times_s[np.unique(closures.match)],
        odometry=odometry,
        matches=matches,
        graph=graph,
        place_m=route.place_m,
        rejected_s=times_s[np.setdiff1d(chosen.match, closures.match)],
        strained_s=strained(route, graph),
    )
    for doubt in _doubts(result):
        report(doubt)
    return result


def _doubts(result: Map) -> Iterator[str]:
    if count := len(result.strained_s):
        first_s, last_s = result.strained_s[0]
        yield (
            f"the map disagrees with the odometry in {count} section(s), first from {first_s:.1f} to {last_s:.1f} s. "
            "A false closure has bent it, or the odometry slipped; look at the picture before you trust the map"
        )
    if len(result.rejected_s) > len(result.closures_s):
        yield (
            "the odometry rules out most of the closures. Either the places look alike, or the odometry is wrong; "
            "check its units and the sign of its yaw, or the camera's field of view"
        )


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
