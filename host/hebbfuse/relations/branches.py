"""Telling the separate hills of a pattern of activity apart."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.relations.maps import SelfOrganisingMap

SEPARATION = 2.0  # two hills are one unless their means lie this many times the sum of their spreads apart
MIN_SHARE = 0.05
MIN_SAMPLES = 3.0


class Branch(NamedTuple):
    """One value that a quantity may have; the weights of all its branches sum to 1."""

    mean: float
    spread: float
    weight: float


def split(target: SelfOrganisingMap, pattern: Floats) -> list[Branch]:
    """The hills of a pattern that counts samples, heaviest first; none if too few samples back it."""
    density = pattern / target.spacing
    start = int(np.argmin(density)) if target.period else 0  # cut a ring open where it is quietest
    order = np.roll(np.arange(len(target)), -start)
    places = target.preferred[order] + target.period * (order < start) - target.preferred[start]
    density, masses = density[order], pattern[order]
    valleys = np.flatnonzero((density[1:-1] <= density[:-2]) & (density[1:-1] < density[2:])) + 1
    edges = [0, *valleys.tolist(), len(target)]
    least = max(MIN_SHARE * masses.sum(), MIN_SAMPLES)
    crumb = max(0.1 * MIN_SHARE * masses.sum(), 1e-9)

    def hill(index: int) -> Branch:
        mass, place = masses[edges[index] : edges[index + 1]], places[edges[index] : edges[index + 1]]
        total = mass.sum()
        mean = mass @ place / total
        return Branch(mean, math.sqrt(mass @ (place - mean) ** 2 / total), total)

    # Ripples of the learning rule lie all over the matrix; far from a hill they would swell its spread.
    for low, high in pairwise(edges):
        if masses[low:high].sum() < crumb:
            masses[low:high] = 0.0
    edges = [low for low, high in pairwise(edges) if masses[low:high].any()] + [len(target)]
    hills = [hill(index) for index in range(len(edges) - 1)]
    while len(hills) > 1:
        overlaps = [(a.spread + b.spread) / (b.mean - a.mean) for a, b in pairwise(hills)]
        closest = int(np.argmax(overlaps))
        if overlaps[closest] < 1 / SEPARATION:
            break
        del edges[closest + 1]
        hills[closest : closest + 2] = [hill(closest)]

    kept = [index for index, found in enumerate(hills) if found.weight >= least]
    total = sum(hills[index].weight for index in kept)
    branches = []
    for index in kept:
        alone = np.zeros(len(target))
        alone[order[edges[index] : edges[index + 1]]] = masses[edges[index] : edges[index + 1]]
        branches.append(Branch(float(target.decode(alone)), hills[index].spread, float(hills[index].weight / total)))
    return sorted(branches, key=lambda branch: -branch.weight)
