"""Replaying the learning logs through the board's own kernel, to judge an image against the smoother."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats, Words
from hebbfuse.learning.cycles import SmoothedFlight, pooled
from hebbfuse.model.image import read_table, with_gains, with_tables
from hebbfuse.model.quantiser import Quantiser
from hebbfuse.tracking import run_records
from hebbfuse_protocol import layout

SETTLING_CYCLES = 2 * layout.CYCLES_PER_S
LEAST_GAP_DEG = 0.2  # added to every gap, since the smoother is no better
STEP = 2.0  # of a spread, at each step of the search
MOST_STEPS = 3
NOISE = 1.02  # changes in the gap below this factor mean nothing
TILT, HEADING = slice(0, 1), slice(1, 2)
WORTHWHILE = 0.98  # each half of the log must fall below this share of its error, or a step is only luck

Knob = Callable[[Words, float], Words]


class Rehearsal:
    """The logs' records, and the smoother's attitude at the end of each cycle."""

    def __init__(self, flights: Sequence[SmoothedFlight], records: Sequence[Words]) -> None:
        self._runs = [(words, flight.ends[1:]) for words, flight in zip(records, flights, strict=True)]
        self._logs = [flight.log for flight in flights]
        self._reference = rotations.conjugate(pooled(flights, lambda flight: flight.smoothed.attitude[flight.ends[1:]]))
        self._half = pooled(flights, lambda flight: flight.stretch % 2)
        self._settled = pooled(flights, lambda flight: np.arange(len(flight.channels)) >= SETTLING_CYCLES) > 0
        self._errors: dict[int, Floats] = {}
        self._has_compass = all(flight.smoothed.has_compass for flight in flights)

    def requantise(self, quantiser: Quantiser) -> None:
        """Give the records an extra input that no image so far has read."""
        for (records, _), log in zip(self._runs, self._logs, strict=True):
            quantiser.write_extras(records, log)

    def errors_deg(self, image: Words) -> Floats:
        """(cycles, 2) the gap in tilt and in heading. Without a compass, heading does not count."""
        if image[layout.CRC] not in self._errors:
            self._errors[image[layout.CRC]] = self._replay(image)
        return self._errors[image[layout.CRC]]

    def _replay(self, image: Words) -> Floats:
        words = np.concatenate([run_records(image, records, 4)[rows] for records, rows in self._runs])
        w, x, y, z = rotations.multiply(rotations.normalise(words), self._reference).T
        tilt, heading = np.arctan2(np.hypot(x, y), np.hypot(w, z)), np.arctan2(np.abs(z), np.abs(w))
        return np.degrees(2 * np.column_stack([tilt, heading * self._has_compass]))

    def halves_deg(self, image: Words, part: slice) -> Floats:
        """The RMS gap over the even stretches and over the odd ones."""
        squares = (self.errors_deg(image)[:, part] ** 2).sum(axis=1)
        return np.sqrt([squares[self._settled & (self._half == half)].mean() for half in (0, 1)]) + LEAST_GAP_DEG

    def no_worse(self, image: Words, than: Words, part: slice, margin: float = NOISE) -> bool:
        return bool(self.halves_deg(image, part).sum() <= margin * self.halves_deg(than, part).sum())

    def tuned(self, image: Words, knob: Knob) -> tuple[Words, float]:
        """Turn a knob for as long as tilt gains in both halves. Gives the image and the factor.

        A spread is at most halved, since the next flight may be rougher.
        """
        best, factor = self.halves_deg(image, TILT), 1.0
        for step, most in ((STEP, MOST_STEPS), (1 / STEP, 1)):
            for _ in range(most):
                errors = self.halves_deg(knob(image, factor * step), TILT)
                if not (errors < WORTHWHILE * best).all():
                    break
                best, factor = errors, factor * step
            if factor != 1:
                break
        return knob(image, factor), factor


def spread_knob(*sockets: int) -> Knob:
    def turn(image: Words, factor: float) -> Words:
        tables = {socket: read_table(image, socket) for socket in sockets}
        return with_tables(
            image,
            {
                socket: replace(
                    table, spread=table.spread * factor, fallback=(table.fallback[0], table.fallback[1] * factor)
                )
                for socket, table in tables.items()
            },
        )

    return turn


def variance_knob(word: int) -> Knob:
    return lambda image, factor: with_gains(image, {word: min(image[word] * factor**2, layout.VARIANCE_CAP)})
