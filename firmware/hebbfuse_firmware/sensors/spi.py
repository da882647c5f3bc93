"""Ports on SPI. A board that has only I2C never loads this."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hebbfuse_firmware.sensors.bus import routes
from hebbfuse_firmware.viper import ptr8, viper

if TYPE_CHECKING:
    from typing import Any

    from hebbfuse_firmware.sensors.bus import Port

SPI_HZ = 1_000_000  # the most that an MPU's settings take
SPI_READ = 0x80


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

    def relay(self, *route: Any) -> RelayPort:
        return RelayPort(self, *route)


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


def open_spi(
    machine: Any, number: int, sck: int | str, mosi: int | str, miso: int | str, cs: int | str
) -> tuple[Any, Any]:
    """The bus and its chip select."""
    select = machine.Pin(cs, machine.Pin.OUT, value=1)
    pins = routes(machine, sck=sck, mosi=mosi, miso=miso)
    return machine.SPI(number, baudrate=SPI_HZ, polarity=1, phase=1, **pins), select
