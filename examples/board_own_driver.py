"""The estimator alone, fed by your own driver: here an MPU-6050 at ±2000 °/s and ±16 g, with no compass or link."""

import struct
import time

from machine import I2C, Pin

from hebbfuse_firmware.estimator import Estimator
from hebbfuse_firmware.store import Store

ADDRESS = 0x68

i2c = I2C(0, scl=Pin(5), sda=Pin(4))  # a Pico's pins; on a pyboard, I2C(1)
for register, value in ((0x6B, 0x01), (0x1A, 0x02), (0x1B, 0x18), (0x1C, 0x18)):  # wake, filter, ranges
    time.sleep_ms(100)
    i2c.writeto_mem(ADDRESS, register, bytes([value]))

estimator = Estimator(Store().load())  # the flashed tables, or else the blank model, which takes these ranges' counts
sample = bytearray(14)
last_us = time.ticks_us()
while True:
    for _ in range(100):
        time.sleep_ms(5)
        now_us = time.ticks_us()
        i2c.readfrom_mem_into(ADDRESS, 0x3B, sample)
        ax, ay, az, _temperature, gx, gy, gz = struct.unpack(">7h", sample)
        estimator.update(time.ticks_diff(now_us, last_us), gx, gy, gz, ax, ay, az)
        last_us = now_us
    roll, pitch, yaw = estimator.euler_deg()
    print(f"roll {roll:.1f} pitch {pitch:.1f} yaw {yaw:.1f}")
