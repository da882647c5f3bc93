"""The facts of each chip. docs/hardware.md gives their sources. This module is in memory only while probing.

A step "6B=80+100" writes 0x80 to register 0x6B and waits 100 ms. (Text takes a fraction of the heap that tuples do.)
A sample's axes are right-handed. A compass inside an IMU is turned into the IMU's axes.
"""

from __future__ import annotations

from hebbfuse_protocol.record import ACCEL, GYRO, MAG, STANDARD_ACCEL_UM_S2, STANDARD_GYRO_NRAD_S, TEMPERATURE


class Facts:
    name: str
    span: str  # its ranges, in words
    scales: tuple[int, ...]  # as in Sensors.scales
    remark = ""  # told to the user when the chip is found

    addresses: tuple[int, ...]
    identity: tuple[tuple[int, int | None], ...]  # (register, value); None reads the register and accepts anything

    setup: str  # steps, as above
    triggered = False  # the last step of `setup` starts one measurement, so it is repeated after each
    check: tuple[int, int]  # the first setting after reset. It is read back after set-up and after any failure,
    wakes_itself = False  # and with every sample if a chip that has browned out would go on giving them

    status: tuple[int, int]  # the register and bits that mean "ready"
    data: int  # the first register of a sample
    layout: tuple[int, ...]  # the record word of each 16-bit value; negative to negate it
    big_endian = False
    trailer = 0  # further bytes that must be read to unlock the next sample

    overflow = 0  # bits of the status register that spoil a sample
    last_overflow = 0  # the same, of the sample's last byte
    void = 0x10000  # a value that spoils it; this one never occurs
    fuse: tuple[str, int] | None = None  # steps that expose the factory's three gains, and their first register
    temperature: tuple[int, int]  # gain, times 4096, and offset that give hundredths of a degree
    rest_ms = 8  # the chip is not asked again this soon after a sample. If not 0, an exact repeat is also dropped


class Imu(Facts):
    span = "2000 deg/s, 16 g"
    scales = (STANDARD_GYRO_NRAD_S, STANDARD_ACCEL_UM_S2)
    rate_hz = 200
    rest_ms = 0  # repeats pass, since the estimator must see a stuck gyro to flag it

    on_i2c = on_spi = ""  # further set-up, by bus
    inside: type[Facts] | None = None  # the compass in the same package
    relay: tuple[int, tuple[int, ...], int, tuple[int, ...]]  # RelayPort's way to it


class Qmc5883l(Facts):
    name, span, scales = "QMC5883L", "800 uT", (33333,)
    remark = "often sold as an HMC5883L"
    addresses = (0x0D,)
    identity = ((0x00, None), (0x0D, 0xFF))  # the identity is sound only after a read of register 0
    setup = (
        "0A=80+50 "  # reset
        "0B=01 "  # set/reset period
        "09=19 "  # 8 G, 100 Hz
    )
    check = (0x0B, 0x01)
    status, overflow = (0x06, 0x01), 0x02
    data, layout = 0x00, (MAG, MAG + 1, MAG + 2)


class Qmc5883p(Facts):
    name, span, scales = "QMC5883P", "800 uT", (26667,)
    remark = "often sold as an HMC5883L or QMC5883L"
    addresses = (0x2C,)
    identity = ((0x00, 0x80),)
    setup = (
        "0B=80+50 "  # reset
        "0B=08 "  # 8 G
        "29=06 "  # the axes' signs
        "0A=09 "  # 100 Hz, no down-sampling
    )
    check = (0x0B, 0x08)
    status, overflow = (0x09, 0x01), 0x02
    data, layout = 0x01, (MAG, MAG + 1, MAG + 2)


class Ist8310(Facts):
    name, span, scales = "IST8310", "1600 uT", (300000,)
    addresses = (0x0E, 0x0C, 0x0D, 0x0F)
    identity = ((0x00, 0x10),)
    setup = (
        "0B=01+50 "  # reset
        "41=24 "  # average 16 times
        "42=C0 "  # pulse duration
        "0A=01+6 "  # measure once
    )
    triggered = True
    check = (0x41, 0x24)
    status = (0x02, 0x01)
    data, layout = 0x03, (MAG, MAG + 1, -(MAG + 2))  # the chip is left-handed


