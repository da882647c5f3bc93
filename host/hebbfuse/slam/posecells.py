"""RatSLAM's pose cell network (Milford and Wyeth, 2008), which the Causal Update Filter was derived from.

It gets the same steps and the same evidence. A cell is one place wide, and the grid wraps on all three axes. Every
convolution and shift is separable, and runs as single-precision matrix products.
"""

import numpy as np
from numpy.typing import NDArray

from hebbfuse.core.arrays import Floats
from hebbfuse.slam import poses
from hebbfuse.slam.route import Links, Route

Cells = NDArray[np.float32]

SIDE, HEADINGS = 61, 36
EXCITATION = (7, 1.0)  # the kernel's width and standard deviation, in cells
INHIBITION = (5, 2.0)
GLOBAL_INHIBITION = 2e-5
INJECTION = 0.1
CLOSING_CELLS = 1.5  # a match closes a loop when it claims a pose this near to the peak
CLOSING_STREAK = 3  # at this many places running, since far places share cells
SHAPE = np.array([SIDE, SIDE, HEADINGS])


class PoseCells:
    """A continuous attractor network. Poses are in cells, and its activity is indexed by heading, x and y."""

    def __init__(self) -> None:
        self.activity = np.zeros((HEADINGS, SIDE, SIDE), np.float32)
        self.activity[0, 0, 0] = 1
        self._excite = _blur(SIDE, *EXCITATION), _blur(HEADINGS, *EXCITATION)
        self._inhibit = _blur(SIDE, *INHIBITION), _blur(HEADINGS, *INHIBITION)
        self._facing = np.exp(2j * np.pi * np.arange(HEADINGS) / HEADINGS)

    def integrate(self, step: Floats) -> None:
        """Path integration: slide each layer along its own heading, then turn."""
        slide = complex(*step[:2]) * self._facing
        moved = _shift(SIDE, slide.real) @ self.activity @ _shift(SIDE, slide.imag).transpose(0, 2, 1)
        self.activity = (_shift(HEADINGS, step[2:])[0] @ moved.reshape(HEADINGS, -1)).reshape(moved.shape)

    def inject(self, claims: Floats) -> None:
        """The additive update of equation 1."""
        x, y, heading = (np.rint(claims).astype(int) % SHAPE).T
        self.activity[heading, x, y] += INJECTION

    def settle(self) -> None:
        """Local excitation, local and global inhibition, and normalisation."""
        excited = _convolve(self.activity, *self._excite)
        excited -= _convolve(excited, *self._inhibit)
        excited -= GLOBAL_INHIBITION
        np.maximum(excited, 0, out=excited)
        excited /= excited.sum()
        self.activity = excited

    def peak(self) -> Floats:
        """The centre of the strongest packet."""
        centre = np.array(np.unravel_index(self.activity.argmax(), self.activity.shape))
        around = np.arange(-3, 4)
        packet = self.activity[np.ix_(*((centre[:, None] + around) % SHAPE[::-1, None]))]
        offsets = [packet.sum(axis=others) @ around for others in ((1, 2), (0, 2), (0, 1))]
        return np.roll(centre + np.array(offsets) / packet.sum(), -1)


def choose(route: Route, links: Links) -> NDArray[np.bool_]:
    """Which of the links, given in order of place, close a loop."""
    cell = np.array([route.place_m, route.place_m, 2 * np.pi / HEADINGS])
    network, remembered = PoseCells(), np.zeros((len(route.t_s), 3))
    starts, streak = links.starts(len(remembered)), np.zeros(len(links.now), int)
    closes, agreed = np.zeros(len(streak), bool), np.empty(0, int)
    for place, step in enumerate(route.steps / cell, 1):
        rows = np.arange(starts[place], starts[place + 1])
        claims = poses.compose(remembered[links.earlier[rows]], links.steps[rows]) / cell
        network.integrate(step)
        network.inject(claims)
        network.settle()
        peak = network.peak()
        remembered[place] = peak * cell
        miss = (claims - peak + SHAPE / 2) % SHAPE - SHAPE / 2
        agreed = agreed[links.now[agreed] >= place - CLOSING_STREAK]
        rows = rows[(np.hypot(miss[:, 0], miss[:, 1]) < CLOSING_CELLS) & (abs(miss[:, 2]) < 2 * CLOSING_CELLS)]
        for row in rows:
            run = agreed[abs(links.earlier[agreed] - links.earlier[row]) <= CLOSING_STREAK + 1]
            streak[row] = 1 + streak[run].max(initial=0)
            if streak[row] >= CLOSING_STREAK:
                closes[row] = closes[run] = True
        agreed = np.r_[agreed, rows]
    return closes


def _blur(size: int, width: int, sd: float) -> Cells:
    """The matrix of a wrapping Gaussian blur."""
    gap = (np.subtract.outer(np.arange(size), np.arange(size)) + size // 2) % size - size // 2
    weights = np.exp(-0.5 * (gap / sd) ** 2) * (abs(gap) <= width // 2)
    return (weights / weights.sum(axis=0)).astype(np.float32)


def _shift(size: int, cells: Floats) -> Cells:
    """For each of `cells`, the matrix of a wrapping shift by so much."""
    matrices = np.zeros((len(cells), size, size), np.float32)
    layer, source, whole = np.arange(len(cells))[:, None], np.arange(size), np.floor(cells).astype(int)[:, None]
    matrices[layer, (source + whole) % size, source] = 1 - (cells[:, None] - whole)
    matrices[layer, (source + whole + 1) % size, source] = cells[:, None] - whole
    return matrices


def _convolve(activity: Cells, across: Cells, around: Cells) -> Cells:
    blurred = across @ (activity.reshape(-1, SIDE) @ across).reshape(activity.shape)
    return (around @ blurred.reshape(HEADINGS, -1)).reshape(activity.shape)
