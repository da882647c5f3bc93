"""Ways to a chip's registers. A port's `read` takes its own address, so that on I2C it is the bus's own method."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from utime import sleep_us

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Protocol

    class Port(Protocol):
        where: str
        address: int
        acknowledges: bool  # a transfer to an absent chip raises OSError
        shows_ready: bool

        def read(self, address: int, register: int, buffer: bytearray) -> None: ...

        def write(self, register: int, value: int) -> None: ...


I2C_HZ = 400_000


class I2cPort:
    acknowledges = shows_ready = True

    def __init__(self, i2c: Any, address: int) -> None:
        self.i2c = i2c
        self.address = address
        self.byte = bytearray(1)
        self.where = f"at I2C 0x{address:02X}"
        self.read = i2c.readfrom_mem_into

    def write(self, register: int, value: int) -> None:
        self.byte[0] = value
        self.i2c.writeto_mem(self.address, register, self.byte)


def routes(machine: Any, **pins: int | str) -> dict[str, Any]:
    """An STM32 bus has fixed pins, and refuses to be told them."""
    return {} if sys.platform == "pyboard" else {role: machine.Pin(pins[role]) for role in pins}


def open_i2c(machine: Any, number: int, scl: int | str, sda: int | str) -> tuple[Any, Callable[[], None]]:
    """The bus, and a function that frees it when a chip, cut off in mid-byte, holds SDA low."""
    pin = machine.Pin

    def start() -> Any:
        return machine.I2C(number, freq=I2C_HZ, **routes(machine, scl=scl, sda=sda))

    def free() -> None:
        if pin(sda)():
            return
        clock, data = pin(scl, pin.OPEN_DRAIN, pin.PULL_UP, value=1), pin(sda, pin.OPEN_DRAIN, pin.PULL_UP, value=1)
        for _ in range(9):
            if not data():
                _pulse(clock)
        _pulse(data)  # a start and a stop
        start()  # gives the pins back to the same bus object

    i2c = start()
    free()
    return i2c, free


def _pulse(pin: Any) -> None:
    for level in (0, 1):
        pin(level)
        sleep_us(5)


def open_adc(machine: Any, pin: int | str) -> Any:
    adc = machine.ADC(machine.Pin(pin))
    if hasattr(adc, "ATTN_11DB"):  # without this, an ESP32 may measure only to 1 V
        adc.atten(adc.ATTN_11DB)
    return adc
