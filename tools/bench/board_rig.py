"""Runs the firmware's own main loop on MicroPython, on a simulated clock. board.py drives it.

`tape` runs it on the chip models and writes down every byte that the bus gave. `Player` hands those bytes back, the
last turn of them over and over, which is quick and allocates nothing.
"""

import gc
import math
import sys
import time
from array import array
from typing import Any

import micropython

from hebbfuse_firmware.viper import ptr8, ptr32, viper
from hebbfuse_protocol.wire import RENEW

TICKS_MASK = 0x3FFFFFFF
START_TICKS = TICKS_MASK - 3_000_000  # the first wrap comes within seconds
PERIOD_US = 5000
WARM_SAMPLES = 200
TURN_SAMPLES = 800  # one turn about AXIS
AXIS = (1 / 3, 2 / 3, 2 / 3)
RENEW_SAMPLES = 50
RENEWAL = bytes([RENEW])
ADDRESSES = [0x0D, 0x68]

TICKS, MS, REST_US, SAMPLES, NEXT_HOOK, RETRIES_US = range(6)
state = array("i", (START_TICKS, 0, 0, 0, 1, -1))
heard = bytearray()  # two bytes for the place of the next read, then each read's length and bytes
hook: Any = None
ticks_diff = time.ticks_diff  # type: ignore[attr-defined]


# A board's clock and bus are written in C. Viper is the nearest that a stand-in can come to their cost.
@viper
def ticks_us() -> int:
    return ptr32(state)[TICKS]


@viper
def ticks_ms() -> int:
    return ptr32(state)[MS]


@viper
def sleep_us(us: int) -> None:
    """Only the sleep after a sample is long. A tape cannot answer to the clock, so in playing the clock follows it."""
    s = ptr32(state)
    if s[RETRIES_US] >= 0:
        if us > PERIOD_US // 2:
            us = PERIOD_US - s[RETRIES_US]
            s[RETRIES_US] = 0
        else:
            s[RETRIES_US] += us
    s[TICKS] = (s[TICKS] + us) & TICKS_MASK
    s[REST_US] += us
    while s[REST_US] >= 1000:
        s[REST_US] -= 1000
        s[MS] += 1
    if us > PERIOD_US // 2:
        s[SAMPLES] += 1
        if s[SAMPLES] == s[NEXT_HOOK]:
            s[NEXT_HOOK] += RENEW_SAMPLES
            hook(s[SAMPLES] - 1)


def sleep_ms(duration_ms: int) -> None:
    for _ in range(duration_ms):
        sleep_us(1000)


@viper
def _read(address: int, register: int, buffer: ptr8) -> None:
    source = ptr8(heard)
    at = (source[0] | source[1] << 8) + 1
    length = source[at - 1]
    for i in range(length):
        buffer[i] = source[at + i]
    source[0] = at + length
    source[1] = at + length >> 8


class Playing:
    """`machine`, its pins, its I2C bus and `os`, all in one."""

    IN = OUT = OPEN_DRAIN = PULL_UP = 0
    machine = release = "rig"

    def __init__(self) -> None:
        self.Pin = self.I2C = self.ADC = self.uname = self
        self.readfrom_mem_into, self.read_u16 = _read, int

    def __call__(self, *_arguments: Any, **_options: Any) -> "Playing":
        return self

    def scan(self) -> list[int]:
        return ADDRESSES

    def writeto_mem(self, address: int, register: int, buffer: bytes) -> None:
        pass


def _seen(earth: tuple[float, float, float], angle: float) -> list[float]:
    """An earth vector in the axes of a body that has turned about AXIS (Rodrigues)."""
    along = sum(a * e for a, e in zip(AXIS, earth)) * (1 - math.cos(angle))  # noqa: B905
    cross = [AXIS[i - 2] * earth[i - 1] - AXIS[i - 1] * earth[i - 2] for i in range(3)]
    return [earth[i] * math.cos(angle) - cross[i] * math.sin(angle) + AXIS[i] * along for i in range(3)]


def _turning(t_us: int) -> list[float]:
    rad_s = 2e6 * math.pi / (TURN_SAMPLES * PERIOD_US)
    angle = rad_s * t_us / 1e6
    noise = [0.002 * math.sin(t_us * (1 + axis)) for axis in range(3)]  # a steady gyro would count as stuck
    gyro = [rad_s * AXIS[axis] + noise[axis] for axis in range(3)]
    return gyro + _seen((0, 0, 9.81), angle) + _seen((0, 20, -43), angle) + [25, 0]


def _run(machine: Any, on_hook: Any) -> None:
    global hook
    hook = on_hook
    modules: Any = sys.modules
    modules["utime"], modules["machine"], modules["os"] = modules[__name__], machine, Playing()
    _report("rig")
    from hebbfuse_firmware.main import run

    run()


def _report(name: str) -> None:
    gc.collect()
    print(name, gc.mem_alloc(), file=sys.stderr)  # type: ignore[attr-defined]


def tape() -> None:
    from virtual_board.chips import bench

    machine = bench.build(lambda: 1000 * state[MS] + state[REST_US], _turning)
    read = machine.i2c.readfrom_mem_into
    with open("tape", "wb") as file:
        file.write(b"\2\0")

        def overhear(address: int, register: int, buffer: bytearray) -> None:
            read(address, register, buffer)
            file.write(bytes([len(buffer)]) + buffer)

        def on_hook(samples: int) -> None:
            if samples == WARM_SAMPLES + TURN_SAMPLES:
                assert machine.imu.period_us == PERIOD_US
                sys.exit()

        machine.i2c.readfrom_mem_into = overhear
        _run(machine, on_hook)


class Player:
    """Runs `count` samples after the warm-up, between two marks. Given the console's pipe, it also listens."""

    def __init__(self, count: int, console: int = 0, listen: bytes = b"", locked: bool = False) -> None:
        global heard
        self.count, self.listen, self.locked = count, listen, locked
        self.host = open(console, "wb") if console else None  # noqa: SIM115
        self.turn_start = 0, 0
        with open("tape", "rb") as file:
            heard = bytearray(file.seek(0, 2))
            file.seek(0)
            file.readinto(heard)

    def play(self) -> None:
        _run(Playing(), self._on_hook)

    def _on_hook(self, samples: int) -> None:
        if self.host:
            self.host.write(RENEWAL if samples else self.listen)
        if samples == WARM_SAMPLES:
            self.turn_start = heard[0], heard[1]
            state[RETRIES_US] = 0
            _report("before")
            if self.locked:
                micropython.heap_lock()
            sys.stderr.write("\n@\n")
        elif samples % TURN_SAMPLES == WARM_SAMPLES:
            heard[0], heard[1] = self.turn_start
        if samples == WARM_SAMPLES + self.count:
            sys.stderr.write("\n@\n")
            if self.locked:
                micropython.heap_unlock()
            _report("after")
            sys.exit()
