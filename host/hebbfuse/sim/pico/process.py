"""The emulated Pico's surroundings: the chip models and the cables, which answer board.mjs.

They run in a process of their own, since the emulator waits for each answer. That process takes an order a line on its
standard input, answers each with its counts, and ends when the input closes.
"""

import json
import select
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from hebbfuse.sim.balancer import Balancer
from hebbfuse.sim.chips import bench
from hebbfuse.sim.chips.source import SampleFile
from hebbfuse.sim.pico import flash
from hebbfuse.sim.pico.cable import Cable

MOST_BEHIND_S = 0.01  # of real time, which the emulator may make up


class Surroundings:
    """Each public method answers the question of that name. `counts` holds what has happened since the last order."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.now_us = self._paced_us = self._order_us = 0
        self._balancer = Balancer() if settings["balancer"] else None
        source = self._balancer or SampleFile(settings["flight"], settings["period_us"])
        self._machine = bench.build(lambda: self.now_us, source, settings["imu"], settings["compass"], settings["spi"])
        self._machine.i2c.has_pins = True
        self._registers: dict[int, int] = {}  # where each chip on I2C will be read
        self.cable = Cable(Path(settings["port"]))
        self.uart_cable = Cable(Path(settings["uart_port"]))
        self._taking = True
        self._due_s = time.monotonic()
        self._counts: dict[str, Any] = {}
        self._order: dict[str, Any] | None = None  # that waits for its `after_us`

    def symbols(self) -> dict[str, int]:
        return flash.symbols()

    def i2c_write(self, address: int, data: list[int]) -> list[int] | None:
        i2c = self._machine.i2c
        if address not in i2c.scan():
            return None
        if data:
            self._registers[address] = data[0]
        if data[1:]:
            i2c.writeto_mem(address, data[0], bytes(data[1:]))
        return []

    def i2c_read(self, address: int, count: int) -> list[int] | None:
        data = bytearray(count)
        try:
            self._machine.i2c.readfrom_mem_into(address, self._registers.get(address, 0), data)
        except OSError:
            return None
        return list(data)

    def spi(self, reselected: bool, hz: float, mode: int, sent: list[int]) -> list[int]:
        spi = self._machine.spi
        spi.hz, spi.mode = round(hz), mode
        if reselected:
            spi.select(False)
        spi.select(True)
        return list(spi.exchange(bytes(sent)))

    def adc(self) -> int:
        return self._machine.adc.read_u16() >> 4

    def restart(self, power_cut: bool) -> None:
        self.cable.unplug()
        self._count({"restarts": 1})
        for device in self._machine.devices() if power_cut else ():
            device.brown_out(self.now_us)

    def slice(
        self, present: bool, sent: list[int], uart_sent: list[int], duties: list[float], counts: dict[str, float]
    ) -> dict[str, Any]:
        self._count(counts)
        if self._balancer:
            self._balancer.drive(self.now_us, duties[0] - duties[1])
            self._count({"largest_lean_deg": abs(self._balancer.lean_deg)})
        self._keep_to_real_time()
        _, uart_received = self.uart_cable.carry(bytes(uart_sent) if self.uart_cable.has_room else b"")
        is_open, received = self.cable.carry(bytes(sent)) if present else (False, b"")
        orders = {"open": is_open, "bytes": list(received), "taking": self._taking and self.cable.has_room}
        orders["uart_bytes"] = list(uart_received)
        if self._order is None and select.select([sys.stdin], [], [], 0)[0]:
            self._order = json.loads(sys.stdin.readline() or '{"stop": true}')
        if self._order is not None and self.now_us - self._order_us >= self._order.get("after_us", 0):
            orders |= self._obey(self._order)
        return orders

    def _obey(self, order: dict[str, Any]) -> dict[str, Any]:
        self._taking = order.get("taking", self._taking)
        if "imu_connected" in order and self._machine.imu:
            self._machine.imu.connected = order["imu_connected"]
        if "stop" not in order:
            counts = self._counts | {"span_us": self.now_us - self._order_us, "broken": self._machine.broken_rules()}
            print(json.dumps(counts), flush=True)
        self._counts, self._order, self._order_us = {}, None, self.now_us
        return order

    def _count(self, counts: dict[str, Any]) -> None:
        for name, value in counts.items():
            before = self._counts.get(name, 0)
            extreme = name.startswith(("longest", "largest", "deepest"))
            self._counts[name] = max(before, value) if extreme else before + value

    def _keep_to_real_time(self) -> None:
        now = time.monotonic()
        self._due_s = max(self._due_s + (self.now_us - self._paced_us) / 1e6, now - MOST_BEHIND_S)
        self._paced_us = self.now_us
        if self._due_s > now:
            time.sleep(self._due_s - now)


def main(settings: dict[str, Any]) -> int:
    """Run the emulator until it stops, and give its status."""
    surroundings = Surroundings(settings)
    node, folder = settings["emulator"]
    command = [node, Path(__file__).with_name("board.mjs"), folder, settings["flash"]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as emulator:
        assert emulator.stdin and emulator.stdout
        for line in emulator.stdout:
            question, surroundings.now_us, *values = json.loads(line)
            emulator.stdin.write(json.dumps(getattr(surroundings, question)(*values)).encode() + b"\n")
            emulator.stdin.flush()
    surroundings.cable.unplug()
    surroundings.uart_cable.unplug()
    return emulator.returncode


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1])))