class Hmc5883l(Facts):
    name, span, scales = "HMC5883L", "250 uT", (151515,)
    addresses = (0x1E,)
    identity = ((0x0A, 0x48), (0x0B, 0x34), (0x0C, 0x33))
    setup = (
        "01=60 "  # 2.5 G
        "00=10 "  # no self-test bias
        "02=01+7 "  # the first measurement still has the old gain
        "02=01+7 "  # measure once: reading need not clear "ready", so only the wait shows that a sample is new
    )
    triggered = True
    check = (0x01, 0x60)
    status, void = (0x09, 0x01), -4096
    data, layout, big_endian = 0x03, (MAG, MAG + 2, MAG + 1), True


class Lis3mdl(Facts):
    name, span, scales = "LIS3MDL", "800 uT", (29231,)
    addresses = (0x1C, 0x1E)
    identity = ((0x0F, 0x3D),)
    setup = (
        "21=04+10 "  # reset
        "21=20 "  # 8 G
        "20=7C "  # 80 Hz, least noise in x and y
        "23=0C "  # and in z
        "24=40 "  # keep each value's bytes together
        "22=00 "  # run
    )
    check = (0x21, 0x20)
    status = (0x27, 0x08)
    data, layout = 0x28 | 0x80, (MAG, MAG + 1, MAG + 2)  # the top bit steps through the registers


# The AK parts' waits allow for a relay, which takes up to two IMU samples to send a write and show its effect.
class Ak8963(Facts):
    name, span, scales = "AK8963", "4900 uT", (150000,)
    addresses = (0x0C,)
    identity = ((0x00, 0x48),)
    fuse = ("0A=00+15 0A=0F+15", 0x10)
    setup = (
        "0A=00+15 "  # power down, as between any two modes
        "0B=01+15 "  # reset
        "0A=16+25 "  # 16 bits, 100 Hz
    )
    check = (0x0A, 0x16)
    status = (0x02, 0x01)
    data, layout = 0x03, (MAG + 1, MAG, -(MAG + 2))
    trailer, last_overflow = 1, 0x08


class Ak09916(Facts):
    name, span, scales = "AK09916", "4900 uT", (150000,)
    addresses = (0x0C,)
    identity = ((0x00, 0x48), (0x01, 0x09))
    setup = (
        "32=01+15 "  # reset
        "31=08+25 "  # 100 Hz
    )
    check = (0x31, 0x08)
    status = (0x10, 0x01)
    data, layout = 0x11, (MAG, -(MAG + 1), -(MAG + 2))
    trailer, last_overflow = 2, 0x08


class Icm42688p(Imu):
    name = "ICM-42688-P"
    addresses = (0x68, 0x69)
    identity = ((0x75, 0x47),)
    setup = (
        "11=01+2 "  # reset
        "4F=07 "  # 2000 deg/s, 200 Hz
        "50=07 "  # 16 g, 200 Hz
        "52=33 "  # 50 Hz low-pass
        "4D=51 "  # no automatic range switching, which freezes the gyro near 100 deg/s
        "65=08 "  # flag each sample
        "4E=0F+60 "  # run
    )
    on_spi = "4C=33 "  # I2C off
    check = (0x4F, 0x07)
    status = (0x2D, 0x08)
    data, layout, big_endian = 0x1D, (TEMPERATURE, ACCEL, ACCEL + 1, ACCEL + 2, GYRO, GYRO + 1, GYRO + 2), True
    temperature = (3092, 2500)


class Mpu6050(Imu):
    name = "MPU-6000/6050"
    addresses = (0x68, 0x69)
    identity = ((0x75, 0x68),)
    setup = (
        "6B=80+100 "  # reset
        "68=07+100 "  # and the signal paths
        "6B=01+10 "  # wake, on the gyro's clock
        "1B=18 "  # 2000 deg/s
        "1C=18 "  # 16 g
        "1A=03 "  # 42 Hz low-pass
        "19=04 "  # 200 Hz
        "38=01+40 "  # flag each sample
    )
    on_i2c = "37=02+1 "  # join the auxiliary bus, where a compass may be, to the main one
    on_spi = "6A=10 "  # I2C off
    check = (0x1B, 0x18)
    status = (0x3A, 0x01)
    data, layout, big_endian = 0x3B, (ACCEL, ACCEL + 1, ACCEL + 2, TEMPERATURE, GYRO, GYRO + 1, GYRO + 2), True
    temperature = (1205, 3653)


class Mpu6500(Mpu6050):
    name = "MPU-6500"
    remark = "often sold as an MPU-9250, but it holds no compass"
    identity = ((0x75, 0x70),)
    wakes_itself = True
    setup = Mpu6050.setup + "1D=03 "  # the accelerometer's own low-pass
    temperature = (1227, 2100)


class Mpu6500Clone(Mpu6500):
    name = "MPU-6500 clone"
    identity = ((0x75, 0x75),)


