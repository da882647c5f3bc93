"""Sensors, stored tables, estimator and link, joined for a flight loop."""

from typing import Any

from utime import ticks_us

from hebbfuse_firmware.main import TICKS_MASK, installed_sensors
from hebbfuse_firmware.store import Store
from hebbfuse_protocol.record import DT_US


class Fusion:
    """Call `update` at least once a sample, and read `estimator` when it returns True.

    Args:
        sensors: has `read(record) -> bool`, `description` and `scales`. By default, the installed chips.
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
        estimator.step()
        if link:
            link.publish()
        return True
