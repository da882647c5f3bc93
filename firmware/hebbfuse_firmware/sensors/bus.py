"""Ways to a chip's registers. A port's `read` takes its own address, so that on I2C it is the bus's own method."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from utime import sleep_us

from hebbfuse_firmware.viper import ptr8, viper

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
SPI_HZ = 1_000_000  # the most that an MPU's settings take
SPI_READ = 0x80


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


class SpiPort:
    where, address, acknowledges, shows_ready = "on SPI", 0, False, True

    def __init__(self, spi: Any, cs: Any) -> None:
        self.handles = (cs, spi.write, spi.readinto, bytearray(1))
        self.pair = bytearray(2)

    @viper
    def read(self, address: Any, register: int, buffer: bytearray) -> None:
        cs, send, receive, command = self.handles
        ptr8(command)[0] = register | SPI_READ
        cs(1)  # in case Ctrl-C cut the last transfer short
        cs(0)
        send(command)
        receive(buffer)
        cs(1)

    def write(self, register: int, value: int) -> None:
        cs, send, _, _ = self.handles
        self.pair[0], self.pair[1] = register, value
        cs(1)
        cs(0)
        send(self.pair)
        cs(1)


class RelayPort:
    """The compass inside an IMU on SPI, which only the IMU's own I2C master can reach.

    At every sample the master copies the registers `mirrored` into its own from `mirror` on, and sends one waiting
    write. `sender` lists that write's address, register, data and control registers, and `bank` is what register 0x7F
    must hold to reach them.
    """

    where, acknowledges = "inside the IMU", False
    shows_ready = False  # the copy of that flag lasts one cycle and can be missed; a change shows a new sample

    def __init__(
        self, imu: Port, address: int, mirror: int, mirrored: tuple[int, ...], bank: int, sender: tuple[int, ...]
    ) -> None:
        self.imu = imu
        self.read_imu = imu.read
        self.address = address
        self.mirror = mirror
        self.mirrored = mirrored
        self.bank = bank
        self.sender = sender

    def read(self, address: int, register: int, buffer: bytearray) -> None:
        self.read_imu(0, self.mirror + self.mirrored.index(register), buffer)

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
