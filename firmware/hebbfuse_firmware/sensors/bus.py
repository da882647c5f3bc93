"""Ways to a chip's registers. Each port has `read(register, buffer)` and `write(register, value)`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from utime import sleep_us

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Protocol

    class Port(Protocol):
        where: str

        def read(self, register: int, buffer: bytearray) -> None: ...

        def write(self, register: int, value: int) -> None: ...


I2C_HZ = 400_000
SPI_HZ = 1_000_000  # the most that an MPU's settings take
SPI_READ = 0x80


class I2cPort:
    def __init__(self, i2c: Any, address: int) -> None:
        self.i2c = i2c
        self.address = address
        self.byte = bytearray(1)
        self.where = f"at I2C 0x{address:02X}"

    def read(self, register: int, buffer: bytearray) -> None:
        self.i2c.readfrom_mem_into(self.address, register, buffer)

    def write(self, register: int, value: int) -> None:
        self.byte[0] = value
        self.i2c.writeto_mem(self.address, register, self.byte)


class SpiPort:
    where = "on SPI"

    def __init__(self, spi: Any, cs: Any) -> None:
        self.spi = spi
        self.cs = cs
        self.byte = bytearray(1)
        self.pair = bytearray(2)

    def read(self, register: int, buffer: bytearray) -> None:
        self.byte[0] = register | SPI_READ
        try:
            self.cs(0)
            self.spi.write(self.byte)
            self.spi.readinto(buffer)
        finally:
            self.cs(1)

    def write(self, register: int, value: int) -> None:
        self.pair[0] = register
        self.pair[1] = value
        try:
            self.cs(0)
            self.spi.write(self.pair)
        finally:
            self.cs(1)


class RelayPort:
    """The compass inside an IMU on SPI, which only the IMU's own I2C master can reach.

    At every sample the master copies the registers `mirrored` into its own from `mirror` on, and sends one waiting
    write. `sender` lists that write's address, register, data and control registers, and `bank` is what register 0x7F
    must hold to reach them.
    """

    where = "inside the IMU"

    def __init__(
        self, imu: Port, address: int, mirror: int, mirrored: tuple[int, ...], bank: int, sender: tuple[int, ...]
    ) -> None:
        self.imu = imu
        self.address = address
        self.mirror = mirror
        self.mirrored = mirrored
        self.bank = bank
        self.sender = sender

    def read(self, register: int, buffer: bytearray) -> None:
        self.imu.read(self.mirror + self.mirrored.index(register), buffer)

    def write(self, register: int, value: int) -> None:
        imu, sender = self.imu, self.sender
        if self.bank:
            imu.write(0x7F, self.bank)
        imu.write(sender[0], self.address)
        imu.write(sender[1], register)
        imu.write(sender[2], value)
        imu.write(sender[3], 0x80)
        if self.bank:
            imu.write(0x7F, 0)


def _routes(machine: Any, **pins: int | str) -> dict[str, Any]:
    """An STM32 bus has fixed pins, and refuses to be told them."""
    return {} if sys.platform == "pyboard" else {role: machine.Pin(pins[role]) for role in pins}


def open_i2c(machine: Any, number: int, scl: int | str, sda: int | str) -> tuple[Any, Callable[[], None]]:
    """The bus, and a function that frees it when a chip, cut off in mid-byte, holds SDA low."""
    pin = machine.Pin

    def start() -> Any:
        return machine.I2C(number, freq=I2C_HZ, **_routes(machine, scl=scl, sda=sda))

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


def open_spi(
    machine: Any, number: int, sck: int | str, mosi: int | str, miso: int | str, cs: int | str
) -> tuple[Any, Any]:
    """The bus and its chip select."""
    select = machine.Pin(cs, machine.Pin.OUT, value=1)
    routes = _routes(machine, sck=sck, mosi=mosi, miso=miso)
    return machine.SPI(number, baudrate=SPI_HZ, polarity=1, phase=1, **routes), select


def open_adc(machine: Any, pin: int | str) -> Any:
    adc = machine.ADC(machine.Pin(pin))
    if hasattr(adc, "ATTN_11DB"):  # without this, an ESP32 may measure only to 1 V
        adc.atten(adc.ATTN_11DB)
    return adc
