"""A network of learned relations among any signals: inferring what is missing, and reconciling what is present."""

import math
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.cuf import CausalUpdateFilter, Evidence
from hebbfuse.relations import Branch, Relation
from hebbfuse.relations.maps import difference
from hebbfuse.structure import ChannelLink, find_links

OUTLIER_SPREADS = 4.5
CLEAR_BLAME = 2.0  # squared spreads by which one reading must fit worse than its rival to take the blame alone
BINDING = 0.25  # a link that leaves less than this share of the variance ties its ends together
GIVE = 0.1  # share of its spread by which such a link still yields


class Estimate(NamedTuple):
    """What is believed of one channel: its possible values, likeliest first."""

    hypotheses: list[Branch]

    @property
    def mean(self) -> float:
        """Of the likeliest hypothesis."""
        return self.hypotheses[0].mean

    @property
    def spread(self) -> float:
        """Standard deviation of the likeliest hypothesis."""
        return self.hypotheses[0].spread


class Consensus(NamedTuple):
    """Values that agree with the learned relations, and the readings that were left out to get them."""

    estimates: dict[str, Estimate]
    outliers: list[str]


@dataclass(frozen=True, eq=False)
class Network:
    """Channels, their direct links, and a relation in each direction of each link.

    A lagged link relates a(t) to b(t + lag). `fill` allows for that; `infer` and `reconcile` take values that belong
    together.

    Attributes:
        relations: by (input, output) name.
    """

    names: list[str]
    links: list[ChannelLink]
    relations: dict[tuple[str, str], Relation]

    @classmethod
    def learn(
        cls,
        channels: Mapping[str, ArrayLike],
        *,
        max_lag: int | None = None,
        periods: Mapping[str, float] | None = None,
        neurons: int | None = None,
        ordered: bool = True,
    ) -> Self:
        """Infer the structure, then learn each link.

        Args:
            channels: (n,) values by name, such as a dict or a pandas DataFrame; NaN where missing.
            max_lag: in samples; by default a tenth of n, up to 200.
            periods: 2π or 360 for each circular channel.
            neurons: in each map; by default √n, from 12 to 100.
            ordered: rows follow each other in time. Say False for independent observations, such as a sorted sweep,
                which would otherwise look like drift.
        """
        series, periods = _series(channels), periods or {}
        if not ordered:
            series = {name: np.random.default_rng(0).permutation(values) for name, values in series.items()}
        links = find_links(series, max_lag if ordered else 0, periods)
        lags = {pair: lag for k in links for pair, lag in (((k.a, k.b), k.lag), ((k.b, k.a), -k.lag))}

        def learn_relation(pair: tuple[str, str]) -> Relation:
            (a, b), lag = pair, lags[pair]
            inputs, outputs = _shifted(series[a], max(-lag, 0)), _shifted(series[b], max(lag, 0))
            return Relation.learn(
                inputs, outputs, neurons, input_period=periods.get(a, 0.0), output_period=periods.get(b, 0.0)
            )

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            relations = dict(zip(lags, pool.map(learn_relation, lags), strict=True))
        return cls(list(series), links, relations)

    @property
    def unlinked(self) -> list[str]:
        """The channels that have no link."""
        return [name for name in self.names if not any(name in (link.a, link.b) for link in self.links)]

    def direction(self, link: ChannelLink) -> tuple[str, str]:
        """The input and output of the link's clearer relation: x to x², not back. Near a tie, a to b."""
        forward, backward = self.relations[link.a, link.b], self.relations[link.b, link.a]
        return (link.b, link.a) if 2 * backward.unexplained < forward.unexplained else (link.a, link.b)

    def infer(self, values: Mapping[str, float], noise: Mapping[str, float] | None = None) -> dict[str, Estimate]:
        """Estimate every channel that links connect to the given values. NaN counts as not given.

        `noise` is the standard deviation of a given value beyond what the learning data had.
        """
        readings = self._readings(values, noise)
        beliefs = dict(readings)
        origins = {name: {name} for name in readings}
        claims: dict[str, list[tuple[float, str, list[Branch]]]] = {}
        settled = list(readings)
        while True:
            for (source, target), relation in self.relations.items():
                if source in settled and target not in beliefs:
                    claim = _project(relation, beliefs[source])
                    claims.setdefault(target, []).append((_vagueness(claim, relation), source, claim))
            if not claims:
                return {name: beliefs[name] for name in self.names if name in beliefs and name not in readings}
            name = min(claims, key=lambda target: min(claims[target])[0])  # the clearest first: others build on it
            origins[name], independent = set(), []
            for _, source, claim in sorted(claims.pop(name)):
                if not origins[name] & origins[source]:  # one reading that arrives by two paths counts once
                    origins[name] |= origins[source]
                    independent.append(claim)
            beliefs[name], settled = _fuse(independent, self._period(name)), [name]

    def reconcile(self, values: Mapping[str, float], noise: Mapping[str, float] | None = None) -> Consensus:
        """Flag readings that the others contradict, pull the rest to a consistent set, and infer what is then missing.

        Where two readings conflict and no third takes a side, both are flagged. Arguments are as for `infer`.
        """
        readings = self._readings(values, noise)
        outliers = self._outliers(readings)
        trusted = {name: reading for name, reading in readings.items() if name not in outliers}
        pulled = self._pull(trusted)
        estimates = pulled | self._infer_from(pulled)
        return Consensus({name: estimates[name] for name in self.names if name in estimates}, outliers)

    def fill(self, channels: Mapping[str, ArrayLike]) -> dict[str, tuple[Floats, Floats]]:
        """Whole series with their gaps and absent channels inferred, lags allowed for: (mean, spread) by name.

        A given value has spread 0, and one that nothing implies stays NaN. Each gap takes the mean of its most precise
        path, so between two branches it lies in the middle, with a spread that covers both.
        """
        series = _series(channels)
        self._check_names(series)
        absent = np.full(len(next(iter(series.values()))), np.nan)
        means = {name: series.get(name, absent).copy() for name in self.names}
        spreads = {name: np.where(np.isfinite(mean), 0.0, np.inf) for name, mean in means.items()}
        steps = [(link.a, link.b, -link.lag) for link in self.links] + [(k.b, k.a, k.lag) for k in self.links]
        changed = set(series)
        for _ in self.names:
            sources, changed = changed, set()
            for source, target, lag in steps:
                if source in sources and spreads[target].any():
                    mean, spread = self.relations[source, target].propagate(means[source], spreads[source])
                    mean, spread = _shifted(mean, lag), _shifted(spread, lag)
                    if (better := spread < spreads[target]).any():
                        means[target][better], spreads[target][better] = mean[better], spread[better]
                        changed.add(target)
        return {name: (means[name], np.where(np.isinf(spreads[name]), np.nan, spreads[name])) for name in self.names}

    def _check_names(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.names:
                raise HebbfuseError(f'the network has no channel "{name}"; it has {", ".join(self.names)}')

    def _readings(self, values: Mapping[str, float], noise: Mapping[str, float] | None) -> dict[str, Estimate]:
        noise = noise or {}
        self._check_names([*values.keys(), *noise])
        if not all(0 <= spread < math.inf for spread in noise.values()):
            raise HebbfuseError("noise must be a finite standard deviation of 0 or more")
        return {
            name: Estimate([Branch(float(value), float(noise.get(name, 0.0)), 1.0)])
            for name, value in values.items()
            if math.isfinite(value)
        }

    def _period(self, name: str) -> float:
        return next((relation.source.period for (a, _), relation in self.relations.items() if a == name), 0.0)

    def _infer_from(self, readings: Mapping[str, Estimate]) -> dict[str, Estimate]:
        return self.infer({n: r.mean for n, r in readings.items()}, {n: r.spread for n, r in readings.items()})

    def _outliers(self, readings: Mapping[str, Estimate]) -> list[str]:
        """Each reading predicts the others. The one that fits worst goes, until the rest agree."""
        names = list(readings)
        misfits = np.zeros((len(names), len(names)))
        for row, witness in enumerate(names):
            for name, expected in self._infer_from({witness: readings[witness]}).items():
                if name in readings:
                    means, spreads, _ = np.array(expected.hypotheses).T
                    gaps = difference(means, readings[name].mean, self._period(name))
                    misfits[row, names.index(name)] = np.abs(gaps / np.hypot(spreads, readings[name].spread)).min()
        misfits = np.minimum(np.maximum(misfits, misfits.T), OUTLIER_SPREADS)
        flagged = np.zeros(len(names), bool)
        while (conflicts := misfits == OUTLIER_SPREADS).any():
            blame = np.where(conflicts.any(axis=1), (misfits**2).sum(axis=1), 0.0)
            worst = int(np.argmax(blame))
            flagged |= conflicts[worst] & (blame > blame[worst] - CLEAR_BLAME)
            flagged[worst] = True
            misfits[flagged] = misfits[:, flagged] = 0.0
        return [name for name, bad in zip(names, flagged, strict=True) if bad]

    def _pull(self, readings: Mapping[str, Estimate]) -> dict[str, Estimate]:
        """Move each reading as little as its noise asks, until every binding link holds."""
        between = {name: guess for name, guess in self._infer_from(readings).items() if len(guess.hypotheses) == 1}
        start = {**between, **readings}
        ties = [pair for pair in map(self.direction, self.links) if start.keys() >= set(pair)]
        ties = [pair for pair in ties if self.relations[pair].unexplained < BINDING]
        names = [name for name in start if any(name in pair for pair in ties)]
        if not ties:
            return dict(readings)
        origin = np.array([start[name].mean for name in names])
        noises = np.array([math.hypot(self._noise(name), start[name].spread) for name in names])
        hold = np.array([1.0 if name in readings else GIVE for name in names])  # an inferred value is no evidence
        gives = [GIVE * self.relations[a, b].decode(start[a].mean).spread for a, b in ties]

        def tensions(moves: Floats) -> Floats:
            at = dict(zip(names, origin + noises * moves, strict=True))
            gaps = [difference(at[b], self.relations[a, b].decode(at[a]).mean, self._period(b)) for a, b in ties]
            return np.append(hold * moves, np.divide(gaps, gives))

        fit = least_squares(tensions, np.zeros(len(names)), method="lm", ftol=1e-4)
        spreads = noises * np.sqrt(np.diag(np.linalg.inv(fit.jac.T @ fit.jac)))
        return dict(readings) | {
            name: Estimate([Branch(float(difference(mean, 0.0, self._period(name))), float(spread), 1.0)])
            for name, mean, spread in zip(names, origin + noises * fit.x, spreads, strict=True)
            if name in readings
        }

    def _noise(self, name: str) -> float:
        """A channel's own noise, which is at most its spread where another channel predicts it best."""
        incoming = (relation for (_, target), relation in self.relations.items() if target == name)
        return math.sqrt(min(np.quantile(relation.variances, 0.1) for relation in incoming))


def _series(channels: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    try:
        series = {name: np.asarray(values, float) for name, values in channels.items()}
    except (TypeError, ValueError) as error:
        raise HebbfuseError(f"channels must be numeric: {error}") from error
    if len({values.shape for values in series.values()}) != 1 or any(values.ndim != 1 for values in series.values()):
        raise HebbfuseError("give one or more channels, one-dimensional and equally long")
    return series


def _shifted(values: Floats, lag: int) -> Floats:
    """values(t + lag), with NaN beyond the ends."""
    padded = np.pad(values, abs(lag), constant_values=np.nan)
    return padded[abs(lag) + lag :][: len(values)]


def _project(relation: Relation, belief: Estimate) -> list[Branch]:
    return [
        branch._replace(weight=branch.weight * weight)
        for mean, spread, weight in belief.hypotheses
        for branch in relation.branches(mean, spread)
    ]


def _vagueness(claim: list[Branch], relation: Relation) -> float:
    """The spread of all of a claim's branches together, as a share of the output's span."""
    means, spreads, weights = np.array(claim).T
    gaps = difference(means, means[0], relation.target.period)
    return math.sqrt(weights @ (spreads**2 + (gaps - weights @ gaps) ** 2)) / np.ptp(relation.target.span)


def _fuse(claims: list[list[Branch]], period: float) -> Estimate:
    """Claims that agree sharpen each other; those that do not stay as rival hypotheses."""
    scale = math.tau / period if period else 1.0
    belief = CausalUpdateFilter(1, [0] if period else [])
    for earlier, claim in enumerate(claims):
        vote = 1 / max(earlier, 1)  # as much as each earlier claim
        belief.update([Evidence(mean * scale, (spread * scale) ** 2, weight * vote) for mean, spread, weight in claim])
    return Estimate(
        [Branch(h.mean.item() / scale, math.sqrt(h.covariance.item()) / scale, h.weight) for h in belief.hypotheses]
    )
