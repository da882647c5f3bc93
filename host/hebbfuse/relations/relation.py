"""A relation: two self-organising maps and the Hebbian matrix between them (section 2.1 of Axenie et al., 2016)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.relations import hebbian
from hebbfuse.relations.branches import Branch, split
from hebbfuse.relations.maps import MIN_NEURONS, Activity, SelfOrganisingMap, coordinates, difference, scattered

MIN_SAMPLES = 16
EXTREME = 1e70  # the fourth power of a value must fit in a float
MAX_SAMPLES = 50_000  # a longer record is thinned evenly
PAPER_NEURONS = 100
MAX_NEURONS = 1000
COUNTS_PER_NEURON = 4  # resolution of the record of where the inputs lay
PRIOR_SAMPLES = 2.0  # a neuron that saw about so few samples takes its spread from the others
FINEST = 1e-6  # of the output's span: no spread is smaller
NORMAL_POINTS, NORMAL_WEIGHTS = np.array([-math.sqrt(3), 0.0, math.sqrt(3)]), np.array([1, 4, 1]) / 6


class Decoded(NamedTuple):
    """What a relation says at some inputs; each array has their shape.

    Attributes:
        mean: of the output. Beyond the learned span it holds its last value.
        spread: standard deviation of the output about that mean. It grows beyond the span.
        support: how many learning samples lay within span / neurons of the input.
    """

    mean: Floats
    spread: Floats
    support: Floats


@dataclass(frozen=True, eq=False)
class Relation:
    """How one quantity follows from another.

    Attributes:
        source, target: the maps of the input and the output.
        weights: (inputs, outputs) Hebbian matrix: the covariance of the two maps' activities.
        source_activity, target_activity: each neuron's mean activity.
        values: the output that each input neuron's row of the matrix decodes to.
        variances: the mean squared error of the decoded curve at each input neuron.
        counts: how many samples lay below each of evenly spaced inputs across the span.
    """

    source: SelfOrganisingMap
    target: SelfOrganisingMap
    weights: Floats
    source_activity: Floats
    target_activity: Floats
    values: Floats
    variances: Floats
    counts: Floats

    @classmethod
    def learn(
        cls,
        inputs: ArrayLike,
        outputs: ArrayLike,
        neurons: int | None = None,
        *,
        weights: ArrayLike | None = None,
        input_period: float = 0.0,
        output_period: float = 0.0,
    ) -> Self:
        """Learn from paired samples. The same samples always give the same relation.

        Args:
            inputs, outputs: (n,) each. Pairs with a value that is not finite are left out.
            neurons: in each map; by default √n, from 12 to the paper's 100. This bounds the detail of the curve.
                Within that bound, noisier data gives a smoother one.
            weights: (n,) how much each pair counts, such as its inverse variance.
            input_period, output_period: for a circular quantity, 2π or 360; else 0.
        """
        x, y, trust = _usable(inputs, outputs, weights)
        if neurons is None:
            neurons = min(max(math.isqrt(len(x)), 12), PAPER_NEURONS)
        if not MIN_NEURONS <= neurons <= MAX_NEURONS:
            raise HebbfuseError(f"a map needs {MIN_NEURONS} to {MAX_NEURONS} neurons, not {neurons}")
        if not (0 <= input_period < math.inf and 0 <= output_period < math.inf):
            raise HebbfuseError("a period must be positive, or 0 for a quantity that does not wrap")
        source = SelfOrganisingMap.learn(x, neurons, input_period)
        target = SelfOrganisingMap.learn(y, neurons, output_period)
        edges = np.linspace(*source.span, COUNTS_PER_NEURON * neurons + 1)
        counts = np.append(np.searchsorted(np.sort(difference(x, 0.0, input_period)), edges[:-1]), float(len(x)))

        order = scattered(len(x))[:MAX_SAMPLES]  # in time order, equation 7 would forget whatever changes slowly
        x, y, rates = x[order], y[order], trust[order] * hebbian.learning_rates(len(order))
        rates /= rates.sum()
        pre, post = source.encode(x), target.encode(y)
        matrix = hebbian.covariance(pre, post, rates)
        source_activity, target_activity = pre.collect(rates), post.collect(rates)
        joint = matrix + np.outer(source_activity, target_activity)
        patterns = hebbian.sharpen(source, pre, joint, target.readout, rates, coordinates(y, output_period))
        values = target.decode_each(patterns)
        errors = difference(y, _mean(pre, values, output_period), output_period)
        variances = _variances(pre.rectified(), errors, rates * len(rates))
        variances += (FINEST * np.ptp(target.span)) ** 2
        return cls(source, target, matrix, source_activity, target_activity, values, variances, counts)

    @property
    def span(self) -> tuple[float, float]:
        """The lowest and highest input learned from; for a circular input, one period about zero."""
        return self.source.span

    @property
    def joint(self) -> Floats:
        """(inputs, outputs) how often each pair of neurons was active together."""
        return np.maximum(self.weights + np.outer(self.source_activity, self.target_activity), 0.0)

    @property
    def unexplained(self) -> float:
        """The share of the output's variance that the decoded curve leaves."""
        centre = self.target.decode(self.target_activity)
        total = self.target_activity @ difference(self.target.preferred, centre, self.target.period) ** 2
        return min(float(self.source_activity @ self.variances / total), 1.0) if total > 0 else 1.0

    @property
    def marginal(self) -> tuple[float, float]:
        """Mean and spread of the output while the input is unknown."""
        mean = self.target.decode(self.target_activity)
        between = self.source_activity @ difference(self.values, mean, self.target.period) ** 2
        return mean, math.sqrt(max(float(between + self.source_activity @ self.variances), 0.0))

    def decode(self, inputs: ArrayLike) -> Decoded:
        """Mean, spread and support at inputs of any shape. An input that is not finite gives NaN and no support."""
        given = np.asarray(inputs, float)
        known = np.isfinite(given)
        x = np.where(known, given, 0.0).ravel()
        pre = self.source.encode(x)
        mean = _mean(pre, self.values, self.target.period)
        spread = np.hypot(np.sqrt(pre.rectified().read(self.variances)), self._doubt(x))
        return Decoded(
            np.where(known, mean.reshape(given.shape), np.nan),
            np.where(known, spread.reshape(given.shape), np.nan),
            np.where(known, self._support(x).reshape(given.shape), 0.0),
        )

    def branches(self, value: float, spread: float = 0.0) -> list[Branch]:
        """Every output that one input may stand for, likeliest first: ±x from x². `spread` is the input's own."""
        if not (math.isfinite(value) and 0 <= spread < math.inf):
            raise HebbfuseError("branches need a finite input and a spread of 0 or more")
        source = self.source
        pre = source.encode(np.array([float(value)])).rectified().dense()[0]
        if spread > pre @ source.widths:
            near = value if source.period else np.clip(value, *self.span)
            pre = np.exp(-0.5 * (difference(source.preferred, near, source.period) / spread) ** 2)
        post = pre @ self.joint  # the presynaptic activity, projected through the Hebbian matrix
        found = split(self.target, post * min(self.counts[-1], MAX_SAMPLES) / pre.max())
        if len(found) > 1:
            doubt = float(self._doubt(np.array(value)))
            return [branch._replace(spread=math.hypot(branch.spread, doubt)) for branch in found]
        mean, spreads = self.propagate(np.array([value]), np.array([spread]))
        return [Branch(mean.item(), spreads.item(), 1.0)]

    def propagate(self, inputs: Floats, spreads: Floats) -> tuple[Floats, Floats]:
        """Mean and spread of the output for (n,) inputs that have spreads of their own."""
        period = self.target.period
        doubts = np.where(np.isfinite(inputs), spreads, 0.0)
        means, scatters, _ = self.decode(inputs + doubts * NORMAL_POINTS[:, None])
        offsets = difference(means, means[1], period)
        shift = NORMAL_WEIGHTS @ offsets
        variance = NORMAL_WEIGHTS @ (scatters**2 + (offsets - shift) ** 2)
        return difference(means[1] + shift, 0.0, period), np.sqrt(variance)

    def to_arrays(self) -> dict[str, Floats]:
        """Plain arrays that `from_arrays` turns back into an equal relation."""
        return {
            "source": np.stack([self.source.preferred, self.source.widths, self.source_activity]),
            "target": np.stack([self.target.preferred, self.target.widths, self.target_activity]),
            "periods": np.array([self.source.period, self.target.period]),
            "weights": self.weights,
            "decoded": np.stack([self.values, self.variances]),
            "counts": self.counts,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, ArrayLike]) -> Self:
        """Rebuild a relation from what `to_arrays` gave."""
        try:
            names = ("source", "target", "periods", "weights", "decoded", "counts")
            parts = [np.array(arrays[name], float, order="C") for name in names]
            source, target, periods, weights, (values, variances), counts = parts
            maps = [
                SelfOrganisingMap(preferred, widths, float(period))
                for (preferred, widths, _), period in zip((source, target), periods, strict=True)
            ]
            whole = (
                all(part.size and np.isfinite(part).all() for part in parts)
                and (source.ndim, target.ndim, values.ndim, counts.ndim) == (2, 2, 1, 1)
                and weights.shape == (len(maps[0]), len(maps[1])) == (len(values), len(maps[1]))
                and all(len(m) >= MIN_NEURONS and min(m.gaps.min(), m.widths.min()) > 0 <= m.period for m in maps)
            )
        except (KeyError, TypeError, ValueError):
            whole = False
        if not whole:
            raise HebbfuseError("these arrays are not a whole relation; learn it again")
        return cls(maps[0], maps[1], weights, source[2], target[2], values, variances, counts)

    def _doubt(self, inputs: Floats) -> Floats:
        """Extra spread beyond the span: a whole span further out, the output may be anywhere in its own."""
        if self.source.period:
            return np.zeros_like(inputs)
        return np.abs(inputs - np.clip(inputs, *self.span)) * (np.ptp(self.target.span) / np.ptp(self.span))

    def _support(self, inputs: Floats) -> Floats:
        low, high = self.span
        places = (inputs - low) / (high - low) + np.array([[-1.0], [1.0]]) / len(self.source)
        turns = np.floor(places) if self.source.period else 0.0
        below = np.interp(places - turns, np.linspace(0, 1, len(self.counts)), self.counts) + turns * self.counts[-1]
        return below[1] - below[0]


