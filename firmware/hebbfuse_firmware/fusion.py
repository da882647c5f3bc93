"""Sensors, stored tables, estimator and link, joined for a flight loop."""

from typing import Any

from utime import ticks_us

from hebbfuse_firmware.main import TICKS_MASK, installed_sensors
from hebbfuse_firmware.speed_input import NUMBERS
from hebbfuse_firmware.store import Store
from hebbfuse_protocol.record import DT_US


class Fusion:
    """Call `update` at least once a sample, and read `estimator` when it returns True.

    Args:
        sensors: has `read(record) -> bool`, `description` and `scales`. By default, the installed chips.
            Set its `speed` in m/s, or to None, whether it is the built-in driver or your own.
        link: also serve `hebbfuse record`, `flash` and `monitor` on the console.
    """

    def __init__(self, sensors: Any = None, link: bool = False) -> None:
        self.sensors = sensors = sensors or installed_sensors()
        # Imported only now, into the heap that probing has given back.
        from hebbfuse_firmware.estimator import Estimator

        store = Store(sensors.description, sensors.scales)
        self.estimator = Estimator(store.load())
        self.link: Any = None
        if link:
            from hebbfuse_firmware.link import Link

            self.link = Link(self.estimator, store, sensors)
        # The built-in driver puts its speed into the record. On another, `speed` is a plain attribute, if anything.
        self.copies_speed = not hasattr(sensors, "speed_cm_s") and not callable(getattr(sensors, "speed", None))
        self.copied_speed: Any = None
        self.sampled_us = ticks_us()

    def update(self) -> bool:
        """Fuse a new sample if there is one. Never waits."""
        estimator, link = self.estimator, self.link
        now_us = ticks_us()
        if not self.sensors.read(estimator.record):
            if link:
                link.poll()
            return False
        estimator.record[DT_US] = (now_us - self.sampled_us) & TICKS_MASK
        self.sampled_us = now_us
        if self.copies_speed:
            speed = getattr(self.sensors, "speed", None)
            if speed is not self.copied_speed:  # converting a float allocates, so each is converted once
                self.copied_speed = speed
                estimator.set_speed(speed if isinstance(speed, NUMBERS) else None)
        estimator.step()
        if link:
            link.publish()
        return True
