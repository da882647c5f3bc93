"""Which channels are directly related: section 2.2 of Axenie et al. (2016)."""

import math
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.structure.chance import Coincidence, Scale, coincidence, innovations
from hebbfuse.structure.information import shared_information
from hebbfuse.structure.reduction import Remainders, unexplained
from hebbfuse.structure.signals import MIN_SAMPLES, Signal

MAX_CHANNELS = 64
USUAL_MAX_LAG = 200
FALSE_ALARM = 0.01  # bounds the chance that unrelated channels give any link at all
LEAST_REDUCTION = 0.01  # T of equation 12, in nats: a direct link explains 2 % of what the others leave
LEAST_KEPT = 0.1  # a lagged one also keeps this share of what it told alone: a noisy go-between leaves some over
IDLE_CHANCE = 1e-4
SEARCH_ROWS = 3000  # on which lags are compared
MAX_GIVEN = 4
MAX_NEIGHBOURS = 8


@dataclass(frozen=True)
class ChannelLink:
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
) -> list[ChannelLink]:
    """The direct links among channels sampled together at an even rate, strongest first, with no negative lag.

    Args:
        channels: (n,) values by name; NaN where missing. Constant channels take no part.
        max_lag: in samples; by default a tenth of n, up to 200.
        periods: 2π or 360 for each circular channel.
    """
    signals, reach = _prepare(channels, max_lag, periods or {})
    fresh = {name: innovations(signal, reach) for name, signal in signals.items()}
    related = _related(signals, fresh, reach)
    links = _direct(related, signals)
    if masked := _masked(links, [link for link in related if link not in links], signals, fresh, reach):
        links = _direct(links + masked, signals)
    return sorted(links, key=lambda link: link.distance)


def find_driver(
    target: ArrayLike,
    candidates: Mapping[str, ArrayLike],
    max_lag: int | None = None,
    *,
    min_lag: int = 0,
    false_alarm: float = 0.05,
) -> ChannelLink | None:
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
            found.append((gain, ChannelLink(candidate, name, lag, _distance(signal, driven, lag))))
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