def _usable(inputs: ArrayLike, outputs: ArrayLike, weights: ArrayLike | None) -> tuple[Floats, Floats, Floats]:
    x, y = np.asarray(inputs, float), np.asarray(outputs, float)
    trust = np.ones_like(x) if weights is None else np.asarray(weights, float)
    if x.ndim != 1 or not x.shape == y.shape == trust.shape:
        raise HebbfuseError("inputs, outputs and weights must be one-dimensional and equally long")
    kept = np.isfinite(x) & np.isfinite(y) & np.isfinite(trust) & (trust > 0)
    if kept.sum() < MIN_SAMPLES:
        raise HebbfuseError(f"a relation needs at least {MIN_SAMPLES} complete pairs of samples, and got {kept.sum()}")
    for values in (x[kept], y[kept]):
        if (size := np.abs(values).max()) and not 1 / EXTREME < size < EXTREME:
            raise HebbfuseError(f"values of size {size:.3g} are beyond use; rescale them, or leave marks of gaps empty")
    return x[kept], y[kept], trust[kept]


def _mean(pre: Activity, values: Floats, period: float) -> Floats:
    """Projection is linear, so the output for a pattern is the same blend of its neurons' decoded rows."""
    if not period:
        return pre.read(values)
    nearby = np.unwrap(values[pre.neurons], period=period, axis=1)
    return difference((pre.levels * nearby).sum(axis=1), 0.0, period)


def _variances(pre: Activity, errors: Floats, weights: Floats) -> Floats:
    """Each neuron's mean squared error. The width of its row would also hold the blur of both maps."""
    squares, samples = pre.collect(weights * errors**2), pre.collect(weights)
    seen = samples > 0.1 * samples.mean()
    typical = np.median(squares[seen] / samples[seen])
    return (squares + PRIOR_SAMPLES * typical) / (samples + PRIOR_SAMPLES)
