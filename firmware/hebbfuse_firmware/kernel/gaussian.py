"""A Gaussian over SIZE states: linear prediction, consent, and the multiplicative (Kalman) update.

Each operation takes the block at s[BLOCK] and a sparse row h, which `term` builds and the operation uses up.
Every covariance word stays under 2^28 in size, every mean under 2^26, and the sizes of h add up to at most 1.5
(2 for a measurement); those three bounds keep all sums here within 32 bits.
"""

from hebbfuse_firmware.kernel.fixed import bit_length, limit, scale, size
from hebbfuse_firmware.kernel.state import (
    ALLOWANCE,
    BLOCK,
    COMMIT,
    COVARIANCE,
    CROSS,
    GAIN,
    INNOVATION,
    NOISE,
    OPERATION,
    SIZE,
    TERM,
    TERMS,
    VALUE,
)
from hebbfuse_firmware.viper import inline, ptr32, unrolled, viper
from hebbfuse_protocol.layout import ONE, VARIANCE_CAP

MEASURE = -1  # an OPERATION; one from 0 up advances that state
FORGET = -2
ANY_DISTANCE = 1 << 29
LEAST_VARIANCE = 1 << 14


@inline
def term(s: ptr32, slot: int, state: int, share: int) -> None:
    """Put a Q15 share of a state into h."""
    s[TERM + slot] = (share << 4) + state


@inline
def variance_at(block: int, state: int) -> int:
    return block + COVARIANCE + (SIZE + 1) * state


@inline
def advance(s: ptr32, state: int) -> None:
    """Predict: state += h·x."""
    s[OPERATION] = state
    _apply(s)


@inline
def measure(s: ptr32, value: int, variance: int) -> None:
    """Take the evidence h·x = value, whose variance is at most 2^29.

    Its squared distance from the prediction, times 256, comes off s[ALLOWANCE]. While that stays positive the two
    consent, and they are multiplied if s[COMMIT] is set.
    """
    s[VALUE] = value
    s[NOISE] = variance
    s[OPERATION] = MEASURE
    _apply(s)


@inline
def select(s: ptr32, block: int, allowance: int = ANY_DISTANCE, commit: int = 1) -> None:
    s[BLOCK] = block
    s[ALLOWANCE] = allowance
    s[COMMIT] = commit


@viper
def widen(s: ptr32, first: int, count: int, variance: int) -> None:
    """Add independent noise to some states."""
    at = variance_at(s[BLOCK], first)
    for _ in range(count):
        s[at] = min(s[at] + variance, VARIANCE_CAP)
        at += SIZE + 1


@inline
def forget(s: ptr32) -> None:
    """Drop every correlation, which always leaves a valid covariance."""
    s[OPERATION] = FORGET
    _apply(s)


@viper
def _apply(s: ptr32) -> None:
    """One function for all three, with its arguments in the state, since calls and arguments are dear."""
    block = s[BLOCK]
    mean, variance = _project(s, block)
    if s[OPERATION] >= 0:
        _shear(s, block, s[OPERATION], mean, variance)
    elif s[OPERATION] == MEASURE:
        _multiply(s, block, limit(s[VALUE] - mean, 27), max(max(variance, 0) + s[NOISE], LEAST_VARIANCE))
    if s[OPERATION] == FORGET:
        diagonal = block + COVARIANCE
        for at in range(diagonal, diagonal + SIZE * SIZE):
            if at == diagonal:
                s[at] = min(abs(s[at]), VARIANCE_CAP)
                diagonal += SIZE + 1
            else:
                s[at] = 0


@inline
def _project(s: ptr32, block: int) -> tuple[int, int]:
    """Mean and variance of h·x; s[CROSS] gets its covariance with each state."""
    for j in unrolled(SIZE):
        s[CROSS + j] = 0
    mean = 0
    variance = 0
    for slot in range(TERM, TERM + TERMS):
        share = s[slot] >> 4
        if share:
            state = s[slot] & 15
            s[slot] = 0
            row = block + COVARIANCE + SIZE * state
            mean += scale(s[block + state], share)
            variance += scale(s[CROSS + state], share)  # with the earlier terms
            if share == ONE:
                for j in unrolled(SIZE):
                    s[CROSS + j] += s[row + j]
            else:
                for j in unrolled(SIZE):
                    s[CROSS + j] += scale(s[row + j], share)
            variance += scale(s[CROSS + state], share)  # with them again, and with itself
    return mean, variance


@inline
def _shear(s: ptr32, block: int, target: int, mean: int, variance: int) -> None:
    s[block + target] = limit(s[block + target] + mean, 26)
    diagonal = variance_at(block, target)
    variance += s[diagonal] + 2 * s[CROSS + target]
    halve = 0
    if variance > VARIANCE_CAP:  # an unobserved state: halving its correlations keeps the capped covariance valid
        variance = VARIANCE_CAP
        halve = 1
    row = diagonal - target
    column = block + COVARIANCE + target
    for j in range(SIZE):
        word = limit((s[row + j] + s[CROSS + j]) >> halve, 28)
        s[row + j] = word
        s[column] = word
        column += SIZE
    s[diagonal] = max(variance, 0)


@inline
def _multiply(s: ptr32, block: int, innovation: int, variance: int) -> None:
    # Consent, by the distance d² = (μ₁ - μ₂)² / (Σ₁ + Σ₂) of Sünderhauf and Protzel's section 3.
    s[INNOVATION] = innovation
    variance += variance >> 11  # covers the rounding below
    excess = bit_length(variance) - 15
    near = limit(innovation >> (excess >> 1), 15)
    s[ALLOWANCE] -= near * near // (variance >> (excess & 30))
    if s[ALLOWANCE] > 0 and s[COMMIT]:
        # The covariances and the gains are each cut to 15 bits, so one multiply serves each word of the update.
        largest = 0
        for j in unrolled(SIZE):
            largest |= size(s[CROSS + j])
        cut = max(bit_length(largest) - 15, 0)
        inverse = (1 << 29) // (variance >> excess)
        lift = cut - excess + 1
        if lift > 0:
            innovation = limit(innovation, 28 - lift) << lift
        else:
            innovation = (((innovation << 1) >> -lift) + 1) >> 1
        half = (1 << cut) >> 1
        for j in range(SIZE):
            cross = (s[CROSS + j] + half) >> cut
            gain = (cross * inverse + 16384) >> 15
            s[CROSS + j] = cross
            s[GAIN + j] = gain
            s[block + j] = limit(s[block + j] + scale(innovation, gain), 26)
        _subtract(s, block + COVARIANCE, max(excess + 14 - 2 * cut, 0))


@inline
def _subtract(s: ptr32, matrix: int, shift: int) -> None:
    """P -= gain · crossᵀ."""
    half = (1 << shift) >> 1
    seen = 0
    for i in unrolled(SIZE):
        gain = s[GAIN + i]
        for j in unrolled(i, SIZE):
            word = s[matrix + SIZE * i + j] - ((gain * s[CROSS + j] + half) >> shift)
            s[matrix + SIZE * i + j] = word
            if i == j:
                seen |= word
            else:
                s[matrix + SIZE * j + i] = word
                seen |= word + (1 << 28)
    if seen >> 29:  # rounding has broken the covariance
        s[OPERATION] = FORGET
