"""From pins or buses to the chips that are there. This module is in memory only while probing.

No chip is written to before it has been identified, but see `Facts.revival`.
"""

from __future__ import annotations

import sys
from array import array
from typing import TYPE_CHECKING

from utime import sleep_ms, ticks_us

from hebbfuse_firmware.sensors import Sensors
from hebbfuse_firmware.sensors.bus import SPI_HZ, I2cPort, find_pin, open_i2c, routes
from hebbfuse_firmware.sensors.catalogue import COMPASSES, IMUS, STRANGERS
from hebbfuse_firmware.sensors.decoding import STRIKES, take_frame, tally
from hebbfuse_firmware.sensors.starting import choose_rate, start_chip, start_fifo, write_steps
from hebbfuse_protocol.record import ABSENT, FRESH, RECORD_WORDS, STANDARD_MAG_PT, TEMPERATURE

if TYPE_CHECKING:
    from typing import Any

    from hebbfuse_firmware.sensors.bus import Port

DEFAULT_RATE_HZ = 200
POWER_UP_MS = 100
ESP32_BUS_HZ = 80_000_000
BANK = 0x7F  # the ICM-20948's, and the one register that all its banks share


def from_pins(wiring: dict[str, Any], rate_hz: float | None) -> Sensors:
    import machine

    i2c = free_bus = spi = cs = adc = None
    try:
        if "i2c" in wiring:
            i2c, free_bus = open_i2c(machine, *wiring["i2c"])
        if "spi" in wiring:
            number, sck, mosi, miso, select = wiring["spi"]
            cs = find_pin(machine, select, machine.Pin.OUT, value=1)
            pins = routes(machine, sck=sck, mosi=mosi, miso=miso)
            spi = machine.SPI(number, baudrate=SPI_HZ, polarity=1, phase=1, **pins)
        if "adc" in wiring:
            adc = machine.ADC(find_pin(machine, wiring["adc"]))
            if hasattr(adc, "ATTN_11DB"):  # without this, an ESP32 may measure only to 1 V
                adc.atten(adc.ATTN_11DB)
    except (ValueError, TypeError, AttributeError) as error:
        raise OSError(f"this board refuses the pins {wiring}: {error}") from None
    return from_buses(i2c, spi, cs, adc, free_bus, DEFAULT_RATE_HZ if rate_hz is None else rate_hz)


def from_buses(i2c: Any, spi: Any, cs: Any, adc: Any, free_bus: Any, rate_hz: float | None) -> Sensors:
    held = array("i", [0] * RECORD_WORDS)
    held[TEMPERATURE] = ABSENT
    found = Search(i2c, spi, cs, DEFAULT_RATE_HZ if rate_hz is None else rate_hz, held)
    held[FRESH] = 0
    kinds, imu, compass = found.kinds, found.chips[0], found.chips[1] if found.chips[1:] else None
    port = imu.port
    if rate_hz and not port.acknowledges:
        port.data_hz = 1_000_000 * kinds[0].spi_mhz
        if sys.platform == "esp32":  # it would take the nearest of its speeds, though that be the faster
            port.data_hz = ESP32_BUS_HZ // -(-ESP32_BUS_HZ // port.data_hz)
        port.pace(port.data_hz)
    sensors = Sensors()
    sensors.imu, sensors.compass, sensors.free_bus = imu, compass, free_bus
    sensors.handles = found.fifo
    sensors.handles += (held, imu.words, compass and compass.words, port.cs, port.transfer, port.address)
    sensors.handles += (adc and adc.read_u16, ticks_us, tally, take_frame)  # cheaper than globals
    sensors.description = " + ".join([f"{kind.name} ({kind.span})" for kind in kinds])
    sensors.scales = kinds[0].scales + (kinds[1].scales if compass else (STANDARD_MAG_PT,))
    sensors.notes, sensors.rate_hz = found.notes, found.rate_hz
    sensors.waiting = sensors.lost = sensors.errors = 0
    sensors.throttle = sensors.speed = None
    return sensors


