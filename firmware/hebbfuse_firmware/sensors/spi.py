"""The port on SPI. A board that has only I2C never loads this."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hebbfuse_firmware.sensors.bus import SPI_HZ, Port, fetch

if TYPE_CHECKING:
    from typing import Any


class SpiPort(Port):
    """Once `data_hz` is set, `read` runs at that speed. Settings are always written and read at SPI_HZ."""

    where, acknowledges = "on SPI", False

    def __init__(self, spi: Any, cs: Any, lead: int) -> None:
        super().__init__(0, lead)
        self.spi = spi
        self.cs, self.transfer = cs, spi.readinto
        self.command = bytearray(1)
        self.data_hz = 0

    def read(self, address: int, register: int, buffer: bytearray) -> None:
        fetch(self.cs, self.transfer, address, register, buffer)

    def peek(self, register: int) -> int:
        self.pace(SPI_HZ)
        value = Port.peek(self, register)
        self.pace(self.data_hz)
        return value

    def write(self, register: int, values: bytes | bytearray) -> None:
        self.command[0] = register
        self.pace(SPI_HZ)
        self.cs(0)
        self.spi.write(self.command)
        self.spi.write(values)
        self.pace(self.data_hz)

    def pace(self, hz: int) -> None:
        """Deselect the chip and set the speed. A byte to no chip then takes the clock line to its idle level: after
        `init`, an ESP32 or RP2040 may leave it low, and the chip would take its rise for a bit.
        """
        self.cs(1)
        if self.data_hz:
            self.spi.init(baudrate=hz)
        self.spi.write(self.command)
