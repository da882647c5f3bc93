"""Checking a board's arithmetic against the same source, run here as plain Python."""

import math
import random
from array import array
from collections.abc import Iterator
from dataclasses import dataclass

from hebbfuse.board.connection import Connection
from hebbfuse.board.info import read_bytes
from hebbfuse.core.errors import HebbfuseError
from hebbfuse_firmware.estimator import Estimator
from hebbfuse_firmware.kernel.state import BOARD_FLAGS
from hebbfuse_protocol import image, record, wire

VECTORS = 240
STEP_US = 10000  # long enough for the vectors to pass the filter's start and run many corrections
GRAVITY_COUNTS = 2048
FIELD_COUNTS = 1000
REMEDY = "Run `hebbfuse install` so that both run the same code; if this remains, do not fly it"


@dataclass(frozen=True)
class SelfTest:
    """Every output word of `vectors` samples matched, and a step took this long on the board."""

    vectors: int
    mean_us: float
    worst_us: int


def vectors() -> Iterator[list[int]]:
    """A noisy roll with a magnet passing by, a speed that gives out, and a few samples at full scale near the end."""
    noise = random.Random(0)
    for index in range(VECTORS):
        sin, cos = math.sin(index / 50), math.cos(index / 50)
        gyro = (1880, 30, -20)
        accel = (0, GRAVITY_COUNTS * sin, GRAVITY_COUNTS * cos)
        mag = (400 + 700 * (VECTORS // 2 < index < 3 * VECTORS // 4), -FIELD_COUNTS * sin, -FIELD_COUNTS * cos)
        axes = [round(value) + noise.randint(-15, 15) for value in (*gyro, *accel, *mag)]
        if VECTORS - 20 < index < VECTORS - 15:
            axes = [noise.choice((-32768, 32767)) for _ in axes]
        words = [0] * record.RECORD_WORDS
        words[record.GYRO : record.MAG + 3] = axes
        words[record.DT_US] = STEP_US + noise.randint(-200, 200)
        words[record.FRESH] = index % 2
        words[record.THROTTLE] = 100 * index
        words[record.TEMPERATURE] = 2500 + index
        words[record.SPEED] = 3 * index if index < VECTORS - 40 else record.ABSENT
        yield words


def answers(tables: array) -> Iterator[tuple[list[int], list[int]]]:
    """Each vector, with the output words that it gives on this computer."""
    estimator = Estimator(tables)
    estimator.state[BOARD_FLAGS] = 0  # a trial on the board has none
    for words in vectors():
        estimator.record[:] = array("i", words)
        estimator.step()
        estimator.refresh()
        yield words, list(estimator.output)


def selftest(connection: Connection, remedy: str = REMEDY) -> SelfTest:
    """Run the vectors through the board's active tables there and here, and insist on equal bits."""
    about = connection.request(wire.ASK)
    stored = read_bytes(connection, wire.TABLES)[: about.image_bytes]
    tables = array("i", stored) if stored else image.blank(*about.scales)
    if about.image_version != image.FORMAT_VERSION or image.fault(tables):
        raise HebbfuseError("the board's firmware is of another version than this hebbfuse; run `hebbfuse install`")
    times_us = []
    for index, (words, output) in enumerate(answers(tables)):
        reply = connection.request(wire.STEP, index=index, record=words)
        if reply.kind != wire.STEPPED:
            raise HebbfuseError("the board restarted or took an upload during the self-test; run it again")
        for word, (there, here) in enumerate(zip(reply.output, output, strict=True)):
            if there != here:
                raise HebbfuseError(
                    f"the self-test failed: at vector {index}, output word {word} is {there} on the board and {here} "
                    f"here. {remedy}"
                )
        times_us.append(reply.elapsed_us)
    return SelfTest(len(times_us), sum(times_us) / len(times_us), max(times_us))
