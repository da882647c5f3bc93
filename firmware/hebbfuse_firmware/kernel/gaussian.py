"""A Gaussian over SIZE states: linear prediction, the gate, and the multiplicative (Kalman) update.

`advance` and `measure` work with a sparse row h, which `term` builds and they use up.
Every covariance word stays under 2^28 in size, every mean under 2^26, and the sizes of h add up to at most 1.5
(2 for a measurement); those three bounds keep all sums here within 32 bits.
"""

from hebbfuse_firmware.kernel.fixed import bit_length, limit, narrow_scale, quick_limit, rounded, size
from hebbfuse_firmware.kernel.state import (
    BLOCK_WORDS,
    COVARIANCE,
    CROSS,
    EXPECTED,
    GAIN,
    INNOVATION,
    LEARNED,
    NARROW,
    SIZE,
    TERM,
    TERMS,
    TRAVEL,
)
from hebbfuse_firmware.kernel.vectors import move
from hebbfuse_firmware.viper import inline, outlined_on_m0, ptr32, unrolled, unrolled_to, viper
from hebbfuse_protocol.layout import ONE, VARIANCE_CAP

MEAN_LIMIT_BITS = 26
COVARIANCE_LIMIT_BITS = 28
STATE_BITS = 4  # a term's low bits hold its state, so SIZE is at most 16
STATE_MASK = (1 << STATE_BITS) - 1
LEAST_VARIANCE = 1 << 7
OPEN_GATE = 1 << 29  # passes every measurement


@inline
def term(s: ptr32, slot: int, state: int, share: int) -> None:
    """Put a Q15 share of a state into h."""
    s[TERM + slot] = (share << STATE_BITS) + state


@inline
def variance_at(block: int, state: int) -> int:
    return block + COVARIANCE + (SIZE + 1) * state


@inline
def _used(block: int) -> int:
    """The states that a block uses. The rest may hold anything."""
    return SIZE if TRAVEL <= block <= LEARNED else NARROW


@viper
def advance(s: ptr32, block: int, state: int) -> None:
    """Predict: state += h·x."""
    variance = _project(s, block)
    s[block + state] = limit(s[block + state] + s[EXPECTED], MEAN_LIMIT_BITS)
    diagonal = variance_at(block, state)
    variance += s[diagonal] + 2 * s[CROSS + state]
    halve = 0
    if variance > VARIANCE_CAP:  # an unobserved state: halving its correlations keeps the capped covariance valid
        variance = VARIANCE_CAP
        halve = 1
    row = diagonal - state
    column = block + COVARIANCE + state
    for j in unrolled_to(_used(block), SIZE):
        word = quick_limit((s[row + j] + s[CROSS + j]) >> halve, COVARIANCE_LIMIT_BITS)
        s[row + j] = word
        s[column + SIZE * j] = word
    s[diagonal] = max(variance, 0)


@viper
def fade(s: ptr32, block: int, state: int, share: int) -> None:
    """Forget a Q15 share of one state."""
    term(s, 0, state, -share)
    advance(s, block, state)


@inline
def widen(s: ptr32, block: int, first: int, count: int, variance: int) -> None:
    """Add independent noise to `count` states."""
    _widen(s, variance_at(block, first), count, variance)  # four values cross a call in registers


@viper
def _widen(s: ptr32, at: int, count: int, variance: int) -> None:
    for _ in range(count):
        s[at] = min(s[at] + variance, VARIANCE_CAP)
        at += SIZE + 1


@viper
def stretch(s: ptr32, block: int, first: int, x: int, y: int, z: int) -> None:
    """Add noise along one direction to three states. x, y, z is its standard deviation, under 2^13 on each."""
    along, at = (x, y, z), variance_at(block, first)
    if max(s[at], s[at + SIZE + 1], s[at + 2 * SIZE + 2]) < VARIANCE_CAP - (1 << 26):
        for i in unrolled(3):
            for j in unrolled(3):
                s[at + SIZE * i + j] += along[i] * along[j]


@inline
def reset(s: ptr32, block: int, first: int, count: int, variance: int) -> None:
    """Start `count` states afresh: at zero, and independent of all others."""
    _reset(s, block, first + (count << STATE_BITS), variance)


@viper
def _reset(s: ptr32, block: int, states: int, variance: int) -> None:
    first = states & STATE_MASK
    for state in range(first, first + (states >> STATE_BITS)):
        s[block + state] = 0
        for j in range(SIZE):
            s[block + COVARIANCE + SIZE * state + j] = s[block + COVARIANCE + SIZE * j + state] = 0
        s[variance_at(block, state)] = min(variance, VARIANCE_CAP)


@inline
def copy(s: ptr32, source: int, target: int) -> None:
    """Make one block the same as another, with its standing."""
    move(s, source, target, BLOCK_WORDS)


