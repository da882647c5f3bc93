"""Sensors, stored tables, estimator and link, joined for a flight loop."""

import json
from typing import Any

from utime import ticks_us

from hebbfuse_firmware.estimator import Estimator
from hebbfuse_firmware.store import Store
from hebbfuse_protocol.record import DT_US
from hebbfuse_protocol.settings import SETTINGS_FILE, SETTINGS_VERSION

TICKS_MASK = 0x3FFFFFFF  # ticks_us wraps here; unlike ticks_diff, masking is right for the whole period


def installed_sensors() -> Any:
    """The chips on the bus and pins that `hebbfuse install` was given."""
    from hebbfuse_firmware.sensors import open_sensors

    with open(SETTINGS_FILE) as file:
        settings = json.load(file)
    if settings["version"] != SETTINGS_VERSION:
        raise ValueError("the settings are of another version; run hebbfuse install")
    return open_sensors(settings["wiring"])


class Fusion:
    """Call `update` at least once a sample, and read `estimator` when it returns True.

    Args:
        sensors: has `read(record) -> bool`, `description` and `scales`. By default, the installed chips.
        link: also serve `hebbfuse record`, `flash` and `monitor` on the console.
    """

    def __init__(self, sensors: Any = None, link: bool = False) -> None:
        self.sensors = sensors = sensors or installed_sensors()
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
        sampled = self.sensors.read(estimator.record)
        if sampled:
            estimator.record[DT_US] = (now_us - self.sampled_us) & TICKS_MASK
            self.sampled_us = now_us
            estimator.step()
            if link:
                link.publish()
        if link:
            link.poll()
        return sampled
