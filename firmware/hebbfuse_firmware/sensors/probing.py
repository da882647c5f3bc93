"""Finding out which chips are there. No chip is written to before it has been identified."""

from __future__ import annotations

from array import array
from typing import TYPE_CHECKING

from utime import sleep_ms, ticks_ms

from hebbfuse_firmware.sensors.bus import I2cPort
from hebbfuse_firmware.sensors.catalogue import COMPASSES, IMUS, STRANGERS
from hebbfuse_firmware.sensors.chip import FAILURES, GAIN_BITS, STRIKES, Chip, parse_steps
from hebbfuse_protocol.record import RECORD_WORDS

if TYPE_CHECKING:
    from typing import Any

    from hebbfuse_firmware.sensors.bus import Port

    Found = tuple[Any, Chip]  # the catalogue's entry, and the running driver

POWER_UP_MS = 100
BANK = 0x7F  # the ICM-20948's, and the one register that all its banks share


def find_chips(i2c: Any, spi: Any, cs: Any) -> tuple[Found, Found | None, list[str]]:
    """The IMU and the compass, both running, and notes on them."""
    notes: list[str] = []
    on_spi: list[Port] = []
    if spi:
        from hebbfuse_firmware.sensors.spi import SpiPort

        on_spi.append(SpiPort(spi, cs))
    imu = _find_imu(i2c, on_spi, notes)
    if not imu:
        # It may still be powering up, or be an ICM-20948 that was cut off while its identity was banked out.
        sleep_ms(POWER_UP_MS)
        for port in on_spi + _ports(i2c, (0x68, 0x69)):
            if _peek(port, BANK) in (0x20, 0x30):
                port.write(BANK, 0)
        notes.clear()
        imu = _find_imu(i2c, on_spi, notes)
    if not imu:
        raise OSError("; ".join(["no supported IMU found"] + notes + _strangers(i2c, on_spi)))  # noqa: RUF005
    facts, port = imu[0], imu[1].port
    compass = _find_compass(i2c, facts, port if port in on_spi else None, notes)
    if not compass:
        if facts.inside:
            notes.append(f"the {facts.inside.name} that an {facts.name} should hold does not work")
        notes += _strangers(i2c, [])
        notes.append("no compass: six axes, so the heading is relative")
    return imu, compass, notes


def _find_imu(i2c: Any, on_spi: list[Port], notes: list[str]) -> Found | None:
    for kind in IMUS:
        for port in on_spi + _ports(i2c, kind.addresses):
            imu = _start(kind, port, kind.on_spi if port in on_spi else kind.on_i2c, notes)
            if imu:
                return imu
    return None


def _find_compass(i2c: Any, imu: Any, on_spi: Any, notes: list[str]) -> Found | None:
    for kind in COMPASSES:
        ports = _ports(i2c, kind.addresses)
        if kind is imu.inside and on_spi:
            ports.append(on_spi.relay(kind.addresses[0], *imu.relay))
        for port in ports:
            compass = _start(kind, port, "", notes)
            if compass:
                return compass
    return None


def _ports(i2c: Any, addresses: tuple[int, ...]) -> list[Port]:
    return [I2cPort(i2c, address) for address in addresses if i2c]


def _peek(port: Port, register: int) -> int:
    """A register's value, or -1 if nothing answers twice."""
    byte = bytearray(1)
    for _ in range(2):
        try:
            port.read(port.address, register, byte)
            return byte[0]
        except OSError:
            pass
    return -1


def _start(kind: Any, port: Port, extra_steps: str, notes: list[str]) -> Found | None:
    """The chip, if it is of this kind, keeps its settings and gives a sample."""
    for register, value in kind.identity:
        if _peek(port, register) != value and value is not None:
            return None
    found = f"{kind.name} {port.where}"
    chip, trouble = None, None
    record = array("i", [0] * RECORD_WORDS)
    for _ in range(STRIKES):
        try:
            chip = chip or Chip(kind, port, extra_steps, kind.fuse and _factory_gains(port, *kind.fuse))
            while chip.words[FAILURES]:
                sleep_ms(1)
                chip.poll(record, ticks_ms())
        except OSError as error:
            trouble = error
        else:
            notes.append(found + (": " + kind.remark if kind.remark else ""))
            return kind, chip
    notes.append(f"{found} does not work ({trouble})")
    return None


def _factory_gains(port: Port, steps: str, first: int) -> list[int]:
    for register, value, wait_ms in parse_steps(steps):
        port.write(register, value)
        sleep_ms(wait_ms)
    trims = bytearray(3)
    port.read(port.address, first, trims)
    return [(trim + 128) << (GAIN_BITS - 8) for trim in trims]


def _strangers(i2c: Any, on_spi: list[Port]) -> list[str]:
    """What else answers."""
    seen = [
        f"{name} {port.where} is not supported"
        for name, address, register, value in STRANGERS
        for port in on_spi + _ports(i2c, (address, address + 1))
        if _peek(port, register) == value
    ]
    if on_spi:
        seen.append(f"SPI register 0x75 reads 0x{_peek(on_spi[0], 0x75):02X}")
    if i2c:
        seen.append("I2C answers at " + (", ".join([f"0x{address:02X}" for address in i2c.scan()]) or "no address"))
    return seen
