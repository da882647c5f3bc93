"""One IMU, at most one compass, a throttle and a speed, read into the estimator's record."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hebbfuse_firmware import unload
from hebbfuse_firmware.inputs import speed_word, throttle_word
from hebbfuse_firmware.sensors.bus import fetch
from hebbfuse_firmware.sensors.decoding import (
    BROKEN,
    COUNT_READS,
    COUNT_REGISTER,
    FAILURES,
    FAULT,
    FLUSH,
    KEPT,
    STARTED,
    STRIKES,
    TOLD,
    UNBROKEN,
    overdue_us,
)
from hebbfuse_firmware.viper import ptr32, viper
from hebbfuse_protocol.record import ABSENT, FRESH, SPEED, THROTTLE

if TYPE_CHECKING:
    from array import array
    from collections.abc import Callable
    from typing import Any


class Sensors:
    """What `probe` found.

    Attributes:
        description: the chips and their ranges. Tables are bound to this text, so it leaves out the wiring.
        notes: where each chip was found and what is odd about it, in plain words.
        scales: one count of the gyro in nrad/s, of the accelerometer in µm/s² and of the compass in pT.
        rate_hz: the IMU's nominal rate.
        timed: `read` gives the time step, from the IMU's period as the board's clock measures it.
        waiting: the samples that the last `read` left in the IMU's FIFO, and one more after an overflow. Read until 0.
        lost: 1 if samples are lost after those given so far. A later sample's time step will tell how many.
        errors: failed transfers, lost settings and silences so far.
    """

    timed = mag_sign_known = True
    description: str
    notes: list[str]
    scales: tuple[int, int, int]
    rate_hz: int
    waiting: int
    lost: int
    errors: int
    imu: Any
    compass: Any
    free_bus: Callable[[], Any] | None
    handles: tuple[Any, ...]

    @property
    def throttle(self) -> float | None:
        """0 to 32767, for the user's program to set when there is no ADC pin. None means unknown."""
        return None if self.throttle_word == ABSENT else self.throttle_word

    @throttle.setter
    def throttle(self, throttle: float | None) -> None:
        self.throttle_word = throttle_word(throttle)

    @property
    def speed(self) -> float | None:
        """In m/s, for the user's program to set. It holds until it is set again; None means unknown."""
        return None if self.speed_cm_s == ABSENT else self.speed_cm_s / 100

    @speed.setter
    def speed(self, speed_m_s: float | None) -> None:
        self.speed_cm_s = speed_word(speed_m_s)

    @viper
    def read(self, record: array) -> bool:
        """Fill `record` with the oldest unread sample, if there is one. Never waits, and allocates nothing."""
        fifo, count, frame, held, imu, compass, cs, transfer, address, read_adc, now, judge, take = self.handles
        f, w = ptr32(fifo), ptr32(imu)
        now_us = int(now())
        sampled = False
        try:
            if overdue_us(w, now_us) >= 0:
                self.imu.poll(held, now_us)
            if w[FAILURES]:
                f[BROKEN] = 1
            else:
                job, buffer, counts_left = f[COUNT_REGISTER], count, f[COUNT_READS]
                while job > FAULT and counts_left >= 0:  # the count, then a frame: `fetch` is large, so it stands once
                    fetch(cs, transfer, address, job, buffer)
                    counts_left -= 1
                    if not counts_left:
                        job, buffer = int(judge(fifo, count, now_us)), frame
                if job > FAULT:
                    sampled = True
                    if compass:
                        c, h = ptr32(compass), ptr32(held)
                        if overdue_us(c, now_us) >= 0 and not h[FRESH]:
                            self.compass.poll(held, now_us)
                elif job == FLUSH:
                    self.imu.advance()
                elif job == FAULT:
                    w[FAILURES] = STRIKES - 1
                    raise OSError
        except OSError:
            self._recover(sampled)
        waiting = 0
        if sampled:
            words = ptr32(record)
            if read_adc:
                words[THROTTLE] = int(read_adc()) >> 1
            else:
                words[THROTTLE] = int(self.throttle_word)
            words[SPEED] = int(self.speed_cm_s)
            waiting = int(take(fifo, frame, held, record))
            if waiting < 0:
                sampled, waiting = False, 0
        lost = f[STARTED] - f[UNBROKEN]
        if f[KEPT]:
            lost = 1
        told = waiting + waiting + lost
        changed = told ^ f[TOLD]  # storing an attribute is slow in a class with a property
        if changed:
            f[TOLD] = told
            self.waiting = waiting
            if changed & 1:
                self.lost = lost
        return sampled

    def _recover(self, sampled: bool) -> None:
        self.errors += 1
        (self.compass if sampled else self.imu).fail()
        if self.free_bus:
            self.free_bus()


def probe(
    i2c: Any = None,
    spi: Any = None,
    cs: Any = None,
    adc: Any = None,
    free_bus: Callable[[], Any] | None = None,
    rate_hz: float | None = None,
) -> Sensors:
    """Find and start the chips on buses from `machine`. Raises OSError, with what did answer, if there is no IMU.

    Args:
        i2c: a bus for the IMU, the compass or both.
        spi: a bus for the IMU, in mode 3 at 1 MHz or less, with `cs` its chip select as an output pin.
        adc: gives the throttle or current.
        free_bus: called after each error, to release a data line that a chip holds low.
        rate_hz: the IMU runs at the nearest rate that it has, and `spi` is sped up to what it takes. If none is near,
            ValueError lists them. By default the rate is about 200 Hz, and `spi` stays as it is.
    """
    return _open("from_buses", i2c, spi, cs, adc, free_bus, rate_hz)


def open_sensors(wiring: dict[str, Any], rate_hz: float | None = None) -> Sensors:
    """Open buses and probe: {"i2c": [id, scl, sda], "spi": [id, sck, mosi, miso, cs], "adc": pin}, each optional."""
    return _open("from_pins", wiring, rate_hz)


def _open(way: str, *arguments: Any) -> Sensors:
    try:
        from hebbfuse_firmware.sensors import probing

        return getattr(probing, way)(*arguments)
    finally:
        unload(__name__, "probing starting catalogue")
