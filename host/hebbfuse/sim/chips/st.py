"""Models of ST's IMUs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .imu import ImuModel, accel_counts, gyro_counts

if TYPE_CHECKING:
    from collections.abc import Sequence


class Lsm6dso(ImuModel):
    """Also the LSM6DSOX. Its FIFO holds words of a tag and three values. Reading data clears its "ready" bit."""

    name, address = "LSM6DSO", 0x6A
    defaults: tuple[tuple[int, int], ...] = ((0x0F, 0x6C), (0x12, 0x04))
    writable = tuple(range(0x06, 0x0B)) + tuple(range(0x10, 0x1A))
    i2c_off = (0x13, 0x04)
    power_up_us, reset_us = 35_000, 50
    per_c = 256
    count_register, fifo_register, fifo_bytes, empty_byte = 0x3A, 0x78, 512 * 7, 0
    word_bytes = 7
    accel_first = False  # the order of a sample's two words is not promised

    def following(self, register: int) -> int:
        if register == self.fifo_register + self.word_bytes - 1:
            return self.fifo_register
        return register + (self.registers[0x12] >> 2 & 1)

    def count(self) -> tuple[str, int]:
        nearly_full = len(self.fifo) + 14 > self.fifo_bytes
        return "<", len(self.fifo) // self.word_bytes | nearly_full << 13

    def load(self, register: int) -> int:
        if 0x22 <= register <= 0x2D:
            self.registers[0x1E] &= ~0x02 if register < 0x28 else ~0x01
        return self.pop() if 0 <= register - self.fifo_register < self.word_bytes else super().load(register)

    def stored(self, register: int, value: int) -> None:
        if register == 0x12 and value & 1:
            self.reset()
        elif register == 0x0A and not value & 7:
            self.fifo = bytearray()
        elif register == 0x11:
            period_us = self.sample_period_us()
            self.run(period_us, 70_000 if period_us else 0)

    def rate_code(self, register: int) -> int:
        return self.registers[register] >> 4

    def sample_period_us(self) -> int:
        return 4800 * 32 >> self.rate_code(0x11) if self.rate_code(0x11) else 0

    def steps(self) -> tuple[float, float]:
        """A count of the gyro in mdeg/s, and of the accelerometer in mg."""
        accel, gyro = self.registers[0x10], self.registers[0x11]
        return 4.375 if gyro & 2 else 8.75 * (1 << (gyro >> 2 & 3)), (0.061, 0.488, 0.122, 0.244)[accel >> 2 & 3]

    def measure(self, truth: Sequence[float]) -> None:
        gyro_step, accel_step = self.steps()
        self.put(0x20, "<", [(truth[9] - 25) * self.per_c])
        self.put(0x22, "<", gyro_counts(truth, 1000 / gyro_step))
        self.registers[0x1E] |= 0x06
        if self.rate_code(0x10):
            self.put(0x28, "<", accel_counts(truth, 1000 / accel_step))
            self.registers[0x1E] |= 0x01
            mode, frame = self.registers[0x0A] & 7, self.frame()
            if mode and frame:
                self.push(frame, mode == 1)

    def frame(self) -> bytearray:
        """Empty unless both sensors are batched at the gyro's rate."""
        if self.registers[0x09] != 0x11 * self.rate_code(0x11):
            return bytearray()
        slot = (self.now_us // self.period_us & 3) << 1  # a tag's low bits count time slots
        gyro = bytearray([0x08 | slot]) + self.registers[0x22:0x28]
        accel = bytearray([0x10 | slot]) + self.registers[0x28:0x2E]
        return accel + gyro if self.accel_first else gyro + accel


class Lsm6dsv(Lsm6dso):
    name = "LSM6DSV"
    defaults: tuple[tuple[int, int], ...] = ((0x0F, 0x70), (0x12, 0x44))
    writable = Lsm6dso.writable + (0x03, 0x62)  # noqa: RUF005
    i2c_off = (0x03, 0x01)
    count_register, fifo_bytes = 0x1B, 256 * 7

    def rate_code(self, register: int) -> int:
        return self.registers[register] & 15

    def sample_period_us(self) -> int:
        high_accuracy = self.registers[0x11] >> 4 == 1
        at_code_6_hz = (120, 125, 100)[self.registers[0x62] & 3 if high_accuracy else 0]
        return 64_000_000 // at_code_6_hz >> self.rate_code(0x11) if self.rate_code(0x11) else 0

    def steps(self) -> tuple[float, float]:
        return 4.375 * (1 << (self.registers[0x15] & 7)), 0.061 * (1 << (self.registers[0x17] & 3))


class Lsm6dsv32x(Lsm6dsv):
    """Each code of the accelerometer's range means twice as much, and the bit above it must stay set."""

    name = "LSM6DSV32X"
    defaults = Lsm6dsv.defaults + ((0x17, 0x04),)  # noqa: RUF005

    def stored(self, register: int, value: int) -> None:
        super().stored(register, value)
        if not self.registers[0x17] & 0x04:
            self.complain("bit 2 of register 0x17 must stay set")

    def steps(self) -> tuple[float, float]:
        gyro_step, accel_step = super().steps()
        return gyro_step, 2 * accel_step


class Lsm6ds3trc(Lsm6dso):
    """Its FIFO holds bare 16-bit values. When full, its count has no room for its size."""

    name = "LSM6DS3TR-C"
    defaults = ((0x0F, 0x6A), (0x12, 0x04))
    fifo_register, fifo_bytes, word_bytes = 0x3E, 4096, 2

    def count(self) -> tuple[str, int]:
        return "<", super().count()[1] & ~(self.fifo_bytes // 2) | (not self.fifo) << 12

    def frame(self) -> bytearray:
        batched = self.registers[0x08] == 0x09 and self.registers[0x0A] >> 3 == self.rate_code(0x11)
        return self.registers[0x22:0x2E] if batched else bytearray()


class Lsm6ds3(Lsm6ds3trc):
    name = "LSM6DS3"
    defaults = ((0x0F, 0x69), (0x12, 0x04))
    per_c, fifo_bytes = 16, 8192