class Search:
    """Finds and starts the IMU and the compass. Raises OSError if there is no IMU.

    Attributes:
        kinds: the catalogue's entries for the IMU and, if there is one, the compass.
        chips: their drivers.
        fifo: what `start_fifo` gave.
    """

    def __init__(self, i2c: Any, spi: Any, cs: Any, wanted_hz: float, held: array) -> None:
        self.i2c, self.spi, self.cs, self.wanted_hz, self.held = i2c, spi, cs, wanted_hz, held
        self.kinds: list[Any] = []
        self.chips: list[Any] = []
        self.notes: list[str] = []
        notes = self.notes
        if not self._find_imu():
            # It may still be powering up, or be an ICM-20948 that was cut off while its identity was banked out.
            sleep_ms(POWER_UP_MS)
            for port in self._imu_ports(0x68):
                if _peek(port, BANK) in (0x20, 0x30):
                    port.write(BANK, b"\0")
            notes.clear()
            if not self._find_imu():
                raise OSError("; ".join(["no supported IMU found"] + (notes or self._strangers()) + self._scan()))
        imu = self.kinds[0]
        if not self._find_compass(imu):
            if imu.inside:
                notes.append(f"the {imu.inside} that an {imu.name} should hold does not work")
            notes += self._scan()
            notes.append("no compass: six axes, so the heading is relative")

    def _imu_ports(self, address: int, lead: int = 1) -> list[Any]:
        ports = self._i2c_ports((address, address + 1))
        if self.spi:
            from hebbfuse_firmware.sensors.spi import SpiPort

            ports.insert(0, SpiPort(self.spi, self.cs, lead))
        return ports

    def _i2c_ports(self, addresses: tuple[int, ...]) -> list[Any]:
        return [I2cPort(self.i2c, address) for address in addresses if self.i2c]

    def _find_imu(self) -> bool:
        for kind in IMUS:
            for port in self._imu_ports(kind.address, kind.spi_lead):
                if _identified(kind, port):
                    self.rate_hz, settings = choose_rate(kind, port, self.wanted_hz)
                    steps = kind.setup + (kind.on_i2c if port.acknowledges else kind.on_spi) + kind.flush
                    if self._start(kind, port, steps.format(*settings)):
                        return True
        return False

    def _find_compass(self, imu: Any) -> bool:
        imu_port = self.chips[0].port
        for kind in COMPASSES:
            ports = self._i2c_ports(kind.addresses)
            if kind.name == imu.inside and not imu_port.acknowledges:
                from hebbfuse_firmware.sensors.relay import RelayPort

                ports.append(RelayPort(imu_port, kind.addresses[0], *imu.relay))
            for port in ports:
                if _identified(kind, port) and self._start(kind, port, kind.setup):
                    return True
        return False

    def _start(self, kind: Any, port: Port, steps: str) -> bool:
        found, trouble = f"{kind.name} {port.where}", None
        for _ in range(STRIKES):
            try:
                chip = start_chip(kind, port, steps, self.held)
                if not self.chips:
                    self.fifo = start_fifo(kind, port, self.rate_hz)
            except OSError as error:
                trouble = error
            else:
                self.notes.append(found + (": " + kind.remark if kind.remark else ""))
                self.kinds.append(kind)
                self.chips.append(chip)
                return True
        self.notes.append(f"{found} does not work ({trouble})")
        return False

    def _strangers(self) -> list[str]:
        """What answers where an IMU should be."""
        seen = [
            f"{name} {port.where} is not supported"
            for name, address, register, value in STRANGERS
            for port in self._imu_ports(address)
            if _peek(port, register) == value
        ]
        return seen or [
            f"the identity 0x{value:02X} in register 0x{register:02X} {port.where} is unknown"
            for address, register in ((0x68, 0x75), (0x6A, 0x0F))
            for port in self._imu_ports(address)
            for value in (_peek(port, register),)
            if value >= 0
        ]

    def _scan(self) -> list[str]:
        if not self.i2c:
            return []
        return ["I2C answers at " + (", ".join([f"0x{address:02X}" for address in self.i2c.scan()]) or "no address")]


def _identified(kind: Any, port: Port) -> bool:
    if kind.revival and _peek(port, 0) >= 0:
        try:
            write_steps(port, kind.revival)
        except OSError:
            return False
    return all(_peek(port, test[0]) in test[1:] or not test[1:] for test in kind.identity)


def _peek(port: Port, register: int) -> int:
    """A register's value, or -1 if nothing answers twice."""
    for _ in range(2):
        try:
            return port.peek(register)
        except OSError:
            pass
    return -1
