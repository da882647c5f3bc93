"""Models of InvenSense's IMUs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .compasses import Ak09916, Ak8963
from .imu import ImuModel, accel_counts, gyro_counts

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .device import Device
    from .source import Source

_MASTER_CYCLE_US = 1000


class Icm42688p(ImuModel):
    name, address, size = "ICM-42688-P", 0x68, 128 * 5
    defaults = ((0x2D, 0x10), (0x4C, 0x30), (0x4D, 0x91), (0x4F, 0x06), (0x50, 0x06), (0x52, 0x11), (0x75, 0x47))
    writable = (0x11, 0x14, 0x16, 0x4B, 0x4C, 0x4D, 0x4E, 0x4F, 0x50, 0x51, 0x52, 0x53, 0x5F, 0x64, 0x65, 0x76)
    spi_hz, i2c_off = 24_000_000, (0x4C, 0x03)
    reset_us = 1000
    count_register, fifo_register, fifo_bytes = 0x2E, 0x30, 2048

    def restore(self) -> None:
        super().restore()
        self.put(0x1D, ">", [-32768] * 7)
        self.valid_us = 0
        self.fast = False

    def count(self) -> tuple[str, int]:
        settings = self.registers[0x4C]
        return ">" if settings & 0x20 else "<", len(self.fifo) // (16 if settings & 0x40 else 1)

    def place(self, register: int) -> int:
        return register if register == 0x76 else (self.registers[0x76] & 7) % 5 * 128 + register % 128

    def load(self, register: int) -> int:
        value = super().load(register)
        if self.place(register) == 0x2D:
            self.registers[0x2D] = 0
        return value

    def stored(self, register: int, value: int) -> None:
        if register == 0x11 and value & 1:
            self.reset()
        elif register == 0x4B and value & 2:
            self.fifo = bytearray()
        elif register in (0x4E, 0x4F):
            if register == 0x4E:
                self.valid_us = self.now_us + 45_000
            period_us = {6: 1000, 7: 5000, 8: 10_000, 9: 20_000, 15: 2000}.get(self.registers[0x4F] & 15, 0)
            self.run(period_us if self.registers[0x4E] & 0x0F == 0x0F else 0)
        elif self.period_us and register in (0x51, 0x52, 0x53):
            self.complain("a filter was set while the sensors ran")

    def measure(self, truth: Sequence[float]) -> None:
        self.registers[0x2D] |= 0x08
        if self.now_us >= self.valid_us:
            self._convert(truth)
        mode = self.registers[0x16] >> 6
        if mode and self.registers[0x5F] & 0x13 == 0x03:
            self.push(bytearray(b"\x68") + self.registers[0x1F:0x2B] + bytearray(3), mode > 1)

    def _convert(self, truth: Sequence[float]) -> None:
        order = ">" if self.registers[0x4C] & 0x10 else "<"
        self.put(0x1D, order, [(truth[9] - 25) * 132.48])
        self.put(0x1F, order, accel_counts(truth, 2048 << (self.registers[0x50] >> 5)))
        was_fast, self.fast = self.fast, max(abs(rate) for rate in gyro_counts(truth, 1)) > 100
        if was_fast == self.fast or self.registers[0x4D] & 0xC0 == 0x40:  # else it freezes while it switches range
            self.put(0x25, order, gyro_counts(truth, 16.384 * (1 << (self.registers[0x4F] >> 5))))


class Icm45686(ImuModel):
    """Little-endian. Its filters are in indirect registers, which `indirect` holds by address.

    A read of the FIFO's count can give a stale one; here it always gives the count at the read before.
    """

    name, address = "ICM-45686", 0x68
    defaults = ((0x16, 0x80), (0x1B, 0x06), (0x1C, 0x06), (0x20, 0x20), (0x72, 0xE9), (0x7F, 0x01))
    writable = (0x10, 0x16, 0x18, 0x1B, 0x1C, 0x1D, 0x1E, 0x1F, 0x20, 0x21, 0x22, 0x7C, 0x7D, 0x7E, 0x7F)
    spi_hz, reset_us = 24_000_000, 1000
    count_register, fifo_register, fifo_bytes = 0x12, 0x14, 2048

    def restore(self) -> None:
        super().restore()
        self.indirect: dict[int, int] = {}
        self.latched = 0

    def count(self) -> tuple[str, int]:
        stale, self.latched = self.latched, len(self.fifo) // 16
        return "<", stale

    def stored(self, register: int, value: int) -> None:
        registers = self.registers
        if register == 0x7F and value & 2:
            self.reset()
        elif register == 0x7E:
            self.indirect[registers[0x7C] << 8 | registers[0x7D]] = value
            self.busy_us = self.now_us + 4
        elif register == 0x20 and value & 0x80:
            self.fifo = bytearray()
        elif register in (0x10, 0x1C):
            running = registers[0x10] & 15 == 15
            self.run(625 << (registers[0x1C] & 15) >> 5 if running else 0, 35_000 if running else 0)

    def measure(self, truth: Sequence[float]) -> None:
        registers = self.registers
        self.put(0x00, "<", accel_counts(truth, 1024 << (registers[0x1B] >> 4 & 7)))
        self.put(0x06, "<", gyro_counts(truth, 8.192 * (1 << (registers[0x1C] >> 4))))
        self.put(0x0C, "<", [(truth[9] - 25) * 128])
        if registers[0x1D] >> 6 and registers[0x1D] & 0x3F == 7 and registers[0x21] == 7:
            self.push(bytearray(b"\x68") + registers[:12] + bytearray(3), registers[0x1D] >> 6 == 2)


class _WithMaster(ImuModel):
    """An InvenSense part that can pass its auxiliary bus through, or read it into its own registers."""

    power_up_us = reset_us = 100_000
    power = user_control = pin_config = ready = ready_enable = external = 0
    first_slave = slave_stride = 0
    fifth_slave = (0, 0, 0, 0)  # address, register, data and control

    def bypassed(self) -> bool:
        return bool(self.registers[self.pin_config] & 0x02 and not self.registers[self.user_control] & 0x20)

    def restore(self) -> None:
        super().restore()
        self.mastered_us = -_MASTER_CYCLE_US

    def count(self) -> tuple[str, int]:
        return ">", len(self.fifo)

    def load(self, register: int) -> int:
        value = super().load(register)
        if self.place(register) == self.ready:
            self.registers[self.ready] = 0
        return value

    def stored(self, register: int, value: int) -> None:
        asleep = self.registers[self.power] & 0x40
        if register == self.power and value & 0x80:
            if self.registers[self.user_control] & 0x20 or self.now_us < self.mastered_us + _MASTER_CYCLE_US:
                self.complain("reset while its I2C master ran")
                for slave in self.auxiliary:
                    slave.connected = False
            self.reset()
        elif self.empties(register, value):
            self.fifo = bytearray()
        elif asleep:
            self.run(0)
        elif self.sample_period_us() != self.period_us:
            self.run(self.sample_period_us(), 0 if self.period_us else 35_000)

    def measure(self, truth: Sequence[float]) -> None:
        self.convert(truth)
        self.registers[self.ready] |= self.registers[self.ready_enable] & 1
        if self.registers[self.user_control] & 0x40:
            self.queue()
        if self.registers[self.user_control] & 0x20:
            self.mastered_us = self.now_us
            self._run_master()

    def _run_master(self) -> None:
        registers, at = self.registers, self.external
        for first in range(self.first_slave, self.first_slave + 4 * self.slave_stride, self.slave_stride):
            address, register, control = registers[first : first + 3]
            if control & 0x80 and address & 0x80:
                for slave in self._slaves(address & 0x7F):
                    registers[at : at + (control & 15)] = slave.read(self.now_us, register, control & 15)
                at += control & 15
        address, register, value, control = (registers[place] for place in self.fifth_slave)
        if control & 0x80:
            registers[self.fifth_slave[3]] &= 0x7F
            for slave in self._slaves(address):
                slave.write(self.now_us, register, [value])

    def _slaves(self, address: int) -> list[Device]:
        return [slave for slave in self.auxiliary if slave.address == address and slave.answers(self.now_us)]

    def chosen(self, choices: int, spans: Sequence[tuple[int, int, int]]) -> bytearray:
        """The registers from start to end, of each (bit, start, end) whose bit is among the choices."""
        frame = bytearray()
        for bit, start, end in spans:
            if choices & bit:
                frame += self.registers[start:end]
        return frame

    def empties(self, register: int, value: int) -> bool:
        raise NotImplementedError

    def queue(self) -> None:
        raise NotImplementedError

    def sample_period_us(self) -> int:
        raise NotImplementedError

    def convert(self, truth: Sequence[float]) -> None:
        raise NotImplementedError


class Mpu6050(_WithMaster):
    """Also the MPU-6000, which adds SPI."""

    name, address = "MPU-6050", 0x68
    defaults: tuple[tuple[int, int], ...] = ((0x6B, 0x40), (0x75, 0x68))
    writable = tuple(range(0x19, 0x1D)) + tuple(range(0x23, 0x35)) + (0x37, 0x38, 0x68, 0x6A, 0x6B, 0x6C)
    i2c_off = (0x6A, 0x10)
    power, user_control, pin_config, ready, ready_enable, external = 0x6B, 0x6A, 0x37, 0x3A, 0x38, 0x49
    first_slave, slave_stride, fifth_slave = 0x25, 3, (0x31, 0x32, 0x33, 0x34)
    per_c, zero_c = 340.0, 36.53
    count_register, fifo_register, fifo_bytes = 0x72, 0x74, 1024
    queued: tuple[tuple[int, int, int], ...] = ((0x08, 0x3B, 0x41), (0x80, 0x41, 0x43))
    queued += ((0x40, 0x43, 0x45), (0x20, 0x45, 0x47), (0x10, 0x47, 0x49))

    def empties(self, register: int, value: int) -> bool:
        return register == 0x6A and value & 0x44 == 0x04

    def queue(self) -> None:
        self.push(self.chosen(self.registers[0x23], self.queued), stops=False, whole=False)

    def spi_limit_hz(self, register: int, reading: bool) -> int:
        return 20_000_000 if reading and (0x3A <= register <= 0x60 or 0x72 <= register <= 0x74) else 1_000_000

    def sample_period_us(self) -> int:
        return (125 if self.registers[0x1A] & 7 in (0, 7) else 1000) * (1 + self.registers[0x19])

    def convert(self, truth: Sequence[float]) -> None:
        self.put(0x3B, ">", accel_counts(truth, 16384 >> (self.registers[0x1C] >> 3 & 3)))
        self.put(0x41, ">", [(truth[9] - self.zero_c) * self.per_c])
        self.put(0x43, ">", gyro_counts(truth, 131.072 / (1 << (self.registers[0x1B] >> 3 & 3))))


class Mpu6500(Mpu6050):
    """It wakes by itself, at its narrowest ranges, and flags samples whether asked to or not."""

    name = "MPU-6500"
    defaults = ((0x6B, 0x01), (0x75, 0x70))
    writable = Mpu6050.writable + (0x1D,)  # noqa: RUF005
    per_c, zero_c = 333.87, 21.0

    def restore(self) -> None:
        super().restore()
        self.run(self.sample_period_us())

    def stored(self, register: int, value: int) -> None:
        super().stored(register, value)
        self.fifo_bytes = 512 << (self.registers[0x1D] >> 6)

    def measure(self, truth: Sequence[float]) -> None:
        super().measure(truth)
        self.registers[self.ready] |= 1


class Mpu6050Clone(Mpu6500):
    """It has only the 512 bytes of FIFO that an MPU-6500 is documented to have."""

    name = "MPU-6050 clone"
    defaults = ((0x6B, 0x40), (0x75, 0x72))

    def stored(self, register: int, value: int) -> None:
        super().stored(register, value)
        self.fifo_bytes = 512


class Icm20689(Mpu6500):
    name = "ICM-20689"
    defaults = ((0x6B, 0x40), (0x75, 0x98))
    per_c, zero_c = 326.8, 25.0

    def spi_limit_hz(self, register: int, reading: bool) -> int:
        return 8_000_000


class Icm20602(Mpu6050):
    """Either sensor brings the temperature into the FIFO. Its accelerometer's y is off until register 0x11 is set."""

    name = "ICM-20602"
    defaults = ((0x1A, 0x80), (0x6B, 0x41), (0x75, 0x12))
    writable = (0x11, 0x19, 0x1A, 0x1B, 0x1C, 0x1D, 0x23, 0x37, 0x38, 0x68, 0x6A, 0x6B, 0x6C, 0x70)
    i2c_off = (0x70, 0x40)
    per_c, zero_c = 326.8, 25.0
    fifo_bytes, queued = 1008, ((0x08, 0x3B, 0x41), (0x18, 0x41, 0x43), (0x10, 0x43, 0x49))

    def spi_limit_hz(self, register: int, reading: bool) -> int:
        return self.spi_hz

    def convert(self, truth: Sequence[float]) -> None:
        felt = list(truth)
        if self.registers[0x11] != 0xC9:
            felt[4] += 2.7
        super().convert(felt)


