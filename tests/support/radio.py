"""A pair of telemetry radios between a board's UART and a new port."""

import random
import threading
import time
from collections import deque
from contextlib import closing, contextmanager

from hebbfuse.board.connection import open_port
from hebbfuse.sim.endpoints import Terminal


class Direction:
    """Bytes wait for their air time and arrive late. Some are lost, as are those that find the buffer full."""

    BUFFER_BYTES = 2048

    def __init__(self, read, write, latency_s, loss, bytes_a_second):
        self._read, self._write, self._random = read, write, random.Random(0)
        self._latency_s, self._loss, self._byte_s = latency_s, loss, 1 / bytes_a_second
        self._flying, self._free_s = deque(), 0.0
        self.lost = self.overrun = 0

    def listen(self, stopped):
        while not stopped.is_set():
            data, now_s = self._read(), time.monotonic()
            for byte in data:
                if self._free_s - now_s > self.BUFFER_BYTES * self._byte_s:
                    self.overrun += 1
                    continue
                self._free_s = max(self._free_s, now_s) + self._byte_s
                if self._random.random() < self._loss:
                    self.lost += 1
                else:
                    self._flying.append((self._free_s + self._latency_s, byte))

    def deliver(self, stopped):
        while not stopped.wait(0.01):
            data = bytearray()
            while self._flying and self._flying[0][0] <= time.monotonic():
                data.append(self._flying.popleft()[1])
            if data:
                self._write(bytes(data))


@contextmanager
def radio(uart_port, latency_s=0.08, loss=3e-4, bytes_a_second=4000):
    """Yields the ground's port, and the directions up to the board and down from it."""
    stopped = threading.Event()
    with open_port(uart_port) as air, closing(Terminal()) as ground:
        air.timeout = 0.01
        ends = ((ground.read, air.write), (lambda: air.read(256), ground.write))
        directions = [Direction(*end, latency_s, loss, bytes_a_second) for end in ends]
        jobs = [job for direction in directions for job in (direction.listen, direction.deliver)]
        threads = [threading.Thread(target=job, args=(stopped,)) for job in jobs]
        for thread in threads:
            thread.start()
        try:
            yield ground.name, *directions
        finally:
            stopped.set()
            for thread in threads:
                thread.join()
