"""Random networks with known links, on which to measure structure inference."""

from collections.abc import Callable, Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from hebbfuse.core.arrays import Floats

Pair = frozenset[str]

SHAPES: tuple[Callable[[Floats], Floats], ...] = (
    lambda x: x,
    lambda x: x**2,
    lambda x: x**3,
    np.abs,
    lambda x: np.tanh(2 * x),
    lambda x: np.sin(2 * x),
    lambda x: np.exp(0.7 * x),
)
MAX_LAG = 20


class Planted(NamedTuple):
    """Channels, and the lag by which b follows a for each true link (a, b)."""

    channels: dict[str, Floats]
    lags: dict[tuple[str, str], int]


def standard(values: Floats) -> Floats:
    """With mean 0 and variance 1."""
    return (values - values.mean()) / values.std()


def wander(rng: np.random.Generator, samples: int, memories: Iterable[float]) -> Floats:
    """White noise through first-order filters, each of which keeps that share of its last value."""
    values = rng.normal(size=samples)
    for memory in memories:
        values = lfilter([1.0], [1.0, -memory], values)
    return standard(values)


def unrelated(rng: np.random.Generator, samples: int) -> Floats:
    """White or coloured noise, a random walk, its integral, a warm-up, a slow wave or a few steps."""
    time, noise = np.linspace(0, 1, samples), rng.normal(size=samples) * rng.choice([0.0, 0.01, 0.2])
    kinds = (
        lambda: wander(rng, samples, [rng.choice([0.0, 0.9, 0.99])]),
        lambda: wander(rng, samples, [1.0]),
        lambda: wander(rng, samples, [1.0, 1.0]),
        lambda: -np.exp(-time * rng.uniform(0.1, 5)),
        lambda: np.sin(time * rng.uniform(3, 30) + rng.uniform(0, 6)),
        lambda: np.searchsorted(np.sort(rng.uniform(0.05, 0.95, 6)), time).astype(float),
    )
    return standard(kinds[rng.integers(len(kinds))]()) + noise


def random_network(seed: int, samples: int = 3000) -> Planted:
    """5 to 12 channels, of which 1 to 3 are unrelated. The rest have one parent each, or two, or none.

    Each link has a random shape and lag. Noise of 0.1 to 0.5 of the signal, white or coloured, enters at each channel.
    """
    rng = np.random.default_rng(seed)
    count = int(rng.integers(5, 13))
    related = count - int(rng.integers(1, 4 if count > 5 else 3))
    names = [f"v{index}" for index in rng.permutation(count)]
    length = samples + count * MAX_LAG
    series, lags = {}, {}
    for index, name in enumerate(names[:related]):
        parents = list(range(index))
        if index > 1:
            parents = rng.choice(index, rng.choice(3, p=[0.1, 0.7, 0.2]), replace=False).tolist()
        if not parents:
            series[name] = wander(rng, length, [[0.0], [0.8], [0.95], [0.9, 0.9]][rng.integers(4)])
            continue
        total = np.zeros(length)
        for parent in (names[earlier] for earlier in parents):
            lag = lags[parent, name] = int(rng.integers(MAX_LAG + 1)) if rng.random() < 0.7 else 0
            total += _effect(rng, series[parent], lag)
        series[name] = standard(
            standard(total) + rng.uniform(0.1, 0.5) * wander(rng, length, [rng.choice([0, 0, 0.7])])
        )
    series |= {name: unrelated(rng, length) for name in names[related:]}
    return Planted({name: series[name][-samples:] for name in sorted(series)}, lags)


class Family(NamedTuple):
    """Another kind of network: its sources, the noise of a link, the share of links with a lag, and sensors' noise."""

    source: Callable[[np.random.Generator, int], Floats]
    noise: tuple[float, float]
    lagged: float = 1.0
    sensor_noise: tuple[float, float] = (0.0, 0.0)


def _white(rng: np.random.Generator, samples: int) -> Floats:
    return rng.uniform(-1, 1, samples)


def _coloured(rng: np.random.Generator, samples: int) -> Floats:
    return wander(rng, samples, [rng.uniform(0.5, 0.98)])


def _smooth(rng: np.random.Generator, samples: int) -> Floats:
    return gaussian_filter1d(rng.normal(size=samples), rng.uniform(3, 15))


def _waves(rng: np.random.Generator, samples: int) -> Floats:
    return np.sin(np.arange(samples)[:, None] * rng.uniform(0.01, 0.2, 5) + rng.uniform(0, 6, 5)).sum(axis=1)


FAMILIES = {
    "white sources": Family(_white, (0.05, 0.3)),
    "few lags": Family(_coloured, (0.05, 0.3), lagged=0.3),
    "smooth, little noise": Family(_smooth, (0.02, 0.05)),
    "sums of waves": Family(_waves, (0.05, 0.2)),
    "noisy sensors too": Family(_coloured, (0.1, 0.3), sensor_noise=(0.02, 0.1)),
    "noise in sensors only": Family(_coloured, (0.0, 0.0), sensor_noise=(0.05, 0.2)),
}


def family_network(seed: int, family: Family) -> Planted:
    """5 to 12 channels of 1,500 to 5,000 samples in chains, forks and colliders, with one or two unrelated ones."""
    rng = np.random.default_rng(seed)
    count, samples = int(rng.integers(5, 13)), int(rng.choice([1500, 3000, 5000]))
    names, length = [f"v{index}" for index in rng.permutation(count)], samples + count * MAX_LAG
    related = count - int(rng.integers(1, 3))
    series: dict[str, Floats] = {}
    lags = {}
    for index, name in enumerate(names[:related]):
        parents = rng.choice(3, p=[0.15, 0.68, 0.17]) if index > 1 else index
        total = np.zeros(length) if parents else family.source(rng, length)
        for parent in (names[earlier] for earlier in rng.permutation(index)[:parents]):
            lags[parent, name] = int(rng.integers(11)) if rng.random() < family.lagged else 0
            total += _effect(rng, series[parent], lags[parent, name])
        series[name] = standard(total) + bool(parents) * rng.normal(0, rng.uniform(*family.noise), length)
    for name in names[related:]:
        series[name] = standard(family.source(rng, length)) if rng.random() < 0.5 else unrelated(rng, length)
    errors = {name: rng.normal(0, rng.uniform(*family.sensor_noise), samples) for name in names}
    return Planted({name: series[name][-samples:] + errors[name] for name in sorted(series)}, lags)


def _effect(rng: np.random.Generator, cause: Floats, lag: int) -> Floats:
    shape = SHAPES[rng.integers(len(SHAPES))]
    return rng.choice([-1, 1]) * standard(shape(np.roll(np.clip(cause, -3, 3), lag)))


def correlations(channels: dict[str, Floats]) -> dict[Pair, float]:
    """The size of each pair's plain correlation coefficient."""
    return {frozenset((a, b)): abs(np.corrcoef(channels[a], channels[b])[0, 1]) for a, b in combinations(channels, 2)}


def precision_and_recall(found: list[set[Pair]], planted: list[Planted]) -> tuple[float, float]:
    """Over all the networks' links together."""
    true = [{frozenset(pair) for pair in network.lags} for network in planted]
    hits = sum(len(ours & real) for ours, real in zip(found, true, strict=True))
    return hits / max(sum(map(len, found)), 1), hits / sum(map(len, true))
