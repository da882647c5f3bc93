"""The Hebbian covariance rule, equations 6 to 8 of Axenie et al. (2016), and the sharpening of what it learns."""

import numpy as np
from scipy.linalg import eigh

from hebbfuse.core.arrays import Floats, Indices
from hebbfuse.core.compiling import cached_jit
from hebbfuse.relations.maps import Activity, SelfOrganisingMap

HEBBIAN_RATE = (1.0, 0.5)  # v0 and vf of equation 8; a gentle fall lets late samples count nearly as much
STIFFNESSES = np.logspace(-5, 6, 34)  # tried for the decoded curve, from following every neuron to a straight line
THINNEST = 0.1  # of the mean activity
COST_OF_FREEDOM = 3.0  # Akaike's criterion has 2, and now and then fits noise


def learning_rates(count: int) -> Floats:
    """η(k) of equation 8 for k = 0 to count - 1, with B's denominator corrected to v0 - vf."""
    first, last = HEBBIAN_RATE
    b = last * (count - 1) / (first - last)
    return first * b / (np.arange(count) + b)


def covariance(pre: Activity, post: Activity, rates: Floats) -> Floats:
    """The (pre, post) weights that equations 6 and 7 leave, for rates that sum to 1."""
    return _covariance(pre.neurons, pre.levels, pre.size, post.neurons, post.levels, post.size, rates)


def sharpen(
    source: SelfOrganisingMap, pre: Activity, joint: Floats, readout: Floats, rates: Floats, targets: Floats
) -> Floats:
    """Undo the blur that overlapping tuning curves leave in the rows of the Hebbian matrix.

    The same rule, run within the input map, learns how its neurons overlap. Inhibiting by those weights turns each row
    into the output pattern of that neuron alone. It amplifies noise too, so bends of the decoded curve carry a cost,
    as large as the data's scatter warrants.

    Args:
        source, pre: the input map and its activity.
        joint: (inputs, outputs) mean products of the two maps' activities.
        readout: the output map's.
        rates: each sample's learning rate.
        targets: each sample's output, in the readout's coordinates.

    Returns:
        (inputs, outputs) patterns, each summing to 1.
    """
    average = pre.collect(rates)
    overlap = covariance(pre, pre, rates) + np.outer(average, average)
    bends = _bends(source, average)
    # In these modes both matrices are diagonal, so every stiffness can be tried at once.
    seen, modes = eigh(overlap, overlap + bends.T @ bends / len(source) + 1e-12 * np.eye(len(source)))
    seen = np.clip(seen, 0.0, 1.0)
    gains = 1 / (seen + STIFFNESSES[:, None] * (1 - seen))
    drive = modes.T @ joint
    amplitudes = gains[:, :, None] * (drive @ (readout - readout.mean(axis=0)))
    loosest = modes @ amplitudes[0] + readout.mean(axis=0)
    scatter = sum(rates @ (target - pre.read(curve)) ** 2 for target, curve in zip(targets.T, loosest.T, strict=True))
    scatters = scatter + ((amplitudes - amplitudes[0]) ** 2).sum(axis=2) @ seen
    samples = 1 / (rates @ rates)
    spare = np.maximum(1 - COST_OF_FREEDOM / 2 * (gains @ seen) / samples, 1e-3)
    patterns = modes @ (gains[np.argmin(scatters / spare**2), :, None] * drive)  # generalised cross-validation
    return patterns / patterns.sum(axis=1, keepdims=True)


def _bends(source: SelfOrganisingMap, activity: Floats) -> Floats:
    """The matrix that takes values at the neurons to changes of slope.

    Each is scaled by the spacing and the activity there, so that thin data, as at the edges, is not overruled.
    """
    shares = np.clip(activity * len(source), THINNEST, 1.0)
    size, gaps = len(source), source.gaps
    own = np.arange(len(gaps))
    slopes = np.zeros((len(gaps), size))
    slopes[own, own], slopes[own, (own + 1) % size] = -1 / gaps, 1 / gaps
    bends = (slopes - slopes[own - 1]) * np.sqrt(gaps * gaps[own - 1] * shares[own])[:, None]
    return bends if source.period else bends[1:]


@cached_jit()
def _deviate(k: int, neurons: Indices, levels: Floats, average: Floats, deviation: Floats) -> None:
    """Bring the running average up to sample k, and leave a(k) - ā(k) in `deviation`."""
    beta = 0.002 + 0.998 / (k + 2)  # equation 8
    for i in range(len(average)):
        deviation[i] = -average[i]
    for j in range(neurons.shape[1]):
        deviation[neurons[k, j]] += levels[k, j]
    for i in range(len(average)):
        average[i] += beta * deviation[i]  # equation 7
        deviation[i] *= 1 - beta


@cached_jit(nogil=True)
def _covariance(
    pre: Indices, pre_levels: Floats, rows: int, post: Indices, post_levels: Floats, columns: int, rates: Floats
) -> Floats:
    weights = np.zeros((rows, columns))
    pre_average, pre_deviation, pre_bias = np.zeros(rows), np.zeros(rows), np.zeros(rows)
    post_average, post_deviation, post_bias = np.zeros(columns), np.zeros(columns), np.zeros(columns)
    for j in range(pre.shape[1]):
        pre_average[pre[0, j]], post_average[post[0, j]] = pre_levels[0, j], post_levels[0, j]
    for k in range(len(rates)):
        _deviate(k, pre, pre_levels, pre_average, pre_deviation)
        _deviate(k, post, post_levels, post_average, post_deviation)
        for j in range(columns):
            post_bias[j] += rates[k] * post_deviation[j]
        for i in range(rows):
            drive = rates[k] * pre_deviation[i]
            pre_bias[i] += drive
            for j in range(columns):
                weights[i, j] += drive * post_deviation[j]  # equation 6
    for i in range(rows):  # the running averages know nothing of the samples' weights
        for j in range(columns):
            weights[i, j] -= pre_bias[i] * post_bias[j]
    return weights
