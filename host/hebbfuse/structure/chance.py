"""Could two channels agree this well by chance?

Any two slow signals share much information on paper, because they hold few independent samples. So the test looks
only at innovations: what each channel's own past does not predict. It does so at several time scales, since a slow
relation under fast noise shows only in long averages.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import chdtrc

from hebbfuse.core.arrays import Floats
from hebbfuse.core.compiling import cached_jit
from hebbfuse.structure.signals import Signal, spread_rows

# So many functions of each channel are compared, since a simple relation shows best among few. Their scores are not
# quite independent; with each count goes the dispersion that keeps the chances honest on simulated drift.
SHAPES = {1: 1.1, 3: 1.6, 6: 2.4}
SCALE_STEP = 4
MIN_BLOCKS = 40
STRETCHES, STRETCH_BLOCKS = 4, 2048  # a longer series is sampled
MEMORY = 4  # blocks from which the next is predicted
# A clean, smooth channel predicts itself so well that its innovations no longer resemble those of a noisy follower.
# So averages are also predicted as if this share of their variance were noise.
NOISE_FLOOR = 0.1
SURROUND = 24  # blocks
CLIP = 3.0  # standard deviations


class Scale(NamedTuple):
    """Spectra of a channel's innovations, and of their squares, in averages over `block` samples."""

    block: int
    size: int
    spectra: NDArray[np.complex64]
    energies: NDArray[np.complex64]


class Coincidence(NamedTuple):
    """The chance of so good a match between unrelated channels, and its lag, which is known to within `block`."""

    chance: float
    lag: int
    block: int


def innovations(signal: Signal, max_lag: int) -> list[Scale]:
    """What `coincidence` needs of one channel."""
    cosines = np.polynomial.chebyshev.chebvander(np.cos(math.pi * signal.ranks), max(SHAPES))  # cos(k π rank)
    shapes = np.asarray(cosines.T[1:], float)
    shapes[0] = signal.values if not signal.period else shapes[0]  # keeps a sum of two drivers a sum
    known, block, scales = signal.known, 1, []
    while len(known) >= MIN_BLOCKS:
        for floor in (0.0,) if block == 1 else (0.0, NOISE_FLOOR):
            fresh = _whiten(shapes, known, floor).astype(np.float32)
            size = fft.next_fast_len(fresh.shape[1] + max_lag // block + 2, real=True)
            scales.append(Scale(block, size, fft.rfft(fresh, size), fft.rfft(fresh**2, size)))
        whole = len(known) - len(known) % SCALE_STEP
        shapes = np.add.reduce([shapes[:, start:whole:SCALE_STEP] for start in range(SCALE_STEP)]) / SCALE_STEP
        known = np.any([known[start:whole:SCALE_STEP] for start in range(SCALE_STEP)], axis=0)
        block *= SCALE_STEP
    return scales


def coincidence(a: list[Scale], b: list[Scale], min_lag: int, max_lag: int) -> Coincidence:
    """The most surprising match of a(t) with b(t + lag), allowing for how many were tried."""
    best, best_excess = Coincidence(1.0, 0, 1), 0.0
    for first, second in zip(a, b, strict=True):
        lags = np.arange(round(min_lag / first.block), round(max_lag / first.block) + 1)
        squares = fft.irfft(first.spectra.conj()[:, None] * second.spectra, first.size) ** 2
        # Scaled by its own terms, a sum cannot be large through a few spikes or a shared burst of noise.
        variances = np.abs(fft.irfft(first.energies.conj()[:, None] * second.energies, first.size)) + 1.0
        # Innovations of very smooth signals are still smooth, and then match at every lag (Bartlett's formula).
        inflation = np.maximum(squares.sum(axis=2) / variances.sum(axis=2), 1.0)
        around = np.arange(lags[0] - SURROUND, lags[-1] + SURROUND + 1) % first.size
        scores = squares[..., around] / (variances[..., around] * inflation[..., None])
        for count, dispersion in SHAPES.items():
            totals = scores[:count, :count].sum(axis=(0, 1), dtype=float)
            peak = int(np.argmax(totals[SURROUND:-SURROUND]))
            # A true match stands out from the lags around it; two bends that happen to be near each other do not.
            background = np.partition(totals[peak : peak + 2 * SURROUND + 1], SURROUND)[SURROUND] / count**2
            total = totals[peak + SURROUND] / max(background, 1.0)
            chance = min(
                float(chdtrc(count**2 / dispersion, total / dispersion)) * len(lags) * len(SHAPES) * len(a), 1.0
            )
            excess = total - count**2  # decides once the chances are too small for a float
            if (chance, -excess) < (best.chance, -best_excess):
                lag = min(max(int(lags[peak]) * first.block, min_lag), max_lag)
                best, best_excess = Coincidence(chance, lag, first.block), excess
    return best


def _whiten(shapes: Floats, known: NDArray[np.bool_], floor: float) -> Floats:
    """Each row's errors in predicting itself, made uncorrelated with those of the rows above and of unit variance."""
    rows = spread_rows(0, len(known) - MEMORY, STRETCHES * STRETCH_BLOCKS, STRETCH_BLOCKS)
    valid = known[rows + MEMORY]
    fresh = np.zeros((len(shapes), len(rows)))
    if valid.sum() <= 2 * MEMORY:
        return fresh
    windows = shapes.take(rows[valid] + np.arange(MEMORY + 1)[:, None], axis=1)
    windows -= windows.mean(axis=2, keepdims=True)
    moments = windows @ windows.transpose(0, 2, 1)
    moments += floor * moments * np.eye(MEMORY + 1)
    predictors = np.linalg.pinv(moments[:, :-1, :-1], rtol=1e-13, hermitian=True) @ moments[:, :-1, -1:]
    errors = windows[:, -1] - (predictors.transpose(0, 2, 1) @ windows[:, :-1])[:, 0]
    _decorrelate(errors)
    fresh[:, valid] = errors
    return fresh


@cached_jit(fastmath=True, nogil=True)
def _decorrelate(errors: Floats) -> None:
    """Make each row uncorrelated with those above, clipped, and of zero mean and unit variance."""
    count = errors.shape[1]
    for index in range(len(errors)):
        error = errors[index]
        for _ in range(2):  # the second round restores what clipping disturbed
            shares = np.dot(errors[: index + 1], error)
            for above in range(index):
                for i in range(count):
                    error[i] -= shares[above] / count * errors[above, i]
            size, mean = math.sqrt(np.dot(error, error) / count), 0.0
            if size < 1e-7:  # nothing new: a constant, a ramp, or a channel with few levels
                error[:] = 0.0
                break
            for i in range(count):
                error[i] = min(max(error[i] / size, -CLIP), CLIP)
                mean += error[i] / count
            size = math.sqrt(np.dot(error, error) / count - mean**2)
            for i in range(count):
                error[i] = (error[i] - mean) / size