class Mpu9250(Mpu6500):
    name, remark = "MPU-9250", ""
    identity = ((0x75, 0x71),)
    on_spi = (
        "6A=30 "  # I2C off, own master on
        "24=1D "  # 400 kHz, a stop between reads
        "25=8C 26=00 27=8B "  # copy 11 registers from 0x00
        "28=8C 29=10 2A=83+15 "  # and 3 from 0x10
    )
    inside = Ak8963
    relay = (0x49, (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0x0A, 0x10), 0, (0x31, 0x32, 0x33, 0x34))


class Mpu9255(Mpu9250):
    name = "MPU-9255"
    identity = ((0x75, 0x73),)


class Icm20948(Imu):
    name, rate_hz = "ICM-20948", 188
    addresses = (0x68, 0x69)
    identity = ((0x00, 0xEA),)
    setup = (
        "7F=00 "  # bank 0
        "06=80+100 "  # reset
        "06=01+10 "  # wake
        "11=01 "  # flag each sample
        "7F=20 "  # bank 2
        "09=01 "  # sample both sensors together
        "00=05 11=05 "  # 1125 Hz / 6
        "01=1F "  # 2000 deg/s, 51 Hz low-pass
        "14=1F "  # 16 g, 50 Hz low-pass
        "7F=00+40 "
    )
    on_i2c = "0F=02+1 "  # join the compass to the main bus
    on_spi = (
        "03=30 "  # I2C off, own master on
        "7F=30 "  # bank 3
        "01=17 "  # 346 kHz, a stop between reads
        "03=8C 04=00 05=82 "  # copy 2 registers from 0x00
        "07=8C 08=31 09=81 "  # 1 from 0x31
        "0B=8C 0C=10 0D=89 "  # and 9 from 0x10
        "7F=00+15 "
    )
    inside = Ak09916
    relay = (0x3B, (0x00, 0x01, 0x31, 0x10, 0x11), 0x30, (0x13, 0x14, 0x16, 0x15))
    check = (0x11, 0x01)
    status = (0x1A, 0x01)
    data, layout, big_endian = 0x2D, (ACCEL, ACCEL + 1, ACCEL + 2, GYRO, GYRO + 1, GYRO + 2, TEMPERATURE), True
    temperature = (1227, 2100)


class Lsm6dso(Imu):
    name, scales, rate_hz = "LSM6DSO/DSOX", (1221730, 4786), 208
    addresses = (0x6A, 0x6B)
    identity = ((0x0F, 0x6C),)
    setup = (
        "12=01+10 "  # reset
        "11=5C "  # 2000 deg/s, 208 Hz; the low-pass follows the rate
        "10=56 "  # 16 g, 208 Hz, the narrower low-pass
        "12=44+100 "  # keep each value's bytes together, and step through the registers
    )
    on_spi = "13=04 "  # I2C off
    check = (0x11, 0x5C)
    status = (0x1E, 0x02)
    data, layout = 0x20, (TEMPERATURE, GYRO, GYRO + 1, GYRO + 2, ACCEL, ACCEL + 1, ACCEL + 2)
    temperature = (1600, 2500)


class Lsm6ds3trc(Lsm6dso):
    name = "LSM6DS3TR-C/DSL"
    identity = ((0x0F, 0x6A),)


class Lsm6ds3(Lsm6dso):
    name = "LSM6DS3"
    identity = ((0x0F, 0x69),)
    temperature = (25600, 2500)


# In the order of probing. A register that is one chip's identity is data on another, so the safer tests come first;
# and a separate compass, which can be kept away from the motors, comes before the one inside an IMU.
IMUS = (Icm42688p, Mpu6050, Mpu6500, Mpu6500Clone, Mpu9250, Mpu9255, Icm20948, Lsm6dso, Lsm6ds3trc, Lsm6ds3)
COMPASSES = (Qmc5883l, Qmc5883p, Ist8310, Hmc5883l, Lis3mdl, Ak09916, Ak8963)

# Chips that can be named but not driven: (name, first address, identity register, value).
STRANGERS = (
    ("BMI270", 0x68, 0x00, 0x24),
    ("BMI160", 0x68, 0x00, 0xD1),
    ("ICM-20602", 0x68, 0x75, 0x12),
    ("ICM-20689", 0x68, 0x75, 0x98),
    ("LSM6DSV", 0x6A, 0x0F, 0x70),
    ("LSM9DS1", 0x6A, 0x0F, 0x68),
    ("MMC5603", 0x30, 0x39, 0x10),
)
