"""The facts of each chip. docs/hardware.md gives their sources. This module is in memory only while probing.

A step "6B=80+100" writes 0x80 to register 0x6B and waits 100 ms.
The build packs the classes into a table, so they hold only numbers, text and tuples of those.
A sample's axes are right-handed. A compass inside an IMU is turned into the IMU's axes.
"""

from hebbfuse_protocol.record import MAG, STANDARD_ACCEL_UM_S2, STANDARD_GYRO_NRAD_S, TEMPERATURE


class Facts:
    name: str
    span: str  # its ranges, in words
    scales: tuple[int, ...]  # as in Sensors.scales
    remark = ""  # told to the user when the chip is found

    addresses: tuple[int, ...]
    identity: tuple[tuple[int, ...], ...]  # a register and the values that it may hold; with none, it is only read
    revival = ""  # steps for whatever answers, before its identity is read

    setup: str  # steps, as above
    needs_image = False
    repeated = 0  # so many of the last steps are run again: to empty an IMU's FIFO,
    triggered = False  # or after each sample, to start the next measurement
    check: tuple[int, int]  # the first setting after reset. It is read back after set-up and after any failure

    status = (0, 0)  # the register and bits that mean "ready"
    data: int  # the first register of a sample
    layout: tuple[int, ...]  # the record word of each 16-bit value; negative to negate it
    big_endian = False
    sign = 0x8000  # 0 if values are unsigned, with their zero at 0x8000
    trailer = 0  # further bytes that must be read to unlock the next sample

    overflow = 0  # bits of the status register that spoil a sample
    last_overflow = 0  # the same, of the sample's last byte
    void = 0x10000  # a value that spoils it; this one never occurs
    fuse: tuple[str, int] | None = None  # steps that expose the factory's three gains, and their first register
    temperature: tuple[int, int]  # gain, times 4096, and offset that give hundredths of a degree
    rest_us = 9500  # the chip is seldom asked again this soon after a sample


class Imu(Facts):
    """Samples come from the FIFO. `data` is the temperature's register."""

    span = "2000 deg/s, 16 g"
    scales = (STANDARD_GYRO_NRAD_S, STANDARD_ACCEL_UM_S2)
    address = 0x68  # or the next
    layout, rest_us = (TEMPERATURE,), 100_000
    rates: str  # each rate in Hz, with what replaces {0} and {1} in the steps

    on_i2c = on_spi = flush = ""  # further set-up: by bus, and then for both
    repeated = 1
    spi_mhz = 10
    spi_lead = 1  # bytes before the first register's

    count: tuple[int, int, int]  # the FIFO count's register, its bits and overflow flags, and its units in a frame
    depth: tuple[int, int]  # the count from which samples may be lost, and the frames that are sound even then
    smallest = -1  # the count at which it is full after all, on some chips with this identity
    newest = 0  # if an overflow spoils every frame: the first of the registers that hold the newest sample as one
    count_reads = 1
    frame: tuple[int, int, int, int]  # its bytes, its register, and where the gyro's and accelerometer's values start
    marks = (0, 0)  # the bits of a frame's bytes 0 and 7 that identify it, and their value

    inside = ""  # the name of the compass in the same package
    relay: tuple[int, tuple[int, ...], int, tuple[int, ...]]  # RelayPort's way to it


class Qmc5883l(Facts):
    name, span, scales = "QMC5883L", "800 uT", (33333,)
    remark = "often sold as an HMC5883L"
    addresses = (0x0D,)
    identity = ((0x00,), (0x0D, 0xFF))  # the identity is sound only after a read of register 0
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
    addresses: tuple[int, ...] = (0x0E, 0x0C, 0x0D, 0x0F)
    identity = ((0x00, 0x10),)
    setup = (
        "0B=01+50 "  # reset
        "41=24 "  # average 16 times
        "42=C0 "  # pulse duration
        "0A=01+9 "  # measure once
    )
    triggered, repeated = True, 1
    check = (0x41, 0x24)
    status = (0x02, 0x01)
    data, layout = 0x03, (MAG, MAG + 1, -(MAG + 2))  # the chip is left-handed


class CorruptIst8310(Ist8310):
    """Noise on the bus can overwrite its identity, which then outlasts a short power cut, but not a reset."""

    addresses: tuple[int, ...] = (0x0E, 0x0F)
    revival = "0B=01+50"


class SharedIst8310(CorruptIst8310):
    """The same, at the addresses that other compasses have too."""

    addresses = (0x0C, 0x0D)


