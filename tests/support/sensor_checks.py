"""Runs on MicroPython: each chip pair with the heap locked inside the drivers. Prints the records as JSON lines."""

import json
import sys
import time

import micropython
from sensor_rig import POLL_US, Rig


def unlocked(action, arity):
    """The models allocate, as hardware does not, so the heap opens while they run."""

    def call(a=None, b=None, c=None):
        micropython.heap_unlock()
        result = action(*(a, b, c)[:arity])
        micropython.heap_lock()
        return result

    return call


class Time:
    ticks_diff = staticmethod(time.ticks_diff)

    def __init__(self, clock):
        self.sleep_ms, self.sleep_us = clock.sleep_ms, clock.sleep_us
        self.ticks_ms = lambda: clock.us // 1000


for imu, compass, spi in json.loads(sys.stdin.read()):
    rig = Rig(imu, compass, spi)
    machine = rig.machine
    sensors = rig.load(Time(rig.clock)).open_sensors(machine.wiring)
    machine.i2c.readfrom_mem_into = unlocked(machine.i2c.readfrom_mem_into, 3)
    machine.i2c.writeto_mem = unlocked(machine.i2c.writeto_mem, 3)
    machine.spi.write = unlocked(machine.spi.write, 1)
    machine.spi.readinto = unlocked(machine.spi.readinto, 1)
    machine.adc.read_u16 = unlocked(machine.adc.read_u16, 0)
    rows = []
    for _ in range(100_000 // POLL_US):
        rig.clock.sleep_us(POLL_US)
        try:
            micropython.heap_lock()
            sampled = sensors.read(rig.record)
        finally:
            micropython.heap_unlock()
        if sampled:
            rows.append([rig.clock.us] + list(rig.record[1:]))  # noqa: RUF005
    print(json.dumps([sensors.description, sensors.notes, sensors.errors, machine.broken_rules(), rows]))
