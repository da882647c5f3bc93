"""Models of the IMUs. They have no low-pass filters: a sample is the source's value at that moment."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .compasses import Ak09916, Ak8963
from .device import Device

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .source import Source


def _gyro(truth: Sequence[float], per_deg_s: float) -> list[float]:
    return [math.degrees(rate) * per_deg_s for rate in truth[0:3]]


def _accel(truth: Sequence[float], per_g: float) -> list[float]:
    return [force / 9.80665 * per_g for force in truth[3:6]]


class ImuModel(Device):
    spi_hz = 10_000_000
    i2c_off = (0, 0)  # the register and bits that leave only SPI

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.auxiliary: list[Device] = []  # the chips on its own I2C bus

    def spi_limit_hz(self, register: int, reading: bool) -> int:
        return self.spi_hz

    def hears_i2c(self) -> bool:
        register, bits = self.i2c_off
        return self.registers[register] & bits != bits

    def bypassed(self) -> bool:
        """Whether the auxiliary bus is joined to the main one."""
        return False


class Icm42688p(ImuModel):
    name, address, size = "ICM-42688-P", 0x68, 128 * 5
    defaults = ((0x2D, 0x10), (0x4C, 0x30), (0x4D, 0x91), (0x4F, 0x06), (0x50, 0x06), (0x52, 0x11), (0x75, 0x47))
    writable = (0x11, 0x14, 0x4C, 0x4D, 0x4E, 0x4F, 0x50, 0x51, 0x52, 0x53, 0x64, 0x65, 0x76)
    spi_hz, i2c_off = 24_000_000, (0x4C, 0x03)
    reset_us = 1000

    def restore(self) -> None:
        super().restore()
        self.put(0x1D, ">", [-32768] * 7)
        self.valid_us = 0
        self.fast = False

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
        elif register in (0x4E, 0x4F):
            if register == 0x4E:
                self.valid_us = self.now_us + 45_000
            period_us = {6: 1000, 7: 5000, 8: 10_000, 9: 20_000, 15: 2000}.get(self.registers[0x4F] & 15, 0)
            self.run(period_us if self.registers[0x4E] & 0x0F == 0x0F else 0)
        elif self.period_us and register in (0x51, 0x52, 0x53):
            self.complain("a filter was set while the sensors ran")

    def measure(self, truth: Sequence[float]) -> None:
        self.registers[0x2D] |= 0x08
        if self.now_us < self.valid_us:
            return
        order = ">" if self.registers[0x4C] & 0x10 else "<"
        self.put(0x1D, order, [(truth[9] - 25) * 132.48])
        self.put(0x1F, order, _accel(truth, 2048 << (self.registers[0x50] >> 5)))
        was_fast, self.fast = self.fast, max(abs(rate) for rate in _gyro(truth, 1)) > 100
        if was_fast == self.fast or self.registers[0x4D] & 0xC0 == 0x40:  # else it freezes while it switches range
            self.put(0x25, order, _gyro(truth, 16.384 * (1 << (self.registers[0x4F] >> 5))))


class _WithMaster(ImuModel):
    """An InvenSense part that can pass its auxiliary bus through, or read it into its own registers."""

    power_up_us = reset_us = 100_000
    power = user_control = pin_config = ready = ready_enable = external = 0
    first_slave = slave_stride = 0
    fifth_slave = (0, 0, 0, 0)  # address, register, data and control

    def bypassed(self) -> bool:
        return bool(self.registers[self.pin_config] & 0x02 and not self.registers[self.user_control] & 0x20)

    def load(self, register: int) -> int:
        value = super().load(register)
        if self.place(register) == self.ready:
            self.registers[self.ready] = 0
        return value

    def stored(self, register: int, value: int) -> None:
        asleep = self.registers[self.power] & 0x40
        if register == self.power and value & 0x80:
            self.reset()
        elif asleep:
            self.run(0)
        elif self.sample_period_us() != self.period_us:
            self.run(self.sample_period_us(), 0 if self.period_us else 35_000)

    def measure(self, truth: Sequence[float]) -> None:
        self.convert(truth)
        self.registers[self.ready] |= self.registers[self.ready_enable] & 1
        if self.registers[self.user_control] & 0x20:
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

    def sample_period_us(self) -> int:
        raise NotImplementedError

    def convert(self, truth: Sequence[float]) -> None:
        raise NotImplementedError


class Mpu6050(_WithMaster):
    """Also the MPU-6000, which adds SPI."""

    name, address = "MPU-6050", 0x68
    defaults = ((0x6B, 0x40), (0x75, 0x68))
    writable = tuple(range(0x19, 0x1D)) + tuple(range(0x23, 0x35)) + (0x37, 0x38, 0x68, 0x6A, 0x6B, 0x6C)
    i2c_off = (0x6A, 0x10)
    power, user_control, pin_config, ready, ready_enable, external = 0x6B, 0x6A, 0x37, 0x3A, 0x38, 0x49
    first_slave, slave_stride, fifth_slave = 0x25, 3, (0x31, 0x32, 0x33, 0x34)
    per_c, zero_c = 340.0, 36.53

    def spi_limit_hz(self, register: int, reading: bool) -> int:
        return 20_000_000 if reading and 0x3A <= register <= 0x60 else 1_000_000

    def sample_period_us(self) -> int:
        return (125 if self.registers[0x1A] & 7 in (0, 7) else 1000) * (1 + self.registers[0x19])

    def convert(self, truth: Sequence[float]) -> None:
        self.put(0x3B, ">", _accel(truth, 16384 >> (self.registers[0x1C] >> 3 & 3)))
        self.put(0x41, ">", [(truth[9] - self.zero_c) * self.per_c])
        self.put(0x43, ">", _gyro(truth, 131.072 / (1 << (self.registers[0x1B] >> 3 & 3))))


class Mpu6500(Mpu6050):
    """It wakes by itself, at its narrowest ranges, and flags samples whether asked to or not."""

    name = "MPU-6500"
    defaults = ((0x6B, 0x01), (0x75, 0x70))
    writable = Mpu6050.writable + (0x1D,)  # noqa: RUF005
    per_c, zero_c = 333.87, 21.0

    def restore(self) -> None:
        super().restore()
        self.run(self.sample_period_us())

    def measure(self, truth: Sequence[float]) -> None:
        super().measure(truth)
        self.registers[self.ready] |= 1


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
    writable: tuple[int, ...] = (0x03, 0x05, 0x06, 0x07, 0x0F, 0x10, 0x11, 0x7F)
    writable += (0x100, 0x101, 0x109, 0x110, 0x111, 0x114) + tuple(range(0x180, 0x197))  # noqa: RUF005
    spi_hz, i2c_off = 7_000_000, (0x03, 0x10)
    power, user_control, pin_config, ready, ready_enable, external = 0x06, 0x03, 0x0F, 0x1A, 0x11, 0x3B
    first_slave, slave_stride, fifth_slave = 0x183, 4, (0x193, 0x194, 0x196, 0x195)

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.auxiliary.append(Ak09916(source))

    def place(self, register: int) -> int:
        return register if register == 0x7F else (self.registers[0x7F] >> 4 & 3) * 128 + register % 128

    def sample_period_us(self) -> int:
        return (1 + self.registers[0x100]) * 8000 // 9 if self.registers[0x101] & 1 else 111

    def convert(self, truth: Sequence[float]) -> None:
        if self.registers[0x100] != self.registers[0x110] << 8 | self.registers[0x111]:
            self.complain("the gyro and accelerometer run at different rates")
        self.put(0x2D, ">", _accel(truth, 16384 >> (self.registers[0x114] >> 1 & 3)))
        self.put(0x33, ">", _gyro(truth, 131.072 / (1 << (self.registers[0x101] >> 1 & 3))))
        self.put(0x39, ">", [(truth[9] - 21) * 333.87])


class Lsm6dso(ImuModel):
    """Also the LSM6DSOX. Reading a sensor's data clears its "ready" bit."""

    name, address = "LSM6DSO", 0x6A
    defaults = ((0x0F, 0x6C), (0x12, 0x04))
    writable = range(0x10, 0x1A)
    i2c_off = (0x13, 0x04)
    power_up_us, reset_us = 35_000, 50
    per_c = 256

    def following(self, register: int) -> int:
        return register + (self.registers[0x12] >> 2 & 1)

    def load(self, register: int) -> int:
        if 0x22 <= register <= 0x2D:
            self.registers[0x1E] &= ~0x02 if register < 0x28 else ~0x01
        return super().load(register)

    def stored(self, register: int, value: int) -> None:
        if register == 0x12 and value & 1:
            self.reset()
        elif register == 0x11 and value >> 4:
            self.run(4808 * 32 >> (value >> 4), 70_000)
        elif register == 0x11:
            self.run(0)

    def measure(self, truth: Sequence[float]) -> None:
        accel, gyro = self.registers[0x10], self.registers[0x11]
        self.put(0x20, "<", [(truth[9] - 25) * self.per_c])
        self.put(0x22, "<", _gyro(truth, 1000 / (4.375 if gyro & 2 else (8.75, 17.5, 35, 70)[gyro >> 2 & 3])))
        self.registers[0x1E] |= 0x06
        if accel >> 4:
            self.put(0x28, "<", _accel(truth, 1000 / (0.061, 0.488, 0.122, 0.244)[accel >> 2 & 3]))
            self.registers[0x1E] |= 0x01


class Lsm6ds3trc(Lsm6dso):
    name = "LSM6DS3TR-C"
    defaults = ((0x0F, 0x6A), (0x12, 0x04))


class Lsm6ds3(Lsm6dso):
    name = "LSM6DS3"
    defaults = ((0x0F, 0x69), (0x12, 0x04))
    per_c = 16
