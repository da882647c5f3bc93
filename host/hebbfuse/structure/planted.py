"""Random networks with known links, on which to measure structure inference."""

from collections.abc import Callable, Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from hebbfuse.log import Floats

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
            shape = SHAPES[rng.integers(len(SHAPES))]
            total += rng.choice([-1, 1]) * standard(shape(np.roll(np.clip(series[parent], -3, 3), lag)))
        series[name] = standard(
            standard(total) + rng.uniform(0.1, 0.5) * wander(rng, length, [rng.choice([0, 0, 0.7])])
        )
    series |= {name: unrelated(rng, length) for name in names[related:]}
    return Planted({name: series[name][-samples:] for name in sorted(series)}, lags)


def correlations(channels: dict[str, Floats]) -> dict[Pair, float]:
    """The size of each pair's plain correlation coefficient."""
    return {frozenset((a, b)): abs(np.corrcoef(channels[a], channels[b])[0, 1]) for a, b in combinations(channels, 2)}


def precision_and_recall(found: list[set[Pair]], planted: list[Planted]) -> tuple[float, float]:
    """Over all the networks' links together."""
    true = [{frozenset(pair) for pair in network.lags} for network in planted]
    hits = sum(len(ours & real) for ours, real in zip(found, true, strict=True))
    return hits / max(sum(map(len, found)), 1), hits / sum(map(len, true))
