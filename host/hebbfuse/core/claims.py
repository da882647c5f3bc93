"""Which of the estimator's claims about the motion leads, in plain words."""

from collections import Counter

import numpy as np

from hebbfuse.core.arrays import Words
from hebbfuse_protocol.output import LEARNED_MOTION, NO_SPEED, TRAVELLING

CLAIM_NAMES = ("stays near", "travels", "learned")  # in the order of the output's weights


def leading_claim(status: int) -> str:
    """The claim that a STATUS word names."""
    return CLAIM_NAMES[2 if status & LEARNED_MOTION else 1 if status & TRAVELLING else 0]


class ClaimTally:
    """How often each claim has led, over the pieces of a replay."""

    def __init__(self) -> None:
        self._rows: Counter[str] = Counter()
        self._rows_without_speed = 0

    def add(self, status: Words) -> None:
        counts = np.bincount(status & (TRAVELLING | LEARNED_MOTION))
        for flags in np.flatnonzero(counts):
            self._rows[leading_claim(int(flags))] += int(counts[flags])
        self._rows_without_speed += int(np.count_nonzero(status & NO_SPEED))

    def __str__(self) -> str:
        rows = self._rows.total()
        shares = ", ".join(f"{name} {count / rows:.0%}" for name, count in self._rows.most_common())
        lack = f"; no usable speed in {self._rows_without_speed / rows:.0%}" if self._rows_without_speed else ""
        return f"motion mode, by share of rows: {shares}{lack}"
