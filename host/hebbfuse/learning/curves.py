"""The gyro's curve: a correction to each axis's rate, against that rate.

One sample's error cannot be seen; only what errors add up to over a few seconds can, as the gap between the smoothed
attitude and the integrated gyro. A window's samples of like rate take their share of its gap together.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats, pieces
from hebbfuse.learning import sharing
from hebbfuse.learning.cycles import SmoothedFlight, stretch_of
from hebbfuse.learning.fitting import Learned, Pairs
from hebbfuse_protocol import layout

WINDOW_S = 3.0
BANDS = 15  # of like rate, along each axis; odd, so that rest lies inside one
BEYOND = 1.5  # of the usual largest rate: how far the bands reach. Only knocks go further
LEAST_SPAN_RAD_S = 1.0
LEAST_WINDOWS = 18
PRIOR_SHARE = 0.005  # of the largest rate: how far a gyro's curve is expected to bend
CROSS_SHARE = 0.002  # how far the calibration's gains may still be off
BIAS_RAD_S = 0.01  # and its bias
LEAST_BEND_RAD_S = 0.01  # smaller ones are drift that goes with one kind of motion, and do not carry over
MOST_PIECE_ROWS = 300_000  # bounds the scratch arrays; no window spans two pieces
MOST_ROWS = 40_000


class GapWindows(NamedTuple):
    gaps: Floats  # (windows, 3) in radians, in the earth frame
    rates: Floats  # (windows, axes, BANDS): the mean in each band, or NaN
    levers: Floats  # (windows, axes, BANDS, 3): the gap that a unit correction in each band would close
    cross: Floats  # (windows, 3, 3, 3): the same for each term of a gain matrix


def learn_curves(flights: Sequence[SmoothedFlight], judge: bool = True) -> list[Learned]:
    """Each axis's relation, or none if the gyro is straight or has turned too little.

    Their held-out gain, found only if `judge`, is the share of unseen windows' squared gaps that the tables remove
    beyond a line.
    """
    sums = _gap_sums(flights)
    if sums is None:
        return []
    learned = sharing.backfit(sums)
    if max(map(_bend_rad_s, learned), default=0.0) < LEAST_BEND_RAD_S or not sharing.worth_judging(sums, learned):
        return []
    return sharing.judged(sums, learned) if judge else learned


def _bend_rad_s(learned: Learned) -> float:
    """How far the table strays from a plain gain."""
    rates = np.linspace(learned.pairs.inputs.min(), learned.pairs.inputs.max(), BANDS)
    heights = learned.table.decode(rates)[0] / layout.CORRECTION_UNIT
    return float(np.abs(heights - rates * (heights @ rates) / (rates @ rates)).max())


def _gap_sums(flights: Sequence[SmoothedFlight]) -> sharing.Sums | None:
    stride = sum(len(flight.log) for flight in flights) // MOST_ROWS + 1
    speeds = np.abs(np.concatenate([flight.log.gyro[::stride] for flight in flights]))
    reach = np.maximum(np.percentile(speeds, 99.5, axis=0), 1e-3)
    if reach.max() < LEAST_SPAN_RAD_S:
        return None
    parts = [
        _windows(flight, rows, BEYOND * reach)
        for flight in flights
        for rows in pieces(len(flight.log) - 1, MOST_PIECE_ROWS)
    ]
    gaps, rates, levers, cross = (np.concatenate(part) for part in zip(*parts, strict=True))
    if len(gaps) < LEAST_WINDOWS:
        return None
    axes = [
        sharing.Axis(
            _socket(i),
            rates[:, i] * layout.CURVE_RATE_UNIT,
            levers[:, i] / layout.CORRECTION_UNIT,
            PRIOR_SHARE * reach[i] * layout.CORRECTION_UNIT,
            through_zero=True,
        )
        for i in range(3)
    ]
    bias, cross = BIAS_RAD_S * levers.sum(axis=2).swapaxes(1, 2), CROSS_SHARE * cross
    nuisances = np.concatenate([bias, cross[..., ~np.eye(3, dtype=bool)]], axis=-1)  # an axis's own gain is its table's
    line = np.concatenate([bias, cross.reshape(*gaps.shape, -1)], axis=-1)
    return sharing.Sums(gaps, stretch_of(len(gaps)), axes, nuisances, line)


def _socket(index: int) -> Pairs:
    axis, none = "xyz"[index], np.empty(0)
    return Pairs(
        layout.GYRO_CURVE + index,
        f"rate correction {axis}",
        "°/s",
        np.radians(layout.CORRECTION_UNIT),
        0,
        none,
        none,
        none,
        fades=False,
        source_name=(f"rate {axis} (°/s)", np.radians(layout.CURVE_RATE_UNIT)),
    )


def _windows(flight: SmoothedFlight, rows: slice, reach: Floats) -> GapWindows:
    log, attitude = flight.log.rows(rows), flight.smoothed.attitude[rows]
    dt_s = np.diff(log.t_s)
    starts = np.flatnonzero(np.diff(np.floor((log.t_s - log.t_s[0]) / WINDOW_S), prepend=-1)[:-1])
    turned = rotations.to_rotvec(rotations.multiply(rotations.conjugate(attitude[:-1]), attitude[1:]))
    turn = rotations.to_matrix(attitude[1:]).astype(np.float32)
    gaps = np.add.reduceat(np.einsum("nij,nj->ni", turn, turned - log.gyro[1:] * dt_s[:, None]), starts)
    window = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(dt_s)))
    rates, levers = np.full((len(starts), 3, BANDS), np.nan), np.zeros((len(starts), 3, BANDS, 3))
    for axis in range(3):
        rate = log.gyro[1:, axis].clip(-reach[axis], reach[axis])
        cells = window * BANDS + ((rate / reach[axis] + 1) * BANDS / 2).astype(int).clip(0, BANDS - 1)
        time_s, angle, *pushes = (
            np.bincount(cells, values * dt_s, len(starts) * BANDS).reshape(-1, BANDS)
            for values in (np.ones_like(rate), rate, *turn[:, :, axis].T)
        )
        np.divide(angle, time_s, out=rates[:, axis], where=time_s > 0)
        levers[:, axis] = np.stack(pushes, axis=-1)
    swept = (log.gyro[1:] * dt_s[:, None]).astype(np.float32)
    cross = np.stack([np.add.reduceat(turn * swept[:, i, None, None], starts) for i in range(3)], axis=-1).astype(float)
    whole = np.maximum.reduceat(dt_s, starts) < 0.05
    return GapWindows(gaps[whole], rates[whole], levers[whole], cross[whole])
