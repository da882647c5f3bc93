"""Replaying the learning logs through the board's own kernel, to judge an image against the smoother."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats, Words
from hebbfuse.learning.cycles import SmoothedFlight, pooled
from hebbfuse.model.image import read_table, with_tables
from hebbfuse.model.quantiser import Quantiser
from hebbfuse.tracking import run_records
from hebbfuse_protocol import layout

SETTLING_CYCLES = 2 * layout.CYCLES_PER_S
LEAST_GAP_DEG = 0.2  # added to every gap, since the smoother is no better
FACTORS = ((2.0, 4.0, 8.0), (0.5, 0.25))  # of a spread, in the order in which they are tried
NOISE = 1.02  # changes in the gap below this factor mean nothing
TILT, HEADING = slice(0, 1), slice(1, 2)
WORTHWHILE = 0.93  # the gap must fall below this share, or a change is only luck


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

    def tuned(self, image: Words, socket: int) -> tuple[Words, float]:
        """Scale a table's spread toward the factor that is best for tilt. Gives the image and the factor used.

        It goes half way, since the next flight is another one, and only for a clear gain that costs no heading.
        """
        best, least, usual = 1.0, WORTHWHILE, self.halves_deg(image, TILT)
        for factors in FACTORS:
            for factor in factors:
                shares = self.halves_deg(_scaled(image, socket, factor), TILT) / usual
                if shares.max() > NOISE:
                    break
                if shares.mean() < least:
                    best, least = factor**0.5, shares.mean()
        tuned = _scaled(image, socket, best)
        return (tuned, best) if self.no_worse(tuned, image, HEADING) else (image, 1.0)


def _scaled(image: Words, socket: int, factor: float) -> Words:
    table = read_table(image, socket)
    fallback = (table.fallback[0], table.fallback[1] * factor)
    return with_tables(image, {socket: replace(table, spread=table.spread * factor, fallback=fallback)})
