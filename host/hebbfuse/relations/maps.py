"""One-dimensional self-organising maps with learned tuning widths: equations 1 to 5 of Axenie et al. (2016)."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from hebbfuse.core.arrays import Floats, Indices
from hebbfuse.core.compiling import cached_jit

REACH = 4  # neurons on each side of a sample that respond to it
MIN_NEURONS = 2 * REACH
STEPS_PER_NEURON = 150
LEARNING_RATE = (0.2, 0.01)  # α(k) of equation 4, first and last
NEIGHBOURHOOD = (2.0, 0.7)  # σ(k) of equation 3, in neurons
SPONTANEOUS = 0.15  # share of the stimuli that is spread evenly, so that rare values keep some neurons
WIDTH_LIMITS = (0.5, 1.5)  # of the spacing between neurons
GOLDEN = (math.sqrt(5) - 1) / 2


@functools.lru_cache(16)
def scattered(count: int) -> Indices:
    """A fixed order of `count` items in which every run samples the whole evenly; it stands in for shuffling."""
    order = np.argsort(np.arange(count) * GOLDEN % 1.0, kind="stable")
    order.flags.writeable = False
    return order


def difference(values: ArrayLike, origin: ArrayLike, period: float) -> Floats:
    """values - origin, the short way round if there is a period."""
    gap = np.subtract(values, origin)
    return gap - period * np.rint(gap / period) if period else gap


class Activity(NamedTuple):
    """A map's response to n samples. Only a few neurons respond to each, so both arrays are (n, 2 REACH)."""

    neurons: Indices
    levels: Floats
    size: int

    def read(self, per_neuron: Floats) -> Floats:
        """For each sample, the activity-weighted sum of a number that each neuron holds."""
        return np.einsum("ij,ij->i", self.levels, per_neuron[self.neurons])

    def collect(self, per_sample: Floats) -> Floats:
        """For each neuron, the activity-weighted sum of a number that each sample holds."""
        return np.bincount(self.neurons.ravel(), (self.levels * per_sample[:, None]).ravel(), self.size).astype(float)

    def rectified(self) -> "Activity":
        """The same without its small negative levels."""
        levels = np.maximum(self.levels, 0.0)
        return self._replace(levels=levels / levels.sum(axis=1, keepdims=True))

    def dense(self) -> Floats:
        """(n, size) levels of all neurons."""
        levels = np.zeros((len(self.levels), self.size))
        np.put_along_axis(levels, self.neurons, self.levels, axis=1)
        return levels


