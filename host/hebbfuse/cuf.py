"""The Causal Update Filter in floating point: Algorithm 3.1 of Sünderhauf and Protzel (2010).

Belief is a few weighted Gaussians. Evidence that consents with one is multiplied into it, as in a Kalman filter.
Evidence that dissents is added as a rival, which wins if later evidence keeps voting for it.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtri

from hebbfuse.core.arrays import Flags, Floats
from hebbfuse.core.compiling import cached_jit
from hebbfuse.core.errors import HebbfuseError

Mixture = tuple[Floats, Floats, Floats]  # means (n, d), covariances (n, d, d), weights (n,)

FALSE_DISSENT = 0.001  # share of honest evidence that the default threshold turns away
NO_PRIOR = -1


class Evidence(NamedTuple):
    """One mode of a measurement of the whole state.

    Attributes:
        mean: (d,) what it claims.
        covariance: (d, d); a number in one dimension.
        weight: its vote, against a belief whose weights sum to 1. A rival that is fed at every step takes the lead
            after about 0.7 / weight steps.
        tag: anything but None is remembered by the hypotheses that this evidence feeds.
    """

    mean: ArrayLike
    covariance: ArrayLike
    weight: float = 0.1
    tag: Any = None


class Hypothesis(NamedTuple):
    """One Gaussian of the belief.

    Attributes:
        identity: stays the same for as long as the hypothesis lives, so a change in the best one's marks a takeover.
        tags: those of the latest evidence that fed it, oldest first.
    """

    mean: Floats
    covariance: Floats
    weight: float
    identity: int
    tags: tuple[Any, ...]


class CausalUpdateFilter:
    """A belief that starts empty; the first evidence founds it.

    Args:
        dimension: length of the state.
        angles: indices of the components that are angles in radians. They stay within ±π.
        consent: largest Mahalanobis distance at which two Gaussians agree. The default passes 99.9 % of honest
            evidence: 3.29 in one dimension, 4.03 in three.
        prune_below: hypotheses with a smaller share of the weight are dropped.
        max_hypotheses: only so many of the heaviest are kept.
        max_tags: how many tags a hypothesis remembers.

    Attributes:
        means, covariances, weights: (n, d), (n, d, d) and (n,), heaviest first. A motion model of the caller's own
            may change the first two in place.
        identities, tags: one entry a hypothesis, in the same order.
    """

    def __init__(
        self,
        dimension: int,
        angles: Sequence[int] = (),
        *,
        consent: float | None = None,
        prune_below: float = 0.01,
        max_hypotheses: int = 16,
        max_tags: int = 64,
    ) -> None:
        if min(dimension, max_hypotheses, max_tags) < 1:
            raise HebbfuseError("dimension, max_hypotheses and max_tags must each be at least 1")
        if not all(0 <= index < dimension for index in angles):
            raise HebbfuseError(f"angles must be indices from 0 to {dimension - 1}")
        self.dimension = dimension
        self.consent = math.sqrt(chdtri(dimension, FALSE_DISSENT)) if consent is None else float(consent)
        self.prune_below = float(prune_below)
        self.max_hypotheses = max_hypotheses
        self.max_tags = max_tags
        self.means: Floats = np.empty((0, dimension))
        self.covariances: Floats = np.empty((0, dimension, dimension))
        self.weights: Floats = np.empty(0)
        self.identities: list[int] = []
        self.tags: list[tuple[Any, ...]] = []
        self._wraps = np.isin(np.arange(dimension), angles)
        self._unit = np.eye(dimension)
        self._born = 0

    @property
    def best(self) -> Hypothesis:
        """The heaviest hypothesis (FIND_POSTERIOR_PEAK)."""
        if not self.identities:
            raise HebbfuseError("the filter has no hypothesis yet; update it with some evidence first")
        return self._hypothesis(0)

    @property
    def hypotheses(self) -> list[Hypothesis]:
        """Copies of all hypotheses, heaviest first."""
        return [self._hypothesis(index) for index in range(len(self.identities))]

    def predict(self, shift: ArrayLike, noise: ArrayLike, jacobian: ArrayLike | None = None) -> None:
        """Move every hypothesis: mean += shift, and covariance = jacobian · covariance · jacobianᵀ + noise.

        Each argument is either one for all, (d,) or (d, d), or one a hypothesis, (n, d) or (n, d, d). For a motion
        model f, the shift is f(means) - means.
        """
        size = self.dimension
        try:
            _predict(
                self.means,
                self.covariances,
                np.ascontiguousarray(shift, float).reshape(-1, size),
                np.ascontiguousarray(noise, float).reshape(-1, size, size),
                np.ascontiguousarray(self._unit if jacobian is None else jacobian, float).reshape(-1, size, size),
                self._wraps,
            )
        except ValueError as error:
            raise HebbfuseError(f"cannot predict a state of dimension {size}: {error}") from error

    def update(self, evidences: Sequence[Evidence]) -> Hypothesis:
        """Run Algorithm 3.1 on the modes of one measurement, and return the best posterior.

        Independent measurements take one call each.
        """
        if not evidences:
            return self.best
        count, size = len(evidences), self.dimension
        try:
            modes = (
                np.array([mode.mean for mode in evidences], float).reshape(count, size),
                np.array([mode.covariance for mode in evidences], float).reshape(count, size, size),
                np.array([mode.weight for mode in evidences], float),
            )
            priors = (self.means, self.covariances, self.weights)
            (self.means, self.covariances, self.weights), parents, fed = causal_update(
                priors, modes, self._wraps, self.consent, self.prune_below, self.max_hypotheses
            )
        except ValueError as error:
            raise HebbfuseError(f"cannot use this evidence for a state of dimension {size}: {error}") from error
        self._inherit(parents.tolist(), fed.tolist(), evidences)
        return self._hypothesis(0)

    def _inherit(self, parents: list[int], fed: list[list[bool]], evidences: Sequence[Evidence]) -> None:
        """Pass identities and tags from priors to posteriors. Where a prior split, its heaviest heir keeps the name."""
        identities, tags = [], []
        for parent, sources in zip(parents, fed, strict=True):
            if parent == NO_PRIOR or self.identities[parent] in identities:
                identities.append(self._born)
                self._born += 1
            else:
                identities.append(self.identities[parent])
            history = () if parent == NO_PRIOR else self.tags[parent]
            if True in sources:
                fresh = [mode.tag for mode, used in zip(evidences, sources, strict=True) if used]
                history = (*history, *(tag for tag in fresh if tag is not None))[-self.max_tags :]
            tags.append(history)
        self.identities, self.tags = identities, tags

    def _hypothesis(self, index: int) -> Hypothesis:
        mean, covariance = self.means[index].copy(), self.covariances[index].copy()
        return Hypothesis(mean, covariance, float(self.weights[index]), self.identities[index], self.tags[index])


@cached_jit()
def _wrap(vector: Floats, wraps: Flags) -> Floats:
    for k in range(len(vector)):
        if wraps[k]:
            vector[k] -= math.tau * np.rint(vector[k] / math.tau)
    return vector


@cached_jit()
def _finite(values: Floats) -> bool:
    return math.isfinite(values.sum())


@cached_jit()
def _product(left: Floats, right: Floats) -> Floats:
    """left · right, for matrices too small to repay a call to BLAS."""
    result = np.zeros((left.shape[0], right.shape[1]))
    for row in range(left.shape[0]):
        for k in range(left.shape[1]):
            for column in range(right.shape[1]):
                result[row, column] += left[row, k] * right[k, column]
    return result


@cached_jit()
def _inverse(covariance: Floats) -> Floats:
    """Invert in place by Gauss-Jordan steps; a positive definite matrix needs no pivoting."""
    size = len(covariance)
    for k in range(size):
        pivot = covariance[k, k]
        if not pivot > 0:
            raise ValueError("a covariance is not positive definite")
        covariance[k, k] = 1.0
        for column in range(size):
            covariance[k, column] /= pivot
        for row in range(size):
            if row != k:
                factor, covariance[row, k] = covariance[row, k], 0.0
                for column in range(size):
                    covariance[row, column] -= factor * covariance[k, column]
    return covariance


@cached_jit()
def _predict(
    means: Floats, covariances: Floats, shifts: Floats, noises: Floats, jacobians: Floats, wraps: Flags
) -> None:
    for count in (len(shifts), len(noises), len(jacobians)):
        if count != 1 and count != len(means):
            raise ValueError("give one shift, noise and Jacobian for all hypotheses, or one for each")
    if not (_finite(shifts) and _finite(noises) and _finite(jacobians)):
        raise ValueError("shift, noise and Jacobian must be finite")
    for i in range(len(means)):
        jacobian = jacobians[i % len(jacobians)]
        moved = _product(_product(jacobian, covariances[i]), jacobian.T)
        for row in range(len(wraps)):
            means[i, row] += shifts[i % len(shifts), row]
            for column in range(len(wraps)):
                covariances[i, row, column] = moved[row, column] + noises[i % len(noises), row, column]
        _wrap(means[i], wraps)


@cached_jit()
def _consent(mean: Floats, covariance: Floats, other: Floats, its: Floats, wraps: Flags, threshold: float) -> bool:
    """CONSENT: the Mahalanobis-like distance of section 3 is within the threshold."""
    for k in range(len(mean)):  # most pairs already disagree along a single axis
        if not wraps[k] and (other[k] - mean[k]) ** 2 > threshold**2 * (covariance[k, k] + its[k, k]):
            return False
    gap = _wrap(other - mean, wraps)
    precision = _inverse(covariance + its)
    squared = 0.0
    for row in range(len(gap)):
        for column in range(len(gap)):
            squared += gap[row] * precision[row, column] * gap[column]
    return squared <= threshold**2


@cached_jit()
def _multiply(mean: Floats, covariance: Floats, other: Floats, its: Floats, wraps: Flags) -> tuple[Floats, Floats]:
    """BAYESIAN_UPDATE: the product of two Gaussians, in a form that subtracts no covariances."""
    gain = _product(covariance, _inverse(covariance + its))
    gap = _wrap(other - mean, wraps)
    fused = _product(gain, its)
    return mean + _product(gain, gap.reshape(-1, 1)).ravel(), (fused + fused.T) / 2


@cached_jit()
def _incorporate(posteriors: Mixture, parents: NDArray[np.int64], fed: Flags, wraps: Flags, threshold: float) -> None:
    """INCORPORATE: a posterior that consents with a heavier one hands its weight to it.

    Heirs of one prior are blended by their moments. Otherwise the heavier stays as it is: the two have seen the same
    evidence, so their product would count it twice, and a blend would let a passing outlier in.
    """
    means, covariances, weights = posteriors
    order = _heaviest_first(weights)
    for rank, light in enumerate(order):
        for heavy in order[:rank]:
            if weights[heavy] > 0 and _consent(
                means[heavy], covariances[heavy], means[light], covariances[light], wraps, threshold
            ):
                weights[heavy] += weights[light]
                if parents[heavy] == parents[light]:
                    share = weights[light] / weights[heavy]
                    gap = _wrap(means[light] - means[heavy], wraps)
                    for row in range(len(gap)):
                        means[heavy, row] += share * gap[row]
                        for column in range(len(gap)):
                            change = covariances[light, row, column] - covariances[heavy, row, column]
                            covariances[heavy, row, column] += share * (change + (1 - share) * gap[row] * gap[column])
                for mode in range(fed.shape[1]):
                    fed[heavy, mode] |= fed[light, mode]
                weights[light] = 0.0
                break


@cached_jit()
def _heaviest_first(weights: Floats) -> NDArray[np.int64]:
    """A stable order, by insertion: the lists are short and nearly sorted."""
    order = np.arange(len(weights))
    for last in range(1, len(weights)):
        k = last
        while k and weights[order[k - 1]] < weights[last]:
            order[k] = order[k - 1]
            k -= 1
        order[k] = last
    return order


@cached_jit()
def _store(mixture: Mixture, slot: int, mean: Floats, covariance: Floats, weight: float) -> None:
    mixture[2][slot] = weight
    for row in range(len(mean)):
        mixture[0][slot, row] = mean[row]
        for column in range(len(mean)):
            mixture[1][slot, row, column] = covariance[row, column]


@cached_jit()
def causal_update(
    priors: Mixture, evidences: Mixture, wraps: Flags, threshold: float, prune_below: float, most: int
) -> tuple[Mixture, NDArray[np.int64], Flags]:
    """Algorithm 3.1 on plain arrays, for callers that are themselves compiled. Bad evidence raises ValueError.

    Returns:
        The posteriors, heaviest first; the index of each one's prior, or NO_PRIOR; and (posteriors, evidences) flags
        of which evidences fed which.
    """
    means, covariances, weights = priors
    claims, spreads, votes = evidences
    for j in range(len(votes)):
        if not (_finite(claims[j]) and _finite(spreads[j]) and 0 < votes[j] < math.inf):
            raise ValueError("means and covariances must be finite, and weights positive")
        _inverse(spreads[j].copy())  # raises unless positive definite

    agree = np.zeros((len(weights), len(votes)), np.bool_)
    prior_uses, evidence_uses = np.zeros(len(weights)), np.zeros(len(votes))
    for i in range(len(weights)):
        for j in range(len(votes)):
            agree[i, j] = _consent(means[i], covariances[i], claims[j], spreads[j], wraps, threshold)  # line 3
            prior_uses[i] += agree[i, j]
            evidence_uses[j] += agree[i, j]

    room, size = int(prior_uses.sum()) + len(weights) + len(votes), len(wraps)
    posteriors = (np.zeros((room, size)), np.zeros((room, size, size)), np.zeros(room))
    parents, fed = np.full(room, NO_PRIOR), np.zeros((room, len(votes)), np.bool_)
    slot = 0
    for i in range(len(weights)):
        for j in range(len(votes)):
            if agree[i, j]:  # lines 4 to 6; a parent with several heirs divides its weight among them
                mean, covariance = _multiply(means[i], covariances[i], claims[j], spreads[j], wraps)
                _store(posteriors, slot, mean, covariance, weights[i] / prior_uses[i] + votes[j] / evidence_uses[j])
                parents[slot], fed[slot, j] = i, True
                slot += 1
        if not prior_uses[i]:  # lines 9 to 11
            _store(posteriors, slot, means[i], covariances[i], weights[i])
            parents[slot] = i
            slot += 1
    for j in range(len(votes)):
        if not evidence_uses[j]:  # lines 14 to 18
            _store(posteriors, slot, claims[j], spreads[j], votes[j])
            fed[slot, j] = True
            slot += 1
    means, covariances, weights = posteriors[0][:slot], posteriors[1][:slot], posteriors[2][:slot]
    _incorporate((means, covariances, weights), parents, fed, wraps, threshold)

    # Line 20, RESCALE_AND_PRUNE. The heaviest always stays.
    order, least, count = _heaviest_first(weights), prune_below * weights.sum(), 1
    while count < min(slot, most) and weights[order[count]] > max(least, 0.0):
        count += 1
    kept = order[:count]
    for i in kept:
        _wrap(means[i], wraps)
    return (means[kept], covariances[kept], weights[kept] / weights[kept].sum()), parents[kept], fed[kept]
