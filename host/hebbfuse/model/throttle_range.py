"""Whether a log's throttle is on the scale that a model's tables were learned on."""

import numpy as np

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log
from hebbfuse.core.series import quantiles
from hebbfuse.model import Model

WRONG_RATIO = 15.0  # shares, percentages and microseconds of pulse are further apart
LEAST_VALUES = 10
BOUNDED = ("throttle", "motors")  # a current, or any other column, may rightly be many times larger


class ThrottleRange:
    """Follows the column that feeds the throttle input through a log's consecutive pieces."""

    def __init__(self, model: Model) -> None:
        self._channel = model.quantiser.throttle
        names = (*self._channel.columns, "motors")
        used = [one for one in model.learned.get("relations", []) if one["kept"] and one["input"] in names]
        self._name = used[0]["input"] if used else ""
        centres = [centre for one in used for centre in one["arrays"]["source"][0]]
        self._least, self._most = min(centres, default=0.0), max(centres, default=0.0)
        self._low, self._high = np.inf, -np.inf

    def add(self, log: Log) -> None:
        """Zeros are left out, since they mean "off" on any scale, and so is the odd damaged value."""
        values = self._channel.values(log.rows(slice(None, None, 8))) if self._name else np.empty(0)
        if len(values := values[np.abs(values) > 0]) < LEAST_VALUES:
            return
        low, high = quantiles(values, 0.02, 0.98)
        self._low, self._high = min(self._low, low), max(self._high, high)
        too_large = high > WRONG_RATIO * max(self._most, -self._least)
        too_small = 0 < low < self._high < self._least / WRONG_RATIO and self._least > self._most / 4
        if (too_large or too_small) and self._name in BOUNDED:
            raise HebbfuseError(f"{self._comparison()}; rescale or remove the column, or learn a model from this log")

    def warnings(self) -> list[str]:
        width = self._most - self._least
        outside = self._high > self._most + width or self._high < self._least - width / 2
        tiny = self._low < self._high < self._most / (2 * WRONG_RATIO) and self._name in BOUNDED
        is_odd = self._low <= self._high and (outside or tiny)
        return [f"warning: {self._comparison()}; check that it is on the same scale"] if is_odd else []

    def _comparison(self) -> str:
        return (
            f"the log's {self._name}, at {self._low:.4g} to {self._high:.4g}, is far outside the learned range of "
            f"{self._least:.4g} to {self._most:.4g}"
        )
