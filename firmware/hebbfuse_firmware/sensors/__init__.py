"""One IMU, at most one compass, a throttle and a speed, read into the estimator's record."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from utime import ticks_ms

from hebbfuse_firmware.sensors.bus import open_adc, open_i2c
from hebbfuse_firmware.speed_input import speed_word
from hebbfuse_firmware.viper import ptr32, viper
from hebbfuse_protocol.record import ABSENT, FRESH, SPEED, STANDARD_MAG_PT, THROTTLE

if TYPE_CHECKING:
    from array import array
    from collections.abc import Callable
    from typing import Any

    from hebbfuse_firmware.sensors.probing import Found


class Sensors:
    """What `probe` found.

    Attributes:
        description: the chips and their ranges. Tables are bound to this text, so it leaves out the wiring.
        notes: where each chip was found and what is odd about it, in plain words.
        scales: one count of the gyro in nrad/s, of the accelerometer in µm/s² and of the compass in pT.
        rate_hz: the IMU's nominal rate.
        errors: failed transfers, lost settings and silences so far.
        throttle: 0 to 32767, for the user's program to set when there is no ADC pin.
    """

    def __init__(
        self, imu: Found, compass: Found | None, notes: list[str], adc: Any, free_bus: Callable[[], Any] | None
    ) -> None:
        self.imu = imu[1]
        self.compass = compass[1] if compass else None
        self.handles = (self.imu.poll, self.compass and self.compass.poll, adc and adc.read_u16)
        self.free_bus = free_bus
        self.notes = notes
        self.description = " + ".join([f"{found[0].name} ({found[0].span})" for found in (imu, compass) if found])
        self.scales = imu[0].scales + (compass[0].scales if compass else (STANDARD_MAG_PT,))
        self.rate_hz = imu[0].rate_hz
        self.errors = 0
        self.throttle = self.speed_cm_s = ABSENT

    @property
    def speed(self) -> float | None:
        """In m/s, for the user's program to set. It holds until it is set again; None means unknown."""
        return None if self.speed_cm_s == ABSENT else self.speed_cm_s / 100

    @speed.setter
    def speed(self, speed_m_s: float | None) -> None:
        self.speed_cm_s = speed_word(speed_m_s)

    @viper
    def read(self, record: array) -> bool:
        """Fill all of `record` but its time step, if the IMU has a new sample. Never waits, and allocates nothing."""
        poll_imu, poll_compass, read_adc = self.handles
        now_ms = ticks_ms()
        sampled = False
        try:
            if poll_imu(record, now_ms):
                sampled = True
                words = ptr32(record)
                words[FRESH] = 0
                if read_adc:
                    words[THROTTLE] = int(read_adc()) >> 1
                else:
                    words[THROTTLE] = int(self.throttle)
                words[SPEED] = int(self.speed_cm_s)
                if poll_compass:
                    words[FRESH] = int(poll_compass(record, now_ms))
        except OSError:
            self._recover(sampled)
        return sampled

    def _recover(self, sampled: bool) -> None:
        self.errors += 1
        chip = self.compass if sampled else self.imu
        if chip:
            chip.fail()
        if self.free_bus:
            self.free_bus()


def probe(
    i2c: Any = None, spi: Any = None, cs: Any = None, adc: Any = None, free_bus: Callable[[], Any] | None = None
) -> Sensors:
    """Find and start the chips on buses from `machine`. Raises OSError, with what did answer, if there is no IMU.

    Args:
        i2c: a bus for the IMU, the compass or both.
        spi: a bus for the IMU, in mode 3 at 1 MHz or less, with `cs` its chip select as an output pin.
        adc: gives the throttle or current.
        free_bus: called after each error, to release a data line that a chip holds low.
    """
    from hebbfuse_firmware.sensors.probing import find_chips

    imu, compass, notes = find_chips(i2c, spi, cs)
    for name in ("probing", "catalogue"):  # give their heap back
        del sys.modules[__name__ + "." + name]
        globals().pop(name, None)
    return Sensors(imu, compass, notes, adc, free_bus)


def open_sensors(wiring: dict[str, Any]) -> Sensors:
    """Open buses and probe: {"i2c": [id, scl, sda], "spi": [id, sck, mosi, miso, cs], "adc": pin}, each optional."""
    import machine

    try:
        i2c, free_bus = open_i2c(machine, *wiring["i2c"]) if "i2c" in wiring else (None, None)
        spi = cs = None
        if "spi" in wiring:
            from hebbfuse_firmware.sensors.spi import open_spi

            spi, cs = open_spi(machine, *wiring["spi"])
        adc = open_adc(machine, wiring["adc"]) if "adc" in wiring else None
    except (ValueError, TypeError) as error:
        raise OSError(f"this board refuses the pins {wiring}: {error}") from None
    return probe(i2c, spi, cs, adc, free_bus)