class Hmc5883l(Facts):
    name, span, scales = "HMC5883L", "250 uT", (151515,)
    addresses = (0x1E,)
    identity = ((0x0A, 0x48), (0x0B, 0x34), (0x0C, 0x33))
    setup = (
        "01=60 "  # 2.5 G
        "00=10 "  # no self-test bias
        "02=01+7 "  # the first measurement still has the old gain
        "02=01+9 "  # measure once: reading need not clear "ready", so only the wait shows that a sample is new
    )
    triggered, repeated = True, 1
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


class Mmc5603(Facts):
    name, span, scales = "MMC5603", "3000 uT", (100000,)  # the top 16 of its 20 bits
    addresses = (0x30,)
    identity = ((0x39, 0x10),)
    setup = (
        "1C=80+20 "  # reset
        "1C=01 "  # 3.5 ms a measurement
        "1B=21+9 "  # measure once, with the set and reset pulses that cancel its offset
    )
    triggered, repeated = True, 1
    check = (0x39, 0x10)  # its settings cannot be read, and none changes the scale
    status = (0x18, 0x40)
    data, layout, big_endian, sign = 0x00, (MAG, MAG + 1, MAG + 2), True, 0


# The AK parts' waits allow for a relay, which takes up to two IMU samples to send a write and show its effect.
class Ak8963(Facts):
    name, span, scales = "AK8963", "4900 uT", (150000,)
    addresses = (0x0C,)
    identity = ((0x00, 0x48),)
    fuse = ("0A=00+25 0A=0F+25", 0x10)
    setup = (
        "0A=00+25 "  # power down, as between any two modes
        "0B=01+25 "  # reset
        "0A=16+35 "  # 16 bits, 100 Hz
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
        "32=01+25 "  # reset
        "31=08+35 "  # 100 Hz
    )
    check = (0x31, 0x08)
    status = (0x10, 0x01)
    data, layout = 0x11, (MAG, -(MAG + 1), -(MAG + 2))
    trailer, last_overflow = 2, 0x08


class Icm42688p(Imu):
    name, spi_mhz = "ICM-42688-P", 24
    identity = ((0x75, 0x47),)
    rates = "100=8,55 200=7,33 500=F,11 1000=6,11"
    setup = (
        "11=01+2 "  # reset
        "4D=51 "  # no automatic range switching, which freezes the gyro near 100 deg/s
        "4F=0{0} 50=0{0} "  # 2000 deg/s, 16 g
        "52={1} "  # low-pass at a quarter of the rate
        "5F=07 16=80 "  # both sensors into the FIFO, which stops when full
        "4E=0F+60 "  # run
    )
    on_i2c, on_spi, flush = "4C=F0 ", "4C=F3 ", "4B=02"  # count in frames; I2C off
    check = (0x4D, 0x51)
    data, big_endian, temperature = 0x1D, True, (3092, 2500)
    count, depth, frame, marks = (0x2E, 0xFFFF, 1), (126, 126), (16, 0x30, 7, 1), (0xF000, 0x6000)


class Icm45686(Imu):
    name, spi_mhz = "ICM-45686", 24
    identity = ((0x72, 0xE9),) * 3  # on an ICM-20948 this is the FIFO, whose bytes differ
    rates = "100=9 200=8 400=7 800=6 1600=5"
    setup = (
        "7F=02+20 "  # reset
        "16=04 "  # flag each sample: unused, but the same at every rate, to be read back
        "1B=1{0} 1C=1{0} "  # 16 g, 2000 deg/s
        "10=0F+50 "  # run
        "7C=A4 7D=AC 7E=01+1 7C=A5 7D=83 7E=01+20 "  # low-passes at a quarter of the rate, in indirect registers
        "1D=87 21=07 "  # both sensors into 2 KiB of FIFO, which stops when full
    )
    flush = "20=A0"
    count_reads = 2  # the first can be stale (InvenSense's erratum AN-000364)
    check = (0x16, 0x04)
    data, temperature = 0x0C, (3200, 2500)
    count, depth, frame, marks = (0x12, 0xFFFF, 1), (126, 126), (16, 0x14, 7, 1), (0xF000, 0x6000)


MPU_RESET = "6A=00+10 6B=80+100 "  # first stop its own I2C master, or a compass may hang in mid-byte
MPU_SETTINGS = (
    "6B=01+10 "  # wake, on the gyro's clock
    "1B=18 1C=18 "  # 2000 deg/s, 16 g
    "1A=0{1} 19=0{0}+40 "  # low-pass, and the divider of 1 kHz
)