class Mpu9250(Mpu6500):
    name = "MPU-9250"
    defaults = ((0x6B, 0x01), (0x75, 0x71))

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.auxiliary.append(Ak8963(source))


class Icm20948(_WithMaster):
    """Four banks of registers, here laid end to end."""

    name, address, size = "ICM-20948", 0x69, 512
    defaults = ((0x00, 0xEA), (0x05, 0x40), (0x06, 0x41), (0x101, 0x01), (0x114, 0x01))
    writable: tuple[int, ...] = (0x03, 0x05, 0x06, 0x07, 0x0F, 0x10, 0x11, 0x67, 0x68, 0x69, 0x7F)
    writable += (0x100, 0x101, 0x109, 0x110, 0x111, 0x114) + tuple(range(0x180, 0x197))  # noqa: RUF005
    spi_hz, i2c_off = 7_000_000, (0x03, 0x10)
    power, user_control, pin_config, ready, ready_enable, external = 0x06, 0x03, 0x0F, 0x1A, 0x11, 0x3B
    first_slave, slave_stride, fifth_slave = 0x183, 4, (0x193, 0x194, 0x196, 0x195)
    count_register, fifo_register, fifo_bytes = 0x70, 0x72, 512
    queued = ((0x10, 0x2D, 0x33), (0x02, 0x33, 0x35), (0x04, 0x35, 0x37), (0x08, 0x37, 0x39), (0x01, 0x39, 0x3B))

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.auxiliary.append(Ak09916(source))

    def place(self, register: int) -> int:
        return register if register == 0x7F else (self.registers[0x7F] >> 4 & 3) * 128 + register % 128

    def empties(self, register: int, value: int) -> bool:
        return register == 0x68 and value != 0

    def queue(self) -> None:
        if not self.registers[0x68]:
            self.push(self.chosen(self.registers[0x67], self.queued), stops=bool(self.registers[0x69]), whole=False)

    def sample_period_us(self) -> int:
        return (1 + self.registers[0x100]) * 8000 // 9 if self.registers[0x101] & 1 else 111

    def convert(self, truth: Sequence[float]) -> None:
        if self.registers[0x100] != self.registers[0x110] << 8 | self.registers[0x111]:
            self.complain("the gyro and accelerometer run at different rates")
        self.put(0x2D, ">", accel_counts(truth, 16384 >> (self.registers[0x114] >> 1 & 3)))
        self.put(0x33, ">", gyro_counts(truth, 131.072 / (1 << (self.registers[0x101] >> 1 & 3))))
        self.put(0x39, ">", [(truth[9] - 21) * 333.87])
