"""The gyro's curve: a correction to each axis's rate, against that rate.

One sample's error cannot be seen; only what errors add up to over a few seconds can, as the gap between the smoothed
attitude and the integrated gyro. Least squares shares each window's gap out among its samples, by their rates, and
the relations are learned from those shares.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats
from hebbfuse.learning import sharing
from hebbfuse.learning.cycles import SmoothedFlight, stretch_of
from hebbfuse.learning.fitting import Pairs
from hebbfuse_protocol import layout

WINDOW_S = 3.0
BENDS = 9  # of the curve along each axis
LEAST_SPAN_RAD_S = 1.0
LEAST_WINDOWS = 18
PRIOR_SHARE = 0.005  # of the largest rate: how far a gyro's curve is expected to bend
CROSS_SHARE = 0.002  # how far the calibration's gains may still be off
LEAST_BEND_RAD_S = 0.01  # smaller ones are drift that goes with one kind of motion, and do not carry over
PIECE_ROWS = 300_000  # bounds the scratch arrays
MOST_ROWS = 40_000


class GapWindows(NamedTuple):
    gaps: Floats  # (windows, 3) in radians, in the earth frame
    design: Floats  # (windows, 3, 3, BENDS + 1): the gap that a unit correction at each bend, or a bias, would close
    cross: Floats  # (windows, 3, 3, 3): the same for each term of a gain matrix


def curve_pairs(flights: Sequence[SmoothedFlight]) -> tuple[list[Pairs], float]:
    """The pairs for each axis, and the share of unseen windows' squared gaps that a curve removes beyond a line."""
    rates = np.concatenate([flight.log.gyro for flight in flights])
    rates = rates[:: len(rates) // MOST_ROWS + 1]
    reach = np.maximum(np.percentile(np.abs(rates), 99.5, axis=0), 1e-3)
    bends = np.linspace(-reach, reach, BENDS).T
    pieces = [
        _windows(flight, slice(start, start + PIECE_ROWS), bends)
        for flight in flights
        for start in range(0, len(flight.log) - 1, PIECE_ROWS)
    ]
    gaps, design, cross = (np.concatenate(part) for part in zip(*pieces, strict=True))
    if len(gaps) < LEAST_WINDOWS or reach.max() < LEAST_SPAN_RAD_S:
        return [], 0.0
    prior = np.column_stack([np.outer(reach * PRIOR_SHARE, np.ones(BENDS)), np.full(3, 0.01)])
    cross = cross * CROSS_SHARE  # plain gains and cross-axis terms are not the curve's to explain
    line = np.concatenate([design[..., BENDS] * 0.01, cross.reshape(*gaps.shape, -1)], axis=-1)
    curve = np.concatenate([(design * prior).reshape(*gaps.shape, -1), cross[..., ~np.eye(3, dtype=bool)]], axis=-1)
    gain = sharing.held_out_gain(curve, line, gaps, stretch_of(len(gaps)))
    heights = (sharing.solve(curve, gaps)[: prior.size].reshape(prior.shape) * prior)[:, :BENDS]
    heights -= heights[:, BENDS // 2, None]  # the rest is bias
    slopes = (heights * bends).sum(axis=1, keepdims=True) / (bends**2).sum(axis=1, keepdims=True)
    bend = np.abs(heights - slopes * bends).max(axis=1)
    if bend.max() < LEAST_BEND_RAD_S:
        return [], 0.0
    per_rate = np.radians(layout.CURVE_RATE_UNIT)
    pairs = []
    for i, axis in enumerate("xyz"):
        inside = np.where(np.abs(rates[:, i]) <= reach[i], rates[:, i], np.nan)
        pairs.append(
            Pairs(
                layout.GYRO_CURVE + i,
                f"rate correction {axis}",
                "°/s",
                np.radians(layout.CORRECTION_UNIT),
                0,
                inside * layout.CURVE_RATE_UNIT,
                np.interp(rates[:, i], bends[i], heights[i]) * layout.CORRECTION_UNIT,
                stretch_of(len(rates)),
                source_name=(f"rate {axis} (°/s)", per_rate),
            )
        )
    return pairs, gain


def _windows(flight: SmoothedFlight, rows: slice, bends: Floats) -> GapWindows:
    log, attitude = flight.log.rows(rows), flight.smoothed.attitude[rows]
    dt_s = np.diff(log.t_s)
    starts = np.flatnonzero(np.diff(np.floor((log.t_s - log.t_s[0]) / WINDOW_S), prepend=-1)[:-1])
    turned = rotations.to_rotvec(rotations.multiply(rotations.conjugate(attitude[:-1]), attitude[1:]))
    turn = rotations.to_matrix(attitude[1:]).astype(np.float32)
    gaps = np.add.reduceat(np.einsum("nij,nj->ni", turn, turned - log.gyro[1:] * dt_s[:, None]), starts)
    window = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(dt_s)))
    design = np.zeros((len(starts), 3, 3, BENDS + 1))
    for axis in range(3):
        place = np.interp(log.gyro[1:, axis], bends[axis], np.arange(BENDS)).clip(0, BENDS - 1.000001)
        cells, way = window * BENDS + place.astype(int), place % 1
        for row in range(3):
            push = turn[:, row, axis] * dt_s
            total = np.bincount(cells, push * (1 - way), len(starts) * BENDS)
            total += np.bincount(cells + 1, push * way, len(starts) * BENDS)
            design[:, row, axis, :BENDS] = total.reshape(-1, BENDS)
    design[..., BENDS] = design[..., :BENDS].sum(axis=-1)
    swept = (log.gyro[1:] * dt_s[:, None]).astype(np.float32)
    cross = np.stack([np.add.reduceat(turn * swept[:, i, None, None], starts) for i in range(3)], axis=-1).astype(float)
    whole = np.maximum.reduceat(dt_s, starts) < 0.05
    return GapWindows(gaps[whole], design[whole], cross[whole])