class Mpu6050(Imu):
    name, spi_mhz = "MPU-6000/6050", 8
    identity: tuple[tuple[int, ...], ...] = ((0x75, 0x68),)
    rates = "100=9,4 125=7,4 200=4,3 250=3,3 333=2,2 500=1,2 1000=0,1"
    setup = MPU_RESET + "68=07+100 " + MPU_SETTINGS  # the signal paths have their own reset
    on_i2c = "37=02+1 23=00 6A=04 6A=40 "  # join the auxiliary bus, where a compass may be, to the main one
    on_spi = "23=00 6A=14 6A=50 "  # I2C off
    flush, repeated = "23=F8", 4  # the FIFO's input is off while it is emptied
    check = (0x1B, 0x18)
    data, big_endian, temperature = 0x41, True, (1205, 3653)
    count, depth, frame = (0x72, 0xFFFF, 14), (996, 1), (14, 0x74, 8, 0)
    smallest, newest = 512, 0x3B  # an overflow overwrites part of a frame


class Mpu6500(Mpu6050):
    name = "MPU-6500"
    remark = "often sold as an MPU-9250, but it holds no compass"
    identity: tuple[tuple[int, ...], ...] = ((0x75, 0x70),)
    setup = Mpu6050.setup + "1D=4{1} "  # 1 KiB of FIFO, and the accelerometer's own low-pass
    temperature = (1227, 2100)


class Mpu6500Clone(Mpu6500):
    name = "MPU-6500 clone"
    identity = ((0x75, 0x74, 0x75, 0x78),)


class Mpu6050Clone(Mpu6500):
    name, remark = "MPU-6050 clone", ""
    identity = ((0x75, 0x72),)


class Icm20689(Mpu6500):
    name, remark = "ICM-20689", "or an MPU-6050 clone with the same identity"
    identity = ((0x75, 0x98),)
    setup = MPU_RESET + MPU_SETTINGS + "1D=4{1} "
    temperature = (1253, 2500)


class Icm20602(Icm20689):
    name, remark, spi_mhz = "ICM-20602", "", 10
    identity = ((0x75, 0x12),)
    setup = MPU_RESET + MPU_SETTINGS + "1D=0{1} 11=C9 "  # the last avoids a fault in the accelerometer's offset
    on_i2c = "23=00 6A=04 6A=40 "
    on_spi, flush = "70=40 " + on_i2c, "23=18"
    depth, smallest = (980, 1), -1


class Mpu9250(Mpu6500):
    name, remark = "MPU-9250", ""
    identity = ((0x75, 0x71),)
    on_spi = (
        "6A=30 "  # I2C off, own master on
        "24=1D "  # 400 kHz, a stop between reads
        "25=8C 26=00 27=8B "  # copy 11 registers from 0x00
        "28=8C 29=10 2A=83+15 "  # and 3 from 0x10
        "23=00 6A=34 6A=70 "
    )
    inside = Ak8963.name
    relay = (0x49, (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0x0A, 0x10), 0, (0x31, 0x32, 0x33, 0x34))


class Mpu9255(Mpu9250):
    name = "MPU-9255"
    identity = ((0x75, 0x73),)


class Icm20948(Imu):
    name, spi_mhz = "ICM-20948", 7
    identity = ((0x00, 0xEA),)
    rates = "102=A,27 125=8,27 188=5,1F 281=3,1F 375=2,17 563=1,17 1125=0,0F"
    setup = (
        "7F=00 "  # bank 0
        "03=00+10 06=80+100 "  # stop its own I2C master, and reset
        "06=01+10 "  # wake
        "69=01 "  # the FIFO stops when full
        "7F=20 "  # bank 2
        "09=01 "  # sample both sensors together
        "00=0{0} 11=0{0} "  # the divider of 1125 Hz
        "01={1} 14={1} "  # 2000 deg/s, 16 g, and their low-passes
        "7F=00+40 "
    )
    on_i2c = "03=40 0F=02+1 "  # FIFO on; join the compass to the main bus
    on_spi = (
        "03=70 "  # FIFO on, I2C off, own master on
        "7F=30 "  # bank 3
        "01=17 "  # 346 kHz, a stop between reads
        "03=8C 04=00 05=82 "  # copy 2 registers from 0x00
        "07=8C 08=31 09=81 "  # 1 from 0x31
        "0B=8C 0C=10 0D=89 "  # and 9 from 0x10
        "7F=00+15 "
    )
    flush, repeated = "67=00 68=1F 68=00 67=1E", 4
    inside = Ak09916.name
    relay = (0x3B, (0x00, 0x01, 0x31, 0x10, 0x11), 0x30, (0x13, 0x14, 0x16, 0x15))
    check = (0x69, 0x01)
    data, big_endian, temperature = 0x39, True, (1227, 2100)
    count, depth, frame = (0x70, 0x1FFF, 12), (492, 37), (12, 0x72, 6, 0)


