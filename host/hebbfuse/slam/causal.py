"""Chooses the loop closures with the Causal Update Filter, over x, y and heading.

Each place remembers the pose that the filter gave it, and a match claims that pose again. Odometry moves every
hypothesis, so one keeps its votes only while the matches run along an old stretch of road as the vehicle does. Once
the heaviest has gathered enough weight, all the matches that fed it close loops. The votes that no match claims go to
the hypothesis that this place is new, which makes the others fade.
"""

import numpy as np

from hebbfuse.core.arrays import Flags, Floats, Indices
from hebbfuse.core.compiling import cached_jit
from hebbfuse.cuf import NO_PRIOR, Mixture, causal_update
from hebbfuse.slam.route import MOST_CLAIMS, Links, Route

STEP_VOTE = 0.05  # all the evidence of one step, against a belief of weight 1
MATCH_VOTE = STEP_VOTE / (2 * MOST_CLAIMS + 1)
# The weight that closes a loop grows with the jump that it asks for, as a share of the map's radius. Drift makes small
# jumps, while a look-alike may lie anywhere.
JUMPS = (0.05, 1.0)
CLOSING_VOTES = (3.4, 6.3)  # four to eight matches in a row, or more with gaps
PRUNE_BELOW = 0.65 * MATCH_VOTE  # a lone match lasts for seven places
MOST_HYPOTHESES = 48
CONSENT = 3.0
PAIRED_PLACES = 8
SILENT_PLACES = 3  # without a match, after which a hypothesis gives way to lighter ones

STEP_SD = 0.1  # places
STEP_SD_RAD = 0.03
TURN_SD = 0.1  # of the angle turned
NOWHERE = 1e9  # the x, in places, that stands for a new place
NO_LINK = -1


def choose(route: Route, links: Links) -> Flags:
    """Which of the links, given in order of place, close a loop."""
    unit = np.array([route.place_m, route.place_m, 1])
    starts, variances = links.starts(len(route.t_s)), (links.sd / unit) ** 2
    return _run(route.steps / unit, starts, links.now, links.earlier, links.steps / unit, variances)


@cached_jit()
def _run(steps: Floats, starts: Indices, now: Indices, earlier: Indices, offsets: Floats, variances: Floats) -> Flags:
    """One filter step a place. Lengths are in places."""
    remembered = np.zeros((len(steps) + 1, 3))
    centre, scatter = 0j, 0.0  # of the places so far
    wraps, reach = np.array([False, False, True]), CONSENT * np.sqrt(variances[0])
    means, covariances, _ = _evidence(remembered, earlier[:0], offsets[:0], variances)
    weights = np.ones(1)
    # A hypothesis knows the last link that fed it, and each link the one before.
    latest, previous = np.full(1, NO_LINK), np.full(len(now), NO_LINK)
    won = np.zeros(len(now), np.bool_)
    for place in range(1, len(remembered)):
        first, last = starts[place], starts[place + 1]
        _move(remembered[place - 1], steps[place - 1], remembered[place])
        offset = complex(remembered[place, 0], remembered[place, 1]) - centre
        centre, scatter = centre + offset / (place + 1), scatter + abs(offset) ** 2

        _predict(means, covariances, steps[place - 1])
        evidence = _evidence(remembered, earlier[first:last], offsets[first:last], variances)
        (means, covariances, weights), parents, fed = causal_update(
            (means, covariances, weights), evidence, wraps, CONSENT, PRUNE_BELOW, MOST_HYPOTHESES
        )
        inherited, latest = latest, np.full(len(weights), NO_LINK)
        for i in range(len(weights) - 1, -1, -1):  # a link that fed several stays with the heaviest
            if parents[i] != NO_PRIOR:
                latest[i] = inherited[parents[i]]
            for link in range(first, last):
                # A vague hypothesis hands its evidence to one that absorbs it, though that may not consent to it.
                if fed[i, link - first] and _gap(means[i], evidence[0][link - first]) < reach:
                    previous[link], latest[i] = latest[i], link

        # FIND_POSTERIOR_PEAK, among the hypotheses that still get matches. They come heaviest first.
        peak = np.argmax(latest >= starts[max(place - SILENT_PLACES, 0)])
        link = latest[peak]
        if link >= first and weights[peak] >= _closing_weight(remembered[place], means[peak], scatter / place):
            for axis in range(3):
                remembered[place, axis] = means[peak, axis]
            while link != NO_LINK and not won[link]:
                won[link], link = True, previous[link]
    return won & _in_step(previous, now, earlier, offsets)


@cached_jit()
def _in_step(previous: Indices, now: Indices, earlier: Indices, offsets: Floats) -> Flags:
    """Which links fed their hypothesis along with another from the same old stretch of road.

    Where the filter once jumped, two places remember one pose, so a lone link may consent by chance.
    """
    paired = np.zeros(len(now), np.bool_)
    for link in range(len(now)):
        other, way = previous[link], np.sign(np.cos(offsets[link, 2]))
        while other != NO_LINK and now[link] - now[other] <= PAIRED_PLACES:
            ahead = now[link] - now[other]
            if ahead and abs(earlier[link] - earlier[other] - way * ahead) <= 1:
                paired[link] = paired[other] = True
            other = previous[other]
    return paired


@cached_jit()
def _closing_weight(pose: Floats, rival: Floats, radius_squared: float) -> float:
    jump = _gap(pose, rival) / np.sqrt(radius_squared + 1) + abs(np.sin((pose[2] - rival[2]) / 2))
    share = np.log(min(max(jump, JUMPS[0]), JUMPS[1]) / JUMPS[0]) / np.log(JUMPS[1] / JUMPS[0])
    return MATCH_VOTE * (CLOSING_VOTES[0] + share * (CLOSING_VOTES[1] - CLOSING_VOTES[0]))


@cached_jit()
def _gap(pose: Floats, other: Floats) -> float:
    return np.sqrt((pose[0] - other[0]) ** 2 + (pose[1] - other[1]) ** 2)


@cached_jit()
def _move(pose: Floats, step: Floats, result: Floats) -> None:
    cos, sin = np.cos(pose[2]), np.sin(pose[2])
    result[0] = pose[0] + cos * step[0] - sin * step[1]
    result[1] = pose[1] + sin * step[0] + cos * step[1]
    result[2] = pose[2] + step[2]


@cached_jit()
def _predict(means: Floats, covariances: Floats, step: Floats) -> None:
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


@cached_jit()
def _evidence(remembered: Floats, earlier: Indices, offsets: Floats, variances: Floats) -> Mixture:
    """One mode a link, then one for a new place."""
    count = len(earlier)
    means, covariances, votes = np.zeros((count + 1, 3)), np.zeros((count + 1, 3, 3)), np.empty(count + 1)
    for i in range(count + 1):
        for axis in range(3):
            covariances[i, axis, axis] = variances[axis]
    for i in range(count):
        _move(remembered[earlier[i]], offsets[i], means[i])
    means[count, 0], votes[count] = NOWHERE, STEP_VOTE
    for i in range(count):
        # Several visits to one place share a vote: a look-alike resembles them all.
        alike = 0
        for j in range(count):
            near = _gap(means[i], means[j]) < 2 * CONSENT * np.sqrt(variances[0])
            alike += near and np.cos(means[i, 2] - means[j, 2]) > 0
        votes[i] = MATCH_VOTE / alike
        votes[count] -= votes[i]
    return means, covariances, votes
