"""Chooses the loop closures with the Causal Update Filter, over x, y and heading.

Each place remembers the pose that the filter gave it, and a match claims that pose again. Odometry moves every
hypothesis, so one keeps its votes only while the matches run along an old stretch of road as the vehicle does. One
that gathers enough weight closes loops with all the matches that fed it. Until then the hypothesis that this place
is new takes the votes that no match claims, which makes the others fade.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hebbfuse.cuf import NO_PRIOR, Mixture, causal_update
from hebbfuse.slam.poses import Array, Indices
from hebbfuse.slam.route import MOST_CLAIMS, Links, Route

STEP_VOTE = 0.08  # all the evidence of one step, against a belief of weight 1
MATCH_VOTE = STEP_VOTE / (2 * MOST_CLAIMS + 1)
CLOSING_WEIGHT = 3.5 * MATCH_VOTE  # five matches in a row, or more with gaps
PRUNE_BELOW = 0.4 * MATCH_VOTE
MOST_HYPOTHESES = 48
CONSENT = 3.0

STEP_SD = 0.1  # places
STEP_SD_RAD = 0.03
TURN_SD = 0.1  # of the angle turned
NOWHERE = 1e9  # the x, in places, that stands for a new place
NO_LINK = -1


def choose(route: Route, links: Links) -> NDArray[np.bool_]:
    """Which of the links, given in order of place, close a loop."""
    unit = np.array([route.place_m, route.place_m, 1])
    spread = np.diag((links.sd / unit) ** 2)
    return _run(route.steps / unit, links.starts(len(route.t_s)), links.earlier, links.steps / unit, spread)


@njit(cache=True)
def _run(steps: Array, starts: Indices, earlier: Indices, offsets: Array, spread: Array) -> NDArray[np.bool_]:
    closes = np.zeros(len(earlier), np.bool_)
    remembered = np.zeros((len(steps) + 1, 3))
    wraps = np.array([False, False, True])
    means, covariances, _ = _evidence(remembered, earlier[:0], offsets[:0], spread)
    weights = np.ones(1)
    # A hypothesis knows the last link that fed it, and each link the one before.
    latest, previous = np.full(1, NO_LINK), np.full(len(earlier), NO_LINK)
    for place in range(1, len(remembered)):
        first, last = starts[place], starts[place + 1]
        _move(remembered[place - 1], steps[place - 1], remembered[place])
        _predict(means, covariances, steps[place - 1])
        evidence = _evidence(remembered, earlier[first:last], offsets[first:last], spread)
        (means, covariances, weights), parents, fed = causal_update(
            (means, covariances, weights), evidence, wraps, CONSENT, PRUNE_BELOW, MOST_HYPOTHESES
        )
        inherited, latest = latest, np.full(len(weights), NO_LINK)
        for i in range(len(weights) - 1, -1, -1):  # the heaviest comes last, and so has the last word
            if parents[i] != NO_PRIOR:
                latest[i] = inherited[parents[i]]
            for link in range(first, last):
                if fed[i, link - first]:
                    previous[link], latest[i] = latest[i], link
            if latest[i] >= first and weights[i] >= CLOSING_WEIGHT:
                for axis in range(3):
                    remembered[place, axis] = means[i, axis]
                link = latest[i]
                while link != NO_LINK and not closes[link]:
                    closes[link], link = True, previous[link]
    return closes


@njit(cache=True)
def _move(pose: Array, step: Array, result: Array) -> None:
    cos, sin = np.cos(pose[2]), np.sin(pose[2])
    result[0] = pose[0] + cos * step[0] - sin * step[1]
    result[1] = pose[1] + sin * step[0] + cos * step[1]
    result[2] = pose[2] + step[2]


@njit(cache=True)
def _predict(means: Array, covariances: Array, step: Array) -> None:
    """Move each hypothesis along its own heading, whose doubt thereby spreads into its position."""
    for i in range(len(means)):
        mean, covariance = means[i], covariances[i]
        if mean[0] > NOWHERE / 2:
            continue
        x, y = mean[0], mean[1]
        _move(mean, step, mean)
        lever = (y - mean[1], mean[0] - x)  # the Jacobian's column for heading; the rest is the identity
        for row in range(2):
            for column in range(3):
                covariance[row, column] += lever[row] * covariance[2, column]
        for row in range(3):
            for column in range(2):
                covariance[row, column] += lever[column] * covariance[row, 2]
        covariance[0, 0] += STEP_SD**2
        covariance[1, 1] += STEP_SD**2
        covariance[2, 2] += STEP_SD_RAD**2 + (TURN_SD * step[2]) ** 2


@njit(cache=True)
def _evidence(remembered: Array, earlier: Indices, offsets: Array, spread: Array) -> Mixture:
    """One mode a link, then one for a new place."""
    count = len(earlier)
    means, covariances, votes = np.zeros((count + 1, 3)), np.zeros((count + 1, 3, 3)), np.empty(count + 1)
    for i in range(count + 1):
        for axis in range(3):
            covariances[i, axis, axis] = spread[axis, axis]
    for i in range(count):
        _move(remembered[earlier[i]], offsets[i], means[i])
    means[count, 0], votes[count] = NOWHERE, STEP_VOTE
    for i in range(count):
        # Several visits to one place share a vote: a look-alike resembles them all.
        alike = 0
        for j in range(count):
            near = (means[i, 0] - means[j, 0]) ** 2 + (means[i, 1] - means[j, 1]) ** 2 < 4 * CONSENT**2 * spread[0, 0]
            alike += near and np.cos(means[i, 2] - means[j, 2]) > 0
        votes[i] = MATCH_VOTE / alike
        votes[count] -= votes[i]
    return means, covariances, votes
