"""The board's time, which is also the simulated flight's."""

import time
from collections.abc import Callable

from ..chips.clock import Clock

TICKS_PERIOD = 1 << 30
LONGEST_WORK_US = 1200  # so that a busy computer slows the flight down, and no sample is missed
SHORTEST_REST_US = 2000
MOST_BEHIND_US = 20000


class SimulatedClock(Clock):
    """MicroPython's `time`, passing only in sleeps, which return at once."""

    def ticks_us(self) -> int:
        return self.now_us() % TICKS_PERIOD

    def ticks_ms(self) -> int:
        return self.now_us() // 1000 % TICKS_PERIOD

    def ticks_add(self, ticks: int, delta: int) -> int:
        return (ticks + delta) % TICKS_PERIOD

    def sleep_ms(self, ms: int) -> None:
        self.sleep_us(1000 * ms)

    def sleep(self, seconds: float) -> None:
        self.sleep_us(int(seconds * 1e6))

    def __getattr__(self, name: str) -> object:
        return getattr(time, name)


class PacedClock(SimulatedClock):
    """Follows this computer's clock as well as the interpreter can keep up."""

    def __init__(self, real_us: Callable[[], int], start_us: int) -> None:
        super().__init__(start_us)
        self._real_us = real_us
        self._seen_us = real_us()
        self._offset_us = self._seen_us - start_us

    def ticks_us(self) -> int:
        """Work between two readings takes time too."""
        real_us = self._real_us()
        self.us += max(0, min(real_us - self._seen_us, LONGEST_WORK_US))
        self._seen_us = real_us
        return super().ticks_us()

    def sleep_us(self, us: int) -> None:
        self.us += us
        ahead_us = self.us + self._offset_us - self._real_us()
        if SHORTEST_REST_US < ahead_us < us + MOST_BEHIND_US:
            time.sleep(ahead_us / 1e6)
        elif abs(ahead_us) > MOST_BEHIND_US:
            self._offset_us -= ahead_us
        self._seen_us = self._real_us()


class RealClock(PacedClock):
    """This computer's clock, for a board with no simulated chips to keep in step with."""

    def now_us(self) -> int:
        return self._real_us() - self._offset_us
