"""A program's own driver, given what the built-in one does for itself, and the stand-in for none at all."""

from array import array
from typing import Any

from utime import ticks_us

from hebbfuse_firmware.framing import TICKS_MASK
from hebbfuse_firmware.inputs import NUMBERS, speed_word, throttle_word
from hebbfuse_protocol.record import DT_US, SPEED, STANDARD_ACCEL_UM_S2, STANDARD_GYRO_NRAD_S, STANDARD_MAG_PT, THROTTLE


class NoSensors:
    """Whatever is wrong with the wiring, the host must be able to ask."""

    description, scales = "", (STANDARD_GYRO_NRAD_S, STANDARD_ACCEL_UM_S2, STANDARD_MAG_PT)

    def __init__(self, error: Exception) -> None:
        self.fault = str(error) or repr(error)

    def read(self, _record: array) -> bool:
        return False


class OwnDriver:
    """Adds the time step, unless the driver is `timed`, and its `speed` and `throttle`, if it has them."""

    def __init__(self, driver: Any) -> None:
        self.driver = driver
        self.waiting = self.lost = 0
        self.sampled_us = ticks_us()
        self.inputs = (["speed", SPEED, speed_word, None], ["throttle", THROTTLE, throttle_word, None])

    def read(self, record: array) -> bool:
        now_us = ticks_us()
        if not self.driver.read(record):
            return False
        if not getattr(self.driver, "timed", False):
            record[DT_US] = (now_us - self.sampled_us) & TICKS_MASK
            self.sampled_us = now_us
        self.waiting = getattr(self.driver, "waiting", 0)
        self._copy(self.inputs[0], record)
        self._copy(self.inputs[1], record)
        return True

    def _copy(self, entry: list[Any], record: array) -> None:
        """Converting a float allocates, so each is converted once. What is no number counts as unknown."""
        value = getattr(self.driver, entry[0], None)
        if value is not entry[3] and not callable(value):
            entry[3] = value
            record[entry[1]] = entry[2](value if isinstance(value, NUMBERS) else None)