@dataclass(frozen=True, eq=False)
class SelfOrganisingMap:
    """A row of neurons, or a ring of them, that covers one quantity.

    Attributes:
        preferred: each neuron's preferred value, rising. On a line the ends are the extremes of the data.
        widths: each neuron's tuning width.
        period: after which the quantity repeats, such as 2π or 360; 0 on a line.
    """

    preferred: Floats
    widths: Floats
    period: float = 0.0

    @classmethod
    def learn(cls, samples: Floats, neurons: int, period: float = 0.0) -> Self:
        """Organise a map on finite samples."""
        ordered = np.sort(difference(samples, 0.0, period))
        stimuli, extent = _stimuli(ordered, STEPS_PER_NEURON * neurons, period)
        preferred = stimuli[STEPS_PER_NEURON // 2 :: STEPS_PER_NEURON].copy()  # starting in order saves unfolding
        variances = _spacing(preferred, 0.0) ** 2
        _organise(stimuli[scattered(len(stimuli))], _pulls(neurons), preferred, variances, float(period))

        if period:
            preferred = difference(preferred, 0.0, period)
        order = np.argsort(preferred, kind="stable")
        preferred, widths = preferred[order], np.sqrt(variances[order])
        if not period:  # neighbours pull the end neurons inwards, which would leave the extremes uncovered
            preferred = preferred.clip(ordered[0], ordered[-1])
            preferred[0], preferred[-1] = ordered[0], ordered[-1]
        # A value that repeats exactly draws many neurons onto one spot; keep them apart.
        least = np.arange(neurons) * extent / (100 * neurons)
        preferred = np.maximum.accumulate(preferred - least) + least
        if period and preferred[-1] + least[1] > preferred[0] + period:
            preferred = preferred[0] + (preferred - preferred[0]) * period / (np.ptp(preferred) + least[1])
        spacing = _spacing(preferred, period)
        return cls(preferred, np.clip(widths, WIDTH_LIMITS[0] * spacing, WIDTH_LIMITS[1] * spacing), float(period))

    def __len__(self) -> int:
        return len(self.preferred)

    @property
    def span(self) -> tuple[float, float]:
        """The values covered: the data's range, or one period about zero."""
        return (-self.period / 2, self.period / 2) if self.period else (self.preferred[0], self.preferred[-1])

    @property
    def gaps(self) -> Floats:
        """From each neuron to the next; a line has one gap fewer than neurons."""
        return np.diff(np.append(self.preferred, self.preferred[0] + self.period) if self.period else self.preferred)

    @property
    def spacing(self) -> Floats:
        """Each neuron's mean distance to its neighbours."""
        return _spacing(self.preferred, self.period)

    @property
    def readout(self) -> Floats:
        """(neurons, 1 or 2) preferred values as coordinates that can be averaged: on a ring, cosine and sine."""
        return coordinates(self.preferred, self.period)

    def encode(self, samples: Floats) -> Activity:
        """Equation 1 for finite samples, scaled so that each pattern sums to 1 and balances on its sample.

        A sample beyond the span acts as the nearest end.
        """
        first = self.preferred[0]
        inside = first + (samples - first) % self.period if self.period else np.clip(samples, *self.span)
        return Activity(*_encode(inside, self.preferred, self.widths, self.period), len(self))

    def decode(self, pattern: Floats) -> float:
        """The value on which a pattern of activity balances."""
        return float(self.decode_each(pattern[None])[0])

    def decode_each(self, patterns: Floats) -> Floats:
        """The same for (n, neurons). The paper searches with Brent's method, but this root has a closed form."""
        if not self.period:
            return self.preferred[0] + patterns @ (self.preferred - self.preferred[0]) / patterns.sum(axis=1)
        cosine, sine = (patterns @ self.readout).T
        even = np.hypot(cosine, sine) < 1e-9 * np.abs(patterns).sum(axis=1)  # all round, so any value will do
        return np.where(even, 0.0, np.arctan2(sine, cosine) * self.period / math.tau)


def coordinates(values: Floats, period: float) -> Floats:
    """Values as one column, or, with a period, as their cosine and sine."""
    if not period:
        return values[:, None]
    phases = values * (math.tau / period)
    return np.column_stack([np.cos(phases), np.sin(phases)])


def _spacing(preferred: Floats, period: float) -> Floats:
    first, last = preferred[0], preferred[-1]
    before, after = (last - period, first + period) if period else (2 * first - preferred[1], 2 * last - preferred[-2])
    padded = np.concatenate([[before], preferred, [after]])
    return (padded[2:] - padded[:-2]) / 2


def _stimuli(ordered: Floats, count: int, period: float) -> tuple[Floats, float]:
    """Sorted values to organise on, and the extent of the data without its far outliers."""
    low, high = ordered[int(0.01 * len(ordered))], ordered[int(0.99 * len(ordered))]
    margin = high - low or math.inf
    low, high = (
        (-period / 2, period / 2) if period else (max(ordered[0], low - margin), min(ordered[-1], high + margin))
    )
    spontaneous = int(SPONTANEOUS * count)
    shares = np.arange(0.5, count - spontaneous) / (count - spontaneous)
    evoked = ordered[(shares * len(ordered)).astype(int)].clip(low, high)
    even = low + np.arange(spontaneous) * ((high - low) / (spontaneous - 1))
    return np.sort(np.concatenate([evoked, even]), kind="stable"), high - low or max(abs(low), 1.0) * 1e-6


@functools.lru_cache(4)
def _pulls(neurons: int) -> Floats:
    """(steps, distances) α(k) times equation 3: how far each step moves a neuron that far from the winner."""
    progress = np.linspace(0, 1, STEPS_PER_NEURON * neurons, endpoint=False)[:, None]
    rate, sigma = (first * (last / first) ** progress for first, last in (LEARNING_RATE, NEIGHBOURHOOD))
    distances = np.arange(min(int(3 * NEIGHBOURHOOD[0]), (neurons - 1) // 2) + 1)
    return rate * np.exp(-(distances**2) / (2 * sigma**2)) * (distances <= 3 * sigma)


@cached_jit(nogil=True)
def _organise(stimuli: Floats, pulls: Floats, preferred: Floats, variances: Floats, period: float) -> None:
    size, reach = len(preferred), pulls.shape[1] - 1
    for k in range(len(stimuli)):
        stimulus, winner, nearest = stimuli[k], 0, math.inf
        for i in range(size):  # equation 2, by distance: by activation, the narrowest neurons would take every sample
            distance = abs(_offset(stimulus, preferred[i], period))
            if distance < nearest:
                winner, nearest = i, distance
        while not pulls[k, reach]:  # the neighbourhood shrinks
            reach -= 1
        for step in range(-reach, reach + 1):
            if period or 0 <= winner + step < size:
                i = (winner + step) % size if period else winner + step
                pull, error = pulls[k, abs(step)], _offset(stimulus, preferred[i], period)
                preferred[i] += pull * error  # equation 4
                variances[i] += pull * (error**2 - variances[i])  # equation 5, on the squared width


@cached_jit()
def _offset(value: float, origin: float, period: float) -> float:
    return value - origin - period * np.rint((value - origin) / period) if period else value - origin


@cached_jit(nogil=True)
def _encode(samples: Floats, preferred: Floats, widths: Floats, period: float) -> tuple[Indices, Floats]:
    size, count = len(preferred), 2 * REACH
    neurons, levels = np.empty((len(samples), count), np.int64), np.empty((len(samples), count))
    offsets = np.empty(count)
    for k, sample in enumerate(samples):
        left, right = 0, size if period else size - 1
        while right - left > 1:
            middle = (left + right) // 2
            left, right = (middle, right) if preferred[middle] <= sample else (left, middle)
        gap = preferred[right % size] + period * (right // size) - preferred[left]
        place = left + (sample - preferred[left]) / gap
        first = left + 1 - REACH if period else min(max(left + 1 - REACH, 0), size - count)
        total = centre = variance = 0.0
        for j in range(count):
            i = neurons[k, j] = (first + j) % size
            offsets[j] = preferred[i] + period * ((first + j) // size) - sample
            taper = max(1 - ((first + j - place) / REACH) ** 2, 0.0) ** 2
            levels[k, j] = taper * math.exp(-0.5 * (offsets[j] / widths[i]) ** 2) / widths[i]  # equation 1
            total += levels[k, j]
            centre += levels[k, j] * offsets[j]
        centre /= total
        for j in range(count):
            variance += levels[k, j] * (offsets[j] - centre) ** 2 / total
        # Tilt the pattern until it balances on the sample. Without this, edges and uneven density bias the decoding.
        for j in range(count):
            levels[k, j] *= (1 - centre * (offsets[j] - centre) / variance) / total
    return neurons, levels