class Bmi270(Imu):
    name, spi_lead, needs_image = "BMI270", 2, True
    identity = ((0x00,), (0x00, 0x24))  # the first transfer only switches it to SPI
    rates = "100=8 200=9 400=A 800=B 1600=C"
    setup = (
        "7E=B6+5 "  # reset
        "7C=00+1 7C=00+1 "  # no power saving; twice, as for the identity
        "59=00 5E=00 59=01+30 "  # the image
        "40=9{0} 41=03 "  # 16 g, low-pass at a fifth of the rate
        "42=D{0} 43=08 "  # 2000 deg/s, the same
        "45=88 48=01 49=C0 "  # filtered samples into the FIFO, with no headers; it stops when full
        "7D=0E+80 "  # run
    )
    flush = "7E=B0"
    check = (0x21, 0x01)
    data, void, temperature = 0x22, -32768, (800, 2300)
    count, depth, frame = (0x24, 0x3FFF, 12), (1992, 160), (12, 0x26, 0, 6)


class Lsm6dso(Imu):
    name, scales, address = "LSM6DSO/DSOX", (1221730, 4786), 0x6A
    identity: tuple[tuple[int, ...], ...] = ((0x0F, 0x6C),)
    rates = "104=4,21 208=5,29 416=6,31 833=7,39 1666=8,41"
    setup = (
        "12=01+10 "  # reset
        "12=44 "  # keep each value's bytes together, and step through the registers
        "11={0}C "  # 2000 deg/s; the low-pass follows the rate
        "10={0}6+100 "  # 16 g, the narrower low-pass
    )
    on_spi = "13=04 "  # I2C off
    flush, repeated = "09={0}{0} 0A=00 0A=01", 2  # every sample into the FIFO, which stops when full
    check = (0x12, 0x44)
    data, temperature = 0x20, (1600, 2500)
    count, depth, frame, marks = (0x3A, 0x63FF, 2), (500, 200), (14, 0x78, 1, 8), (0xF8F8, 0x0810)


class Lsm6dsv(Lsm6dso):
    name = "LSM6DSV"
    identity: tuple[tuple[int, ...], ...] = ((0x0F, 0x70),)
    rates = "100=6,2 125=6,1 200=7,2 250=7,1 400=8,2 500=8,1 800=9,2 1000=9,1"
    setup = (
        "12=01+10 "  # reset
        "15=04 "  # 2000 deg/s; the low-pass follows the rate
        "17=03 18=08 "  # 16 g, low-pass at a quarter of the rate
        "62=0{1} 10=1{0} 11=1{0}+100 "  # a rate from one of the high-accuracy sets
    )
    on_spi = "03=01 "
    check = (0x15, 0x04)
    count, depth = (0x1B, 0x61FF, 2), (250, 100)


class Lsm6dsv32x(Lsm6dsv):
    """The same identity, but another code for each of the accelerometer's ranges, with a bit that is always set."""

    name = "LSM6DSV32X"
    identity = ((0x0F, 0x70), (0x17, 4, 5, 6, 7))
    setup = Lsm6dsv.setup.replace("17=03 18=08", "17=06 18=08")


class Lsm6ds3trc(Lsm6dso):
    name = "LSM6DS3TR-C/DSL"
    identity = ((0x0F, 0x6A),)
    flush = "08=09 0A=00 0A={1}"
    count, depth, frame, marks = (0x3A, 0x6FFF, 6), (1998, 300), (12, 0x3E, 0, 6), (0, 0)


class Lsm6ds3(Lsm6ds3trc):
    name = "LSM6DS3"
    identity = ((0x0F, 0x69),)
    temperature = (25600, 2500)


# In the order of probing. A register that is one chip's identity is data on another, so the safer tests come first;
# and a separate compass, which can be kept away from the motors, comes before the one inside an IMU.
IMUS: tuple[type[Imu], ...] = (Icm42688p, Mpu6050, Mpu6500, Mpu6500Clone, Mpu6050Clone, Icm20689, Icm20602, Mpu9250)
IMUS += (Mpu9255, Icm45686, Icm20948, Lsm6dso, Lsm6dsv32x, Lsm6dsv, Lsm6ds3trc, Lsm6ds3, Bmi270)
COMPASSES: tuple[type[Facts], ...] = (Qmc5883l, Qmc5883p, Ist8310, Hmc5883l, Lis3mdl, Mmc5603, CorruptIst8310)
COMPASSES += (Ak09916, Ak8963, SharedIst8310)

# Chips that can be named but not driven: (name, first address, identity register, value).
STRANGERS = (("BMI160", 0x68, 0x00, 0xD1), ("LSM9DS1", 0x6A, 0x0F, 0x68))
