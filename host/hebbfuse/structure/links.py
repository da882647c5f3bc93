"""Which channels are directly related: section 2.2 of Axenie et al. (2016)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from hebbfuse.errors import HebbfuseError
from hebbfuse.structure.chance import Coincidence, Scale, coincidence, innovations
from hebbfuse.structure.information import shared_information
from hebbfuse.structure.reduction import Remainders, unexplained
from hebbfuse.structure.signals import MIN_SAMPLES, Signal

MAX_CHANNELS = 64
USUAL_MAX_LAG = 200
FALSE_ALARM = 0.01  # bounds the chance that unrelated channels give any link at all
LEAST_REDUCTION = 0.01  # T of equation 12, in nats: a direct link explains 2 % of what the others leave
IDLE_CHANCE = 1e-4
MAX_GIVEN = 4
MAX_NEIGHBOURS = 8


@dataclass(frozen=True)
class Link:
    """Channel b follows channel a by `lag` samples: a(t) goes with b(t + lag).

    Attributes:
        distance: the EMC distance of equation 11 at that lag, from 1 (unrelated) towards 0.
    """

    a: str
    b: str
    lag: int
    distance: float

    @property
    def strength(self) -> float:
        """From 0 to 1; for a straight line under Gaussian noise, about the size of the correlation coefficient."""
        return math.sqrt(1 - self.distance**2)


def find_links(
    channels: Mapping[str, ArrayLike], max_lag: int | None = None, periods: Mapping[str, float] | None = None
) -> list[Link]:
    """The direct links among channels sampled together at an even rate, strongest first, with no negative lag.

    Args:
        channels: (n,) values by name; NaN where missing. Constant channels take no part.
        max_lag: in samples; by default a tenth of n, up to 200.
        periods: 2π or 360 for each circular channel.
    """
    signals, reach = _prepare(channels, max_lag, periods or {})
    fresh = {name: innovations(signal, reach) for name, signal in signals.items()}
    pairs = list(combinations(signals, 2))
    gains: dict[Link, float] = {}
    for a, b in pairs:
        match = coincidence(fresh[a], fresh[b], -reach, reach)
        if match.chance < FALSE_ALARM / len(pairs):
            lag, forward, backward = _settle_lag(signals[a], signals[b], match, -reach, reach)
            distance = _distance(signals[a], signals[b], lag)
            turned = lag < 0 or (lag == 0 and backward > forward)
            gains[Link(b, a, -lag, distance) if turned else Link(a, b, lag, distance)] = max(forward, backward)
    links = _direct(sorted(gains, key=gains.__getitem__), signals)
    if masked := _masked(links, [link for link in gains if link not in links], signals, fresh, reach):
        links = _direct(links + masked, signals)
    return sorted(links, key=lambda link: link.distance)


def find_driver(
    target: ArrayLike,
    candidates: Mapping[str, ArrayLike],
    max_lag: int | None = None,
    *,
    min_lag: int = 0,
    false_alarm: float = 0.05,
) -> Link | None:
    """The candidate that tells most about the target, as `a` of a link; None if chance explains them all.

    The target may follow its driver by min_lag to max_lag samples. `false_alarm` bounds the chance that unrelated
    candidates give a driver; it is generous because a caller will check what it then learns. Otherwise the arguments
    are as for `find_links`.
    """
    name = "target"
    while name in candidates:
        name += "'"
    signals, reach = _prepare({**candidates, name: target}, max_lag, {})
    if name not in signals:
        return None
    driven, least = signals.pop(name), min(max(min_lag, -(len(np.asarray(target)) // 4)), reach)
    widest = max(reach, -least)
    fresh = innovations(driven, widest)
    found = []
    for candidate, signal in signals.items():
        match = coincidence(innovations(signal, widest), fresh, least, reach)
        if match.chance < false_alarm / len(signals):
            lag, gain, _ = _settle_lag(signal, driven, match, least, reach)
            found.append((gain, Link(candidate, name, lag, _distance(signal, driven, lag))))
    return max(found, key=lambda entry: entry[0])[1] if found else None


def _prepare(
    channels: Mapping[str, ArrayLike], max_lag: int | None, periods: Mapping[str, float]
) -> tuple[dict[str, Signal], int]:
    """The usable channels, and the longest lag to try."""
    if len(channels) > MAX_CHANNELS:
        raise HebbfuseError(f"{len(channels)} channels are too many; choose at most {MAX_CHANNELS}")
    shapes = {np.shape(values) for values in channels.values()}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1:
        raise HebbfuseError("channels must be one-dimensional and equally long")
    if shape[0] < MIN_SAMPLES:
        raise HebbfuseError(f"finding links needs at least {MIN_SAMPLES} samples, and there are {shape[0]}")
    for name, period in periods.items():
        if name not in channels or not 0 <= period < math.inf:
            raise HebbfuseError(f'the period of "{name}" must belong to a channel and be positive')
    if max_lag is not None and max_lag < 0:
        raise HebbfuseError("the longest lag cannot be negative")
    reach = min(shape[0] // 10, USUAL_MAX_LAG) if max_lag is None else min(max_lag, shape[0] // 4)
    signals = {name: Signal(values, periods.get(name, 0.0)) for name, values in channels.items()}
    return {name: signal for name, signal in signals.items() if signal.usable}, reach


def _distance(a: Signal, b: Signal, lag: int) -> float:
    return math.exp(-shared_information(a, b, np.array([lag]))[0])


def _settle_lag(a: Signal, b: Signal, match: Coincidence, least: int, most: int) -> tuple[int, float, float]:
    """The lag, and how far a then lowers the entropy of b, and b that of a.

    Equation 11 proposes one lag and the innovations another. Drift misleads the first and the second may be coarse,
    so the better is moved for as long as the entropy falls.
    """
    gains: dict[int, tuple[float, float]] = {}

    def gain(lag: int) -> float:
        if lag not in gains:
            remainders = Remainders([(a, 0), (b, lag)])
            gains[lag] = remainders.reduction(1, 0).nats, remainders.reduction(0, 1).nats
        return max(gains[lag])

    best = max(match.lag, shared_information(a, b, np.arange(least, most + 1))[1], key=gain)
    step = max(match.block // 2, 1)
    while step:
        moved = max((lag for lag in (best, best - step, best + step) if least <= lag <= most), key=gain)
        best, step = moved, step if moved != best else step // 2
    return best, *gains[best]


def _direct(weakest_first: list[Link], signals: Mapping[str, Signal]) -> list[Link]:
    """Drop indirect links in turn, so that of two that explain each other the stronger stays."""
    links = list(weakest_first)
    for link in weakest_first:
        if _is_indirect(link, links, signals):
            links.remove(link)
    return links


def _masked(
    links: list[Link], dropped: list[Link], signals: Mapping[str, Signal], fresh: Mapping[str, list[Scale]], reach: int
) -> list[Link]:
    """Direct links whose lag was hidden by a stronger indirect path. They show in what known causes leave over."""
    found: dict[frozenset[str], Link] = {}
    for name, signal in signals.items():
        causes = [(signals[other], lag) for other, lag in _neighbours(name, links) if lag <= 0]
        suspects = [other for other, _ in _neighbours(name, dropped) if frozenset((name, other)) not in found]
        if not (causes and suspects and (left := unexplained(signal, causes[-MAX_NEIGHBOURS:])).usable):
            continue
        left_fresh = innovations(left, reach)
        for suspect in suspects:
            match = coincidence(fresh[suspect], left_fresh, 0, reach)
            if match.chance < FALSE_ALARM / len(dropped):
                lag = _settle_lag(signals[suspect], left, match, 0, reach)[0]
                link = Link(suspect, name, lag, _distance(signals[suspect], signal, lag))
                if not _is_indirect(link, links, signals):
                    found[frozenset((name, suspect))] = link
    return list(found.values())


def _neighbours(name: str, links: list[Link]) -> list[tuple[str, int]]:
    """The channels linked to one, each with the lag by which it follows."""
    return [(link.b, link.lag) if link.a == name else (link.a, -link.lag) for link in links if name in (link.a, link.b)]


def _is_indirect(link: Link, links: list[Link], signals: Mapping[str, Signal]) -> bool:
    """Equation 12: given some of their neighbours, neither end lowers the other's entropy by the threshold."""
    others = [other for other in links if other != link]
    terms = [(link.a, 0), (link.b, link.lag)]
    for other in reversed(others):
        for (end, offset), goal in zip(terms[:2], (link.b, link.a), strict=True):
            for name, lag in _neighbours(end, [other]):
                term = (name, offset + lag)  # what comes after both ends cannot carry anything between them
                if term[1] <= link.lag and term not in terms and _reaches(name, goal, end, others):
                    terms.append(term)
    terms = terms[: 2 + MAX_NEIGHBOURS]
    if len(terms) == 2:
        return False
    remainders = Remainders([(signals[name], offset) for name, offset in terms])
    given: list[int] = []
    while len(given) < min(MAX_GIVEN, len(terms) - 2):
        trials = {
            term: max(remainders.reduction(0, 1, [*given, term]), remainders.reduction(1, 0, [*given, term]))
            for term in range(2, len(terms))
            if term not in given
        }
        given.append(min(trials, key=trials.__getitem__))
        if trials[given[-1]].nats < LEAST_REDUCTION or trials[given[-1]].chance > IDLE_CHANCE:
            return True
    return False


def _reaches(start: str, goal: str, avoided: str, links: list[Link]) -> bool:
    """Whether links lead from start to goal without passing through `avoided`."""
    reached, count = {start}, 0
    while count < len(reached):
        count = len(reached)
        for link in links:
            if avoided not in (link.a, link.b) and (link.a in reached or link.b in reached):
                reached |= {link.a, link.b}
    return goal in reached
