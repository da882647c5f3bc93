"""What a log's values are worth, where it does not say or says wrongly."""

from itertools import product

import numpy as np

from hebbfuse.calibration.look import DRAG_LAGS_S, Look
from hebbfuse.calibration.trajectory.samples import Samples
from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.frames import GRAVITY_M_S2
from hebbfuse.core.gyro_evidence import gravity_in_windows
from hebbfuse.core.series import block_means, block_starts, blur, squared
from hebbfuse.core.units import ACCEL_UNITS, GYRO_UNITS

LOADED, MOST_LOAD = 1.05, 5.0  # in g
SCATTERED = 1.2  # from one quartile of the force's size to the other; a sensor's own errors give less
BLOCK_S = 0.25
STILL_BLOCKS, STILL_RATE, STILL_FORCE = 4, 0.05, 0.02  # shares of the brisk rates, and of the force itself
SEARCH_S = 60.0  # how much of the log the search for the gyro's unit looks at
LIVELY_RATE_RANGE_RAD_S = (0.03, 15.0)
BRISK_RAD_S_BELOW, BRISK_DEG_S_ABOVE = 4.0, 15.0  # between these, brisk values could be in either unit
KEPT = 0.85  # the share of gravity that a right unit keeps, for three quarters of the time
FASTEST_ASSUMED_RAD_S = 7.0  # of the brisk turns; faster ones may be counts
CLOCK_ERRORS = (0.01, 0.1, 10.0, 100.0)
# Scores and their differences are logarithms of the unexplained share of variance.
PLAINLY_RIGHT = -1.7  # for each sensor
EXPLAINS = -1.2
SHARP = 0.3
CLEARLY_WORSE = 0.7


def are_counts(values: Floats) -> bool:
    return bool(np.array_equal(values, values.round()))


def resting_bias(samples: Samples) -> Floats:
    """The gyro's offset, in its own unit, where the log is far quieter than usual; else zero."""
    starts = block_starts(samples.t_s, BLOCK_S)
    rate, force = block_means(samples.gyro, starts), block_means(samples.accel, starts)
    unrest = blur(squared(rate - blur(rate, 4)), 6)
    tilting = blur(squared(force - blur(force, 4)), 6) / (np.median(squared(force)) + 1e-300)
    quiet = (unrest <= 2e-3 * np.quantile(unrest, 0.97)) & (tilting < 0.005**2)
    if quiet.sum() < 3:
        return np.zeros(3)
    slowest = squared(rate[quiet]) <= 4 * np.quantile(squared(rate[quiet]), 0.05)  # a steady turn is quiet too
    return np.median(rate[quiet][slowest], axis=0)


def accel_unit(samples: Samples, stated: float | None, held: float = np.inf) -> float:
    """What makes gravity read one g: the stated unit, a usual one, or else a measured one."""
    starts = block_starts(samples.t_s, BLOCK_S)
    force = block_means(samples.accel, starts)
    gravity = _gravity(force, block_means(samples.gyro, starts), held)
    if gravity <= 0:
        raise HebbfuseError("the accelerometer reads zero for much of the log; check its wiring and record again")
    measured = GRAVITY_M_S2 / gravity
    if stated and abs(np.log(measured / stated)) < 0.55:
        return stated
    unit = next((unit for unit in ACCEL_UNITS.values() if abs(measured / unit - 1) < 0.08), measured)
    middles = np.median(force, axis=0)
    in_counts = unit in (measured, ACCEL_UNITS["mg"])  # three times 512 passes for 1000 mg
    if in_counts and force.min() > 0 and middles.max() < 1.5 * middles.min():
        raise HebbfuseError(
            f"the accelerometer's three axes all stay near {middles.min():.4g}, as an analogue sensor's do. "
            "Subtract from its columns the value that stands for 0 g, which is half of the converter's range"
        )
    return unit


def _gravity(force: Floats, rate: Floats, held: float) -> float:
    """The force's size in the calmer moments, unless even those are manoeuvres.

    Their sizes then scatter, or as in banked turns exceed `held`, which is from `Look.gravity`. The stillest second
    counts instead, or failing that `held`.
    """
    size2, restless, turning = squared(force), blur(squared(force - blur(force, 2)), 2), blur(squared(rate), 4)
    low, calm, high = np.sqrt(np.quantile(size2[restless <= np.quantile(restless, 0.4)], [0.25, 0.5, 0.75]))
    loaded = LOADED < calm / held < MOST_LOAD
    still = np.flatnonzero((turning < STILL_RATE**2 * np.quantile(turning, 0.97)) & (restless < STILL_FORCE**2 * size2))
    if (loaded or high > SCATTERED * low) and len(still) >= STILL_BLOCKS:
        return float(np.sqrt(np.median(size2[still[np.argsort(restless[still])[:STILL_BLOCKS]]])))
    return held if loaded else float(calm)


