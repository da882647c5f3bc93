"""Sensors, stored tables, estimator and link, joined for a flight loop."""

import gc
import json
import os
from collections.abc import Callable
from typing import Any

from utime import sleep_us, ticks_us

from hebbfuse_firmware import framing, unload
from hebbfuse_firmware.framing import SECOND_US, TICKS_MASK, advance, pause
from hebbfuse_firmware.kernel import step  # needs one large block, so it loads before probing breaks up the heap
from hebbfuse_firmware.store import ARMED_FILE, SETTINGS_FILE, SETTINGS_VERSION, Store
from hebbfuse_firmware.viper import inline
from hebbfuse_protocol.output import GAP, NO_IMU, STATUS
from hebbfuse_protocol.wire import INDEX, SAMPLES
from hebbfuse_protocol.words import zeros

POLL_DELAY_US = 2500
UNKNOWN_RATE_HZ = 1000  # how often to look, for a driver that states no rate


def _settings() -> dict[str, Any]:
    """What `hebbfuse install` wrote, or nothing if that is not usable."""
    try:
        with open(SETTINGS_FILE) as file:
            settings = json.load(file)
        if settings["version"] == SETTINGS_VERSION and settings["rate_hz"] and isinstance(settings["wiring"], dict):
            return settings
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return {}


def installed_sensors(rate_hz: float | None = None) -> Any:
    """The chips on the bus and pins that `hebbfuse install` was given, by default at its rate."""
    from hebbfuse_firmware.sensors import open_sensors

    settings = _settings()
    if not settings:
        raise OSError(SETTINGS_FILE + " is missing, damaged or of another version; run hebbfuse install")
    sensors = open_sensors(settings["wiring"], settings["rate_hz"] if rate_hz is None else rate_hz)
    gc.collect()
    return sensors


@inline
def _fuse(fusion: "Fusion") -> bool:
    """Whether there was a sample. A call would cost a hundredth of a Pico at 1 kHz."""
    estimator = fusion.estimator
    if not fusion.read(estimator.record):
        return False
    if fusion.source.waiting:
        fusion._catch_up()
    else:
        fusion.step(estimator.state, estimator.image, estimator.record, estimator.output)
        due = fusion.advance(fusion.schedule, estimator.record)
        if due and fusion.link:
            fusion.link.attend(due)
    return True


@inline
def _show_loss(fusion: "Fusion") -> None:
    """The kernel learns of a gap from the sample after it. Until that comes, the attitude is stale."""
    if fusion.source.lost:
        fusion.estimator.output[STATUS] |= GAP


class Fusion:
    """Call `wait` or `update` in a loop, and read `estimator` when it returns True. Neither allocates.

    Args:
        sensors: has `read(record) -> bool`, `description` and `scales`. By default, the installed chips.
            Set its `throttle` and `speed`, whether it is the built-in driver or your own.
        link: also serve `hebbfuse record`, `flash` and `monitor` on the console.
        rate_hz: of the installed chips, in place of the rate that `hebbfuse install` was given; or that of `sensors`.
    """

    def __init__(self, sensors: Any = None, link: bool = False, rate_hz: float | None = None) -> None:
        self.sensors = self.source = sensors = sensors or installed_sensors(rate_hz)
        if not hasattr(sensors, "speed_cm_s"):
            from hebbfuse_firmware.own_driver import OwnDriver

            self.source = OwnDriver(sensors)
        self.read, self.step, self.advance = self.source.read, step, advance
        self.period_us = round(SECOND_US / getattr(sensors, "rate_hz", rate_hz or UNKNOWN_RATE_HZ))
        uart = _settings().get("uart")  # an open file takes a kilobyte, which is scarce later
        store = Store(sensors.description, sensors.scales)  # large blocks first, in the gap that probing has left
        from hebbfuse_firmware.estimator import Estimator

        self.estimator = Estimator(store.load())
        self.estimator.restore()
        unload("hebbfuse_protocol", "image")
        unload("hebbfuse_firmware", "saving")
        self.link: Any = None
        if link:
            from hebbfuse_firmware.link import Link

            self.link = Link(self.estimator, store, sensors)
            self.link.fusion = self
        self.schedule = self.link.schedule if link else zeros(framing.SCHEDULE_WORDS)
        self.schedule[framing.SEEN] = -2  # no sample's number, so that the first look starts the clocks
        if uart:
            from hebbfuse_firmware.uart import attach

            attach(self, store, uart)
        self._recorder: Any = None
        if ARMED_FILE in os.listdir():
            self.recorder.power_up()

    def wait(self) -> bool:
        """Sleep until there is a new sample, and fuse it. False once the IMU has fallen silent."""
        while True:
            sleep_us(pause(self.schedule, ticks_us(), self.period_us))
            if _fuse(self):
                return True
            if self._is_silent():
                return False

    def update(self) -> bool:
        """Fuse the new samples, if there are any. Never waits."""
        self.schedule[framing.WOKE_US] = ticks_us()
        fused = _fuse(self)
        pause(self.schedule, ticks_us(), 0)
        if not fused:
            self._is_silent()
        return fused

    async def run(self, on_sample: Callable[[], object] | None = None) -> None:
        """An asyncio task that keeps `estimator` fresh, and calls `on_sample` each time."""
        import asyncio

        while True:
            if self.update() and on_sample:
                on_sample()
            await asyncio.sleep_ms(self.period_us // 2000)  # type: ignore[attr-defined]

    @property
    def ready(self) -> bool:
        """Whether the attitude is fit to arm on, and this loop has lately fused a sample."""
        age_us = (ticks_us() - self.schedule[framing.HEARD_US]) & TICKS_MASK
        return age_us < self.schedule[framing.PATIENCE_US] and self.estimator.ready

    @property
    def load_percent(self) -> int:
        """The share of the last quarter second that went into `update`, or that `wait` did not sleep."""
        return self.schedule[framing.LOAD] // 10

    @property
    def recorder(self) -> Any:
        """Records on the board: `start(seconds)`, `stop()` and `running`. The first use loads it."""
        if not self._recorder:
            from hebbfuse_firmware.recording.recorder import Recorder

            self._recorder = Recorder(self)
        return self._recorder

    def _catch_up(self) -> None:
        """Fuse all that waits in the FIFO. The host's requests wait, and its samples stop if they keep it full."""
        batch = self.source.waiting + 1
        left, later, streams = batch, 0, SAMPLES
        habitual = self.schedule[INDEX] == self.schedule[framing.CAUGHT_UP]
        while True:
            self.estimator.step()
            later = self.advance(self.schedule, self.estimator.record) | later  # `|=` would put the frame on the heap
            if later & streams:  # which only a link asks for
                self.link.attend(SAMPLES)
            later &= ~SAMPLES
            left -= 1
            if not left:
                left = self.source.waiting
                if left >= batch:
                    streams = 0
                batch = left
            if not (self.source.waiting and self.read(self.estimator.record)):
                break
        _show_loss(self)
        self.schedule[framing.CAUGHT_UP] = self.schedule[INDEX]
        if later & framing.POLL and not habitual:  # the host may be why it fell behind
            later ^= framing.POLL
            self.schedule[framing.POLL_US] = POLL_DELAY_US
        if later and self.link:
            self.link.attend(later)

    def _is_silent(self) -> bool:
        """For a look that found no sample."""
        _show_loss(self)
        if self.link:
            self.link.poll()
        if self.schedule[framing.PATIENCE_US]:
            return False
        self.estimator.output[STATUS] |= NO_IMU
        return True