def _related(signals: Mapping[str, Signal], fresh: Mapping[str, list[Scale]], reach: int) -> list[ChannelLink]:
    """Every pair that matches better than chance, directly or not, weakest first."""
    pairs = list(combinations(signals, 2))
    gains: dict[ChannelLink, float] = {}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        matches = list(pool.map(lambda pair: coincidence(fresh[pair[0]], fresh[pair[1]], -reach, reach), pairs))
    for (a, b), match in zip(pairs, matches, strict=True):
        if match.chance < FALSE_ALARM / len(pairs):
            lag, forward, backward = _settle_lag(signals[a], signals[b], match, -reach, reach)
            distance = _distance(signals[a], signals[b], lag)
            turned = lag < 0 or (lag == 0 and backward > forward)
            gains[ChannelLink(b, a, -lag, distance) if turned else ChannelLink(a, b, lag, distance)] = max(
                forward, backward
            )
    return sorted(gains, key=gains.__getitem__)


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
            remainders = Remainders([(a, 0), (b, lag)], SEARCH_ROWS)
            gains[lag] = remainders.reduction(1, 0).nats, remainders.reduction(0, 1).nats
        return max(gains[lag])

    best = max(match.lag, shared_information(a, b, np.arange(least, most + 1))[1], key=gain)
    step = max(match.block // 2, 1)
    while step:
        moved = max((lag for lag in (best, best - step, best + step) if least <= lag <= most), key=gain)
        best, step = moved, step if moved != best else step // 2
    return best, *gains[best]


def _direct(weakest_first: list[ChannelLink], signals: Mapping[str, Signal]) -> list[ChannelLink]:
    """Drop indirect links in turn, so that of two that explain each other the stronger stays."""
    links = list(weakest_first)
    for link in weakest_first:
        if _is_indirect(link, links, signals):
            links.remove(link)
    return links


def _masked(
    links: list[ChannelLink],
    dropped: list[ChannelLink],
    signals: Mapping[str, Signal],
    fresh: Mapping[str, list[Scale]],
    reach: int,
) -> list[ChannelLink]:
    """Direct links whose lag was hidden by a stronger indirect path. They show in what known causes leave over."""
    found: dict[frozenset[str], tuple[float, ChannelLink]] = {}
    for name, signal in signals.items():
        causes = [(signals[other], lag) for other, lag in _neighbours(name, links) if lag <= 0]
        suspects = [other for other, _ in _neighbours(name, dropped) if frozenset((name, other)) not in found]
        if not (causes and suspects and (left := unexplained(signal, causes[-MAX_NEIGHBOURS:])).usable):
            continue
        left_fresh = innovations(left, reach)
        for suspect in suspects:
            match = coincidence(fresh[suspect], left_fresh, 0, reach)
            if match.chance < FALSE_ALARM / len(dropped) and _promising(signals[suspect], left, match.lag):
                lag, gain, _ = _settle_lag(signals[suspect], left, match, 0, reach)
                link = ChannelLink(suspect, name, lag, _distance(signals[suspect], signal, lag))
                if gain > LEAST_REDUCTION and not _is_indirect(link, links, signals):
                    found[frozenset((name, suspect))] = gain, link
    return [link for _, link in sorted(found.values(), key=lambda entry: entry[0])]


def _promising(source: Signal, target: Signal, lag: int) -> bool:
    """In a long record even the maps' own errors beat chance; they are not worth a search for the lag."""
    return Remainders([(source, 0), (target, lag)], SEARCH_ROWS).reduction(1, 0).nats > LEAST_REDUCTION / 2


def _neighbours(name: str, links: list[ChannelLink]) -> list[tuple[str, int]]:
    """The channels linked to one, each with the lag by which it follows."""
    return [(link.b, link.lag) if link.a == name else (link.a, -link.lag) for link in links if name in (link.a, link.b)]


def _is_indirect(link: ChannelLink, links: list[ChannelLink], signals: Mapping[str, Signal]) -> bool:
    """Equation 12: another path joins the ends, and given some of their neighbours, a tells too little about b."""
    others = [other for other in reversed(links) if other != link]
    if not _reaches(link.a, link.b, others):
        return False
    # What comes after both ends cannot carry anything between them.
    near_b = [(name, link.lag + lag) for name, lag in _neighbours(link.b, others) if lag <= 0][:MAX_NEIGHBOURS]
    near_a = [(name, lag) for name, lag in _neighbours(link.a, others) if lag <= link.lag]
    near_a = [term for term in near_a if term not in near_b and _reaches(term[0], link.b, others, link.a)][:MAX_GIVEN]
    if not near_a + near_b:
        return False
    terms = [(link.a, 0), (link.b, link.lag), *near_b, *near_a]
    remainders = Remainders([(signals[name], offset) for name, offset in terms])
    # The cause of a can stand in for a, and so seem to explain its links. It counts only if it tells more about b.
    suspects = list(range(2, 2 + len(near_b)))
    told = {
        term: remainders.reduction(1, term, suspects[:MAX_GIVEN]).nats
        for term in [0, *range(2 + len(near_b), len(terms))]
    }
    suspects += [term for term in told if told[term] > told[0]]
    # Simultaneous sensors of one quantity keep their whole ring: no one of them is the go-between.
    return _is_explained(remainders, suspects, LEAST_KEPT if link.lag else 0.0)


def _is_explained(remainders: Remainders, suspects: list[int], kept: float) -> bool:
    """Whether some of the suspects, taken greedily, account for the link from term 0 to term 1."""
    forward, backward = remainders.reduction(1, 0).nats, remainders.reduction(0, 1).nats
    ways = [(1, 0), (0, 1)] if backward > 2 * forward else [(1, 0)]  # as from x² to x, which is no function
    least = LEAST_REDUCTION + kept * max(backward if len(ways) > 1 else forward, 0.0)
    given: list[int] = []
    while len(given) < min(MAX_GIVEN, len(suspects)):
        trials = {
            term: max(remainders.reduction(*way, [*given, term]) for way in ways)
            for term in suspects
            if term not in given
        }
        given.append(min(trials, key=trials.__getitem__))
        if trials[given[-1]].nats < least or trials[given[-1]].chance > IDLE_CHANCE:
            return True
    return False


def _reaches(start: str, goal: str, links: list[ChannelLink], avoided: str | None = None) -> bool:
    """Whether links lead from start to goal without passing through `avoided`."""
    reached, count = {start}, 0
    while count < len(reached):
        count = len(reached)
        for link in links:
            if avoided not in (link.a, link.b) and (link.a in reached or link.b in reached):
                reached |= {link.a, link.b}
    return goal in reached