def gyro_unit(
    samples: Samples, bias: Floats, stated: float | None, by_title: float | None = None
) -> tuple[float, bool]:
    """The gyro's unit in rad/s, and whether it was measured rather than stated or a usual one.

    `by_title` is the unit that its titles have by convention. Older firmware logs finer counts under the same titles.
    """
    look = Look(samples.liveliest(SEARCH_S, SEARCH_S / 5), bias)
    if stated and look.score(stated) < PLAINLY_RIGHT * (1 + look.has_compass):
        return stated, False
    lively = float(np.quantile(look.activity, 0.8)) + 1e-300
    slowest, fastest = (rate / lively for rate in LIVELY_RATE_RANGE_RAD_S)
    best, score, pinned = _search(look, slowest, fastest)
    usual = [] if are_counts(samples.gyro) else [unit for unit in GYRO_UNITS.values() if unit < fastest]
    if by_title and not stated and not (pinned and best < 1.1 * by_title):
        is_gentle = np.quantile(look.activity, 0.98) * by_title < FASTEST_ASSUMED_RAD_S
        if is_gentle and _keeps_gravity(samples, bias, by_title):
            return by_title, False
    if unit := stated or _likelier(look, usual):
        expected_score = look.score(unit, DRAG_LAGS_S)
        if look.score(-unit) < min(expected_score - CLEARLY_WORSE, score - SHARP, EXPLAINS):
            raise HebbfuseError(
                "the gyro turns the wrong way against the other sensors, so its axes are left-handed. "
                "Negate the one gyro column whose sign is wrong"
            )
        if not pinned or abs(np.log(best / unit)) < 0.1 or expected_score < score + CLEARLY_WORSE:
            return unit, False
    if not pinned:
        raise HebbfuseError(
            "the log does not state the gyro's unit, and its motion does not reveal it. Put the unit in the column "
            'titles, as in "gx (deg/s)", or record some slow half turns about each axis'
        )
    if not are_counts(samples.gyro):
        _check_clock(best, [stated] if stated else list(GYRO_UNITS.values()))
    return next(((unit, False) for unit in usual if abs(np.log(best / unit)) < 0.1), (best, True))


def _keeps_gravity(samples: Samples, bias: Floats, unit: float) -> bool:
    """Whether the gyro's turns bring the forces of each few seconds together, as too large a unit does not."""
    rate, force = (samples.gyro - bias) * unit, samples.accel * accel_unit(samples, None)
    held_g, plain_g, _ = gravity_in_windows(samples.t_s, rate, force)
    return bool(len(held_g) and np.quantile(held_g / plain_g.clip(1e-9, 1), 0.25) > KEPT)


def _check_clock(measured: float, expected: list[float]) -> None:
    """Turns that are ten or a hundred times too small mean that the time was read as too short, or the reverse."""
    for unit, factor in product(expected, CLOCK_ERRORS):
        if abs(np.log(measured / unit / factor)) < 0.05:
            raise HebbfuseError(
                f"the other sensors turn {factor:g} times as far as the gyro, so the unit of the time or of the gyro "
                'is wrong. Give the rate, as in --rate 100, or correct the titles, as in "t (us)" and "gx (deg/s)"'
            )


def _likelier(look: Look, usual: list[float]) -> float | None:
    """Which of the usual units the motion shows, or else the size of the values suggests.

    A small lead in score means nothing: where the accelerometer hardly follows the turns, as in flight or on a floor,
    the unit under which nothing turns always fits a little better.
    """
    if len(usual) < 2:
        return next(iter(usual), None)
    (score, unit), (other_score, _) = sorted((look.score(unit, DRAG_LAGS_S), unit) for unit in usual)
    # On a floor, turns that are many times too fast also fit, by averaging the accelerations away.
    believable = look.has_compass or unit == min(usual) or look.score(unit * 1.6, DRAG_LAGS_S) > score + SHARP
    if believable and score < other_score - CLEARLY_WORSE:
        return unit
    brisk = np.quantile(look.activity, 0.98)
    if brisk < BRISK_RAD_S_BELOW:
        return GYRO_UNITS["rad/s"]
    return GYRO_UNITS["deg/s"] if brisk > BRISK_DEG_S_ABOVE else None


def _search(look: Look, slowest: float, fastest: float) -> tuple[float, float, bool]:
    """The best unit in a range, its score, and whether the motion singles it out."""
    grid = np.geomspace(slowest, fastest, 25)
    score, best = min((look.score(unit), unit) for unit in grid)
    ratio = grid[1] / grid[0]
    for _ in range(4):
        ratio = np.sqrt(ratio)
        score, best = min((score, best), *((look.score(unit), unit) for unit in (best / ratio, best * ratio)))
    pinned = score < EXPLAINS and min(look.score(best / 1.6), look.score(best * 1.6)) > score + SHARP
    return float(best), score, pinned
