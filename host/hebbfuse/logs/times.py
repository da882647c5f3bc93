"""From a column of times, as written, to seconds that never decrease."""

from collections.abc import Sequence

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.series import quantiles
from hebbfuse.logs import units

FIRST_STEPS = 12  # the unit is judged from these alone, so that the start of a log reads as the whole does
JITTER_S = 0.5  # a longer step back is a clock that started again
MAX_RATE_HZ = 50_000
_WRAPS = (2.0**16, 2.0**24, 2.0**30, 2.0**32, 86400.0)  # counters, MicroPython's ticks, midnight
_UNIX_TIME_S = (1e9, 4e9)
USUAL_UNITS_S = (1.0, 1e-3, 1e-6, 1e-9)
LONGEST_STEP_S = 0.45
BACKWARDS = "time runs backwards through most of the log; sort the rows by time, oldest first"


class LogClock:
    """Converts consecutive blocks of finite times. It undoes wraps, and carries on where the clock starts again."""

    def __init__(
        self, unit_s: float | None, rate_hz: float | None = None, usual_s: Sequence[float] = USUAL_UNITS_S
    ) -> None:
        """Without `unit_s`, the unit is judged from the log's stated `rate_hz`, or else chosen from `usual_s`."""
        self._unit_s, self._rate_hz, self._usual_s = unit_s, rate_hz, usual_s
        self._stated = unit_s is not None
        self._step = 0.0
        self._last = self._offset = self._latest_s = np.nan
        self._forward = self._backward = self._repeats = self._restarts = self._strays = 0

    @property
    def unit_s(self) -> float | None:
        """The unit as stated or, after the first block, as judged."""
        return self._unit_s

    def seconds(self, written: Floats) -> Floats:
        if not len(written):
            return written
        if np.isnan(self._last):
            self._start(written)
        assert self._unit_s
        steps = np.diff(written, prepend=self._last)
        if stepped_back := steps.min() < 0:
            written = self._without_strays(written, steps)
            steps = np.diff(written, prepend=self._last)
        self._count(steps)
        offsets = self._offset + np.cumsum(self._jumps(steps)) if stepped_back else np.array([self._offset])
        self._last, self._offset = written[-1], offsets[-1]
        t_s = (written + offsets) / round(1 / self._unit_s, 6)
        if stepped_back or t_s[0] < self._latest_s:
            t_s = np.maximum.accumulate(np.fmax(t_s, self._latest_s))
        self._latest_s = t_s[-1]
        return t_s

    def notes(self) -> list[str]:
        notes = []
        if not self._stated and self._unit_s not in (None, 1.0):
            unit = units.name_of("time", self._unit_s) or f"ticks of {self._unit_s:.4g} s"
            notes.append(f"the time has no stated unit; its steps suggest {unit}")
        if 5 * self._repeats > self._forward > FIRST_STEPS:
            notes.append("many rows share a time, as when they are stamped on arrival; --rate gives a better result")
        if self._restarts:
            notes.append(f"the clock started again {self._restarts} time(s); carried on from the time before")
        if self._strays:
            notes.append(f"{self._strays} row(s) had a time out of order and took the time of the row before")
        return notes

    def _start(self, written: Floats) -> None:
        self._last, self._offset = written[0], 0.0
        steps = np.diff(written)
        moves = np.flatnonzero(steps)[:FIRST_STEPS]
        self._step = float(quantiles(np.abs(steps[moves]), 0.5)[0]) if len(moves) else 0.0
        self._unit_s = self._unit_s or self._guess_unit_s(written[0], self._step)
        rows_a_step = quantiles(np.diff(moves, prepend=-1.0), 0.5)[0] if len(moves) else len(steps)
        step_s = self._step * self._unit_s
        if rows_a_step > 4 and (step_s >= 0.1 or rows_a_step > MAX_RATE_HZ * step_s) and len(steps) > 50:
            raise HebbfuseError("its times are too coarse to tell the rows apart; give the rate, as in --rate 100")

    def _without_strays(self, written: Floats, steps: Floats) -> Floats:
        """Gives a lone time that is far from both its neighbours, which agree, the time before it."""
        assert self._unit_s
        far = JITTER_S / self._unit_s
        across = steps[:-1] + steps[1:]
        strays = np.flatnonzero((np.minimum(steps[:-1], steps[1:]) < -far) & (across >= 0) & (across < far))
        written = written.copy()
        written[strays] = np.append(self._last, written)[strays]
        self._strays += len(strays)
        return written

    def _count(self, steps: Floats) -> None:
        self._forward += int(np.count_nonzero(steps > 0))
        self._backward += int(np.count_nonzero(steps < 0))
        self._repeats += int(np.count_nonzero(steps == 0))
        if self._backward > max(self._forward, 2):
            raise HebbfuseError(BACKWARDS)
        if self._backward > max(self._forward / 2, 50):
            raise HebbfuseError("its times are in no order; sort the rows by time, or name the right time column")

    def _jumps(self, steps: Floats) -> Floats:
        """What to add to the clock from each row on."""
        assert self._unit_s
        jumps = np.zeros_like(steps)
        for period in _WRAPS:
            jumps[(steps + period >= 0) & (steps + period < min(100 * self._step, period / 2))] = period
        restarts = (jumps == 0) & (steps < -JITTER_S / self._unit_s)
        jumps[restarts] = self._step - steps[restarts]
        self._restarts += int(np.count_nonzero(restarts))
        self._strays += int(np.count_nonzero(steps + jumps < 0))
        return jumps

    def _guess_unit_s(self, first: float, step: float) -> float:
        """The unit that makes the time a date of this century, or gives the stated rate, or else 2 Hz or more."""
        for unit_s in USUAL_UNITS_S:
            if _UNIX_TIME_S[0] < first * unit_s < _UNIX_TIME_S[1] and step * unit_s <= 1:
                return unit_s
        if self._rate_hz and step:
            implied_s = 1 / (self._rate_hz * step)
            decade_s = float(f"1e{round(np.log10(implied_s))}")
            if abs(np.log(implied_s / decade_s)) < 0.25 and 1e-9 <= decade_s <= 1:
                return decade_s
            if step == 1:  # it counts samples
                return implied_s
        return next((unit_s for unit_s in self._usual_s if step * unit_s < LONGEST_STEP_S), self._usual_s[-1])