@viper
def forget(s: ptr32, block: int) -> None:
    """Drop every correlation, which always leaves a valid covariance."""
    diagonal = block + COVARIANCE
    for at in range(diagonal, diagonal + SIZE * SIZE):
        if at == diagonal:
            s[at] = min(abs(s[at]), VARIANCE_CAP)
            diagonal += SIZE + 1
        else:
            s[at] = 0


@inline
def measure(s: ptr32, block: int, value: int, noise: int, gate: int = OPEN_GATE) -> tuple[int, int]:
    """Take the measurement h·x = value, whose variance `noise` is at most 2^29.

    Gives the innovation, and its squared distance in DISTANCE_UNIT. The block changes only if that is under the gate.
    """
    distance = _update(s, block, value, noise, gate)
    return s[INNOVATION], distance


@viper
def measure_state(s: ptr32, block: int, state: int, value: int, noise: int) -> int:
    """Take the measurement that one state is `value`, and give the innovation."""
    term(s, 0, state, ONE)
    return measure(s, block, value, noise)[0]


@viper
def _update(s: ptr32, block: int, value: int, noise: int, gate: int) -> int:
    """Consent, by the distance d² = (μ₁ - μ₂)² / (Σ₁ + Σ₂) of Sünderhauf and Protzel's section 3. Gives d²."""
    variance = max(max(_project(s, block), 0) + noise, LEAST_VARIANCE)
    innovation = s[INNOVATION] = limit(value - s[EXPECTED], MEAN_LIMIT_BITS + 1)
    variance += variance >> 11  # covers the rounding in _multiply
    excess = bit_length(variance) - 15
    half = max(excess, 0) >> 1
    near = limit(innovation >> half, 15)
    distance = near * near // (variance >> (2 * half))
    if distance < gate:
        _multiply(s, block, innovation, variance, excess)
    return distance


@viper
def _project(s: ptr32, block: int) -> int:
    """Gives h P hᵀ, leaves h·x in EXPECTED and P hᵀ in CROSS, and empties h."""
    for j in unrolled(SIZE):
        s[CROSS + j] = 0
    mean = variance = 0
    for slot in range(TERM, TERM + TERMS):
        share = s[slot] >> STATE_BITS
        if share:
            state = s[slot] & STATE_MASK
            s[slot] = 0
            mean += narrow_scale(s[block + state], share)
            variance += narrow_scale(s[CROSS + state], share)  # with the earlier terms
            _add_row(s, block + COVARIANCE + SIZE * state, _used(block), share)
            variance += narrow_scale(s[CROSS + state], share)  # with them again, and with itself
    s[EXPECTED] = mean
    return variance


@outlined_on_m0
@inline
def _add_row(s: ptr32, row: int, count: int, share: int) -> None:
    """CROSS += share · row, two words at a time: both are read first, which lets a core load them together."""
    for pair in unrolled_to(count >> 1, SIZE // 2):
        j = 2 * pair
        first, second = s[CROSS + j], s[CROSS + j + 1]
        first += narrow_scale(s[row + j], share)
        second += narrow_scale(s[row + j + 1], share)
        s[CROSS + j], s[CROSS + j + 1] = first, second


@inline
def _multiply(s: ptr32, block: int, innovation: int, variance: int, excess: int) -> None:
    """The Kalman update, for an innovation whose variance has `excess` bits more than 15.

    The covariances and the gains are each cut to 15 bits, so one multiply serves each word.
    """
    largest = 0
    for j in unrolled_to(SIZE):
        largest |= size(s[CROSS + j])
    cut = max(bit_length(largest) - 15, 0)
    inverse = (1 << 29) // (variance >> excess if excess > 0 else variance << -excess)
    lift = cut - excess + 1
    if lift > 0:
        innovation = limit(innovation, 28 - lift) << lift
    else:
        innovation = rounded((innovation << 1) >> -lift, 1)
    for j in range(_used(block)):
        cross = rounded(s[CROSS + j], cut)
        gain = rounded(cross * inverse, 15)
        s[CROSS + j] = cross
        s[GAIN + j] = gain
        s[block + j] = quick_limit(s[block + j] + narrow_scale(innovation, gain), MEAN_LIMIT_BITS)
    _subtract(s, block, max(excess + 14 - 2 * cut, 0))


@viper
def _subtract(s: ptr32, block: int, shift: int) -> None:
    """P -= gain · crossᵀ."""
    matrix = block + COVARIANCE
    half = (1 << shift) >> 1
    seen = 0
    for j in range(SIZE):
        cross = s[CROSS + j]
        if cross:  # it is zero for a state that is unused, or unrelated to the measurement
            row = matrix + SIZE * j
            word = s[row + j] = s[row + j] - ((s[GAIN + j] * cross + half) >> shift)
            seen |= word
            for i in unrolled_to(j, SIZE - 1):
                word = s[row + i] - ((s[GAIN + i] * cross + half) >> shift)
                s[row + i] = s[matrix + SIZE * i + j] = word
                seen |= word + (1 << COVARIANCE_LIMIT_BITS)
    if seen >> (COVARIANCE_LIMIT_BITS + 1):  # rounding has broken the covariance
        forget(s, block)
